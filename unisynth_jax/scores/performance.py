"""One singer's way through a line: all that a user can export, edit and pass back."""

import dataclasses
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from unisynth_jax.audio import mel as mels
from unisynth_jax.scores.contour import wander
from unisynth_jax.scores.tokens import SILENCE, Tokens

_SAME_PHONE_FRAMES = mels.frames_in(1)
_SCATTER_S, _SCATTER_SEMITONES = 0.018, 0.08


@dataclasses.dataclass(frozen=True)
class Performance:
    """Phones of a frame or more each. `pitch` is in MIDI note numbers, or NaN for no voice."""

    phone: Int[np.ndarray, " tokens"]
    marks: Int[np.ndarray, " tokens"]
    lengths: Int[np.ndarray, " tokens"]
    pitch: Float[np.ndarray, " frames"]
    dynamics_db: Float[np.ndarray, " frames"]

    def __post_init__(self) -> None:
        kept = self.lengths > 0
        for name in ("phone", "marks", "lengths"):
            object.__setattr__(self, name, getattr(self, name)[kept])

    @property
    def starts(self) -> Int[np.ndarray, " tokens"]:
        return np.cumsum(self.lengths) - self.lengths

    def tokens(self) -> tuple[Tokens, Int[np.ndarray, " tokens"]]:
        """With their lengths, between two empty rests, so that the voice starts and stops."""
        notes = np.round(np.nan_to_num(self.pitch[self.starts + self.lengths // 2], nan=60))
        phone = np.pad(self.phone, 1, constant_values=SILENCE)
        marks, lengths, notes = (np.pad(each, 1) for each in (self.marks, self.lengths, notes))
        return Tokens.timed(phone, marks, notes, lengths), lengths

    def retimed(self, phone: Int[np.ndarray, " new"], lengths: Int[np.ndarray, " new"]) -> Self:
        """Other phones, of which each keeps the marks of a like one nearby."""
        old_starts, starts = self.starts, np.cumsum(lengths) - lengths
        marks = np.zeros(len(phone), int)
        for each in np.intersect1d(phone, self.phone):
            (old,), (new,) = np.nonzero(self.phone == each), np.nonzero(phone == each)
            nearest = old[
                np.rint(np.interp(starts[new], old_starts[old], range(len(old)))).astype(int)
            ]
            is_near = np.abs(old_starts[nearest] - starts[new]) < _SAME_PHONE_FRAMES
            marks[new] = self.marks[nearest] * is_near
        return dataclasses.replace(self, phone=phone, marks=marks, lengths=lengths)

    def scattered(self, rng: np.random.Generator) -> Self:
        """As one of a choir sings it: a little early or late, and a little sharp or flat."""
        frames = np.arange(len(self.pitch))
        late, sharp = ((rng.normal() + wander(rng, len(frames), 0.7)) / 2**0.5 for _ in range(2))
        moved = np.maximum.accumulate(frames + late * _SCATTER_S * mels.FRAME_RATE_HZ)
        starts = np.clip(np.rint(moved[self.starts[1:]]), 0, len(frames)).astype(int)
        return dataclasses.replace(
            self,
            lengths=np.diff(starts, prepend=0, append=len(frames)),
            pitch=np.interp(frames, moved, self.pitch) + _SCATTER_SEMITONES * sharp,
        )
