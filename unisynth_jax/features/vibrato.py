"""Splits a pitch curve into its melody and its vibrato, and draws another vibrato.

An extent is the peak deviation, which is half the swing from top to bottom.
"""

import dataclasses
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.features.pitch import semitones

_Curve = Float[np.ndarray, " frames"]

# A median over one cycle passes the steps between notes, and none of the vibrato.
_CYCLE_FRAMES = 19
_SLIP_CENTS = 400
_HALF_CYCLE_FRAMES = (4, 13)
_LOBE_CENTS = (6, 300)
_LEAST_LOBES = 3
_MOST_GROWTH = 3
# The pitch tracker's window flattens a vibrato by this much.
_TRACKED_SHARE = 0.96
_HELD_FRAMES = mels.frames_in(0.2)
_HELD_CENTS_PER_FRAME = 14
_LEGATO_FRAMES = mels.frames_in(0.15)
# A single cycle would sound like a slip.
_ROOMY_FRAMES = mels.frames_in(0.35)
_SWELL_FRAMES = mels.frames_in(0.14)


class Vibrato(NamedTuple):
    rate_hz: float
    extent_cents: float


def stretches(marked: Bool[np.ndarray, " frames"]) -> list[slice]:
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return list(map(slice, edges[::2], edges[1::2]))


def _median_line(cents: _Curve, frames: int) -> _Curve:
    """At each end, it holds the value of the nearest whole window."""
    if len(cents) <= frames:
        return np.full_like(cents, np.median(cents))
    reach = frames // 2
    return np.pad(ndimage.median_filter(cents, frames)[reach:-reach], reach, "edge")


def _wobble(cents: _Curve) -> _Curve:
    wobble = cents - _median_line(_median_line(cents, _CYCLE_FRAMES), _CYCLE_FRAMES - 4)
    # Beside a step, a median leans toward the other note. Less vibrato makes it lean less.
    for _ in range(3):
        fast, slow = (ndimage.gaussian_filter1d(wobble, sigma) for sigma in (0.8, 9))
        wobble = cents - _median_line(cents - (fast - slow), _CYCLE_FRAMES - 4)
    return ndimage.gaussian_filter1d(wobble, 0.5)


def _swinging(wobble: _Curve) -> Bool[np.ndarray, " frames"]:
    """Where several half-cycles follow each other. A scoop or a grace note has only one or two."""
    above = ndimage.gaussian_filter1d(wobble, 1.2) > 0
    starts = np.flatnonzero(np.diff(above, prepend=~above[0]))
    lengths = np.diff(starts, append=len(wobble))
    peaks = np.maximum.reduceat(np.abs(wobble), starts)
    fits = (lengths >= _HALF_CYCLE_FRAMES[0]) & (lengths <= _HALF_CYCLE_FRAMES[1])
    fits &= (peaks > _LOBE_CENTS[0]) & (peaks < _LOBE_CENTS[1])
    fits &= peaks < _MOST_GROWTH * ndimage.maximum_filter(
        peaks, footprint=[1, 0, 1], mode="constant"
    )
    chained = ndimage.binary_opening(fits, np.ones(_LEAST_LOBES))
    # A half-cycle that the note's end cuts short belongs to it too, unless it is far larger.
    usual = ndimage.maximum_filter1d(peaks * chained, 3)
    return (chained | (peaks < 1.3 * usual)).repeat(lengths)


@dataclasses.dataclass(frozen=True)
class Line:
    """`wobble_cents` is the vibrato that is sung, and `held` marks notes with room for one."""

    wobble_cents: _Curve
    held: Bool[np.ndarray, " frames"]

    @classmethod
    def of(cls, f0_hz: _Curve) -> Self:
        cents = 100 * semitones(np.maximum(f0_hz, 1).astype(float))
        unbroken = (f0_hz > 0) & (np.abs(np.diff(cents, prepend=cents[:1])) < _SLIP_CENTS)
        wobble, held = np.zeros(len(cents)), np.zeros(len(cents), bool)
        for run in stretches(unbroken):
            if run.stop - run.start < _HELD_FRAMES:
                continue
            own = _wobble(cents[run])
            wobble[run] = own * ndimage.uniform_filter1d(1.0 * _swinging(own), 3) / _TRACKED_SHARE
            slope = ndimage.gaussian_filter1d(cents[run] - wobble[run], 3, order=1)
            steady = ndimage.binary_opening(
                np.abs(slope) < _HELD_CENTS_PER_FRAME, np.ones(_HELD_FRAMES)
            )
            # A singer carries the vibrato from one held note into the next.
            held[run] = steady | ndimage.binary_closing(steady, np.ones(_LEGATO_FRAMES))
        return cls(wobble, held)

    def beyond(self, kept_cents: float) -> _Curve:
        """The part of the vibrato that makes it wider than this."""
        extent = np.sqrt(2 * ndimage.gaussian_filter1d(self.wobble_cents**2, _CYCLE_FRAMES / 3))
        return self.wobble_cents * np.maximum(1 - kept_cents / (extent + 1e-9), 0)

    def sung(self, frames: slice = slice(None)) -> Vibrato | None:
        """The typical vibrato, if it fills a fair part of the held notes."""
        wobble, held = self.wobble_cents[frames], self.held[frames]
        lobes = [
            lobe
            for side in (wobble > 0, wobble < 0)
            for lobe in stretches(side)
            if _HALF_CYCLE_FRAMES[0] <= lobe.stop - lobe.start <= _HALF_CYCLE_FRAMES[1]
        ]
        peaks = np.array([np.abs(wobble[lobe]).max() for lobe in lobes])
        lengths = np.array([lobe.stop - lobe.start for lobe in lobes])
        heard = peaks > 20
        if heard.sum() < 4 or lengths[heard].sum() < 0.3 * held.sum():
            return None
        half_cycle = np.average(lengths[heard], weights=peaks[heard])
        return Vibrato(mels.FRAME_RATE_HZ / 2 / float(half_cycle), float(np.median(peaks[heard])))

    def drawn(self, vibrato: Vibrato) -> _Curve:
        """In cents. On each held note it starts from rest, swells, and dies away."""
        cents = np.zeros(len(self.held))
        for run in stretches(ndimage.binary_opening(self.held, np.ones(_ROOMY_FRAMES))):
            since = np.arange(run.stop - run.start) + 0.5
            edge = np.minimum(since, 2 * since[::-1]) / _SWELL_FRAMES
            swell = np.sin(np.pi / 2 * np.minimum(edge, 1))
            cents[run] = swell * np.sin(2 * np.pi * vibrato.rate_hz * since / mels.FRAME_RATE_HZ)
        return vibrato.extent_cents * cents
