import numpy as np
import pytest
import soxr
from signals import RATE, noise

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import Conditions
from unisynth_jax.features import reference, spectra
from unisynth_jax.features.content import fit_projection
from unisynth_jax.scores.phones import PHONES, UNLABELLED, phone_class

rng = np.random.default_rng(0)
SOUNDS = rng.standard_normal((3, 128), np.float32)
ENVELOPES = rng.uniform(-8, 0, (3, 80)).astype(np.float32)


def said(sounds):
    ones = np.ones(len(sounds), np.float32)
    return Conditions(
        200 * ones, ones, 0 * ones, SOUNDS[sounds], np.eye(40, dtype=np.float32)[sounds]
    )


def told(sounds, curve=0.0, filled_bands=80):
    heard = np.repeat([0, 1, 2], 100)
    envelope = ENVELOPES[heard] + curve
    bank = reference.Bank.of(
        said(heard), mel=envelope, envelope=envelope, filled_bands=filled_bands, active=heard >= 0
    )
    return reference.Profile(bank, np.zeros((139, 84), np.float32)).inform(said(sounds))


def hinted(conditions):
    regressed, missed = conditions.hint[:, :80], conditions.hint[:, 84:164] / 4
    return (regressed + missed) * reference.ENVELOPE_SPREAD + reference.ENVELOPE_CENTRE


def test_the_hint_is_the_envelope_of_the_same_sound():
    np.testing.assert_allclose(hinted(told([2, 0, 1])), ENVELOPES[[2, 0, 1]], atol=1e-4)


def test_an_empty_top_band_does_not_reach_the_hint():
    np.testing.assert_allclose(
        hinted(told([1], filled_bands=70))[0, 70:], ENVELOPES[1, 69], atol=1e-4
    )


def test_equalising_conditions_equals_equalising_the_reference():
    curve = np.linspace(-1, 1, 80)
    got, wanted = told([0, 1]), told([0, 1], curve)
    reference.equalise(got.hint, curve)
    reference.equalise(got.performer, curve)
    np.testing.assert_allclose(got.hint, wanted.hint, atol=1e-4)
    np.testing.assert_allclose(got.performer, wanted.performer, atol=1e-4)


@pytest.mark.parametrize("rate", [8000, 16000, 22050])
def test_filled_bands_end_just_under_the_recordings_nyquist(rate):
    mel = spectra.mel_of(Spool.of(soxr.resample(noise(2, -24, rate), rate, RATE)))
    top_hz = mels.BAND_HZ[spectra.filled_bands(mel, np.ones(len(mel), bool)) - 1]
    assert 0.85 * rate / 2 < top_hz < rate / 2


def test_a_streamed_mel_equals_a_whole_one():
    audio = noise(15, -20)[: 1200 * 256]
    np.testing.assert_allclose(
        spectra.mel_of(Spool.of(audio))[2:-2], mels.log_mel(audio)[2:-2], atol=1e-4
    )


def test_the_projection_keeps_the_words_and_drops_the_louder_voice():
    def pair():
        words = rng.normal(size=(200, 1)) * np.eye(30)[0]
        return tuple(
            words + rng.normal(size=(200, 30)) * (0.1 + 3 * np.eye(30)[1]) for _ in range(2)
        )

    matrix = fit_projection((pair() for _ in range(30)), channels=1)["matrix"]
    np.testing.assert_allclose(np.abs(matrix[:, 0]), np.eye(30)[0], atol=0.05)


def test_aligner_labels():
    assert [PHONES[phone_class(label)] for label in ("AH0", "zh", "", "sp")] == [
        "AH",
        "ZH",
        "sil",
        "sil",
    ]
    assert phone_class("spn") == UNLABELLED
