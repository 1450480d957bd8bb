"""Short-time spectra of several channels, and the way back, for frames a quarter-window apart."""

import numpy as np
from jaxtyping import Complex, Float, Int
from scipy import fft

from unisynth_jax.audio.spool import Spool

HOPS_PER_WINDOW = 4


def _hann(size: int) -> Float[np.ndarray, " size"]:
    return np.hanning(size + 1)[:-1].astype(np.float32)


def spectra_at(
    audio: Spool, centres: Int[np.ndarray, " frames"], *, size: int
) -> Complex[np.ndarray, "frames channels bins"]:
    """`centres` are rising sample numbers, which may lie outside the audio."""
    samples = audio.read(centres[0] - size // 2, centres[-1] + size // 2).T.copy()
    frames = np.lib.stride_tricks.sliding_window_view(samples, size, axis=1).swapaxes(0, 1)
    return fft.rfft(frames[centres - centres[0]] * _hann(size))


def overlap_add(
    spectra: Complex[np.ndarray, "frames channels bins"],
) -> Float[np.ndarray, "samples channels"]:
    """The samples that four frames cover: from the second frame's centre to the last but one's."""
    frames = fft.irfft(spectra)
    count, channels, size = frames.shape
    # Squared Hann windows a quarter apart sum to 1.5.
    hops = (frames * (_hann(size) / 1.5)).reshape(count, channels, HOPS_PER_WINDOW, -1)
    total = hops[3:, :, 0] + hops[2:-1, :, 1] + hops[1:-2, :, 2] + hops[:-3, :, 3]
    return total.swapaxes(1, 2).reshape(-1, channels)


def power_of(spectra: Complex[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    return spectra.real**2 + spectra.imag**2
