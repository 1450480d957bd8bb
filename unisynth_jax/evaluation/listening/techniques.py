"""Finds a singer's recordings of each technique, by the names of their files or folders."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from unisynth_jax.errors import UnisynthError

PAPER_TECHNIQUES = ("belt", "straight", "vibrato", "trill", "vocal_fry", "breathy")


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W\d_]+", text.casefold()), ""])


def _named_in(name: str, techniques: Sequence[str]) -> list[str]:
    return [each for each in techniques if _words(each) in _words(name)]


def technique_of(path: Path, techniques: Sequence[str]) -> str | None:
    """`vocal_fry` is found in `m1_vocal-fry_a.wav`, and in `Vocal Fry/take 2.wav`."""
    named = _named_in(path.parent.name, techniques) or _named_in(path.stem, techniques)
    if len(named) > 1:
        raise UnisynthError(f"{path}: names more than one technique ({', '.join(named)})")
    return named[0] if named else None


def find_candidates(
    example: Path, techniques: Sequence[str], scan: Callable[[Path], list[Path]]
) -> tuple[str, dict[str, list[Path]]]:
    """The technique of `example`, and its singer's recordings of each technique.

    The singer's folder is the one that holds `example`, or its technique's folder.
    """
    example = example.absolute()
    if not (target := technique_of(example, techniques)):
        raise UnisynthError(
            f"{example}: the voice must be a recording of the target technique, and neither its "
            f"name nor its folder's has one of {', '.join(techniques)}; see --technique"
        )
    is_sorted = bool(_named_in(example.parent.name, techniques))
    singer = example.parent.parent if is_sorted else example.parent
    recordings: dict[str, list[Path]] = {}
    for path in scan(singer):
        if technique := technique_of(path, techniques):
            recordings.setdefault(technique, []).append(path)
    # A conversion may copy its example's notes or vowel, which would give the answer away.
    recordings[target] = [each for each in recordings.get(target, []) if each != example] or [
        example
    ]
    if len(recordings) < 2:
        raise UnisynthError(f"{singer}: has recordings of {target} alone, so there is no choice")
    return target, recordings
