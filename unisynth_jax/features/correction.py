"""What a model gets wrong on the reference itself, to be added back to its conversions.

A model smooths over what sets one voice apart: sharp formants, single harmonics, the room. The
reference shows those details, for each sound at each pitch.
"""

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from unisynth_jax.conditions import Conditions
from unisynth_jax.features import reference, spectra

_NEIGHBOURS = 10
_PITCH_EMPHASIS = 12.0
_TRUSTED_SEMITONES = 3.0
_PITCH = -2
_Mel = Float[np.ndarray, "frames bands"]


def _keys(conditions: Conditions) -> Float[np.ndarray, "frames key"]:
    keys = reference.keys_of(conditions)
    keys[:, _PITCH] *= _PITCH_EMPHASIS
    return keys


class Correction:
    def __init__(
        self, conditions: Conditions, *, real: _Mel, made: _Mel, kept: Bool[np.ndarray, " rows"]
    ) -> None:
        """`kept` chooses among every `BANK_STRIDE`th frame."""
        f0_hz = np.asarray(conditions.f0_hz)
        broad = spectra.envelope_of(real, f0_hz) - spectra.envelope_of(made, f0_hz)
        errors = ndimage.convolve1d(
            np.hstack([broad, real - made - broad]), [0.25, 0.5, 0.25], axis=0
        )
        rows = np.flatnonzero(kept) * reference.BANK_STRIDE
        self._keys = _keys(conditions)[rows]
        self._values = np.hstack([errors[rows], self._keys[:, _PITCH, None]])
        self._pitch_range = np.percentile(self._keys[f0_hz[rows] > 0, _PITCH], [3, 97])

    def of(self, conditions: Conditions) -> _Mel:
        keys = _keys(conditions)
        pitch = keys[:, _PITCH].copy()
        # Beyond the reference's range, the same sound matters more than the nearest pitch.
        keys[:, _PITCH] = np.where(conditions.f0_hz > 0, np.clip(pitch, *self._pitch_range), pitch)
        found = reference.mean_of_nearest(keys, self._keys, self._values, count=_NEIGHBOURS)
        broad, fine = np.split(found[:, :-1], 2, axis=1)
        semitones_off = (
            12 * (found[:, -1] - pitch) / (_PITCH_EMPHASIS * reference.TRAIT_WEIGHTS[_PITCH])
        )
        # The ripple of harmonics holds only near the pitch that it was seen at.
        trust = np.exp(-((semitones_off / _TRUSTED_SEMITONES) ** 2))[:, None]
        return ndimage.uniform_filter1d(broad + trust * fine, 3, axis=0)
