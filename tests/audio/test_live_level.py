import numpy as np
import pytest

from unisynth_jax.audio import level, steps
from unisynth_jax.audio.live_level import LiveLevel


def hear(*stretches):
    """What it makes of the last window, after stretches of (frames, decibels, voiced)."""
    frames, levels_db, voiced = zip((steps.WINDOW_FRAMES, -120.0, False), *stretches, strict=True)
    levels_db, voiced = np.repeat(levels_db, frames), np.repeat(voiced, frames)
    live = LiveLevel()
    for stop in range(steps.WINDOW_FRAMES, len(voiced) + 1, steps.STEP_FRAMES):
        window = slice(stop - steps.WINDOW_FRAMES, stop)
        hearing = live.step(levels_db[window], voiced=voiced[window], tonal=voiced[window])
    return hearing


@pytest.mark.parametrize("voice_db", [-6, -30, -58])
def test_a_voice_comes_to_the_standard_level(voice_db):
    hearing = hear((70, -80, False), (70, voice_db, True))
    assert hearing.gains_db == pytest.approx(level.STANDARD_DB - voice_db, abs=0.01)
    assert hearing.active.all() and hearing.gate == pytest.approx(1)


def test_a_pause_closes_the_gate_and_keeps_the_gain():
    hearing = hear((70, -55, False), (70, -30, True), (700, -55, False))
    assert hearing.gains_db == pytest.approx(6, abs=0.01)
    assert not hearing.active.any() and not hearing.gate.any()


def test_hum_after_digital_silence_is_no_voice_but_a_loud_steady_note_is():
    assert not hear((140, -50, True)).gate.any()
    assert hear((1400, -30, True)).active.all()


def test_the_first_loud_frames_after_a_soft_sound_are_not_blown_up():
    hearing = hear((70, -80, False), (140, -60, False), (7, -20, True))
    assert hearing.gains_db[-1] - 20 <= level.STANDARD_DB + 12.01
