"""From scored audio to a saved transcriber, by both trainers."""

import importlib.util

import jax
import numpy as np
import optax
import pytest
from commands import finish, start
from etils import epath
from plucked import TUNE, pluck
from tiny_corpora import write

import unisynth_jax
from unisynth_jax.models.transcriber import Transcriber
from unisynth_jax.scores.midi import write_midi
from unisynth_jax.training.checkpoints import weights_at
from unisynth_jax.training.optimiser import OrthogonalConfig

TINY = [
    "TRAIN_STEPS=2",
    "WARMUP_STEPS=1",
    "BATCH_SIZE=2",
    "FRAMES=64",
    "DTYPE='float32'",
    "NetworkConfig.strides=()",
    "NetworkConfig.width=4",
    "NetworkConfig.scene_width=2",
    "NetworkConfig.key_width=2",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("transcriber")
    write(folder / "corpus/harp/tune.wav", pluck(TUNE))
    write_midi(TUNE, folder / "corpus/harp/tune.mid")
    data_dir, gin_file = folder / "data", "unisynth_jax/configs/runs/transcriber.gin"
    unisynth_jax.prepare(folder / "corpus", name="harps", data_dir=data_dir, kind="instrumental")
    unisynth_jax.train(gin_file, model_dir=folder / "run", data_dir=data_dir, gin_bindings=TINY)
    return folder


def test_a_run_is_exported_as_a_transcriber(folder, tmp_path):
    assert unisynth_jax.export(folder / "run", tmp_path) == 2
    saved, (_, trained) = Transcriber.load(tmp_path), weights_at(epath.Path(folder / "run"))
    assert saved.config.width == 4
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-3), saved.weights, trained)
    assert "`harps`" in (tmp_path / "README.md").read_text()
    with pytest.raises(unisynth_jax.UnisynthError, match="--overwrite"):
        unisynth_jax.export(folder / "run", tmp_path)


@pytest.mark.skipif(not importlib.util.find_spec("t5x"), reason="T5X is not installed")
def test_t5x_trains_it_alike(folder, tmp_path):
    files = "--gin_file=unisynth_jax/configs/t5x/transcriber.gin", f"--tfds_data_dir={folder}/data"
    flags = (f"--gin.{each}" for each in (*TINY, f"MODEL_DIR='{tmp_path}'"))
    finish(start("t5x.train", *files, *flags))
    weights = (weights_at(epath.Path(each))[1] for each in (tmp_path, folder / "run"))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), *weights)


def test_a_matrix_steps_about_as_far_in_every_direction():
    rng = np.random.default_rng(0)
    lopsided = np.outer(rng.normal(size=25), rng.normal(size=4)) + 0.3 * rng.normal(size=(25, 4))
    gradients = {"kernel": np.float32(lopsided), "bias": np.float32([3, -1])}
    optimiser = OrthogonalConfig(learning_rate=1, warmup_steps=1).optimiser()
    params = optax.tree.zeros_like(gradients)
    steps, _ = jax.jit(optimiser.update)(gradients, optimiser.init(params), params)
    np.testing.assert_allclose(np.linalg.svdvals(steps["kernel"]), 0.2 * 25**0.5, rtol=0.35)
    np.testing.assert_allclose(steps["bias"], [-1, 1], rtol=1e-4)
    assert (steps["kernel"] * lopsided).sum() < 0
