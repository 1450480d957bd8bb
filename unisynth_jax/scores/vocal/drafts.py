"""What each kind of score is read into, and how that becomes a line."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.songs import BREATH_S, Line, Remark, SungNote, Syllable
from unisynth_jax.scores.vocal.syllables import closed

MAX_LINES, MAX_PARTS = 64, 256
# It counts repeats.
MAX_SUNG_NOTES = 100_000
# Times closer than this are the same.
TOUCH_S = 1e-3

# A melisma does not go on after a longer rest, unless its word is unfinished.
_LONGEST_BREATH_S = 1.5
_STACCATO_SHARE, _SHORTEST_CUT_S = 0.6, 0.15

# From a note's onset and offset to its levels there.
Levels = Callable[[float, float], tuple[float, float]]


class Tone(NamedTuple):
    """A chord of one voice, from its top note down. A rest has no `pitches`.

    `tied` are the pitches that are tied from before. `is_extended` says that the next notes are
    marked as a melisma, and `remarks` are for whoever sings it.
    """

    onset_s: float
    offset_s: float
    pitches: tuple[int, ...]
    syllables: tuple[Syllable, ...] = ()
    bar: str = ""
    voice: int = 1
    tied: frozenset[int] = frozenset()
    is_extended: bool = False
    ends_slur: bool = False
    is_small: bool = False
    is_staccato: bool = False
    breathes: bool = False
    remarks: tuple[str, ...] = ()

    def remarked(self, text: str) -> "Tone":
        return self._replace(remarks=(*self.remarks, text))


def _level(onset_s: float, offset_s: float) -> tuple[float, float]:
    return 0.0, 0.0


def stepped_levels(onsets_s: Sequence[float], levels_db: Sequence[float]) -> Levels:
    """For a score that gives each note one level."""

    def levels(onset_s: float, offset_s: float) -> tuple[float, float]:
        level_db = round(levels_db[max(bisect.bisect(onsets_s, onset_s + TOUCH_S) - 1, 0)], 2)
        return level_db, level_db

    return levels


class Singer(NamedTuple):
    """`part` counts from 0. `tones` have one pitch each, and do not overlap."""

    name: str
    part: int
    tones: Sequence[Tone]
    levels_db: Levels = _level
    share: float = 1.0


class Draft(NamedTuple):
    """`parts` names all parts, sung or not, and `remarks` concern the whole score."""

    parts: Sequence[str]
    singers: Sequence[Singer]
    accompaniment: Notes
    seconds: float
    remarks: Sequence[Remark] = ()


def check_count(notes: int) -> None:
    if notes > MAX_SUNG_NOTES:
        raise ValueError(
            f"its voices have more than the limit of {MAX_SUNG_NOTES:,} notes and marks"
        )


def check_parts(parts: int) -> None:
    if parts > MAX_PARTS:
        raise ValueError(f"it has more than the limit of {MAX_PARTS} parts or staves")


def without_overlaps(tones: Iterable[Tone]) -> list[Tone]:
    """Each ends where the next begins, at the latest."""
    kept = list[Tone]()
    for tone in tones:
        if kept and kept[-1].offset_s > tone.onset_s - TOUCH_S:
            kept[-1] = kept[-1]._replace(offset_s=tone.onset_s)
        kept.append(tone)
    return [tone for tone in kept if tone.offset_s > tone.onset_s]


def follows(before: Tone, tone: Tone) -> bool:
    return tone.onset_s - before.offset_s < TOUCH_S


def is_held_over(before: Tone, tone: Tone) -> bool:
    return tone.pitches == before.pitches and tone.pitches[0] in tone.tied and follows(before, tone)


def are_sung(tones: Iterable[Tone]) -> list[bool]:
    """Notes with no words are sung only as part of a melisma."""
    flags, in_word, end_s = [], False, -float("inf")
    for tone in tones:
        flags.append(bool(tone.syllables) or in_word or tone.onset_s - end_s <= _LONGEST_BREATH_S)
        if flags[-1]:
            end_s = tone.offset_s
            in_word = not tone.syllables[-1].ends_word if tone.syllables else in_word
    return flags


def _tied(tones: Iterable[Tone]) -> list[Tone]:
    """A tie gives way to a syllable, since it may be meant for another verse."""
    joined = list[Tone]()
    for tone in tones:
        if joined and not tone.syllables and is_held_over(joined[-1], tone):
            joined[-1] = joined[-1]._replace(offset_s=tone.offset_s, breathes=tone.breathes)
        else:
            joined.append(tone)
    return joined


def _with_words_closed(tones: Sequence[Tone]) -> list[Tone]:
    syllables = [each for tone in tones for each in tone.syllables]
    mended = map(closed, syllables, [*syllables[1:], None])
    return [
        tone._replace(syllables=tuple(itertools.islice(mended, len(tone.syllables))))
        for tone in tones
    ]


def _note(tone: Tone, singer: Singer) -> SungNote:
    length_s = tone.offset_s - tone.onset_s
    kept_s = length_s * _STACCATO_SHARE if tone.is_staccato else length_s - BREATH_S
    is_cut = (tone.is_staccato or tone.breathes) and length_s > _SHORTEST_CUT_S
    span = tone.onset_s, tone.onset_s + max(kept_s, _SHORTEST_CUT_S) if is_cut else tone.offset_s
    return SungNote(*span, tone.pitches[0], tone.syllables, tone.bar, singer.levels_db(*span))


def finish(singer: Singer) -> tuple[Line, list[Remark]]:
    tones, remarks = _with_words_closed(singer.tones), []
    flags = are_sung(tones)
    for tone, is_sung in zip(tones, flags, strict=True):
        texts = tone.remarks if is_sung else ("notes with no words are not sung",)
        remarks += [Remark(singer.name, tone.bar, text) for text in texts]
    notes = (_note(tone, singer) for tone in _tied(itertools.compress(tones, flags)))
    return Line(singer.name, tuple(notes), singer.share), remarks
