"""Notes, from a score or the transcriber, through `prepare` and into a run's batches."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import seqio
import tensorflow_datasets as tfds
from plucked import TUNE, pluck
from signals import RATE, load, melody, rms_db
from tiny_corpora import write, write_singers

import unisynth_jax
from unisynth_jax import tasks
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import QUIETEST_DB
from unisynth_jax.data.labelling import label
from unisynth_jax.data.layouts import Clip
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.transcriber import FOLDER
from unisynth_jax.scores import roll
from unisynth_jax.scores.midi import write_midi
from unisynth_jax.scores.notes import Notes

MODEL = Path(__file__).parent.parent / "store/version_1/model"
# After a silence that is cut.
LATE = TUNE.retimed(delay_s=3)


def takes(corpus):
    found = tfds.as_numpy(tfds.builder_from_directory(corpus.folder).as_dataset("all"))
    return {take["excerpts"]["path"][0].decode(): take for take in found}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """`data` has a corpus of each of `plucked`, `song` and `sung`. The singer stops after 2 s."""
    home, band = tmp_path_factory.mktemp("music"), pluck(LATE)
    voice = np.zeros_like(band)
    voice[3 * RATE :][: 2 * RATE] = 0.3 * melody([330] * 4)[: 2 * RATE]
    for name, audio in {"plucked": band, "song": band + voice}.items():
        write(home / name / "hall/tune.wav", audio)
        write_midi(LATE, home / name / "hall/tune.mid")
    write(home / "stems/hall/tune.wav", voice)
    write_singers(home / "sung")
    for name, options in {
        "plucked": {"kind": "instrumental"},
        "song": {"kind": "mix", "stems": home / "stems"},
        "sung": {"kind": "singing"},
    }.items():
        unisynth_jax.prepare(home / name, name=name, data_dir=home / "data", model=MODEL, **options)
    return home


def batch_of(home, name, frames, **lengths):
    tasks.configure(home / "data")
    examples = seqio.get_mixture_or_task(name).get_dataset(
        {"mel": frames, "roll": frames} | lengths,
        seed=0,
        num_epochs=None,
        trim_output_features=False,
    )
    return next(examples.batch(24).take(1).as_numpy_iterator())


@pytest.mark.parametrize("lengths", [{}, {"audio": 64 * 256}])
def test_each_crops_roll_lies_on_its_sound(home, lengths):
    batch = batch_of(home, "plucked", 64, **lengths)
    example, frame, key = np.nonzero(roll.onsets(batch["roll"])[:, 3:-3])
    assert len(key) > 24
    band = np.abs(mels.BAND_HZ - 440 * 2 ** ((key[:, None] - 48) / 12)).argmin(1)
    before, after = (batch["mel"][example, frame + 3 + shift, band] for shift in (-3, 2))
    assert (after - before).min() > 0.5


def test_only_a_voice_has_a_voices_conditions(home):
    plucked, song, sung = (
        batch_of(home, name, 400, content=400, hint=400) for name in ("plucked", "song", "sung")
    )
    assert not any(
        plucked[name].any() for name in ("f0_hz", "periodicity", "ppg", "content", "hint")
    )
    assert (plucked["voice_level_db"] == QUIETEST_DB).all()
    assert np.median(song["f0_hz"][song["f0_hz"] > 0]) == pytest.approx(330, rel=0.02)
    powers = (10 ** (song[name][song["f0_hz"] > 0] / 10) for name in ("voice_level_db", "level_db"))
    under_db = 10 * np.log10(np.divide(*map(np.mean, powers)))
    voice, mix = (
        load(home / name / "hall/tune.wav")[3 * RATE :][: 2 * RATE] for name in ("stems", "song")
    )
    assert under_db == pytest.approx(rms_db(voice) - rms_db(mix), abs=1)
    assert song["voice_level_db"][:, 250:].max() < -45 < song["level_db"][:, 250:].max()
    np.testing.assert_allclose(sung["voice_level_db"], sung["level_db"], atol=1e-4)
    np.testing.assert_array_equal(sung["roll"], roll.empty_roll(24, 400))
    assert [each["data_type"][0].tolist() for each in (plucked, song, sung)] == [[0, 1]] * 2 + [
        [1, 0]
    ]


def test_the_mixture_of_all_has_one_shape(home):
    batch = batch_of(home, "all", 32)
    assert 0 < batch["data_type"][:, 0].sum() < 24


def test_a_changed_score_is_noticed(home, tmp_path):
    corpus = shutil.copytree(home / "plucked", tmp_path / "moved")
    options = {"name": "plucked", "data_dir": home / "data", "model": MODEL, "kind": "instrumental"}
    assert unisynth_jax.prepare(corpus, **options).model_labelled == []
    write_midi(LATE.transposed(1), corpus / "hall/tune.mid")
    with pytest.raises(UnisynthError, match=r"file.hall/tune.wav was"):
        unisynth_jax.prepare(corpus, **options)


def test_a_published_corpus_brings_its_kind_its_splits_and_its_notes(tmp_path):
    for split, number in [("train", 1727), ("test", 2303)]:
        write(tmp_path / f"musicnet/{split}_data/{number}.wav", pluck(TUNE)[:RATE])
        (folder := tmp_path / f"musicnet/{split}_labels").mkdir()
        (folder / f"{number}.csv").write_text("start_time,end_time,instrument,note\n0,22050,1,60")
    made = unisynth_jax.prepare(tmp_path / "musicnet", name="net", data_dir=tmp_path, model=MODEL)
    assert (made.kind, made.layout, made.skipped) == ("instrumental", "MusicNet", [])
    assert {split: [*own] for split, own in made.seconds.items()} == {
        "train": ["1727"],
        "test": ["2303"],
    }
    assert takes(made)["test_data/2303.wav"]["notes"].tolist() == [[0, 0.5, 60, 80, 0, 0]]


def test_audio_with_no_usable_score_is_model_labelled(tmp_path):
    for name in ("alone", "corrupt", "other", "scored"):
        write(tmp_path / f"in/{name}.wav", pluck(TUNE))
    (tmp_path / "in/corrupt.mid").write_bytes(b"MThd")
    write_midi(TUNE.retimed(stretch=2), tmp_path / "in/other.mid")
    write_midi(TUNE, tmp_path / "in/scored.mid")
    options = {"name": "own", "data_dir": tmp_path, "model": MODEL, "kind": "instrumental"}
    made = unisynth_jax.prepare(tmp_path / "in", **options)
    assert made.model_labelled == ["alone.wav", "corrupt.wav", "other.wav"]
    assert "corrupt.mid: not a readable" in made.skipped[0] and "not aligned" in made.skipped[1]
    found = takes(made)
    assert [bool(found[name]["model_labelled"]) for name in sorted(found)] == [True] * 3 + [False]
    notes = Notes.from_rows(found["alone.wav"]["notes"])
    near = np.abs(notes.onset_s - TUNE.onset_s[:, None]) < 0.05
    assert (near & (notes.pitch == TUNE.pitch[:, None])).any(1).mean() > 0.8
    with pytest.raises(UnisynthError, match="not a saved transcriber"):
        unisynth_jax.prepare(tmp_path / "in", transcriber=MODEL, **options)
    with pytest.raises(UnisynthError, match="transcriber is new"):
        unisynth_jax.prepare(tmp_path / "in", transcriber=FOLDER.shipped, **options)


def test_the_transcriber_hears_a_mix_without_its_vocal_at_whatever_level_that_was_saved(tmp_path):
    band = pluck(TUNE)[: 2 * RATE]
    voice, heard = melody([311] * 4)[: 2 * RATE].astype(np.float32), []
    mix, stem = Spool.of(band + voice / 4), Spool.of(voice)
    label(tmp_path, Clip("a.wav", "a", "a"), mix, stem, pytest.fail, heard.append)
    assert (heard[0].read(0, len(band)) - band).std() < 0.02 * voice.std()
