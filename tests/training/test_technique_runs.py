"""From a prepared corpus to saved technique networks."""

import importlib.util
from pathlib import Path

import jax
import numpy as np
import pytest
from commands import finish, start
from etils import epath

import unisynth_jax
from unisynth_jax.models.autostc import ENCODER
from unisynth_jax.pipelines import train_in_sequence as sequences
from unisynth_jax.pipelines.technique_listener import Listener
from unisynth_jax.pipelines.technique_models import Autoencoded
from unisynth_jax.training.checkpoints import weights_at

RUNS = "unisynth_jax/configs/runs"
TINY = ["TRAIN_STEPS=2", "WARMUP_STEPS=1", "BATCH_SIZE=2", "DTYPE='float32'"]
TINY_AUTOSTC = [*TINY, "AutoVcConfig.width=4", "AutoVcConfig.lstm_width=4", "SAVE_EVERY=1"]


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    from singing_voices import swinging
    from tiny_corpora import write

    audio, data = tmp_path_factory.mktemp("audio"), tmp_path_factory.mktemp("data")
    for technique, cents in (("straight", 0), ("vibrato", 100)):
        write(audio / f"f1/f1_{technique}_scales_a_low.wav", swinging(seconds=1, cents=cents))
    unisynth_jax.prepare(audio, name="vocalset", data_dir=data, validation_share=0)
    return data


def test_a_corpus_without_techniques_is_refused(tmp_path):
    with pytest.raises(unisynth_jax.UnisynthError, match="no clip that is labelled"):
        unisynth_jax.train(
            f"{RUNS}/technique_encoder_small.gin",
            model_dir=tmp_path,
            data_dir=Path(__file__).parents[1] / "store/version_1/data",
            gin_bindings=["MIXTURE_OR_TASK_NAME='all'"],
        )


def test_a_sequence_stops_on_validation_loss_and_keeps_the_best(labelled, tmp_path, monkeypatch):
    losses = iter([3.0, 1.0, 2.0, 1.5])
    monkeypatch.setattr(sequences, "_validator", lambda *_: lambda _: {"vocalset": next(losses)})

    def train():
        return sequences.train_in_sequence(
            f"{RUNS}/autostc_small.gin",
            ["vocalset"],
            tmp_path / "out",
            data_dir=labelled,
            work_dir=tmp_path,
            gin_bindings=[*TINY_AUTOSTC, "TRAIN_STEPS=50"],
            patience=2,
            overwrite=True,
        )

    assert train() == train() == [("vocalset", 2, {"vocalset": 1.0})]
    assert weights_at(epath.Path(tmp_path / "vocalset"))[0] == 4
    saved = Autoencoded.load(tmp_path / "out").weights
    _, best = weights_at(epath.Path(tmp_path / "vocalset/checkpoint_2"))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-3), saved, best)
    jax.tree.map(np.testing.assert_array_equal, saved[ENCODER], Listener.load().weights)


@pytest.mark.skipif(not importlib.util.find_spec("t5x"), reason="T5X is not installed")
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("technique_encoder_small", TINY),
        ("technique_adapter", TINY),
        ("autostc_small", TINY_AUTOSTC),
    ],
)
def test_both_trainers_agree(name, settings, labelled, tmp_path):
    native, t5x = tmp_path / "native", tmp_path / "t5x"
    unisynth_jax.train(
        f"{RUNS}/{name}.gin", model_dir=native, data_dir=labelled, gin_bindings=settings
    )
    files = f"--gin_file=unisynth_jax/configs/t5x/{name}.gin", f"--tfds_data_dir={labelled}"
    flags = (f"--gin.{each}" for each in (*settings, f"MODEL_DIR='{t5x}'"))
    finish(start("t5x.train", *files, *flags))
    weights = (weights_at(epath.Path(each))[1] for each in (native, t5x))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=5e-4), *weights)
