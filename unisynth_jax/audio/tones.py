"""Steady partials on a grid of 10 cents: which of them a key has, and how each shows in a mel."""

import functools

import numpy as np
from jaxtyping import Float, Int

from unisynth_jax.audio import harmonics
from unisynth_jax.audio import mel as mels

STEPS_PER_SEMITONE = 10
LOWEST_PITCH = 21
_HIGHEST_PITCH = 124

_PITCHES = np.arange(LOWEST_PITCH * STEPS_PER_SEMITONE, _HIGHEST_PITCH * STEPS_PER_SEMITONE)
TONE_HZ = 440 * 2 ** ((_PITCHES / STEPS_PER_SEMITONE - 69) / 12)
HARMONICS = np.arange(1, 129)


@functools.cache
def lobes() -> Float[np.ndarray, "tones bins"]:
    """The STFT's magnitude for each tone at an amplitude of 1."""
    bins_away = (mels.BIN_HZ - TONE_HZ[:, None]) / mels.BIN_HZ[1]
    return (np.abs(harmonics.hann_lobe(bins_away)) * mels.WINDOW.sum() / 2).astype(np.float32)


def combs(
    pitches: Int[np.ndarray, " keys"], weights: Float[np.ndarray, "*groups harmonics"]
) -> Float[np.ndarray, "keys *groups tones"]:
    """Puts each of the `HARMONICS`' weights on its nearest tone, for MIDI pitches from A0 up."""
    steps = np.rint(STEPS_PER_SEMITONE * 12 * np.log2(HARMONICS)).astype(int)
    tones = (pitches[:, None] - LOWEST_PITCH) * STEPS_PER_SEMITONE + steps
    return np.stack([weights @ (own[:, None] == np.arange(len(TONE_HZ))) for own in tones]).astype(
        np.float32
    )
