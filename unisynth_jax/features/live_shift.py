"""Pitch range adaptation that settles as it listens. Durations count voiced frames only."""

import dataclasses

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio import steps
from unisynth_jax.features.singing import might_be_sung, probably_sung
from unisynth_jax.features.transposition import Register, Transpose, choose_shift

_SETTLING_FRAMES = mels.frames_in(8)
_SONG_SETTLING_FRAMES = mels.frames_in(4)
# A song's first short notes pass for speech, and must not be moved out of key.
_CAUTIOUS_FRAMES = mels.frames_in(1.5)
_MEMORY_FRAMES = mels.frames_in(60)
_GAP_FRAMES = 3
_OCTAVE_SLACK_SEMITONES = 1.5


class LiveShift:
    def __init__(self, target: Register, transpose: Transpose) -> None:
        self._target, self._transpose = target, transpose
        self._decided = not isinstance(transpose, str)
        self.semitones = self._wanted = 0.0 if isinstance(transpose, str) else transpose
        self._played_hz = np.zeros(0, np.float32)

    @property
    def settled(self) -> bool:
        return self._decided and self.semitones == self._wanted

    def step(
        self, f0_hz: Float[np.ndarray, " frames"], active: Bool[np.ndarray, " frames"]
    ) -> Float[np.ndarray, " unplayed"]:
        """A shift for each unplayed frame. It changes only between voiced sounds."""
        if not self._decided:
            self._listen(np.where(active, f0_hz, 0)[steps.UNPLAYED])
        gaps = ndimage.binary_opening(f0_hz == 0, np.ones(_GAP_FRAMES))[steps.UNPLAYED]
        shifts = np.where(np.logical_or.accumulate(gaps), self._wanted, self.semitones)
        self.semitones = float(shifts[steps.PLAYING][-1])
        return shifts

    def _listen(self, unplayed_hz: Float[np.ndarray, " unplayed"]) -> None:
        heard_hz = np.append(self._played_hz, unplayed_hz)
        self._played_hz = heard_hz[: -steps.AHEAD_FRAMES][-_MEMORY_FRAMES:]
        register = Register.of(heard_hz, heard_hz > 0)
        if not register.frames:
            return
        mode = self._transpose
        if mode == "auto":
            caution = max(_CAUTIOUS_FRAMES / register.frames, 1)
            mode = "octave" if might_be_sung(heard_hz, caution=caution) else "range"
        # Mere doubt keeps a voice in key, but does not lift it to where people sing.
        sung = mode == "octave" and probably_sung(heard_hz)

        def choose(slack: float) -> float:
            source = dataclasses.replace(register, mean=register.mean + slack, sung=sung)
            return choose_shift(source, target=self._target, transpose=mode, together=[source])

        # An octave that is being heard stays for as long as it is nearly the best.
        near = choose(-_OCTAVE_SLACK_SEMITONES), choose(_OCTAVE_SLACK_SEMITONES)
        stays = mode == "octave" and self._played_hz.any() and self.semitones in near
        self._wanted = self.semitones if stays else choose(0)
        self._decided = register.frames >= (_SONG_SETTLING_FRAMES if sung else _SETTLING_FRAMES)
