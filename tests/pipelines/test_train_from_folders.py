"""The command behind the shipped weights, on the examples, with the paper's model made tiny."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from praatio import textgrid
from signals import RATE, SOURCE, VOICE, load, rms_db

import unisynth_jax
from unisynth_jax.cli.train_from_folders import main
from unisynth_jax.store.performers import trained_on

RECIPE = """
from __gin__ import dynamic_registration
from unisynth_jax.data import corpus
from unisynth_jax.data import crops
from unisynth_jax.features import content
from unisynth_jax.models import system
from unisynth_jax.networks import t5
from unisynth_jax.pipelines import train_from_folders
from unisynth_jax.training import step

include 'unisynth_jax/configs/models/t5_voc_small.gin'
t5.T5Config:
  width = 16
  mlp_width = 16
  encoder_layers = 1
  decoder_layers = 1
content.ContentConfig:
  layers = (1,)
  channels = 8
system.SystemConfig:
  model = %MODEL
  content = @content.ContentConfig()
labelled/corpus.Corpus:
  folder = 'labelled'
  aligned = True
  sung_every = 1
plain/corpus.Corpus.folder = 'plain'
crops.CropConfig.batch_size = 2
step.TrainConfig.steps = 3
train_from_folders.Recipe:
  system = @system.SystemConfig()
  corpora = (@labelled/corpus.Corpus(), @plain/corpus.Corpus())
  crop = @crops.CropConfig()
  training = @step.TrainConfig()
  phone_training = @step.TrainConfig()
RECIPE = @train_from_folders.Recipe()
"""


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, clip in (("labelled/him", SOURCE), ("plain/her", VOICE)):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(clip, folder)
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("phones", [(0.5, 3, "AH0"), (3, 6, "S")], 0, 7))
    grid.save("labelled/him/source.TextGrid", "long_textgrid", includeBlankSpaces=True)
    (tmp_path / "tiny.gin").write_text(RECIPE)
    return ["--gin_file=tiny.gin", "--audio-dir=.", "--work-dir=work"]


def test_a_trained_model_converts_and_other_settings_do_not_resume_it(command, capsys):
    assert main([*command, "-o", "model"]) == 0
    assert trained_on(Path("model"), ["Him", "her", "them"]) == {"Him", "her"}
    source = load(SOURCE)
    ours = unisynth_jax.convert_array(
        source, RATE, unisynth_jax.voice(VOICE), model="model", steps=2
    )
    assert rms_db(ours.samples) == pytest.approx(rms_db(source), abs=1)
    assert not np.allclose(ours.samples, unisynth_jax.convert_array(source, RATE, VOICE).samples)

    # Work folders that were begun before these settings existed do not name them.
    pinned = Path("work/recipe.json")
    later = r", (ema_decay|microbatches|rematerialise)=[\w.]+"
    pinned.write_text(re.sub(later, "", pinned.read_text()))
    assert main([*command, "-o", "again"]) == 0

    assert main([*command, "-o", "model"]) == 1
    assert "exists already" in capsys.readouterr().err
    assert main([*command, "-o", "other", "--gin", "CropConfig.frames = 32"]) == 1
    assert "was begun with another `crop`" in capsys.readouterr().err


def test_a_missing_alignment_is_named(command, tmp_path, capsys):
    (tmp_path / "labelled/him/source.TextGrid").unlink()
    assert main([*command, "-o", "model"]) == 1
    assert "source.TextGrid: " in capsys.readouterr().err
