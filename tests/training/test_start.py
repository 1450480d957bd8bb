"""Runs that begin as a saved model, under both trainers."""

import importlib.util
from pathlib import Path

import jax
import numpy as np
import pytest
import soundfile
from commands import finish, start
from plucked import TUNE, pluck
from signals import RATE

import unisynth_jax
from unisynth_jax.models.system import System
from unisynth_jax.scores.midi import write_midi
from unisynth_jax.store.model_folder import STARTER
from unisynth_jax.store.performers import digest

RUN = "unisynth_jax/configs/runs/t5_all.gin"
SHORT = ["TRAIN_STEPS=2", "BATCH_SIZE=2", "FRAMES=16", "SAVE_EVERY=2", "REPORT_EVERY=2"]


@pytest.fixture(scope="module")
def music(tmp_path_factory):
    folder = tmp_path_factory.mktemp("music")
    (folder / "harp").mkdir()
    soundfile.write(folder / "harp/tune.wav", pluck(TUNE), RATE)
    write_midi(TUNE, folder / "harp/tune.mid")
    unisynth_jax.prepare(
        folder / "harp", name="harp", kind="instrumental", data_dir=folder / "data"
    )
    return folder / "data"


@pytest.mark.parametrize("trainer", ["unisynth", "t5x"])
def test_t5_all_keeps_the_starters_voice_and_its_performers(trainer, music, tmp_path):
    if trainer == "unisynth":
        unisynth_jax.train(RUN, model_dir=tmp_path / "run", data_dir=music, gin_bindings=SHORT)
    elif importlib.util.find_spec("t5x"):
        flags = [f"--gin.{each}" for each in (*SHORT, f"MODEL_DIR='{tmp_path / 'run'}'")]
        files = f"--gin_file={RUN.replace('runs', 't5x')}", f"--tfds_data_dir={music}"
        finish(start("t5x.train", *files, *flags))
    else:
        pytest.skip("T5X is not installed")
    unisynth_jax.export(tmp_path / "run", tmp_path / "model")
    made, starter = System.load(tmp_path / "model"), System.load(STARTER)
    jax.tree.map(np.testing.assert_array_equal, made.weights["voice"], starter.weights)
    assert made.weights["band"]["prior"]["kernel"].any()
    assert made.performers == starter.performers | {digest("harp")}
    assert "Fine-tuned from `starter`" in (tmp_path / "model/README.md").read_text()


def test_a_start_with_other_extractors_is_refused(music, tmp_path):
    other = Path(__file__).parents[1] / "store/version_1/model"
    with pytest.raises(unisynth_jax.UnisynthError, match="START: has other extractors"):
        unisynth_jax.train(
            RUN, model_dir=tmp_path, data_dir=music, gin_bindings=[f"START='{other}'"]
        )
