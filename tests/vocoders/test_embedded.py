import librosa
import numpy as np
import pytest
from signals import RATE, SOURCE, autocorrelation, cents, load, noise, vowel

from unisynth_jax.audio.spool import Spool
from unisynth_jax.features.pitch import track_pitch
from unisynth_jax.features.spectra import mel_of
from unisynth_jax.vocoders.embedded import EmbeddedVocoder


def vocoded(audio):
    spool = Spool.of(audio)
    blocks = EmbeddedVocoder().synthesise(Spool.of(mel_of(spool)), track_pitch(spool).f0_hz, seed=0)
    return np.concatenate(list(blocks))[: len(audio)]


def test_speech_comes_back_with_its_mel():
    audio = load(SOURCE)
    error = mel_of(Spool.of(vocoded(audio))) - mel_of(Spool.of(audio))
    assert np.abs(error[:, :68]).mean() < 0.2


@pytest.mark.parametrize("f0_hz", [70, 233, 1400])
def test_a_long_note_keeps_its_pitch_and_has_no_seams(f0_hz):
    made = vocoded(vowel(f0_hz, 13))[RATE // 2 : -RATE // 2]
    assert (
        np.abs(cents(librosa.yin(made, fmin=50, fmax=2000, sr=RATE, center=False), f0_hz)).max()
        < 20
    )
    windowed = librosa.util.frame(made, frame_length=1024, hop_length=128).T * np.hanning(1024)
    assert np.ptp(20 * np.log10(windowed.std(1))) < 1


def test_noise_stays_noise():
    assert np.abs(autocorrelation(vocoded(noise(2, -24)))[20:2000]).max() < 0.05
