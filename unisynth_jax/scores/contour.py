"""A line's pitch and dynamics, frame by frame: glides, overshoot and vibrato around its notes."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.scores.songs import SungNote

# A voice is on its way before the beat, so that the vowel begins in tune.
_EARLY_S = 0.015
_LEGATO_S = 0.2
_FULL_OVERSHOOT_SEMITONES = 4
_VIBRATO_BEGINS_S, _VIBRATO_FULL_S, _VIBRATO_ENDS_S = 0.18, 0.55, 0.08
# A pitch that is exactly steady sounds like an organ.
_DRIFT_SEMITONES = 0.04
_DYNAMICS_SMOOTHING_FRAMES = 3


@dataclasses.dataclass(frozen=True)
class Expression:
    """`vibrato_cents` is the reach to each side. Steps under a third get less overshoot."""

    glide_s: float = 0.08
    overshoot_cents: float = 30.0
    vibrato_cents: float = 35.0
    vibrato_hz: float = 5.5


def hertz(pitch: Float[np.ndarray, " frames"]) -> Float[np.ndarray, " frames"]:
    return 440 * 2 ** ((pitch - 69) / 12)


def _eased(share: Float[np.ndarray, " frames"]) -> Float[np.ndarray, " frames"]:
    return np.sin(np.pi / 2 * np.clip(share, 0, 1)) ** 2


def wander(rng: np.random.Generator, frames: int, seconds: float) -> Float[np.ndarray, " frames"]:
    """A random curve of unit spread, which turns about once in `seconds`."""
    sigma = seconds * mels.FRAME_RATE_HZ / 2
    smooth = ndimage.gaussian_filter1d(rng.standard_normal(frames), sigma, mode="constant")
    return smooth * np.sqrt(2 * np.sqrt(np.pi) * sigma)


def pitch_curve(
    notes: Sequence[SungNote], frames: int, expression: Expression, rng: np.random.Generator
) -> Float[np.ndarray, " frames"]:
    """MIDI note numbers, in rests too: the network says where the voice sounds."""
    times = mels.centres_s(np.arange(frames))

    def between(start_s: float, stop_s: float) -> slice:
        return slice(*np.searchsorted(times, [start_s, stop_s]))

    turns = [
        after.onset_s - _EARLY_S
        if after.onset_s - before.offset_s < _LEGATO_S
        else before.offset_s + _LEGATO_S / 4
        for before, after in itertools.pairwise(notes)
    ]
    curve = np.array([note.pitch for note in notes], float)[np.searchsorted(turns, times)]
    for (before, after), turn_s in zip(itertools.pairwise(notes), turns, strict=True):
        step = after.pitch - before.pitch
        shortest_s = min(each.offset_s - each.onset_s for each in (before, after))
        half_s = max(min(expression.glide_s, 0.6 * shortest_s) / 2, 1e-4)
        rows = between(turn_s - half_s, turn_s + half_s)
        since = times[rows] - turn_s
        curve[rows] += step * (_eased(since / (2 * half_s) + 0.5) - (since > 0))
        if after.onset_s - before.offset_s < _LEGATO_S:
            settling_s = min(0.16, 0.45 * (after.offset_s - after.onset_s))
            rows = between(turn_s + half_s / 2, turn_s + half_s / 2 + settling_s)
            past = (
                np.clip(step / _FULL_OVERSHOOT_SEMITONES, -1, 1) * expression.overshoot_cents / 100
            )
            curve[rows] += (
                past * np.sin(np.pi * (times[rows] - turn_s - half_s / 2) / settling_s) ** 2
            )

    depth = np.zeros(frames)
    for note in notes:
        rows = between(note.onset_s, note.offset_s)
        since, left = times[rows] - note.onset_s, note.offset_s - times[rows]
        grown = (since - _VIBRATO_BEGINS_S) / (_VIBRATO_FULL_S - _VIBRATO_BEGINS_S)
        depth[rows] = _eased(grown) * _eased(left / _VIBRATO_ENDS_S)
    rate_hz = expression.vibrato_hz * (1 + 0.02 * wander(rng, frames, 0.6))
    cycles = rng.random() + np.cumsum(rate_hz) / mels.FRAME_RATE_HZ
    curve += expression.vibrato_cents / 100 * depth * np.sin(2 * np.pi * cycles)
    return curve + _DRIFT_SEMITONES * wander(rng, frames, 0.2)


def dynamics_db(notes: Sequence[SungNote], frames: int) -> Float[np.ndarray, " frames"]:
    knots_s = [time_s for note in notes for time_s in (note.onset_s, note.offset_s)]
    levels_db = [level_db for note in notes for level_db in note.levels_db]
    steps = np.interp(mels.centres_s(np.arange(frames)), knots_s, levels_db)
    return ndimage.gaussian_filter1d(steps, _DYNAMICS_SMOOTHING_FRAMES, mode="nearest")
