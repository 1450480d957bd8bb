"""Phones and notes in time, as a run of segments and as a value for each frame."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Int, Int8

from unisynth_jax.scores import phones


class Segment(NamedTuple):
    """One phone, up to frame `stop`. `marks` are its bits of `phones`, apart from `PHONE_START`.

    `pitch` is its note's, or 0. A phone that starts a word may have its spelling in `word`.
    """

    start: int
    stop: int
    phone: int
    marks: int = 0
    pitch: int = 0
    word: str = ""

    @property
    def frames(self) -> int:
        return self.stop - self.start


class Aligned(NamedTuple):
    """Every run of frames starts with `PHONE_START`, even one that is silent or has no label."""

    phones: Int8[np.ndarray, " frames"]
    marks: Int8[np.ndarray, " frames"]
    note_pitches: Int8[np.ndarray, " frames"]

    @classmethod
    def of(cls, segments: Iterable[Segment], frames: int) -> Self:
        """Frames outside the segments have no label."""
        aligned = cls(np.full(frames, phones.UNLABELLED, np.int8), *np.zeros((2, frames), np.int8))
        aligned.marks[:1] = phones.PHONE_START
        for start, stop, phone, marks, pitch, _ in segments:
            if start < min(stop, frames):
                aligned.phones[start:stop], aligned.note_pitches[start:stop] = phone, pitch
                aligned.marks[start] = marks | phones.PHONE_START
                aligned.marks[stop : stop + 1] = phones.PHONE_START
        return aligned

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def at(self, places: Int[np.ndarray, " chosen"]) -> Self:
        """Frames may be dropped or repeated: each phone's marks move to its new first frame."""
        starts = np.flatnonzero(self.marks)
        own_start = starts[np.searchsorted(starts, places, side="right") - 1]
        marks = self.marks[own_start] * (np.diff(own_start, prepend=-1) != 0)
        return type(self)(self.phones[places], marks, self.note_pitches[places])
