"""A song as it is sung: repeats played out, ties joined, and one line for each singer."""

import dataclasses
from typing import NamedTuple

from unisynth_jax.scores.notes import Notes

# Long enough to leave a silence before the next word's consonants.
BREATH_S = 0.25


class Syllable(NamedTuple):
    """`text` is as printed, punctuation included."""

    text: str
    ends_word: bool = True

    @property
    def ends_clause(self) -> bool:
        return self.text.rstrip("\"')”’»").endswith(tuple(",.;:!?、。"))  # noqa: RUF001


class SungNote(NamedTuple):
    """`pitch` is the MIDI number that sounds, and `bar` the number that is printed.

    With no `syllables` it carries on the last vowel, and with several it is an elision.
    `levels_db` are its dynamics at the start and at the end, where mezzo forte is 0.
    """

    onset_s: float
    offset_s: float
    pitch: int
    syllables: tuple[Syllable, ...] = ()
    bar: str = ""
    levels_db: tuple[float, float] = (0.0, 0.0)


class Line(NamedTuple):
    """Notes in order, none of which overlap. The first has a syllable.

    `share` is how much of its section sings it: half, where the altos divide in two.
    """

    name: str
    notes: tuple[SungNote, ...]
    share: float = 1.0


class Remark(NamedTuple):
    """Something that the singer should check. `line` is empty if it concerns the whole score."""

    line: str
    bar: str
    text: str


@dataclasses.dataclass(frozen=True)
class Song:
    """`seconds` runs to the end of the last bar. `accompaniment` holds the parts with no words."""

    lines: tuple[Line, ...]
    accompaniment: Notes
    seconds: float
    remarks: tuple[Remark, ...] = ()


class Sounds(NamedTuple):
    """One spoken syllable, in the classes of `scores.phones`. A hum has a nasal as its vowel."""

    onset: tuple[str, ...]
    vowel: str
    coda: tuple[str, ...] = ()
    stressed: bool = False
    starts_word: bool = False
