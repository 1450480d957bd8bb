"""Estimates of the accompaniment's sound inside a vocal stem, from the spectra of both.

A leak is locked to the accompaniment in phase, as no singer is even in unison. A microphone leaks
through a fixed filter, and a separator through a mask that changes with time and frequency.
"""

import numpy as np
from jaxtyping import Bool, Complex, Float
from scipy import ndimage

from unisynth_jax.audio import stft

Spectra = Complex[np.ndarray, "bins frames _channels"]
Power = Float[np.ndarray, "bins frames"]

LAG_FRAMES = (-1, 0, 1, 2)
TINY = 1e-12

# Ratios of power. A stronger path or mask is the singer leaking into the accompaniment.
_MOST_PATH_GAIN = 0.15
_MOST_MASK_GAIN = 3.0
_FAINTEST_PATH_GAIN = 1e-6
_LEAST_CANCELLATION = 1.5
_FITS = 3
_POOLED_BINS = 17

_PATCH = (3, 5)
_LEAST_COHERENCE = 0.5
_SURE_MEAN_COSINE, _LEAST_MEAN_COSINE = 0.5, 0.25
_VOTING_FRAMES = 9


def power(spectra: Spectra) -> Power:
    return np.einsum("bfc->bf", stft.power_of(spectra))


def _over_hiss(spectrum: Power) -> Power:
    """What stands clear of the frame's noise floor, so that hiss does not outvote a leak."""
    return np.maximum(spectrum - 4 * np.median(spectrum, axis=0), 0)


def through_filter(vocal: Spectra, taps: Spectra) -> Spectra:
    """Least squares on the accompaniment at each of `LAG_FRAMES`, for each frequency.

    It is weighted against what is left over, so that singing hardly counts.
    """
    heard, band = power(vocal), power(taps) / len(LAG_FRAMES)
    # A leak may come and go, so a silent frame says nothing of its neighbours.
    counts = heard.sum(0) > _FAINTEST_PATH_GAIN * band.sum(0)
    floor = 1e-2 * _FAINTEST_PATH_GAIN * band.mean(1, keepdims=True) + TINY
    adjoint, left = np.ascontiguousarray(taps.conj().swapaxes(1, 2)), heard
    for _ in range(_FITS):
        weighted = adjoint * (counts / (ndimage.uniform_filter(left, 3).clip(0) + floor))[:, None]
        gram = weighted @ taps
        ridge = 1e-4 * np.einsum("bii->b", gram).real / taps.shape[2] + 1
        gram += ridge[:, None, None] * np.eye(taps.shape[2], dtype=np.float32)
        paths = np.linalg.solve(gram, weighted @ vocal)
        leak = taps @ paths
        left = power(vocal - leak)
    cancelled = np.log((heard + floor) / (left + floor)) @ counts / max(counts.sum(), 1)
    is_quiet = stft.power_of(paths).sum(1).max(1) < _MOST_PATH_GAIN
    pooled = ndimage.uniform_filter1d(cancelled * is_quiet, _POOLED_BINS)
    leak *= ((pooled > np.log(_LEAST_CANCELLATION)) & is_quiet)[:, None, None]
    return leak * (power(vocal - leak).sum(0) < heard.sum(0))[:, None]


def _patch_sums(values: Power) -> Power:
    """Not a running sum, whose rounding would carry loud bins over into faint ones."""
    for axis, size in enumerate(_PATCH):
        values = ndimage.convolve1d(values, np.ones(size), axis)
    return values


def through_mask(vocal: Spectra, played: Spectra) -> tuple[Spectra, Bool[np.ndarray, " frames"]]:
    """The leak, and the frames that have one: a few bins agree in phase by chance, but not most."""
    heard, band = power(vocal) + TINY, power(played) + TINY
    cross = np.einsum("bfc->bf", (vocal * played.conj()).real)
    cosines = cross / np.sqrt(heard * band) * (heard < _MOST_MASK_GAIN * band)
    votes = np.average(cosines, axis=0, weights=np.sqrt(_over_hiss(heard)) + TINY)
    votes = ndimage.median_filter(votes, _VOTING_FRAMES)
    leaks = ndimage.binary_propagation(votes > _SURE_MEAN_COSINE, mask=votes > _LEAST_MEAN_COSINE)
    cross, heard, band = map(_patch_sums, (cross, heard, band))
    is_leak = (cross**2 > _LEAST_COHERENCE * heard * band) & (heard < _MOST_MASK_GAIN * band)
    return (is_leak * leaks * cross / band)[..., None] * played, leaks
