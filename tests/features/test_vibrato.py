import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unisynth_jax.audio.mel import FRAME_RATE_HZ
from unisynth_jax.features.vibrato import Line, Vibrato

TIMES_S = np.arange(258) / FRAME_RATE_HZ


def line_of(cents):
    return Line.of(220 * 2 ** (cents / 1200))


@given(st.floats(4.5, 7.5), st.floats(30, 150), st.sampled_from([0, 200, -300]))
def test_vibrato_is_told_from_a_step_between_notes(rate_hz, extent, step):
    swing = extent * np.sin(2 * np.pi * rate_hz * TIMES_S)
    line = line_of(swing + step * np.clip((TIMES_S - 1.5) / 0.06, 0, 1))
    assert np.std(line.wobble_cents - swing) < 0.3 * np.std(swing)
    assert line.sung().rate_hz == pytest.approx(rate_hz, abs=0.3)
    assert line.sung().extent_cents == pytest.approx(extent, abs=15)


def test_a_scoop_a_grace_note_and_a_run_are_melody():
    scoop = -200 * np.exp(-TIMES_S / 0.05)
    grace = 200 * ((TIMES_S > 1) & (TIMES_S < 1.07))
    run = 200 * np.clip((TIMES_S - 2) // 0.16, 0, 4)
    line = line_of(scoop + grace + run)
    assert np.abs(line.wobble_cents).max() < 5
    assert line.sung() is None


def test_only_notes_with_room_for_it_get_vibrato():
    f0_hz = np.concatenate([np.full(22, 220), np.zeros(10), np.full(100, 330), np.zeros(10)])
    drawn = Line.of(f0_hz).drawn(Vibrato(6, 50))
    assert not drawn[:32].any() and not drawn[132:].any()
    assert np.abs(drawn).max() == pytest.approx(50, abs=1)
    assert np.abs(drawn[[32, 131]]).max() < 10


def test_a_vibrato_is_narrowed_only_if_it_is_wider():
    line = line_of(80 * np.sin(2 * np.pi * 6 * TIMES_S))
    kept = line.wobble_cents - line.beyond(30)
    assert np.abs(kept[30:-30]).max() == pytest.approx(30, abs=2)
    assert not line.beyond(120).any()


@pytest.mark.parametrize("f0_hz", [[], [0], [220], [0, 220, 440, 0]])
def test_a_curve_too_short_for_a_note_has_none(f0_hz):
    line = Line.of(np.float32(f0_hz))
    assert line.sung() is None and not line.held.any()
