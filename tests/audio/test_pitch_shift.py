import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st
from signals import cents, noise, rms_db

from unisynth_jax.audio.pitch_shift import shift_pitch
from unisynth_jax.audio.spool import Spool

RATE = 44100


def shifted(audio, semitones, rate=RATE):
    made = shift_pitch(Spool.of(audio.astype(np.float32)), rate_hz=rate, semitones=semitones)
    return made.read(0, len(made))


def test_no_shift_gives_the_audio_back():
    audio = noise(8, -20).reshape(-1, 2)
    np.testing.assert_allclose(shifted(audio, 0, rate=8000), audio, atol=1e-5)


@pytest.mark.parametrize("semitones", [-6, -0.4, 2, 6])
def test_each_note_moves_and_keeps_its_level_and_place(semitones):
    places = {110.0: [1, 1], 277.2: [1, 0.25], 659.3: [0.5j, 1], 3000.0: [1, -1]}
    times = np.arange(4 * RATE) / RATE
    audio = sum(np.outer(np.exp(2j * np.pi * hz * times), p).real for hz, p in places.items())
    made = shifted(0.1 * audio, semitones)[RATE // 2 : -RATE // 2]
    window = np.hanning(len(made))[:, None]
    spectrum = np.fft.rfft(made * window, 16 * RATE, axis=0) * 2 / window.sum()
    for hz, (left, right) in places.items():
        wanted = hz * 2 ** (semitones / 12)
        first = round(16 * 0.9 * wanted)
        peak = first + np.abs(spectrum[first : round(16 * 1.1 * wanted), 1]).argmax()
        assert abs(cents(peak / 16, wanted)) < 1
        assert abs(spectrum[peak, 0]) == pytest.approx(0.1 * abs(left), rel=0.05)
        assert spectrum[peak, 1] / spectrum[peak, 0] == pytest.approx(right / left, abs=0.01)


@pytest.mark.parametrize("semitones", [-5, 4])
def test_attacks_stay_sharp_and_on_the_beat(semitones):
    hit = noise(0.05, -12, RATE) * np.exp(-np.arange(2205) / 200)
    hit = scipy.signal.lfilter(*scipy.signal.butter(4, 0.4), hit)
    # A higher hit is shorter, as on a faster tape.
    wanted_db = rms_db(hit[:440]) - semitones / 4
    starts, audio = np.cumsum([9000, 11025, 22050, 7000, 30001]), np.zeros((2 * RATE, 1))
    for start in starts:
        audio[start : start + len(hit), 0] = hit
    made, ms = shifted(audio, semitones)[:, 0], RATE // 1000
    for start in starts:
        attack = made[start - ms : start + 9 * ms]
        assert rms_db(attack) == pytest.approx(wanted_db, abs=1)
        assert rms_db(made[start - 30 * ms : start - 2 * ms]) < rms_db(attack) - 30


@given(st.integers(1, 9000), st.floats(-6, 6), st.sampled_from([8000, 44100]), st.booleans())
def test_the_shape_stays_and_so_does_a_silent_channel(length, semitones, rate, silent):
    audio = np.outer(noise(1, -20)[:length], [not silent, 0])
    made = shifted(audio, semitones, rate)
    assert made.shape == audio.shape and np.isfinite(made).all() and not made[:, 1].any()
