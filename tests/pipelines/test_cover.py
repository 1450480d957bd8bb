"""`cover` with the shipped model."""

import logging
import sys
from pathlib import Path

import librosa
import numpy as np
import pytest
import soundfile
from bands import band
from paper_parts import write_demucs
from signals import VOICE, cents, melody, rms_db

import unisynth_jax
from unisynth_jax.audio import writing
from unisynth_jax.cli.main import main
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.transposition import Register, accompaniment_shift, choose_song_shift

RATE = 32000
NOTES_HZ = np.array([110, 123.5, 138.6, 110])
SUNG = slice(RATE, 3 * RATE)
PAUSES = np.r_[: RATE // 2, 7 * RATE // 2 : 4 * RATE]
VOCAL = np.outer(np.pad(melody(NOTES_HZ, rate=RATE), RATE), [1, 0.5])
BAND = band(4, RATE)
STEMS = {"vocals": "v.wav", "accompaniment": "a.wav"}


@pytest.fixture(scope="module")
def voice():
    return unisynth_jax.voice(VOICE)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_stems(VOCAL, BAND)
    return tmp_path


@pytest.fixture
def cover(voice):
    usual = STEMS | {"voice": voice, "output": "out.wav", "stems": "stems"}
    return lambda **options: unisynth_jax.cover(**usual | options)


def write_stems(vocal, accompaniment, subtype="PCM_16"):
    soundfile.write("v.wav", vocal, RATE, "PCM_16")
    soundfile.write("a.wav", accompaniment, RATE, subtype)


def read(made):
    return [soundfile.read(path)[0] for path in (made.output, *made.stems)]


def in_tune(vocal, semitones):
    hz = librosa.yin(vocal[SUNG, 0], fmin=60, fmax=600, sr=RATE)
    wanted = NOTES_HZ[np.arange(len(hz)) * 4 // len(hz)] * 2 ** (semitones / 12)
    return np.mean(np.abs(cents(hz, wanted)) < 50)


@pytest.mark.parametrize(
    ("subtype", "output", "stored"),
    [("PCM_16", "out.wav", "PCM_16"), ("PCM_24", "out.flac", "PCM_24")],
)
def test_only_the_voice_changes_and_bleed_is_not_sung(cover, subtype, output, stored):
    write_stems(VOCAL + 0.1 * BAND, BAND, subtype)
    shares = []
    made = cover(output=output, progress=shares.append)
    (mix, vocal, rest), given = read(made), soundfile.read("a.wav")[0]
    assert (made.semitones, made.accompaniment_semitones) == (12, 0)
    np.testing.assert_array_equal(mix - vocal, given)
    np.testing.assert_array_equal(rest, given)
    np.testing.assert_array_equal(mix[PAUSES], given[PAUSES])
    np.testing.assert_allclose(rms_db(vocal), rms_db(VOCAL), atol=0.5)
    assert in_tune(vocal, 12) > 0.8
    assert shares == sorted(shares) and shares[-1] == 1
    for path in (made.output, *made.stems):
        assert (soundfile.info(path).samplerate, soundfile.info(path).subtype) == (RATE, stored)
        assert writing.read_comment(path) == (
            "Synthetic audio made by UniSynth; accompaniment=+0.00; transpose=+12.00"
        )


def test_the_command_takes_the_accompaniment_to_the_new_key(capsys):
    write_stems(
        VOCAL[:, 0], np.outer(np.sin(2 * np.pi * 440 * np.arange(4 * RATE) / RATE), [0.1, 0])
    )
    arguments = "cover --vocals v.wav --accompaniment a.wav -o out.wav --stems s --transpose 10"
    assert main([*arguments.split(), "--voice", str(VOICE)]) == 0
    assert capsys.readouterr().out.splitlines()[0] == (
        "out.wav: transposed by +10.00 semitones, and the accompaniment by -2.00"
    )
    mix, vocal = (soundfile.read(path)[0] for path in ("out.wav", "s/vocals.wav"))
    np.testing.assert_array_equal(mix - vocal, soundfile.read("s/accompaniment.wav")[0])
    np.testing.assert_array_equal(mix[:, 1], vocal[:, 0])
    assert np.abs(np.fft.rfft((mix - vocal)[:, 0])).argmax() / 4 == 392
    assert in_tune(vocal, 10) > 0.8


@pytest.mark.parametrize("output", ["out.wav", "out.flac"])
def test_hot_stems_stay_in_floats_or_the_vocal_gives_way(cover, output, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("unisynth_jax"), "propagate", True)
    write_stems(3 * VOCAL, np.clip(9 * BAND, -0.98, 0.98))
    mix, vocal, _ = read(cover(output=output))
    np.testing.assert_array_equal(mix - vocal, soundfile.read("a.wav")[0])
    if output == "out.wav":
        assert np.abs(mix).max() > 1 and "kept in floats" in caplog.text
        np.testing.assert_allclose(rms_db(vocal), rms_db(3 * VOCAL), atol=0.5)
    else:
        assert np.abs(mix).max() < 0.9901 and "the vocal lost" in caplog.text


def test_a_silent_vocal_gives_the_accompaniment_even_past_full_scale(cover):
    write_stems(0 * VOCAL, 9 * BAND, "FLOAT")
    np.testing.assert_array_equal(read(cover(transpose="range"))[0], 9 * BAND)


@pytest.mark.parametrize("stems", [(0.1 * BAND, BAND), (VOCAL, VOCAL + BAND)], ids=["bleed", "mix"])
def test_a_vocal_that_the_accompaniment_holds_is_left_out_with_a_notice(
    cover, stems, caplog, monkeypatch
):
    monkeypatch.setattr(logging.getLogger("unisynth_jax"), "propagate", True)
    write_stems(*stems)
    assert rms_db(read(cover())[1].ravel()) < rms_db(stems[0].ravel()) - 10
    assert "v.wav: most of it also sounds in a.wav" in caplog.text


@pytest.mark.parametrize("channels", [1, 2])
def test_a_song_is_separated_and_keeps_its_shape(cover, folder, channels):
    pytest.importorskip("demucs.apply")
    from unisynth_jax.audio.reading import read_recording
    from unisynth_jax.features.separation import Demucs

    write_demucs(folder / "demucs")
    soundfile.write("song.flac", song := (VOCAL + BAND)[RATE:-RATE, :channels], RATE, "PCM_24")
    made = cover(song="song.flac", vocals=None, accompaniment=None, demucs="demucs")
    mix, vocal, rest = (each.reshape(song.shape) for each in read(made))
    np.testing.assert_array_equal(mix, vocal + rest)
    heard = Demucs("demucs").vocal_stem(read_recording("song.flac"), lambda share: None)
    # Random weights separate nothing, but their vocal must be what is taken out of the song.
    taken, wanted = (song - rest).ravel(), heard.samples.read(0, len(song)).ravel()
    assert rms_db(taken - wanted) < rms_db(wanted) - 6


def test_a_failed_write_leaves_no_file_and_keeps_the_old_one(cover, folder, monkeypatch):
    encode, paths = writing._encode_soundfile, []

    def full_at_the_third(path, *others):
        paths.append(path)
        if len(paths) == 3:
            raise OSError("the disk is full")
        encode(path, *others)

    write_stems(0 * VOCAL, BAND)
    Path("out.wav").write_text("old")
    monkeypatch.setattr(writing, "_encode_soundfile", full_at_the_third)
    with pytest.raises(UnisynthError, match=r"^stems.accompaniment\.wav: cannot be written"):
        cover(overwrite=True)
    assert sorted(path.name for path in folder.iterdir()) == ["a.wav", "out.wav", "v.wav"]
    assert Path("out.wav").read_text() == "old"


def test_what_cannot_be_meant_is_refused(cover, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "demucs", None)
    soundfile.write("vocals.wav", VOCAL[:RATE], RATE)
    for options, message in [
        ({"song": "v.wav"}, "either a song, or both"),
        ({"accompaniment": None}, "either a song, or both"),
        ({"demucs": "htdemucs"}, "drop --demucs"),
        ({"song": "v.wav"} | dict.fromkeys(STEMS), "extra.*--vocals and --accompaniment"),
        ({"vocals": "vocals.wav"}, "vocals.wav: lasts 1.00 s, but a.wav lasts 4.00 s"),
        ({"vocals": "vocals.wav", "stems": ".", "overwrite": True}, "is also an input"),
        ({"output": "a.wav", "overwrite": True}, "is also an input"),
        ({"stems": "."}, "vocals.wav: exists already"),
        ({"output": "stems/Vocals.wav"}, "two outputs need this name"),
        ({"stems": "out.wav"}, "two outputs need this name"),
        ({"stems": "v.wav"}, "cannot be written"),
        ({"output": "out.txt"}, "unknown output extension"),
    ]:
        with pytest.raises(UnisynthError, match=message):
            cover(**options)
    assert sorted(path.name for path in folder.iterdir()) == ["a.wav", "v.wav", "vocals.wav"]


@pytest.mark.parametrize(
    ("transpose", "vocal", "accompaniment"),
    [("octave", 12, 0), ("auto", 12, 0), ("range", 16, 4), (-7.0, -7, 5), (12.5, 12.5, 0.5)],
)
def test_a_duet_moves_as_one_and_the_band_by_the_least(transpose, vocal, accompaniment):
    duet = [Register(48.0, 300, sung=False), Register(59.0, 100, sung=False)]
    shift = choose_song_shift(duet, target=Register(67.0, 500, sung=True), transpose=transpose)
    assert (shift, accompaniment_shift(shift)) == (vocal, accompaniment)
