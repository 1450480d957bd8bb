"""Simulated dysarthria: what slow, shaky and weak articulators do to an envelope and its pitch.

It imitates symptoms that the clinical literature lists. It was not fitted to any patient.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from unisynth_jax.audio import mel as mels
from unisynth_jax.scores.phones import PHONES, SILENCE, SONORANTS, VOWELS

_Envelope = Float[Array, "frames bands"]
_Track = Float[Array, " frames"]

IS_VOWEL = np.isin(PHONES, VOWELS)
IS_SILENCE = np.equal(PHONES, SILENCE)
IS_OBSTRUENT = ~(IS_VOWEL | IS_SILENCE | np.isin(PHONES, SONORANTS))

_BANDS = np.arange(mels.BANDS, dtype=np.float32)
_OCTAVES = np.log2(mels.BAND_HZ / 1000)
_FORMANT_RANGES = np.stack(
    [(low < mels.BAND_HZ) & (high > mels.BAND_HZ) for low, high in ((250, 950), (950, 2700))]
)
_UNMOVED_BAND = float(np.searchsorted(mels.BAND_HZ, 3600))
_TAPS = np.arange(-6, 7)
_WAVES = 6


class Impairment(NamedTuple):
    """The first seven are amounts, of which 0 is none. The others give them their character."""

    slowing: ArrayLike = 0.0  # A vowel lasts 1 + this times as long.
    unevenness: ArrayLike = 0.0  # The deviation of the log of the local rate.
    tremor_semitones: ArrayLike = 0.0
    centralising: ArrayLike = 0.0  # The share of the way to the speaker's mean vowel.
    slurring_s: ArrayLike = 0.0  # The deviation of a Gaussian blur over time.
    weakening_db: ArrayLike = 0.0  # Of stops, fricatives and affricates.
    muffling_db_per_octave: ArrayLike = 0.0
    consonant_slowing: ArrayLike = 0.5  # As a share of the vowels'.
    uneven_hz: ArrayLike = 1.0
    tremor_hz: ArrayLike = 6.0
    tremor_db_per_semitone: ArrayLike = 2.0
    muffled_from_hz: ArrayLike = 1500.0


AMOUNTS = Impairment._fields[:7]

# What training draws from. An amount's range is that of a typical draw at the worst severity.
TRAINING_LOW = Impairment(0, 0, 0, 0, 0, 0, 0, 0.45, 0.9, 5.0, 0.5, 1100.0)
TRAINING_HIGH = Impairment(1.5, 0.3, 1.2, 0.55, 0.024, 13.0, 8.0, 0.9, 2.5, 8.0, 2.5, 3000.0)

# Every setting of character lies outside its training range, and so does every severe amount.
_TEST_CHARACTER = (0.35, 0.7, 4.5, 3.0, 900.0)
SEVERITIES = {
    "mild": Impairment(0.6, 0.15, 0.5, 0.3, 0.012, 6.0, 4.0, *_TEST_CHARACTER),
    "moderate": Impairment(1.1, 0.25, 0.9, 0.45, 0.019, 10.0, 6.0, *_TEST_CHARACTER),
    "severe": Impairment(1.6, 0.35, 1.3, 0.6, 0.026, 14.0, 9.0, *_TEST_CHARACTER),
}


class Simulated(NamedTuple):
    """All on the impaired timeline. `places` are its frames' positions in the healthy speech."""

    envelope: _Envelope
    f0_hz: _Track
    phones: Int[Array, " frames"]
    healthy_envelope: _Envelope
    tremor_semitones: _Track
    log_stretch: _Track
    places: _Track


def draw_impairment(rng: Array, *, healthy_share: float) -> tuple[Impairment, Float[Array, ""]]:
    """For training. Also gives its severity: the mean amount, as a share of the largest."""
    shares, present, (overall, ill) = (
        jax.random.uniform(key, (size,))
        for key, size in zip(jax.random.split(rng, 3), (len(Impairment._fields), 7, 2), strict=True)
    )
    amounts = (0.4 + 0.6 * shares[:7]) * (0.25 + 0.75 * overall**0.5)
    amounts *= (present > 0.12) * (ill > healthy_share)
    low, high = np.array(TRAINING_LOW), np.array(TRAINING_HIGH)
    return Impairment(*(low + shares.at[:7].set(amounts) * (high - low))), amounts.mean()


def _blurred(rows: Float[Array, "frames *row"], sigma: ArrayLike) -> Float[Array, "frames *row"]:
    weights = jax.nn.softmax(-0.5 * (_TAPS / (sigma + 1e-3)) ** 2)
    padded = jnp.pad(rows, [(_TAPS[-1],) * 2] + [(0, 0)] * (rows.ndim - 1), mode="edge")
    first, *others = (weights[tap] * padded[tap : tap + len(rows)] for tap in range(len(_TAPS)))
    return sum(others, first)


def _wander(rng: Array, frames: int, about_hz: ArrayLike) -> _Track:
    """A smooth curve of unit variance."""
    rates, phases = jax.random.uniform(rng, (2, _WAVES, 1))
    cycles = about_hz * (0.4 + 1.2 * rates) * jnp.arange(frames) / mels.FRAME_RATE_HZ + phases
    return jnp.sin(2 * jnp.pi * cycles).sum(0) * np.sqrt(2 / _WAVES)


