"""From a prepared corpus to a saved transcriber, by both trainers."""

import importlib.util
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from commands import finish, start
from etils import epath

import unisynth_jax
from unisynth_jax.models.transcriber import Transcriber
from unisynth_jax.training.checkpoints import weights_at
from unisynth_jax.training.optimiser import OrthogonalConfig

DATA = Path(__file__).parents[1] / "store/version_2/music"
TINY = [
    "MIXTURE_OR_TASK_NAME='instrumental'",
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
def run_folder(tmp_path_factory):
    run, gin_file = tmp_path_factory.mktemp("run"), "unisynth_jax/configs/runs/transcriber.gin"
    unisynth_jax.train(gin_file, model_dir=run, data_dir=DATA, gin_bindings=TINY)
    return run


def test_a_run_is_exported_as_a_transcriber(run_folder, tmp_path):
    assert unisynth_jax.export(run_folder, tmp_path) == 2
    saved, (_, trained) = Transcriber.load(tmp_path), weights_at(epath.Path(run_folder))
    assert saved.config.width == 4
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-3), saved.weights, trained)
    assert "`instrumental`" in (tmp_path / "README.md").read_text()
    with pytest.raises(unisynth_jax.UnisynthError, match="--overwrite"):
        unisynth_jax.export(run_folder, tmp_path)


@pytest.mark.skipif(not importlib.util.find_spec("t5x"), reason="T5X is not installed")
def test_t5x_trains_it_alike(run_folder, tmp_path):
    files = "--gin_file=unisynth_jax/configs/t5x/transcriber.gin", f"--tfds_data_dir={DATA}"
    flags = (f"--gin.{each}" for each in (*TINY, f"MODEL_DIR='{tmp_path}'"))
    finish(start("t5x.train", *files, *flags))
    weights = (weights_at(epath.Path(each))[1] for each in (tmp_path, run_folder))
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
