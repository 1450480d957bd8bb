import numpy as np
import pytest
import soundfile
from signals import RATE, vowel

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.reading import recording_from_array
from unisynth_jax.pipelines import previews


def draw(samples, path):
    previews.write_picture(recording_from_array(samples, RATE), path, lambda share: None)
    return path


def test_a_picture_has_the_notes_in_their_places_at_any_level(tmp_path, monkeypatch):
    monkeypatch.setattr(previews, "_PIECE_FRAMES", 130)
    tune = np.concatenate([vowel(220), np.zeros(RATE, np.float32), vowel(440)])
    loud, soft = draw(tune, tmp_path / "loud.npy"), draw(tune / 100, tmp_path / "soft.npy")
    shades, notes = previews.read_picture(soft, 0, 1, most_columns=3)
    assert notes == pytest.approx([57, np.nan, 69], abs=0.05, nan_ok=True)
    assert (
        np.abs(shades - previews.read_picture(loud, 0, 1, most_columns=3).shades.astype(int)).max()
        < 2
    )
    assert mels.BAND_HZ[shades[2, :14].argmax()] == pytest.approx(440, abs=25)
    zoomed = previews.read_picture(loud, 0.7, 0.9, most_columns=1000).notes
    assert zoomed == pytest.approx([69] * 52, abs=0.05)
    assert len(previews.read_picture(loud, 1, 0, most_columns=9).notes) == 1


@pytest.mark.parametrize("samples", [1, RATE])
def test_silence_is_dark_and_has_no_pitch(tmp_path, samples):
    path = draw(np.zeros(samples), tmp_path / "silence.npy")
    shades, notes = previews.read_picture(path, 0, 1, most_columns=5)
    assert not shades.any()
    assert np.isnan(notes).all()


def test_surround_plays_as_mono(tmp_path):
    surround = np.tile([0.75, 0, 0, 0, 0, 0], (100, 1))
    previews.write_playback(recording_from_array(surround, 96000), tmp_path / "playback.wav")
    samples, rate_hz = soundfile.read(tmp_path / "playback.wav")
    assert (samples.tolist(), rate_hz) == ([0.125] * 100, 96000)
