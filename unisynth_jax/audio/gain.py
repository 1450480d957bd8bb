"""Gain curves: following a recording's loudness, and keeping peaks under full scale."""

import functools
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool

PEAK_CEILING = 0.97

_HOPS_PER_BLOCK = 2048
_FOLLOWING_S = 0.25
_MOST_EXCESS_DB = 6.0
_LIMITER_HOP_S = 0.004


def apply(
    audio: Spool, gains: Float[np.ndarray, " hops"], *, hop: float
) -> Iterator[Float[np.ndarray, "samples *channels"]]:
    """Yields `audio` times a curve through `gains`, which stand at the middle of each hop."""
    size = int(_HOPS_PER_BLOCK * hop)
    for number, block in enumerate(audio.blocks(size)):
        places = (number * size + np.arange(len(block)) + 0.5) / hop - 0.5
        near = np.arange(int(places[0]) - 1, int(places[-1]) + 2)
        curve = np.interp(places, near, gains.take(near, mode="clip")).astype(np.float32)
        yield (block.T * curve).T


def follow_levels(
    made_db: Float[np.ndarray, " frames"], *, wanted_db: Float[np.ndarray, " frames"]
) -> Float[np.ndarray, " frames"]:
    """Gains that give each word its wanted loudness, and leave the balance of its sounds alone.

    No frame ends far above the wanted level around it, so pauses stay quiet and silence silent.
    """
    made, wanted = (10 ** (each.astype(np.float64) / 10) for each in (made_db, wanted_db))
    ceiling = ndimage.maximum_filter1d(wanted, 3) * 10 ** (_MOST_EXCESS_DB / 10)
    power_gain = np.ones(len(made))
    smooth = functools.partial(
        ndimage.gaussian_filter1d, sigma=_FOLLOWING_S * mels.FRAME_RATE_HZ, mode="constant"
    )
    target = smooth(wanted)
    for _ in range(3):
        reached = smooth(made * power_gain)
        power_gain = np.minimum(power_gain * target / reached, ceiling / made)
    return np.where(wanted_db > level.SILENCE_DB, np.sqrt(power_gain), 0)


def limit_peaks(
    audio: Spool, *, rate_hz: int, ceiling: float = PEAK_CEILING
) -> Iterator[Float[np.ndarray, "samples channels"]]:
    """A look-ahead limiter, which makes up the loudness that it takes from a passage."""
    hop = round(rate_hz * _LIMITER_HOP_S)
    measured = []
    for block in audio.blocks(hop * _HOPS_PER_BLOCK):
        hops = np.pad(block, ((0, -len(block) % hop), (0, 0))).reshape(-1, hop * block.shape[1])
        measured.append([np.abs(hops).max(1), np.einsum("ij,ij->i", hops, hops)])
    peaks, power = np.hstack(measured) + np.float32(1e-20)
    if peaks.max() <= ceiling:
        return audio.blocks(hop * _HOPS_PER_BLOCK)
    # Wider than the smoothing below by a hop each way, so no sample passes the ceiling.
    allowed = ceiling / ndimage.maximum_filter1d(peaks, 7)
    passage = np.hanning(round(1 / _LIMITER_HOP_S))
    wanted = ndimage.convolve1d(power, passage)
    make_up = np.ones(len(peaks))
    for _ in range(6):
        gains = ndimage.convolve1d(np.minimum(make_up, allowed), np.hanning(7)[1:-1] / 3)
        reached = ndimage.convolve1d(power * gains**2, passage)
        make_up = np.minimum(make_up * np.sqrt(wanted / reached), 2)
    return apply(audio, gains, hop=hop)
