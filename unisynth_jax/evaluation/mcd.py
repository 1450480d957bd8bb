"""Mel-cepstral distortion in dB (Kubichek 1993), along a dynamic time warping path."""

import numpy as np
from jaxtyping import Float

from unisynth_jax.audio import mel as mels

# The time that a path takes to find grows with the product of the two lengths.
LONGEST_TARGET_S = 600

_ORDER = 13
# Whether a file was ever at 16 kHz must not count.
_BANDS = int(np.searchsorted(mels.BAND_HZ, 7000))
_DB_PER_UNIT = 10 / np.log(10) * np.sqrt(2)

Cepstra = Float[np.ndarray, "_frames order"]


def cepstra(mel: Float[np.ndarray, "_frames bands"]) -> Cepstra:
    """c1 to c13, where the log magnitude is c0 + 2 c1 cos(w) + 2 c2 cos(2w) + ..."""
    angles = np.pi * np.outer(np.arange(_BANDS) + 0.5, np.arange(1, _ORDER + 1)) / _BANDS
    return mel[:, :_BANDS] @ np.cos(angles) / _BANDS


def mel_cepstral_distortion(one: Cepstra, other: Cepstra) -> float:
    """The mean over the path of least total distance. Only one row of the grid is ever held."""
    places = np.arange(len(other))
    # Both have a column before the first, where the path starts.
    totals, steps = np.append(0, np.full(len(other), np.inf)), np.zeros(len(other) + 1)
    for row in one:
        costs = np.linalg.norm(other - row, axis=1)
        origins = places + (totals[1:] < totals[:-1])
        # A path enters this row at some column, and then runs along it.
        along = np.cumsum(costs)
        entering = totals[origins] + costs - along
        best = np.minimum.accumulate(entering)
        entries = np.maximum.accumulate(np.where(entering == best, places, 0))
        totals = np.append(np.inf, best + along)
        steps = np.append(0, steps[origins[entries]] + 1 + places - entries)
    return float(_DB_PER_UNIT * max(totals[-1], 0) / steps[-1])