def _between(rows: Array, places: Array, *, axis: int) -> Array:
    below = jnp.floor(places).astype(jnp.int32)
    low, high = (jnp.take_along_axis(rows, below + step, axis, mode="clip") for step in (0, 1))
    return low + (places - below) * (high - low)


def centralise(envelope: _Envelope, vowels: _Track, amount: ArrayLike) -> _Envelope:
    """Moves the first two formants toward their means, and blends in some of the mean's shape."""
    weights = vowels / (vowels.sum() + 1e-6)
    peaks = jax.nn.softmax(3 * (envelope + 0.6 * _OCTAVES)[:, None], where=_FORMANT_RANGES)
    formants = _blurred(peaks @ _BANDS, 1.5)
    moved = formants + amount * vowels[:, None] * (weights @ formants - formants)
    old, new = (
        jnp.pad(each, ((0, 0), (1, 1))).at[:, -1].set(_UNMOVED_BAND) for each in (formants, moved)
    )
    along = jnp.clip((_BANDS - new[:, :-1, None]) / jnp.diff(new)[..., None], 0, 1)
    origins = (along * jnp.diff(old)[..., None]).sum(1) + np.maximum(_BANDS - _UNMOVED_BAND, 0)
    warped = _between(envelope, origins, axis=1)
    pull = weights @ warped - warped
    return warped + 0.5 * amount * vowels[:, None] * (pull - pull.mean(1, keepdims=True))


def simulate(
    rng: Array,
    envelope: _Envelope,
    f0_hz: _Track,
    phones: Int[Array, " frames"],
    impairment: Impairment,
    *,
    frames: int,
) -> Simulated:
    """The first `frames` of the impaired speech. Past its end, the last frame is repeated."""
    rate_rng, depth_rng, phase_rng = jax.random.split(rng, 3)
    vowels, obstruents, pauses = (
        _blurred(jnp.asarray(marks, jnp.float32)[phones], 1.0)
        for marks in (IS_VOWEL, IS_OBSTRUENT, IS_SILENCE)
    )
    impaired = centralise(envelope, vowels, impairment.centralising)
    impaired = _blurred(impaired, impairment.slurring_s * mels.FRAME_RATE_HZ)
    octaves_muffled = jax.nn.softplus(4 * jnp.log2(mels.BAND_HZ / impairment.muffled_from_hz)) / 4
    loss_db = impairment.weakening_db * obstruents[:, None] * np.clip(0.8 + 0.15 * _OCTAVES, 0, 1)
    impaired -= (loss_db + impairment.muffling_db_per_octave * octaves_muffled) / mels.DB_PER_NEPER

    slowed = vowels + pauses + impairment.consonant_slowing * (1 - vowels - pauses)
    log_stretch = jnp.log1p(impairment.slowing * slowed)
    log_stretch += impairment.unevenness * _wander(rate_rng, len(phones), impairment.uneven_hz)
    stretch = jnp.exp(log_stretch)
    centres = jnp.cumsum(stretch) - stretch / 2
    places = jnp.interp(jnp.arange(frames) + 0.5, centres, jnp.arange(len(phones), dtype=float))
    nearest = jnp.round(places).astype(jnp.int32)
    impaired, healthy = (_between(each, places[:, None], axis=0) for each in (impaired, envelope))
    voiced = f0_hz[nearest] > 0
    glide_hz, glide_share = (_between(each, places, axis=0) for each in (f0_hz, 1.0 * (f0_hz > 0)))

    cycles = impairment.tremor_hz * jnp.arange(frames) / mels.FRAME_RATE_HZ
    tremor = jnp.sin(2 * jnp.pi * cycles + 1.5 * _wander(phase_rng, frames, 0.4))
    tremor *= impairment.tremor_semitones * (1 + 0.25 * _wander(depth_rng, frames, 0.5))
    shake_db = impairment.tremor_db_per_semitone * tremor * _blurred(1.0 * voiced, 1.0)
    return Simulated(
        impaired + shake_db[:, None] / mels.DB_PER_NEPER,
        voiced * glide_hz / jnp.maximum(glide_share, 0.5) * 2 ** (tremor / 12),
        phones[nearest],
        healthy,
        tremor,
        log_stretch[nearest],
        places,
    )


def noise_floor(
    envelope: _Envelope, *, below_db: Array | float, slope_db_per_octave: Array | float = -3.0
) -> Float[Array, " bands"]:
    """A room's noise, whose power lies this far under the speech's. It hides what is weakest."""
    shape = slope_db_per_octave * np.maximum(_OCTAVES, -2) / mels.DB_PER_NEPER
    speech, own = ((jnp.exp(2 * each) @ mels.BAND_WIDTH_HZ).mean() for each in (envelope, shape))
    return jnp.log(speech / own) / 2 + shape - below_db / mels.DB_PER_NEPER


def with_noise(envelope: _Envelope, noise: Float[Array, "*frames bands"]) -> _Envelope:
    return jnp.logaddexp(2 * envelope, 2 * noise) / 2
