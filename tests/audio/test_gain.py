import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from signals import noise, rms_db, vowel

from unisynth_jax.audio import gain
from unisynth_jax.audio.spool import Spool


def limited(audio, rate):
    return np.concatenate(list(gain.limit_peaks(Spool.of(audio), rate_hz=rate)))


def test_gains_stand_at_the_middle_of_their_hops():
    (got,) = gain.apply(Spool.of(np.ones(8, np.float32)), np.array([0.0, 8.0]), hop=4)
    np.testing.assert_allclose(got, [0, 0, 1, 3, 5, 7, 8, 8])


def test_following_undoes_a_gain_and_keeps_silence():
    wanted = np.array([-20.0] * 100 + [-120.0] * 100)
    gains = gain.follow_levels(np.array([-26.0] * 100 + [-70.0] * 100), wanted_db=wanted)
    np.testing.assert_allclose(gains[:100], 10 ** (6 / 20), rtol=0.01)
    assert not gains[100:].any()


def test_the_limiter_leaves_quiet_audio_alone():
    audio = noise(1, -30)[:, None]
    np.testing.assert_array_equal(limited(audio, 22050), audio)


def test_the_limiter_keeps_the_loudness_around_peaks():
    audio = vowel(200, 4, rms=0.2)
    audio[5000::9000] = 3
    assert rms_db(limited(audio[:, None], 22050)[:, 0]) == pytest.approx(rms_db(audio), abs=0.3)


@given(
    st.integers(1, 30_000), st.floats(-10, 30), st.sampled_from([8000, 44100]), st.integers(1, 3)
)
def test_no_sample_passes_the_ceiling(length, db, rate, channels):
    audio = noise(length * channels, db, rate=1, seed=length).reshape(length, channels) ** 3
    result = limited(audio, rate)
    assert result.shape == audio.shape
    assert np.abs(result).max() <= gain.PEAK_CEILING + 1e-5
