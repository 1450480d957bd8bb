"""The mel of a signal of any length, its envelope, and the bands that the recording fills."""

import functools
from collections.abc import Iterator

import jax
import numpy as np
from jaxtyping import Array, Bool, Float

from unisynth_jax.audio import harmonics
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion import windows

_WINDOW_FRAMES = 512
log_mel = jax.jit(mels.log_mel)
_envelope = jax.jit(harmonics.envelope)
_HARMONIC_SHARE = 0.95 / (1 + (mels.BAND_HZ / 6000) ** 4)
_excited = jax.jit(functools.partial(harmonics.with_harmonics, harmonic_share=_HARMONIC_SHARE))


def mel_blocks(audio: Spool) -> Iterator[Float[np.ndarray, "frames bands"]]:
    def compute(window: windows.Window) -> Array:
        return log_mel(audio.read(window.start * mels.HOP_SAMPLES, window.stop * mels.HOP_SAMPLES))

    frames = mels.frame_count(len(audio))
    return windows.stream(compute, frames, sizes=[_WINDOW_FRAMES], overlap=4, fade=1, lead=2)


def mel_of(audio: Spool) -> Float[np.ndarray, "frames bands"]:
    return np.concatenate(list(mel_blocks(audio)))


def envelope_of(
    mel: Float[np.ndarray, "frames bands"], f0_hz: Float[np.ndarray, " frames"]
) -> Float[np.ndarray, "frames bands"]:
    return windows.map_rows(_envelope, mel, f0_hz)


def mel_of_envelope(
    envelope: Float[np.ndarray, "frames bands"], f0_hz: Float[np.ndarray, " frames"]
) -> Float[np.ndarray, "frames bands"]:
    """The envelope as a clear voice would sound it: harmonic, but for the top bands."""
    return windows.map_rows(_excited, envelope, f0_hz)


def filled_bands(
    mel: Float[np.ndarray, "frames bands"], active: Bool[np.ndarray, " frames"]
) -> int:
    """How many bands lie under the cliff that a low sample rate or a codec leaves."""
    peaks_db = np.percentile(mel[active], 90, axis=0) * mels.DB_PER_NEPER
    lowest = int(np.searchsorted(mels.BAND_HZ, 3000))
    for band in range(lowest, mels.BANDS - 1):
        # No voice falls this fast, and stays down.
        if peaks_db[band + 1 :].max() < peaks_db[band - 2] - 22:
            return band - 1
    return mels.BANDS - 1
