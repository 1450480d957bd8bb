import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from signals import noise

from unisynth_jax.audio.reading import recording_from_array
from unisynth_jax.audio.stems import Stems
from unisynth_jax.errors import UnisynthError


def matched(vocal, band, vocal_rate=8000):
    return Stems.matched(
        recording_from_array(vocal, vocal_rate, "v.wav"), recording_from_array(band, 8000, "a.wav")
    )


def samples(recording):
    return recording.samples.read(0, len(recording.samples))


@pytest.mark.parametrize("seconds", [0.92, 1.08])
def test_the_vocal_takes_the_accompaniments_rate_length_and_channels(seconds):
    def tone(count, rate):
        return np.sin(2 * np.pi * 200 * np.arange(count) / rate)

    band = (noise(2, -20, 8000).reshape(-1, 2) * 32768).astype(np.int16)
    stems = matched(tone(seconds * 11025, 11025), band, 11025)
    np.testing.assert_array_equal(samples(stems.accompaniment), band / 32768)
    assert samples(stems.vocal).shape == (8000, 2) and stems.accompaniment.subtype == "FLOAT"
    for channel in samples(stems.vocal).T:
        np.testing.assert_allclose(channel[200:7000], tone(7000, 8000)[200:], atol=1e-3)


def test_a_mono_accompaniment_goes_to_both_sides_of_a_stereo_vocal():
    band = noise(1, -20, 8000)
    stems = matched(np.zeros((8000, 2)), band)
    np.testing.assert_array_equal(samples(stems.accompaniment).T, [band, band])


def test_stems_that_do_not_belong_together_are_refused():
    with pytest.raises(UnisynthError, match=r"v\.wav: lasts 1\.20 s, but a\.wav lasts 1\.00 s"):
        matched(np.zeros(9600), np.zeros(8000))
    with pytest.raises(UnisynthError, match=r"v\.wav: its channels \(2\).*a\.wav \(6\)"):
        matched(np.zeros((8000, 2)), np.zeros((8000, 6)))


def test_a_vocal_is_taken_out_of_its_song_in_the_songs_shape():
    vocal, band = noise(1, -20, 8000), noise(1, -20, 8000, seed=1)
    song = recording_from_array(vocal + band, 8000, "song.wav")
    stereo = np.outer(np.pad(vocal, (0, 100)), [1.5, 0.5])
    stems = Stems.within(song, recording_from_array(stereo, 8000))
    np.testing.assert_allclose(samples(stems.accompaniment), band[:, None], atol=1e-6)
    with pytest.raises(UnisynthError, match=r"v\.wav: lasts 0\.50 s, but song\.wav lasts 1\.00"):
        Stems.within(song, recording_from_array(vocal[:4000], 8000, "v.wav"))


def test_the_vocal_dips_only_where_it_has_no_room():
    band = np.zeros(8000)
    band[[2000, 6000]] = 0.79, -0.98
    roomy, lost_db = matched(np.full(8000, 0.4), band).with_room()
    vocal = samples(roomy.vocal)[:, 0]
    assert vocal[2000] == pytest.approx(0.2) and 0 < lost_db < 0.05
    np.testing.assert_allclose(np.delete(vocal, np.s_[1920:2080]), 0.4)


@given(st.integers(2, 20000), st.floats(-30, 3), st.floats(-30, 3))
def test_a_sum_never_clips_and_the_accompaniment_never_changes(length, vocal_db, band_db):
    vocal = noise(2, vocal_db)[: 2 * length].reshape(-1, 2)
    band = noise(2, band_db, seed=1)[: 2 * length].reshape(-1, 2).clip(-1, 1)
    roomy = matched(vocal, band).with_room()[0]
    assert np.abs(np.concatenate(list(roomy.mix()))).max() <= 1
    np.testing.assert_array_equal(samples(roomy.accompaniment), band)
