"""`version_1` holds files as that version wrote them. They must open in every release."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
import tensorflow_datasets as tfds
from flax.traverse_util import flatten_dict, unflatten_dict
from signals import RATE, SOURCE, load, rms_db

import unisynth_jax
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.phone_head import PhoneHead
from unisynth_jax.models.system import System
from unisynth_jax.store.tensors import read_tensors, write_tensors
from unisynth_jax.store.voice_file import read_voice
from unisynth_jax.training.loop import seeded, train
from unisynth_jax.training.optimiser import TrainConfig

VERSION_1 = Path(__file__).parent / "version_1"


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "copy")


@pytest.mark.parametrize("model", [None, VERSION_1 / "model"])
def test_version_1_voices_and_models_convert(model):
    source = load(SOURCE)[: 2 * RATE]
    result = unisynth_jax.convert_array(
        source, RATE, VERSION_1 / "reader.voice", model=model, transpose="range"
    )
    assert abs(result.semitones[0]) < 2
    assert rms_db(result.samples) == pytest.approx(rms_db(source), abs=1)


def test_a_version_1_checkpoint_resumes(copy):
    batch = {"content": np.eye(4, dtype=np.float32), "phones": np.arange(4)}
    head = PhoneHead(hidden=8, input_noise=0)
    # One step from scratch could not learn these labels.
    batches = seeded(lambda rng: batch, 0)
    state = train(head, TrainConfig(steps=201), batches, model_dir=copy / "checkpoints")
    assert state.step == 201
    assert head.posteriors(state.params, batch["content"]).diagonal().min() > 0.9


def test_saving_a_model_again_changes_nothing(tmp_path):
    first = System.load(VERSION_1 / "model")
    first.save(tmp_path, card="A card")
    second = System.load(tmp_path)
    assert second.config == first.config
    np.testing.assert_equal(second.features, first.features)
    assert (tmp_path / "weights.safetensors").read_bytes() == (
        VERSION_1 / "model/weights.safetensors"
    ).read_bytes()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "format version 99.*upgrade"),
        ({"mel": {"hop_samples": 512}}, "hop_samples=512"),
        ({"pitch": "crepe-full"}, "pitch: .*swift"),
        ({"vocoder": "bigvgan"}, "vocoder: .*embedded"),
        ({"model": {"netwrok": 1}}, "model.netwrok"),
        ({"model": {"network": {"width": 32}}}, "weights do not fit"),
        ({"model": {"process": None}}, "model.process is missing"),
    ],
)
def test_a_model_that_asks_for_something_else_is_refused(copy, change, message):
    path = copy / "model/config.json"
    settings = flatten_dict(json.loads(path.read_text())) | flatten_dict(change)
    path.write_text(
        json.dumps(unflatten_dict({k: v for k, v in settings.items() if v is not None}))
    )
    with pytest.raises(UnisynthError, match=message):
        unisynth_jax.convert_array(
            load(SOURCE)[:RATE], RATE, copy / "reader.voice", model=path.parent
        )


def test_damaged_and_newer_voices_are_refused(copy):
    path = copy / "reader.voice"
    arrays, metadata = read_tensors(path)
    for changed, noted, message in [
        ({}, {"format_version": "2"}, "format version 2"),
        ({}, {"kind": "model"}, "not a saved voice"),
        ({"f0_hz": arrays["f0_hz"][1:]}, {}, "damaged"),
        ({"f0_hz": arrays["f0_hz"] * np.nan}, {}, "NaN"),
    ]:
        write_tensors(path, arrays | changed, metadata | noted)
        with pytest.raises(UnisynthError, match=message):
            read_voice(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UnisynthError, match="damaged"):
        read_voice(path)


def test_a_version_1_run_resumes_on_version_1_data(copy):
    options = {"model_dir": copy / "run", "data_dir": copy / "data"}
    assert unisynth_jax.export(copy / "run", copy / "before") == 2
    assert unisynth_jax.train(copy / "run.gin", gin_bindings=["TRAIN_STEPS = 3"], **options) == 3
    assert list((copy / "run").glob("checkpoint_2"))


def test_version_1_checkpoints_of_both_trainers_export_alike(tmp_path):
    for name in ("run", "t5x_run"):
        assert unisynth_jax.export(VERSION_1 / name, tmp_path / name) == 2
    ours, theirs = (System.load(tmp_path / name).weights for name in ("run", "t5x_run"))
    assert np.abs(ours["prior"]["kernel"]).max() > 1e-3
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), ours, theirs)


def test_version_1_data_keeps_its_audio_and_labels():
    dataset = tfds.builder_from_directory(VERSION_1 / "data/reader/1.0.0").as_dataset("train")
    (take,) = tfds.as_numpy(dataset)
    assert list(take["excerpts"]["text"]) == [b"some words"]
    assert len(take["audio"]) == 256 * take["mel"].shape[1] == 256 * len(take["places"])
    assert rms_db(take["audio"]) == pytest.approx(-25, abs=2)


def test_a_version_1_feature_file_gives_its_pitch_back():
    options = {"voice": VERSION_1 / "reader.voice", "model": VERSION_1 / "model"}
    source, path = load(SOURCE)[: 2 * RATE], VERSION_1 / "features.npz"
    with np.load(path) as saved:
        curve = saved["times_s"], saved["f0_hz"]
    from_file, from_arrays = (
        unisynth_jax.convert_array(source, RATE, f0=f0, **options).samples for f0 in (path, curve)
    )
    np.testing.assert_array_equal(from_file, from_arrays)
