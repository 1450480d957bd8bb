"""Finds a singer's recordings of each technique, by the names of their files or folders."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from unisynth_jax.errors import UnisynthError

PAPER_TECHNIQUES = ("belt", "straight", "vibrato", "trill", "vocal_fry", "breathy")
# VocalSet has this beside trill, and it is another technique.
_NEVER_PART = ("lip_trill",)


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W\d_]+|\d+", text.casefold()), ""])


def _named_in(name: str, techniques: Sequence[str]) -> list[str]:
    """A technique is not named by being part of a longer one."""
    words, named = _words(name), []
    for each in sorted([*techniques, *_NEVER_PART], key=len, reverse=True):
        if _words(each) in words:
            words = words.replace(_words(each), " / ")
            named.append(each)
    return [each for each in techniques if each in named]


def technique_of(path: Path, techniques: Sequence[str]) -> str | None:
    """`vocal_fry` is found in `m1_vocal-fry_a.wav`, and in `Vocal Fry/take 2.wav`."""
    named = _named_in(path.parent.name, techniques) or _named_in(path.stem, techniques)
    if len(named) > 1:
        raise UnisynthError(f"{path}: names more than one technique ({', '.join(named)})")
    return named[0] if named else None


def _singer_of(recording: Path, techniques: Sequence[str]) -> Path:
    """The folder that holds `recording`, or that holds its technique's folder."""
    is_sorted = bool(_named_in(recording.parent.name, techniques))
    return recording.parent.parent if is_sorted else recording.parent


def find_candidates(
    source: Path, example: Path, techniques: Sequence[str], scan: Callable[[Path], list[Path]]
) -> tuple[str, dict[str, list[Path]]]:
    """The technique of `example`, and one singer's recordings of each technique.

    As in section 5 of the technique paper, that is the source's singer. For a source without
    labelled recordings, the example's singer stands in.
    """
    source, example = source.absolute(), example.absolute()
    if not (target := technique_of(example, techniques)):
        raise UnisynthError(
            f"{example}: the voice must be a recording of the target technique, and neither its "
            f"name nor its folder's has one of {', '.join(techniques)}; see --technique"
        )
    # A conversion shares notes or a vowel with these two, which would sway the choice.
    given = {source.resolve(), example.resolve()}
    for known in [source, example] if technique_of(source, techniques) else [example]:
        singer, recordings = _singer_of(known, techniques), dict[str, list[Path]]()
        for path in scan(singer):
            if technique := technique_of(path, techniques):
                recordings.setdefault(technique, []).append(path)
        if target in recordings and len(recordings) > 1:
            return target, {
                technique: [each for each in paths if each.resolve() not in given] or paths
                for technique, paths in recordings.items()
            }
    raise UnisynthError(f"{singer}: needs real recordings of {target} and of another technique")
