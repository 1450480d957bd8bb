"""Splits a mel into a pitch-free envelope and the ripple that harmonics leave on it."""

import functools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from unisynth_jax.audio import mel as mels

LOWEST_HZ = 40.0
HIGHEST_HZ = 2560.0
_TABLE_STEPS_PER_OCTAVE = 240
_UNVOICED_SMOOTHING_HZ = 120.0


def hann_lobe(bins_away: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """The analysis window's response, which is 1 at its centre."""
    return np.sinc(bins_away) + (np.sinc(bins_away - 1) + np.sinc(bins_away + 1)) / 2


@functools.cache
def _ripple_table() -> Float[np.ndarray, "pitches bands"]:
    steps = round(np.log2(HIGHEST_HZ / LOWEST_HZ) * _TABLE_STEPS_PER_OCTAVE)
    f0_hz = LOWEST_HZ * 2 ** (np.arange(steps + 1)[:, None] / _TABLE_STEPS_PER_OCTAVE)
    below = np.maximum(np.floor(mels.BIN_HZ / f0_hz), 1)
    power = np.zeros(below.shape)
    for harmonic in (below, below + 1):
        power += hann_lobe((mels.BIN_HZ - harmonic * f0_hz) / mels.BIN_HZ[1]) ** 2
    comb = np.sqrt(power)
    comb /= comb.mean(axis=1, keepdims=True)
    return (comb @ (mels.FILTERBANK / mels.FILTERBANK.sum(0))).astype(np.float32)


def ripple(f0_hz: Float[Array, "*frames"]) -> Float[Array, "*frames bands"]:
    """The linear mel of a pulse train, around a mean of 1; flat where `f0_hz` is 0."""
    octaves = jnp.log2(jnp.clip(f0_hz, LOWEST_HZ, HIGHEST_HZ) / LOWEST_HZ)
    rows = jnp.round(octaves * _TABLE_STEPS_PER_OCTAVE).astype(jnp.int32)
    return jnp.where(f0_hz[..., None] > 0, jnp.asarray(_ripple_table())[rows], 1.0)


def envelope(
    mel: Float[Array, "frames bands"], f0_hz: Float[Array, " frames"]
) -> Float[Array, "frames bands"]:
    """Joins the harmonics' peaks with a triangle one f0 wide, and stays level below f0."""
    f0_hz = f0_hz[:, None, None]
    width_hz = jnp.where(f0_hz > 0, f0_hz, _UNVOICED_SMOOTHING_HZ)
    centre_hz = jnp.maximum(mels.BAND_HZ[:, None], f0_hz)
    reach_hz = jnp.maximum(width_hz, mels.BAND_WIDTH_HZ[:, None])
    weights = jnp.maximum(1 - jnp.abs(mels.BAND_HZ - centre_hz) / reach_hz, 0) * mels.BAND_WIDTH_HZ
    return jnp.log((weights * jnp.exp(mel)[:, None, :]).sum(-1) / weights.sum(-1))


def with_harmonics(
    smooth: Float[Array, "*frames bands"],
    f0_hz: Float[Array, "*frames"],
    harmonic_share: Float[Array | np.ndarray, "*#frames #bands"],
) -> Float[Array, "*frames bands"]:
    """The mel of an envelope that is excited by pulses in that share, and else by noise."""
    return smooth + jnp.log(harmonic_share * ripple(f0_hz) + (1 - harmonic_share) + 1e-4)
