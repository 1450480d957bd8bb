"""Tells plain speech from anything that might be singing, by how much of it is held notes."""

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.features.pitch import semitones

_VIBRATO_FRAMES = mels.frames_in(0.16)
_NOTE_FRAMES = mels.frames_in(0.12)
_NOTE_WIDTH_SEMITONES = 0.5
_PASSAGE_FRAMES = mels.frames_in(4)
_LEAST_EVIDENCE_FRAMES = mels.frames_in(0.6)
_SUNG_SHARE = 0.3
_SUNG_PASSAGE_SHARE = 0.55


def held_frames(f0_hz: Float[np.ndarray, " frames"]) -> np.ndarray:
    """For each voiced frame, whether its pitch, less any vibrato, stays on one note."""
    voiced = f0_hz > 0
    line = np.zeros(len(f0_hz))
    line[voiced] = ndimage.uniform_filter1d(semitones(f0_hz[voiced]), _VIBRATO_FRAMES)
    highest = ndimage.maximum_filter1d(line, _NOTE_FRAMES)
    steady = highest - ndimage.minimum_filter1d(line, _NOTE_FRAMES) < _NOTE_WIDTH_SEMITONES
    return ndimage.maximum_filter1d(steady & voiced, _NOTE_FRAMES)[voiced]


def might_be_sung(f0_hz: Float[np.ndarray, " frames"]) -> bool:
    """True also for a clip too short to judge, and for speech with one sung passage."""
    held = held_frames(f0_hz).astype(float)
    if len(held) < _LEAST_EVIDENCE_FRAMES:
        return True
    passages = ndimage.uniform_filter1d(held, _PASSAGE_FRAMES)
    return bool(held.mean() > _SUNG_SHARE or passages.max() > _SUNG_PASSAGE_SHARE)
