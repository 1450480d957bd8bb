import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from commands import finish, start
from signals import RATE, VOICE, load
from tiny_corpora import write

import unisynth_jax
from unisynth_jax.data.crops import tiles
from unisynth_jax.data.measuring import Heard
from unisynth_jax.data.records import make_record
from unisynth_jax.data.takes import Excerpt, Take
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.system import System
from unisynth_jax.store import performers

TINY = Path(__file__).parent.parent / "store/version_1/model"
WITHOUT_THE_TRAIN_EXTRA = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
absent = ("tensorflow", "tensorflow_datasets", "seqio", "gin", "clu")
PathFinder.find_spec = lambda name, *at: None if name in absent else find(name, *at)
"""


def test_adapting_needs_no_tensorflow_and_lowers_the_loss_on_unheard_audio(tmp_path):
    voice = load(VOICE)
    heard, unheard = voice[: 12 * RATE], voice[12 * RATE :]
    write(tmp_path / "voice/take.flac", heard)
    (tmp_path / "voice/broken.wav").write_text("not audio")
    base = shutil.copytree(TINY, tmp_path / "base")
    (base / performers.FILE_NAME).write_text(performers.digest("ana"))
    command = "adapt", tmp_path / "voice", "-o", tmp_path / "model", "--model", base, "--steps=150"
    output = finish(start("unisynth_jax", *command, before=WITHOUT_THE_TRAIN_EXTRA))
    assert "broken.wav: not audio" in output
    assert "adapted to 0.2 minutes" in output

    before, after = System.load(TINY), System.load(tmp_path / "model")
    frames = len(unheard) // 256
    take = Take((Excerpt("", "", "", frames, 1),), unheard[: frames * 256], *np.zeros((2, frames)))
    measured = Heard(take).measure(before.content_extractor)
    batch = tiles(make_record(np.random.default_rng(0), measured, before), 64)
    loss = jax.jit(
        lambda weights: before.config.model.loss(weights, {}, batch, jax.random.key(0))[0]
    )
    assert loss(after.weights) < 0.9 * loss(before.weights)
    assert (after.config, after.extractors()) == (before.config, before.extractors())
    assert performers.trained_on(tmp_path / "model", ["ana", "voice", "bo"]) == {"ana", "voice"}


def test_too_little_audio_and_the_input_model_as_output_are_refused(tmp_path):
    write(tmp_path / "short.wav", load(VOICE)[: 4 * RATE])
    with pytest.raises(UnisynthError, match=r"short\.wav: holds 4 s"):
        unisynth_jax.adapt(tmp_path / "short.wav", tmp_path / "model", model=TINY)
    assert not (tmp_path / "model").exists()
    own = shutil.copytree(TINY, tmp_path / "own")
    with pytest.raises(UnisynthError, match="is also an input"):
        unisynth_jax.adapt(VOICE, own, model=own, overwrite=True)


def test_training_without_its_extra_says_what_to_install(tmp_path):
    command = "train", "--gin_file=any.gin", f"--model-dir={tmp_path}"
    output = finish(start("unisynth_jax", *command, before=WITHOUT_THE_TRAIN_EXTRA), 1)
    assert output.startswith("unisynth: this needs the `train` extra")
