"""From a prepared corpus to the saved networks of `clarify`."""

import importlib.util
from pathlib import Path

import jax
import numpy as np
import pytest
from commands import finish, start
from etils import epath

import unisynth_jax
from unisynth_jax.data import speech_crops
from unisynth_jax.data.records import Widths
from unisynth_jax.models.duta_vc import DutaVc
from unisynth_jax.pipelines import clarify_models
from unisynth_jax.training.checkpoints import weights_at
from unisynth_jax.training.gin_files import build_from_gin

DATA = Path(__file__).parents[1] / "store/version_1/data"
TINY = [
    "TRAIN_STEPS=2",
    "WARMUP_STEPS=1",
    "BATCH_SIZE=2",
    "FRAMES=64",
    "DTYPE='float32'",
    "DutaVc.steps=1",
    "DutaConfig.width=4",
    "DutaConfig.layers=1",
    "DutaConfig.filters=4",
    "DutaConfig.speaker_width=2",
    "UNetConfig.widths=(8,)",
    "UNetConfig.head_depth=2",
]


@pytest.mark.parametrize("name", ["repairer", "fuzzy_vc", "duta_vc_small"])
def test_each_run_has_a_loss_and_a_preview(name):
    model = build_from_gin(f"unisynth_jax/configs/runs/{name}.gin", "RUN").model
    shapes, rng = speech_crops.shapes(128, Widths(1)), jax.random.key(0)
    batch = {key: jax.ShapeDtypeStruct((2, *shape), np.float32) for key, shape in shapes.items()}
    params = jax.eval_shape(model.init, rng, batch)["params"]
    assert jax.eval_shape(model.loss, params, {}, batch, rng)[0].shape == ()
    assert jax.eval_shape(model.predict, params, batch, rng).shape == (2, 128, 80)


def test_aligned_phones_come_before_the_ppgs():
    record = {
        "mel": np.zeros((1, 3, 80)),
        "f0_hz": np.float32([100, 0, 200]),
        "ppg": np.eye(40)[None, [5, 6, 7]],
        "phones": np.int8([9, -1, 0]),
        "scales": np.ones(1),
        "filled_bands": np.array([70]),
    }
    (example,) = speech_crops.tiles([record], 5)
    assert example["phone_labels"].tolist() == [9, 6, 0, 9, 6]
    assert example["band_weights"].sum() == 70


@pytest.mark.skipif(not importlib.util.find_spec("t5x"), reason="T5X is not installed")
def test_both_trainers_agree_and_the_export_wants_its_clusters(tmp_path):
    own, theirs, model = (tmp_path / name for name in ("own", "t5x", "model"))
    gin_file = "unisynth_jax/configs/{}/fuzzy_vc_small.gin"
    unisynth_jax.train(gin_file.format("runs"), model_dir=own, data_dir=DATA, gin_bindings=TINY)
    files = f"--gin_file={gin_file.format('t5x')}", f"--tfds_data_dir={DATA}"
    finish(start("t5x.train", *files, *(f"--gin.{b}" for b in (*TINY, f"MODEL_DIR='{theirs}'"))))
    weights = [weights_at(epath.Path(each))[1] for each in (own, theirs)]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), *weights)
    assert unisynth_jax.export(theirs, model) == 2
    saved = clarify_models.load(DutaVc, model)
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=2e-3), saved.weights, weights[0]
    )
    with pytest.raises(unisynth_jax.UnisynthError, match="unisynth dysarthria cluster"):
        saved.read_clusters()
