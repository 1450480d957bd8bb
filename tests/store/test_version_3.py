"""`version_3` holds a FlowMAC model and a study's note as that version wrote them."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest
import soundfile
from signals import RATE, SOURCE, load, rms_db
from tiny_models import TINY_PAD

from unisynth_jax.cli.main import main
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.flowmac import FlowMac
from unisynth_jax.models.system import System
from unisynth_jax.store.model_folder import STARTER
from unisynth_jax.store.performers import trained_on

STORE = Path(__file__).parent
MODEL = STORE / "version_3/model"


@pytest.fixture
def convert(tmp_path):
    soundfile.write(tmp_path / "in.wav", load(SOURCE)[:RATE], RATE)
    files = [tmp_path / "in.wav", "--voice", STORE / "version_1/reader.voice"]
    return lambda *more: main(
        list(map(str, ["convert", *files, "-o", tmp_path / "out.wav", *more]))
    )


def test_a_version_3_model_converts(convert, tmp_path):
    assert convert("--model", MODEL, "--guidance=1") == 0
    assert rms_db(load(tmp_path / "out.wav")) == pytest.approx(rms_db(load(SOURCE)[:RATE]), abs=1)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--without=f0", "without: this model was never trained without f0"),
        ("--without=performer", "without: this model was never trained without performer"),
        ("--guidance=2", "guidance: this model was never trained without its performer"),
    ],
)
def test_what_a_baseline_never_learned_is_refused(convert, tmp_path, capsys, option, message):
    assert convert("--model", MODEL, option) == 1
    assert capsys.readouterr().err == f"unisynth: {message}\n"
    assert not (tmp_path / "out.wav").exists()


def test_each_family_is_saved_as_itself(tmp_path):
    system = System.load(MODEL)
    assert type(system.config.model) is FlowMac
    system.save(tmp_path / "same", card="")
    for name in ("config.json", "weights.safetensors", "performers.txt"):
        assert (tmp_path / "same" / name).read_bytes() == (MODEL / name).read_bytes()
    config = dataclasses.replace(system.config, model=TINY_PAD)
    dataclasses.replace(system, config=config).save(tmp_path / "pad", card="")
    assert System.load(tmp_path / "pad").config == config


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 3', '"format_version": 2', "model.family: needs format version 3"),
        ('"flowmac"', '"wavenet"', "the family 'wavenet' is none of"),
        ('"flowmac"', '"pad_vc"', "model.decoder: "),
        ('"heads": 2', '"heads": 0', "model.decoder.heads: .*greater than 0"),
    ],
)
def test_a_config_that_cannot_be_meant_is_refused(tmp_path, old, new, message):
    path = shutil.copytree(MODEL, tmp_path / "model") / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text())).replace(old, new))
    with pytest.raises(UnisynthError, match=message):
        System.load(path.parent)


def test_models_say_whom_they_trained_on():
    assert trained_on(MODEL, ["READER", "writer"]) == {"READER"}
    assert trained_on(STORE / "version_1/model", ["reader"]) is None
    # 118 and 9600 were held out.
    assert trained_on(STARTER, ["103", "kathleen", "118", "9600"]) == {"103", "kathleen"}
