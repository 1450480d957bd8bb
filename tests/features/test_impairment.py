"""The simulation, one symptom at a time, and the MFCCs of the dysarthria paper."""

import jax
import numpy as np
import pytest
import scipy.fft
import scipy.signal

from unisynth_jax.audio import mel as mels
from unisynth_jax.diffusion.processes import VariancePreserving
from unisynth_jax.features import impairment, mfcc
from unisynth_jax.scores.phones import PHONES

NAMES = np.repeat(["IY", "S", "AA"], 60)
IY, S, AA = 30, 90, 150
SECOND_FORMANT_BANDS = slice(24, 48)
_simulate = jax.jit(impairment.simulate, static_argnames="frames")


def formants(*centres_hz):
    return sum(2.5 * np.exp(-(((mels.BAND_HZ - hz) / (0.1 * hz + 40)) ** 2)) for hz in centres_hz)


SHAPES = {"IY": formants(300, 2300), "S": formants(6000), "AA": formants(750, 1150)}
ENVELOPE = np.float32([SHAPES[name] - 5 for name in NAMES])
F0_HZ = np.float32(np.where(NAMES == "S", 0, 200))


def simulate(**symptoms):
    settings = impairment.Impairment(**{name: float(each) for name, each in symptoms.items()})
    phones = np.array([PHONES.index(name) for name in NAMES])
    made = _simulate(jax.random.key(0), ENVELOPE, F0_HZ, phones, settings, frames=400)
    return jax.device_get(made)


def test_without_symptoms_nothing_changes():
    made = simulate()
    np.testing.assert_allclose(made.envelope[:180], ENVELOPE, atol=1e-3)
    np.testing.assert_allclose(made.f0_hz[:180], F0_HZ, rtol=1e-5)


def test_vowels_slow_more_than_consonants():
    made = simulate(slowing=1, consonant_slowing=0.5)
    assert (made.phones == PHONES.index("IY")).sum() == pytest.approx(120, abs=1)
    assert (made.phones == PHONES.index("S")).sum() == pytest.approx(90, abs=1)


def test_the_second_formants_move_half_way_to_their_mean():
    def gap(envelope):
        return -np.diff(envelope[[IY, AA], SECOND_FORMANT_BANDS].argmax(1))[0]

    assert gap(simulate(centralising=0.5).envelope) == pytest.approx(gap(ENVELOPE) / 2, abs=1.5)


def test_consonants_weaken_and_the_top_is_muffled():
    top = np.searchsorted(mels.BAND_HZ, 6000)
    weak_db = (simulate(weakening_db=10).envelope[:180] - ENVELOPE) * mels.DB_PER_NEPER
    np.testing.assert_allclose(weak_db[[IY, S], top], [0, -10], atol=0.05)
    muffled = simulate(muffling_db_per_octave=6, muffled_from_hz=mels.BAND_HZ[top] / 4).envelope
    np.testing.assert_allclose((muffled - ENVELOPE[IY])[IY, [0, top]] * 8.686, [0, -12], atol=0.05)


def test_the_tremor_has_its_rate_and_depth():
    semitones = 12 * np.log2(simulate(tremor_semitones=1, tremor_hz=6).f0_hz[130:] / 200)
    hz, power = scipy.signal.periodogram(semitones, mels.FRAME_RATE_HZ)
    assert hz[power.argmax()] == pytest.approx(6, abs=0.8)
    assert semitones.std() == pytest.approx(0.5**0.5, rel=0.3)


def test_no_test_setting_is_one_that_training_draws():
    low, high = np.array(impairment.TRAINING_LOW), np.array(impairment.TRAINING_HIGH)
    amounts = len(impairment.AMOUNTS)
    for settings in map(np.array, impairment.SEVERITIES.values()):
        assert ((settings < low) | (settings > high))[amounts:].all()
    assert (np.array(impairment.SEVERITIES["severe"]) > high)[:amounts].all()


def test_mfccs_and_deltas_match_scipy():
    mel = np.random.default_rng(0).normal(size=(30, 80)).astype(np.float32)
    wanted = [scipy.fft.dct(mel[:, : mfcc.BANDS], norm="ortho")[:, :20]]
    for _ in range(2):
        wanted.append(scipy.signal.savgol_filter(wanted[-1], 5, 1, deriv=1, axis=0, mode="nearest"))
    np.testing.assert_allclose(jax.jit(mfcc.mfcc_with_deltas)(mel), np.hstack(wanted), atol=1e-5)


def test_the_noise_schedule_is_dutas():
    # Beta runs from 0.05 to 20, so its integrals to 0.5 and 1 are 2.51875 and 10.025.
    signal, spread = VariancePreserving().scales(np.array([0, 0.5, 1]))
    np.testing.assert_allclose(signal**2, np.exp([0, -2.51875, -10.025]), rtol=1e-5)
    np.testing.assert_allclose(signal**2 + spread**2, 1, rtol=1e-6)
