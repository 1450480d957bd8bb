"""`unisynth transcribe`, with the shipped weights."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from plucked import TUNE, pluck
from signals import RATE

import unisynth_jax
from unisynth_jax.cli.main import main
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.transcriber import Transcriber
from unisynth_jax.scores.midi import parse_midi
from unisynth_jax.scores.reading import read_notes

VERSION_1 = Path(__file__).parents[1] / "store/version_1/transcriber"
AUDIO = pluck(TUNE)


def written(path, audio, rate_hz=RATE):
    soundfile.write(path, audio, rate_hz, "FLOAT" if path.suffix == ".wav" else None)
    return path


def heard(path, audio, rate_hz=RATE, **options):
    source = written(path, audio, rate_hz)
    (result,) = unisynth_jax.transcribe(source, path.with_suffix(".mid"), **options)
    return result.notes


def assert_is(notes, wanted):
    made, real = (each.rows[np.lexsort((each.onset_s, each.pitch))] for each in (notes, wanted))
    assert made[:, 2].tolist() == real[:, 2].tolist()
    np.testing.assert_allclose(made[:, 0], real[:, 0], atol=0.03)
    np.testing.assert_allclose(made[:, 1], real[:, 1], atol=0.15)


def test_the_command_writes_the_notes_that_were_played(tmp_path, capsys):
    source, output = written(tmp_path / "tune.wav", AUDIO), tmp_path / "new/tune.MID"
    assert main(["transcribe", str(source), "-o", str(output)]) == 0
    assert capsys.readouterr().out == f"{output}: 12 notes, 0 drum hits\n"
    assert_is(read_notes(output), TUNE)


@pytest.mark.parametrize(
    ("name", "audio", "rate_hz"),
    [
        ("quiet.wav", AUDIO / 200, RATE),
        ("offset.wav", AUDIO + 0.2, RATE),
        ("lossy.ogg", soxr.resample(AUDIO, RATE, 48000), 48000),
        ("phone.wav", soxr.resample(AUDIO, RATE, 8000), 8000),
        ("inverted.wav", AUDIO[:, None] * [1, -1], RATE),
        ("right.wav", AUDIO[:, None] * [0, 1], RATE),
    ],
)
def test_how_it_was_saved_does_not_matter(tmp_path, name, audio, rate_hz):
    assert_is(heard(tmp_path / name, audio, rate_hz), TUNE)


def test_a_recording_that_is_cut_off_gains_no_note():
    assert_is(unisynth_jax.transcribe_array(AUDIO[: int(4.1 * RATE)], RATE), TUNE)


def test_a_part_in_one_channel_is_kept():
    channels = [pluck(TUNE.select(side)) for side in (TUNE.pitch < 64, TUNE.pitch >= 64)]
    assert_is(unisynth_jax.transcribe_array(np.transpose(channels), RATE), TUNE)


def test_a_louder_note_has_a_higher_velocity():
    scale = TUNE.select(np.arange(4)).replace(velocity=[50, 110, 50, 110])
    velocity = unisynth_jax.transcribe_array(pluck(scale), RATE).velocity
    assert velocity[1::2].min() > velocity[::2].max() + 15


@pytest.mark.parametrize(
    "audio", [np.zeros(1), np.zeros((RATE, 2)), np.random.default_rng(0).normal(0, 3e-5, RATE)]
)
def test_silence_gives_a_file_without_notes(tmp_path, audio):
    heard(tmp_path / "a.wav", audio)
    assert not len(parse_midi((tmp_path / "a.mid").read_bytes(), "a.mid"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.wav -o new.mid", "missing.wav: no such file"),
        ("old.mid -o new.mid", "old.mid: "),
        ("tune.wav -o old.mid", "old.mid: exists already"),
        ("old.mid -o old.mid --overwrite", "old.mid: is also an input"),
        (". -o new.mid", "new.mid: must be a folder, to hold a NAME.mid"),
        ("tune.wav -o new.wav", "new.wav: must end in .mid"),
        ("tune.wav -o new.mid --threshold nan", "threshold: must lie between"),
        ("tune.wav -o new.mid --model .", ".: not a saved transcriber"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    written(tmp_path / "tune.wav", AUDIO)
    (tmp_path / "old.mid").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["transcribe", *arguments.split()]) == 1
    assert re.fullmatch(f"unisynth: {message}.*\n", capsys.readouterr().err)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_overwrite_replaces_an_output(tmp_path):
    (tmp_path / "a.mid").write_text("old")
    heard(tmp_path / "a.wav", AUDIO, overwrite=True)
    assert len(read_notes(tmp_path / "a.mid")) == len(TUNE)


def test_a_batch_finishes_the_good_files_and_lists_the_bad(tmp_path):
    songs, output, shares = tmp_path / "songs", tmp_path / "notes", []
    songs.mkdir()
    (songs / "a.wav").write_text("not audio")
    written(songs / "b.flac", AUDIO)
    with pytest.raises(unisynth_jax.BatchError, match=r"^[^\n]*a\.wav: [^\n]*$") as caught:
        unisynth_jax.transcribe(songs, output, progress=lambda done, _: shares.append(done))
    assert [each.output for each in caught.value.written] == list(output.iterdir())
    assert_is(read_notes(output / "b.mid"), TUNE)
    assert shares == sorted(shares) and shares[-1] == 1


def test_a_version_1_transcriber_hears_what_it_did():
    notes = unisynth_jax.transcribe_array(AUDIO, RATE, model=VERSION_1)
    assert_is(notes.select(~notes.is_drum), TUNE)


def test_a_version_1_run_exports(tmp_path):
    assert unisynth_jax.export(VERSION_1.with_name("transcriber_run"), tmp_path) == 2
    assert Transcriber.load(tmp_path).config.width == 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2}, "format version 2.*upgrade"),
        ({"network": {"width": 0}}, "network.width: "),
        ({"network": {"width": 5}}, "do not fit the config"),
    ],
)
def test_a_transcriber_that_was_changed_is_refused(tmp_path, changes, message):
    config = shutil.copytree(VERSION_1, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))
    with pytest.raises(UnisynthError, match=message):
        unisynth_jax.transcribe_array(AUDIO, RATE, model=config.parent)
