import numpy as np
import pytest
from signals import band_db, noise

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.retouching import Timeline, equalise, read_at
from unisynth_jax.audio.spool import Spool


def equalised(audio, rate, curve):
    frames = round(len(audio) / rate * mels.FRAME_RATE_HZ) + 9
    gains = Spool.of(np.tile(np.float32(curve), (frames, 1)))
    timeline = Timeline(np.arange(frames) - 4, rate)
    return np.concatenate(list(equalise(Spool.of(audio), timeline, gains)))


@pytest.mark.parametrize(("rate", "samples"), [(8000, 1), (44100, 140001), (48000, 384 * 170)])
def test_a_flat_filter_gives_the_audio_back_across_blocks(rate, samples):
    audio = np.random.default_rng(0).uniform(-1, 1, (samples, 2)).astype(np.float32)
    np.testing.assert_allclose(equalised(audio, rate, np.zeros(mels.BANDS)), audio, atol=1e-5)


def test_a_gain_lands_on_its_bands():
    audio = noise(1, -20, 48000)
    made = equalised(audio[:, None], 48000, np.log(2) * (mels.BAND_HZ > 2000))[:, 0]
    for low, high, gain_db in ((200, 1500, 0), (2500, 20000, 6.02)):
        change_db = band_db(made, low, high, 48000) - band_db(audio, low, high, 48000)
        assert change_db == pytest.approx(gain_db, abs=0.1)


def test_a_tone_is_read_between_its_samples():
    tone, places = (
        Spool.of(np.float32(np.sin(np.arange(500.0))[:, None])),
        np.linspace(50, 450, 333),
    )
    np.testing.assert_allclose(read_at(tone, places)[:, 0], np.sin(places), atol=1e-3)
