"""Test voices that a model was trained on, as far as their names tell."""

import re
from collections.abc import Iterable
from pathlib import Path

from unisynth_jax.evaluation.pair_table import Pair
from unisynth_jax.store.performers import trained_on

# As in 19-198-0001 and p225_001.
_CORPUS_CLIP = re.compile(r"(\d+)-\d+-\d+|([ps]\d+)_\d+(?:_mic\d)?")
_FOLDERS_UP = 2


def own_name(path: Path) -> str:
    """The performer that a file or a folder is named after."""
    if clip := _CORPUS_CLIP.fullmatch(path.stem):
        return clip[1] or clip[2]
    return path.name if path.is_dir() else path.stem


def _names_in(path: Path, table_folder: Path) -> set[str]:
    # A corpus clip's folder may be a chapter, whose number is some other reader's too.
    if _CORPUS_CLIP.fullmatch(path.stem):
        return {own_name(path)}
    inner = path.relative_to(table_folder) if path.is_relative_to(table_folder) else path
    return set(inner.parent.parts[-_FOLDERS_UP:])


def candidate_names(pair: Pair, table_folder: Path) -> set[str]:
    """The source's performer counts too, but its file is more likely named after its words."""
    named = {pair.performer, *map(own_name, filter(None, (pair.voice, pair.check)))}
    paths = filter(None, (pair.source, pair.voice, pair.check, pair.target))
    return named.union(*(_names_in(path, table_folder) for path in paths)) - {""}


def seen_voices(model: Path, pairs: Iterable[Pair], table_folder: Path) -> list[str] | None:
    """None for a saved model that does not say whom it was trained on."""
    seen = trained_on(
        model, {name for pair in pairs for name in candidate_names(pair, table_folder)}
    )
    return None if seen is None else sorted(seen)
