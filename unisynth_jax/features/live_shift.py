"""Pitch range adaptation that settles as it listens."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio import steps
from unisynth_jax.features.transposition import Register, Transpose, choose_shift

_SETTLING_FRAMES = mels.frames_in(8)
_MEMORY_FRAMES = mels.frames_in(60)
_GAP_FRAMES = 3


class LiveShift:
    def __init__(self, target: Register, transpose: Transpose) -> None:
        self._target, self._transpose = target, transpose
        self.settled = not isinstance(transpose, str)
        self.semitones = self._wanted = 0.0 if isinstance(transpose, str) else transpose
        self._played_hz = np.zeros(0, np.float32)

    def step(
        self, f0_hz: Float[np.ndarray, " frames"], active: Bool[np.ndarray, " frames"]
    ) -> Float[np.ndarray, " frames"]:
        """A shift for each unplayed frame. It changes only between notes."""
        if not self.settled:
            self._listen(np.where(active, f0_hz, 0)[steps.UNPLAYED])
        gaps = ndimage.binary_opening(f0_hz == 0, np.ones(_GAP_FRAMES))[steps.UNPLAYED]
        shifts = np.where(np.logical_or.accumulate(gaps), self._wanted, self.semitones)
        self.semitones = float(shifts[steps.PLAYING][-1])
        return shifts

    def _listen(self, unplayed_hz: Float[np.ndarray, " frames"]) -> None:
        heard_hz = np.append(self._played_hz, unplayed_hz)
        self._played_hz = heard_hz[: -steps.AHEAD_FRAMES][-_MEMORY_FRAMES:]
        register = Register.of(heard_hz, heard_hz > 0)
        self._wanted = choose_shift(
            register, target=self._target, transpose=self._transpose, together=[register]
        )
        self.settled = register.frames >= _SETTLING_FRAMES
