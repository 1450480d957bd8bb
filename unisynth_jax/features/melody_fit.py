"""How a written melody fits what was sung: its transposition, its timing and its agreement."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.features.pitch import semitones
from unisynth_jax.features.viterbi import best_path
from unisynth_jax.scores.songs import Line, SungNote

_LEAST_AGREEMENT = 0.68
_STEP_FRAMES = 3
_VIBRATO_FRAMES = mels.frames_in(0.17)
_CONSONANT_FRAMES = mels.frames_in(0.2)
_IN_TUNE_SEMITONES = 1.0
_KEYS_TRIED = 4
# Against a step on a wrong note, which costs 1.
_TEMPO_COST = 0.5


class MelodyFit(NamedTuple):
    """The score was sung `semitones` higher, and then `agreement` of the voiced frames are in tune.

    `sung` is in MIDI numbers, without vibrato, and NaN where unvoiced. `edges_s`
    bound the notes once the rests are left out, and `position_s` is each frame's place among them.
    """

    semitones: int
    agreement: float
    sung: Float[np.ndarray, " frames"]
    pitches: Int[np.ndarray, " notes"]
    edges_s: Float[np.ndarray, " edges"]
    position_s: Float[np.ndarray, " frames"]

    @property
    def matches(self) -> bool:
        return self.agreement >= _LEAST_AGREEMENT

    @property
    def written(self) -> Int[np.ndarray, " frames"]:
        """The score's own pitch at each frame."""
        return self.pitches[np.searchsorted(self.edges_s[1:-1], self.position_s, side="right")]

    @property
    def complaint(self) -> str:
        return f"in the best key, only {self.agreement:.0%} of the singing is on its notes"


def _folded(interval: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """The distance from the nearest octave."""
    return np.abs((interval + 6) % 12 - 6)


def _likely_keys(sung: Float[np.ndarray, " steps"], written: Int[np.ndarray, " more"]) -> list[int]:
    heard, meant = (
        np.sqrt(np.bincount(np.rint(each).astype(int) % 12, minlength=12))
        for each in (sung, written)
    )
    return sorted(range(12), key=lambda key: -heard @ np.roll(meant, key))[:_KEYS_TRIED]


def _warp(
    sung: Float[np.ndarray, " steps"], written: Int[np.ndarray, " more"]
) -> Int[np.ndarray, " steps"] | None:
    """Dynamic time warping, deaf to octaves: the written step of each sung one."""
    origins = np.maximum(np.arange(len(written))[:, None] - np.array([1, 0, 2]), 0)
    costs = np.broadcast_to([0, _TEMPO_COST, _TEMPO_COST], origins.shape)

    def scores(steps: slice, states: slice) -> np.ndarray:
        return -np.clip(_folded(sung[steps, None] - written[states]) - 0.3, 0, 1)

    return best_path(origins, costs, scores, len(sung))


def fit_melody(f0_hz: Float[np.ndarray, " frames"], notes: Sequence[SungNote]) -> MelodyFit:
    """Tempo, rests and a lead-in may all differ from the score's."""
    voiced, frames = f0_hz > 0, np.arange(len(f0_hz))
    pitches = np.array([note.pitch for note in notes])
    # A consonant is part of its note, and a pause is not.
    sounding = voiced | ndimage.binary_closing(voiced, np.ones(_CONSONANT_FRAMES))
    edges_s = np.cumsum([0.0, *(note.offset_s - note.onset_s for note in notes)])
    edges_s *= sounding.sum() / mels.FRAME_RATE_HZ / edges_s[-1]
    sung = np.full(len(f0_hz), np.nan)
    best = MelodyFit(0, 0.0, sung, pitches, edges_s, np.zeros(len(f0_hz)))
    if not voiced.any():
        return best
    sung[voiced] = ndimage.median_filter(semitones(f0_hz[voiced]), _VIBRATO_FRAMES, mode="nearest")
    steps = frames[sounding][_STEP_FRAMES // 2 :: _STEP_FRAMES]
    heard = np.interp(steps, frames[voiced], sung[voiced])
    times_s = (np.arange(len(steps)) + 0.5) * _STEP_FRAMES / mels.FRAME_RATE_HZ
    written = best._replace(position_s=times_s).written
    for key in _likely_keys(heard, written):
        if not len(steps) or (path := _warp(heard, written + key)) is None:
            continue
        fit = best._replace(position_s=np.interp(frames, steps, times_s[path]))
        above = (sung - fit.written)[voiced]
        middle = float(np.median(above))
        agreement = float(np.mean(np.abs(above - middle) < _IN_TUNE_SEMITONES))
        if agreement > best.agreement:
            best = fit._replace(semitones=round(middle), agreement=agreement)
    return best


def best_line(f0_hz: Float[np.ndarray, " frames"], lines: Sequence[Line]) -> tuple[Line, MelodyFit]:
    """Of lines that fit alike, as in parallel thirds, it is one that was not transposed."""
    fits = [(line, fit_melody(f0_hz, line.notes)) for line in lines]
    return max(fits, key=lambda pair: pair[1].agreement - 0.1 * bool(pair[1].semitones % 12))
