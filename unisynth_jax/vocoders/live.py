"""The embedded vocoder on a stream. Its pulses keep their phase from step to step."""

import numpy as np
from jaxtyping import Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio import steps
from unisynth_jax.vocoders import embedded

FRAMES = steps.UNPLAYED_FRAMES + 9

_LAST_PLAYED = -steps.UNPLAYED_FRAMES - 1


class LiveVocoder:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._mel = np.full((FRAMES, mels.BANDS), np.log(mels.FLOOR), np.float32)
        self._carrier_hz = embedded.hold_through_gaps(np.zeros(FRAMES, np.float32))
        self._phase = embedded.pulse_phase(self._carrier_hz)

    def step(
        self, mel: Float[np.ndarray, "frames bands"], f0_hz: Float[np.ndarray, " frames"], stop: int
    ) -> Float[np.ndarray, " samples"]:
        """The last `FRAMES` of a window that ends at frame `stop`. Played frames stay put."""
        self._mel = steps.advanced(self._mel, mel[steps.UNPLAYED])
        carrier_hz = embedded.hold_through_gaps(f0_hz)[steps.UNPLAYED]
        self._carrier_hz = steps.advanced(self._carrier_hz, carrier_hz)
        phase = embedded.pulse_phase(self._carrier_hz)
        self._phase = (
            phase + self._phase[_LAST_PLAYED + steps.STEP_FRAMES] - phase[_LAST_PLAYED]
        ) % 1
        tracks = f0_hz[-FRAMES:], self._carrier_hz, self._phase
        hops = embedded.synthesise_window(
            embedded.EmbeddedVocoder(), self._mel, *tracks, self._seed, stop - FRAMES
        )
        return np.asarray(hops).reshape(-1)
