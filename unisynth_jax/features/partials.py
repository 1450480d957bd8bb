"""What the transcriber hears: spectra on a scale of semitones, read off at each key's partials.

Frame `j` of a signal is centred on sample `j * HOP_SAMPLES`. Audio is at the standard level.
"""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.networks.primitives import matmul
from unisynth_jax.networks.shifts import beside
from unisynth_jax.scores.notes import KEYS, LOWEST_PITCH

HOP_SAMPLES = 2 * mels.HOP_SAMPLES
FRAME_RATE_HZ = mels.RATE_HZ / HOP_SAMPLES
# The frames at each end of a signal that its windows do not fit around.
MARGIN_FRAMES = 5
BANDS = 320

_LOWEST_BAND_PITCH, _BANDS_PER_SEMITONE = 19, 3
_LONG_HOPS, _SHORT_HOPS = 8, 4
_FLOOR_DB, _UNIT_DB = -85.0, 15.0
_CONTRAST_BANDS = 11
# Beside its harmonics, a key hears its neighbours and the lower notes that could mimic it.
_RATIOS = np.array([*range(1, 11), 1 / 2, 1 / 3, 3 / 2, 2 / 3, 2 ** (1 / 12), 2 ** (-1 / 12)])


def _spectra(
    hops: Float[Array, "batch hops hop"], size: int
) -> Complex[Array, "batch frames bins"]:
    """Of windows of `size` hops, with a frame more at each end than the margins leave."""
    first, frames = MARGIN_FRAMES - 1 - size // 2, hops.shape[1] - 2 * MARGIN_FRAMES + 2
    framed = jnp.concatenate([hops[:, first + i : first + i + frames] for i in range(size)], -1)
    window = np.hanning(size * HOP_SAMPLES + 1)[:-1].astype(np.float32)
    return jnp.fft.rfft(framed * (2 * window / window.sum()))


def _power(spectra: Complex[Array, "*shape"]) -> Float[Array, "*shape"]:
    return spectra.real**2 + spectra.imag**2


def _levels(
    power: Float[Array, "*frames bins"], semitones: ArrayLike, dtype: str
) -> Float[Array, "*frames bands"]:
    """Triangular bands, none narrower than a bin, in units of `_UNIT_DB` over the floor."""
    bin_hz = np.linspace(0, mels.RATE_HZ / 2, power.shape[-1], dtype=np.float32)
    pitches = _LOWEST_BAND_PITCH + jnp.arange(BANDS) / _BANDS_PER_SEMITONE - semitones
    band_hz = 440 * 2 ** ((pitches - 69) / 12)
    reach_hz = jnp.maximum(band_hz * (2 ** (1 / 12 / _BANDS_PER_SEMITONE) - 1), bin_hz[1])
    filterbank = jnp.maximum(1 - jnp.abs(bin_hz[:, None] - band_hz) / reach_hz, 0)
    over_floor = matmul(power, filterbank, dtype) * 10 ** (-_FLOOR_DB / 10)
    return jnp.log(1 + over_floor) * (mels.DB_PER_NEPER / 2 / _UNIT_DB)


def _surprise(spectra: Complex[Array, "batch frames bins"]) -> Float[Array, "batch inner bins"]:
    """The power that two frames fail to predict of the next, had each partial held steady.

    It shows a key that is struck again while it still sounds, which the level may not.
    """
    before, now, after = spectra[:, :-2], spectra[:, 1:-1], spectra[:, 2:]
    turn = now * before.conj()
    return _power(after - now * turn * (1 / jnp.sqrt(_power(turn) + 1e-30)))


def band_features(
    audio: Float[Array, "batch samples"], *, semitones: ArrayLike = 0.0, dtype: str = "float32"
) -> Float[Array, "batch frames bands features"]:
    """For all frames but the margins, as if the audio were sharper by `semitones`.

    A long window tells pitches apart, and a short one times their onsets.
    """
    hops = audio.reshape(len(audio), -1, HOP_SAMPLES)
    long = _levels(_power(_spectra(hops, _LONG_HOPS)), semitones, dtype)
    spectra = _spectra(hops, _SHORT_HOPS)
    short, surprise = (
        _levels(power, semitones, dtype) for power in (_power(spectra), _surprise(spectra))
    )
    level = long[:, 1:-1]
    near = np.abs(np.subtract.outer(*[np.arange(BANDS)] * 2)) <= _CONTRAST_BANDS // 2
    around = mels.exact_matmul(level, (near / near.sum(0)).astype(np.float32))
    features = (
        *(2 * (jnp.roll(level, step, -1) - around) for step in (1, 0, -1)),
        level - 1.5,
        2 * (long[:, 2:] - long[:, :-2]),
        2 * (short[:, 2:] - short[:, :-2]),
        2 * (surprise - short[:, 1:-1]),
        surprise - 1,
    )
    return jnp.stack(features, -1)


def stack_partials(
    bands: Float[Array, "batch frames bands features"], dtype: str = "float32"
) -> Float[Array, "batch frames keys stacked"]:
    """Harmonic stacking: each key's partials side by side, with zeros outside the bands."""
    semitones = LOWEST_PITCH - _LOWEST_BAND_PITCH + 12 * np.log2(_RATIOS)
    offsets = tuple(np.rint(semitones * _BANDS_PER_SEMITONE).astype(int).tolist())
    return beside(bands, offsets, 2, dtype, _BANDS_PER_SEMITONE)[:, :, :KEYS]
