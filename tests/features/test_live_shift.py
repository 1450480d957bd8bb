import numpy as np
import pytest

from unisynth_jax.audio import steps
from unisynth_jax.features.live_shift import LiveShift
from unisynth_jax.features.transposition import Register


def line(notes, frames, glide=0.0):
    """MIDI notes of `frames` each, with a gap before each."""
    sounds = 440 * 2 ** ((np.add.outer(notes, np.linspace(glide, -glide, frames)) - 69) / 12)
    return np.pad(sounds, ((0, 0), (6, 0))).ravel()


def follow(f0_hz, target, transpose="auto"):
    """The shift at which each frame is played, and the follower."""
    shift, padded = LiveShift(target, transpose), np.pad(f0_hz, steps.WINDOW_FRAMES)
    played = []
    for stop in range(steps.STEP_FRAMES, len(f0_hz) + steps.UNPLAYED_FRAMES, steps.STEP_FRAMES):
        window = padded[stop : stop + steps.WINDOW_FRAMES]
        played.append(shift.step(window, window > 0)[: steps.STEP_FRAMES])
    return np.concatenate(played)[steps.AHEAD_FRAMES :][: len(f0_hz)], shift


def test_speech_settles_on_the_difference_of_the_means_and_stays():
    f0_hz = line([44, 46] * 30 + [50] * 20, 14, glide=2)
    shifts, shift = follow(f0_hz, Register(54.5, 500, sung=False))
    assert shift.settled
    assert shifts[20] == 12
    assert shifts[200:] == pytest.approx(9.5, abs=0.2)
    assert np.ptp(shifts[55 * 20 :]) == 0
    assert not np.diff(shifts)[f0_hz[1:] > 0].any()


def test_a_song_is_always_in_key_and_keeps_its_octave_once_settled():
    f0_hz = line([50, 52, 54, 55] * 3 + [69, 71] * 12, 40)
    shifts, shift = follow(f0_hz, Register(66, 500, sung=True))
    assert shift.settled
    assert set(shifts[f0_hz > 0]) == {12}


def test_a_melody_on_the_border_of_two_octaves_does_not_hop():
    f0_hz = line([55, 52, 57, 51, 56, 52], 50)
    shifts, _ = follow(f0_hz, Register(60, 500, sung=True))
    assert set(shifts[f0_hz > 0]) == {0}


@pytest.mark.parametrize(("transpose", "wanted"), [("range", 4), ("octave", 12), (-2.5, -2.5)])
def test_modes_for_a_song_and_a_talker(transpose, wanted):
    shifts, _ = follow(line([56] * 8, 60), Register(60, 500, sung=False), transpose)
    assert shifts[-1] == pytest.approx(wanted, abs=1e-3)


def test_silence_settles_nothing():
    shifts, shift = follow(np.zeros(900), Register(60, 500, sung=False))
    assert not shifts.any() and not shift.settled
