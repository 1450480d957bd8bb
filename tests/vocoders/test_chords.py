import numpy as np
import pytest
import scipy.signal
from signals import RATE, band_db, noise, rms_db

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.features import spectra
from unisynth_jax.features.chords import has_chords, key_strengths, lately_played
from unisynth_jax.scores.notes import Notes
from unisynth_jax.vocoders.embedded import EmbeddedVocoder


def held(pitches, onset_s=0.0, offset_s=9.0):
    return Notes(onset_s, offset_s, pitches, 80, 0, False)


def tones(hz, seconds):
    return 0.05 * np.sin(2 * np.pi * np.c_[hz] * np.arange(seconds * RATE) / RATE).sum(0)


def vocoded(audio, notes):
    mel = spectra.mel_of(Spool.of(audio.astype(np.float32)))
    keys, unvoiced = key_strengths(notes, np.arange(len(mel))), np.zeros(len(mel), np.float32)
    blocks = EmbeddedVocoder().synthesise(Spool.of(mel), unvoiced, seed=0, keys=keys)
    made = np.concatenate(list(blocks))
    assert len(made) == len(mel) * mels.HOP_SAMPLES
    return made


def test_a_chord_too_low_for_the_mel_to_resolve_comes_back_in_tune():
    wanted_hz = [110.0, 130.81, 164.81]
    made = vocoded(source := tones(wanted_hz, 4), held([45, 48, 52]))
    hz, power = scipy.signal.periodogram(made, RATE, "hann")
    in_tune = np.abs(hz - np.c_[wanted_hz]) < 1
    assert (in_tune @ power).min() > 0.2 * power.sum()
    assert (in_tune @ power).sum() > 0.95 * power.sum()
    assert rms_db(made) == pytest.approx(rms_db(source), abs=1.5)


def test_a_long_note_has_no_seams():
    made = vocoded(tones([440.0], 8), held([69]))
    envelope = np.abs(scipy.signal.hilbert(made))[RATE:-RATE]
    np.testing.assert_allclose(envelope, 0.05, rtol=0.15)


def test_what_no_key_explains_comes_back_as_noise():
    made = vocoded(source := noise(2, -30), Notes.from_rows())
    for low_hz in (200, 2000, 6000):
        wanted_db = band_db(source, low_hz, 1.5 * low_hz, RATE)
        assert band_db(made, low_hz, 1.5 * low_hz, RATE) == pytest.approx(wanted_db, abs=2)


def test_a_key_rings_on_after_its_release_wherever_a_block_ends():
    early, late = (
        key_strengths(
            held([60], *(np.array([0.5, 40]) + first) / mels.FRAME_RATE_HZ), np.arange(2200)
        ).read(first - 5, first + 100)
        for first in (10, 2000)
    )
    np.testing.assert_allclose(early, late, atol=1e-5)
    assert np.flatnonzero(early[:, :88].any(0)).tolist() == [60 - 21]
    assert not early[:4].any()
    assert early[44 + 8, 39] == pytest.approx(early[44, 39] / np.e, rel=1e-3)


def test_rests_fall_silent_a_tail_after_the_last_note_ends():
    gains = lately_played(held([60, 64, 67], [1, 1.5, 6], [3, 2, 7]), mels.frames_in(8), 1.0)
    at = [mels.frames_in(each) for each in (0.9, 1, 3.4, 3.75, 4.1, 5.9, 6)]
    np.testing.assert_allclose(gains[at], [0, 1, 1, 0.25, 0, 0, 1], atol=0.03)


def test_a_melody_with_drums_has_no_chords():
    onsets_s, sounding = np.arange(8) / 2, np.ones(mels.frames_in(4), bool)
    tune = held(60 + np.arange(8), onsets_s, onsets_s + 0.55)
    drums = tune.replace(pitch=38, is_drum=True)
    assert not has_chords(Notes.join([tune, drums]), sounding)
    assert has_chords(Notes.join([tune, tune.transposed(4)]), sounding)
