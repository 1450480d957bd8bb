import librosa
import numpy as np
import pytest
from signals import RATE, SOURCE, load, noise, vowel

from unisynth_jax.audio import harmonics
from unisynth_jax.audio import mel as mels


def test_mel_equals_bigvgans_recipe_in_librosa():
    audio = load(SOURCE)
    padded = np.pad(audio, 384, mode="reflect")
    spectrum = librosa.stft(padded, n_fft=1024, hop_length=256, center=False)
    bands = librosa.filters.mel(sr=RATE, n_fft=1024, n_mels=80) @ np.sqrt(abs(spectrum) ** 2 + 1e-9)
    np.testing.assert_allclose(mels.log_mel(audio), np.log(np.maximum(bands, 1e-5)).T, atol=2e-3)


def test_istft_inverts_stft():
    audio = noise(1, -10)[: 80 * 256]
    np.testing.assert_allclose(mels.istft(mels.stft(audio))[384:-384], audio[384:-384], atol=1e-5)


@pytest.mark.parametrize("f0_hz", [180.0, 440.0, 900.0])
def test_envelope_and_ripple_rebuild_a_vowels_mel(f0_hz):
    mel = mels.log_mel(vowel(f0_hz))[40:41]
    pitch = np.array([f0_hz])
    rebuilt = harmonics.with_harmonics(harmonics.envelope(mel, pitch), pitch, np.ones(1))
    wanted, got = np.exp(mel[0, :60]), np.exp(rebuilt[0, :60])
    assert np.corrcoef(wanted, got)[0, 1] > 0.95


def test_envelope_of_equal_harmonics_is_level():
    pitch = np.array([300.0])
    envelope = harmonics.envelope(np.log(harmonics.ripple(pitch)), pitch)
    np.testing.assert_allclose(envelope[0, :70], 0, atol=0.25)
