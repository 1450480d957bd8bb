"""The notes of a score or a performance, in seconds."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from jaxtyping import Bool, Float, Int

# The piano's keys, A0 to C8, as MIDI note numbers.
LOWEST_PITCH, KEYS = 21, 88
# General MIDI's sixteen families of eight programs come first.
DRUM_CLASS = 16
USUAL_VELOCITY = 80

_DTYPES = (np.float64, np.float64, np.int32, np.int32, np.int32, np.bool_)
COLUMNS = len(_DTYPES)


@dataclasses.dataclass(frozen=True, eq=False)
class Notes:
    """One entry per note, sorted by onset on construction. A scalar stands for every note.

    `offset_s` includes what the sustain pedal adds. `velocity` runs from 1 to 127, and `program`
    from 0 to 127. A drum's `pitch` names the drum, and its `program` the kit.
    """

    onset_s: Float[np.ndarray, " notes"]
    offset_s: Float[np.ndarray, " notes"]
    pitch: Int[np.ndarray, " notes"]
    velocity: Int[np.ndarray, " notes"]
    program: Int[np.ndarray, " notes"]
    is_drum: Bool[np.ndarray, " notes"]

    def __post_init__(self) -> None:
        columns = np.broadcast_arrays(*map(np.atleast_1d, vars(self).values()))
        order = np.lexsort((columns[2], columns[0]))
        for name, column, dtype in zip(list(vars(self)), columns, _DTYPES, strict=True):
            object.__setattr__(self, name, column[order].astype(dtype))

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[float]] | np.ndarray = ()) -> Self:
        """From a row of the six fields for each note. With no rows there are no notes."""
        return cls(*np.reshape(rows, (-1, COLUMNS)).T)

    @classmethod
    def join(cls, parts: Iterable["Notes"]) -> Self:
        """All of them, played together."""
        return cls.from_rows(np.vstack([np.empty((0, COLUMNS)), *(part.rows for part in parts)]))

    def __len__(self) -> int:
        return len(self.pitch)

    @property
    def rows(self) -> Float[np.ndarray, "notes 6"]:
        return np.stack(list(vars(self).values()), axis=1)

    @property
    def seconds(self) -> float:
        """When the last note ends."""
        return float(self.offset_s.max(initial=0))

    @property
    def classes(self) -> Int[np.ndarray, " notes"]:
        return np.where(self.is_drum, DRUM_CLASS, self.program // 8)

    @property
    def in_range(self) -> Bool[np.ndarray, " notes"]:
        """The notes that a piano roll can hold."""
        return (self.pitch >= LOWEST_PITCH) & (self.pitch < LOWEST_PITCH + KEYS)

    def replace(self, **fields: Any) -> Self:
        return dataclasses.replace(self, **fields)

    def select(self, chosen: np.ndarray) -> Self:
        return type(self)(*(column[chosen] for column in vars(self).values()))

    def transposed(self, semitones: int) -> Self:
        """Drums stay. Notes that leave MIDI's range are dropped."""
        moved = self.replace(pitch=self.pitch + semitones * ~self.is_drum)
        return moved.select((moved.pitch >= 0) & (moved.pitch < 128))

    def retimed(self, *, stretch: float = 1, delay_s: float = 0) -> Self:
        return self.replace(
            onset_s=self.onset_s * stretch + delay_s, offset_s=self.offset_s * stretch + delay_s
        )
