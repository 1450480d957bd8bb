"""From an aligned corpus to a saved singer, by both trainers."""

import importlib.util
from pathlib import Path

import jax
import numpy as np
import pytest
from commands import finish, start
from etils import epath

import unisynth_jax
from unisynth_jax import UnisynthError
from unisynth_jax.models.saved_singer import SavedSinger
from unisynth_jax.training.checkpoints import weights_at

STORE = Path(__file__).parents[1] / "store"
DATA, GIN = STORE / "version_3/aligned", "unisynth_jax/configs/runs/opera.gin"
SIZES = {"width": 8, "head_depth": 4, "mlp_width": 8, "style_width": 4, "window_frames": 8}
STACKS = "encoder", "decoder", "voice", "denoiser"
TINY = [
    *(f"FastSpeechConfig.{name}={size}" for name, size in SIZES.items()),
    *(f"FastSpeechConfig.{name}_layers=1" for name in STACKS),
    *("TRAIN_STEPS=2", "WARMUP_STEPS=1", "BATCH_SIZE=2", "FRAMES=48", "DTYPE='float32'"),
    *("DURATION_LOSS='log'", "Singer.steps=2", "Singer.content_channels=4"),
]


@pytest.fixture(scope="module")
def run_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    unisynth_jax.train(GIN, model_dir=folder, data_dir=DATA, gin_bindings=TINY)
    return folder


def test_a_run_is_exported_as_a_singer(run_folder, tmp_path):
    assert unisynth_jax.export(run_folder, tmp_path) == 2
    saved, (_, trained) = SavedSinger.load(tmp_path), weights_at(epath.Path(run_folder))
    assert (saved.model.network.width, saved.model.duration_loss) == (8, "log")
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-3), saved.weights, trained)


@pytest.mark.skipif(not importlib.util.find_spec("t5x"), reason="T5X is not installed")
def test_t5x_trains_it_alike(run_folder, tmp_path):
    files = "--gin_file=unisynth_jax/configs/t5x/opera.gin", f"--tfds_data_dir={DATA}"
    flags = (f"--gin.{each}" for each in (*TINY, f"MODEL_DIR='{tmp_path}'"))
    finish(start("t5x.train", *files, *flags))
    weights = (weights_at(epath.Path(each))[1] for each in (tmp_path, run_folder))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), *weights)


def test_a_corpus_that_was_not_aligned_is_refused(tmp_path):
    with pytest.raises(UnisynthError, match="prepare it with --align"):
        unisynth_jax.train(
            GIN, model_dir=tmp_path, data_dir=STORE / "version_1/data", gin_bindings=TINY
        )
