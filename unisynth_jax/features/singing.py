"""Tells plain speech from anything that might be singing.

Singing holds its notes, stays voiced for longer and lies higher. The weights are a logistic
regression on five-second pieces of the starter's training corpora.
"""

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.features.pitch import semitones

_VIBRATO_FRAMES = mels.frames_in(0.16)
_NOTE_FRAMES = mels.frames_in(0.23)
_NOTE_WIDTH_SEMITONES = 0.9
_LEAST_EVIDENCE_FRAMES = mels.frames_in(0.6)
_SHORT_FRAMES = mels.frames_in(2.3)
_PASSAGE_FRAMES = mels.frames_in(5)
_SURELY_SUNG_LOG_ODDS = 3.5


def _log_odds(f0_hz: Float[np.ndarray, " frames"]) -> Float[np.ndarray, " voiced"]:
    voiced = f0_hz > 0
    notes = semitones(f0_hz[voiced])
    line = np.zeros(len(f0_hz))
    line[voiced] = ndimage.uniform_filter1d(notes, _VIBRATO_FRAMES)
    steady = ndimage.morphological_gradient(line, _NOTE_FRAMES) < _NOTE_WIDTH_SEMITONES
    held = ndimage.maximum_filter1d(steady & voiced, _NOTE_FRAMES)[voiced]
    runs = ndimage.label(voiced)[0][voiced]
    run_s = np.clip(np.bincount(runs)[runs] / mels.FRAME_RATE_HZ, 0.1, 1.5)
    return 2.7 + 4.9 * held + 5.6 * np.log(run_s) + 2.5 * (notes - 57) / 12


def probably_sung(f0_hz: Float[np.ndarray, " frames"]) -> bool:
    """False also for a clip too short to judge."""
    enough = np.count_nonzero(f0_hz) >= _LEAST_EVIDENCE_FRAMES
    return bool(enough and _log_odds(f0_hz).mean() > 0)


def might_be_sung(f0_hz: Float[np.ndarray, " frames"], *, caution: float = 1.0) -> bool:
    """True also for a clip too short to judge, and for speech with one sung passage.

    It takes `caution` times the usual evidence to call something speech.
    """
    if np.count_nonzero(f0_hz) < _LEAST_EVIDENCE_FRAMES:
        return True
    log_odds = _log_odds(f0_hz)
    # A song out of key is worse than speech off its range, so doubt counts for singing.
    doubt = 0.4 + 2.7 * min(_SHORT_FRAMES / len(log_odds), 1)
    passages = ndimage.uniform_filter1d(log_odds, _PASSAGE_FRAMES)
    return bool(log_odds.mean() > -caution * doubt or passages.max() > _SURELY_SUNG_LOG_ODDS)
