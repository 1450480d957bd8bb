import dataclasses
import logging

import jax
import numpy as np
import pytest
import scipy.signal
import soundfile
from paper_parts import write_demucs
from plucked import pluck
from signals import RATE, SOURCE, VOICE, load, rms_db, vowel
from tiny_models import TINY_PAPER, random_batch

import unisynth_jax
from unisynth_jax.audio.alignment import aligned
from unisynth_jax.audio.spool import Spool
from unisynth_jax.features.rough_vocal import rough_vocal
from unisynth_jax.models.system import SystemConfig
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.scores.notes import Notes

# C major, struck four times, under a sung A3 with vibrato.
CHORD = np.array([48, 64, 67])
ONSETS_S = np.arange(4.0).repeat(3)
BAND = pluck(Notes(ONSETS_S, ONSETS_S + 0.95, np.tile(CHORD, 4), 70, 0, False))
VOCAL = vowel(220 * (1 + 0.02 * np.sin(np.arange(400) / 3)), len(BAND) / RATE, rms=0.08)


@pytest.fixture(scope="module")
def voice():
    return unisynth_jax.voice((load(VOICE)[: 6 * RATE], RATE))


@pytest.fixture(autouse=True)
def song(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("song.wav", np.c_[BAND + VOCAL, BAND + VOCAL], RATE)
    soundfile.write("vocal.wav", VOCAL / 2, RATE)


def note_levels_db(audio, pitches):
    hz, power = scipy.signal.welch(audio, RATE, nperseg=16384)
    apart = 12 * np.log2(hz[1:] / 440) + 69 - np.c_[pitches]
    return 10 * np.log10((np.abs(apart) < 0.5) @ power[1:] / power.sum())


@pytest.mark.parametrize("vocals", ["vocal.wav", None])
def test_voice_and_instruments_move_together(voice, vocals):
    (made,) = unisynth_jax.convert(
        "song.wav", voice, "out.wav", model="t5-all", vocals=vocals, transpose=2
    )
    audio = soundfile.read("out.wav")[0]
    assert (made.semitones, audio.shape) == ((2,), (len(BAND), 2))
    assert rms_db(audio[:, 0]) == pytest.approx(rms_db(BAND + VOCAL), abs=1)
    old = np.array([*CHORD, 57])
    assert (note_levels_db(audio[:, 0], old + 2) > note_levels_db(audio[:, 0], old) + 6).all()


def remixed(voice, song, stem):
    soundfile.write("song.wav", song, RATE)
    soundfile.write("vocal.wav", stem, RATE)
    unisynth_jax.convert(
        "song.wav", voice, "out.wav", model="t5-all", vocals="vocal.wav", transpose=0
    )
    return soundfile.read("out.wav")[0]


@pytest.mark.parametrize(("band_gain", "delay"), [(1, 1105), (0.05, 0)])
def test_the_balance_stays_even_with_a_late_stem(voice, band_gain, delay):
    song = band_gain * BAND + VOCAL
    made = remixed(voice, song, -np.pad(VOCAL, (delay, 0)))
    # Nothing of the voice lies as low as the chord's root.
    assert note_levels_db(made, [48]) == pytest.approx(note_levels_db(song, [48]), abs=4)
    assert note_levels_db(made, [57]) > note_levels_db(song, [57]) - 5


@pytest.mark.parametrize("half_samples", [0, 1105, -2001])
def test_a_stem_is_aligned_to_a_fraction_of_a_sample(half_samples):
    stem = load(SOURCE)[: len(BAND)]
    late = np.roll(scipy.signal.resample_poly(stem, 2, 1), half_samples)
    late = scipy.signal.resample_poly(late, 1, 2)
    found = aligned(Spool.of(late), Spool.of(stem + BAND[: len(stem)])).read(2000, len(stem) - 2000)
    assert rms_db(found - stem[2000:-2000]) < rms_db(stem) - 30


@pytest.mark.parametrize(("stem", "cause"), [(0, "is silent or not part"), (1, "nearly all of it")])
def test_a_stem_that_splits_nothing_gets_a_notice(voice, stem, cause, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("unisynth_jax"), "propagate", True)
    remixed(voice, BAND + VOCAL, stem * (BAND + VOCAL))
    assert cause in caplog.text


def test_each_side_of_a_wide_mix_keeps_its_loudness(voice):
    song = np.c_[VOCAL + BAND, VOCAL + 0.2 * BAND]
    for made, side in zip(remixed(voice, song, VOCAL).T, song.T, strict=True):
        assert rms_db(made) == pytest.approx(rms_db(side), abs=0.5)


def test_an_instrumental_has_no_rough_vocal():
    assert not rough_vocal(Spool.of(BAND.astype(np.float32))).read(0, len(BAND)).any()


def test_a_song_does_not_move_the_vocals_of_its_batch(voice):
    low = Notes(ONSETS_S, ONSETS_S + 0.95, np.tile(CHORD - 12, 4), 70, 0, False)
    soundfile.write("song.wav", pluck(low), RATE)
    soundfile.write("vocal.wav", vowel(np.full(100, 440.0), 1, rms=0.08), RATE)
    alone, together = (
        unisynth_jax.convert(names, voice, output, model="t5-all", transpose="octave")[0].semitones
        for names, output in ((["vocal.wav"], "one.wav"), (["vocal.wav", "song.wav"], "both"))
    )
    assert together == alone


def test_the_shipped_t5_all_converts_a_vocal_as_the_starter_does(voice):
    speech = load(SOURCE)[: 3 * RATE]
    starter, t5_all = (
        unisynth_jax.convert_array(speech, RATE, voice, model=model) for model in (None, "t5-all")
    )
    np.testing.assert_allclose(t5_all.samples, starter.samples, atol=1e-4)


def test_the_papers_t5_all_renders_and_converts_mixes_too(voice, tmp_path):
    model = dataclasses.replace(TINY_PAPER, channels=("ppg", "pitch_classes", "roll"))
    key, batch = jax.random.key(0), random_batch(np.random.default_rng(0), batch=1)
    weights = jax.jit(model.init)(key, batch)["params"]
    system = dataclasses.replace(load_system(None), config=SystemConfig(model), weights=weights)
    system.save(tmp_path / "paper", card="")
    unisynth_jax.convert("song.wav", voice, "out.wav", model="paper", vocals="vocal.wav")
    assert rms_db(soundfile.read("out.wav")[0][:, 0]) == pytest.approx(rms_db(BAND + VOCAL), abs=2)
    unisynth_jax.render(Notes(0.0, 2.0, 69, 80, 0, False), "played.wav", model="paper")
    assert note_levels_db(load("played.wav"), [68, 69, 70]).argmax() == 1


def test_resynth_keeps_a_chord_in_tune():
    made = unisynth_jax.resynth_array(BAND, RATE).samples
    np.testing.assert_allclose(note_levels_db(made, CHORD), note_levels_db(BAND, CHORD), atol=2)
    assert note_levels_db(made, [*CHORD - 1, *CHORD + 1]).max() < -22


def test_the_first_attack_is_not_faded_in():
    made = unisynth_jax.resynth_array(BAND, RATE).samples
    assert rms_db(made[:1000]) == pytest.approx(rms_db(BAND[:1000]), abs=3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": None}, "plays no instruments"),
        ({"kind": "vocal"}, "are for a mix"),
        ({"kind": "band"}, "expected auto, vocal or music"),
        ({"transpose": 1.5}, "whole semitones"),
        ({"vocals": SOURCE}, "lasts 4.25 s"),
        ({"demucs": "htdemucs"}, "drop --demucs"),
        ({"output": "vocal.wav", "overwrite": True}, "also an input"),
    ],
)
def test_refusals(voice, options, cause):
    usual = {"output": "out.wav", "model": "t5-all", "vocals": "vocal.wav"}
    with pytest.raises(unisynth_jax.UnisynthError, match=cause):
        unisynth_jax.convert("song.wav", voice, **usual | options)


def test_demucs_may_find_the_vocal(voice, tmp_path):
    pytest.importorskip("demucs.apply")
    write_demucs(tmp_path / "demucs")
    unisynth_jax.convert("song.wav", voice, "out.wav", model="t5-all", demucs="demucs", transpose=2)
    # Random weights separate nothing, so the chord is still there to be moved.
    audio = soundfile.read("out.wav")[0][:, 0]
    assert (note_levels_db(audio, CHORD + 2) > note_levels_db(audio, CHORD) + 6).all()
