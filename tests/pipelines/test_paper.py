"""The paper preset, from `prepare` to `convert`, on small parts in their makers' formats."""

import dataclasses
import importlib.util
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from crepe_files import random_weights, write_h5
from ctc_folders import TOKENS, write_folder
from paper_parts import TRILL_CHANNELS, write_demucs, write_trill
from signals import RATE, SOURCE, VOICE, load, rms_db
from tiny_corpora import bindings, write
from tiny_vocoders import HIFI_GAN, PlainGenerator, write_config

import unisynth_jax
from unisynth_jax import runtime
from unisynth_jax.cli.main import main
from unisynth_jax.data.workshop import Workshop
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import content, pitch, trill
from unisynth_jax.features.paper import PUBLISHED
from unisynth_jax.models.system import System
from unisynth_jax.store import torch_files
from unisynth_jax.training.feed import Feed
from unisynth_jax.training.gin_files import build_from_gin

STORE = Path(__file__).parents[1] / "store"
GIN = "unisynth_jax/configs/runs/paper.gin"
BIGVGAN = HIFI_GAN | {"activation": "snakebeta", "snake_logscale": True}
NETWORK = {"width": 8, "heads": 1, "head_depth": 8, "mlp_width": 8, "style_width": 4}
SMALL = {
    **{f"T5Config.{name}": size for name, size in NETWORK.items()},
    **{"T5Config.encoder_layers": 1, "T5Config.decoder_layers": 1, "Sampling.steps": 2},
    **{"TRAIN_STEPS": 3, "WARMUP_STEPS": 1, "LEARNING_RATE": 0.05, "REMATERIALISE": False},
}
SPEECH = load(SOURCE)[: 3 * RATE]


@pytest.fixture(scope="module", autouse=True)
def without_the_starter():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(content.ContentExtractor, "__init__", None)
        patch.setattr(pitch, "_swift", None)
        yield


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    write(folder / "corpus/ana/clip.flac", load(VOICE)[: 3 * RATE])
    runtime.keep_compilations()
    with pytest.MonkeyPatch.context() as patch:  # Nothing is trusted from an earlier run.
        patch.setattr(runtime, "cache_folder", lambda: folder / "cache")
        yield folder


@pytest.fixture(scope="module")
def parts(home):
    return {
        "pitch": write_h5(home / "model-tiny.h5", random_weights("tiny")),
        "ppg": write_folder(home / "xls-r"),
        "performer": STORE / "version_2/trill",
    }


@pytest.fixture(scope="module")
def vocoder(home):
    folder, tensors = write_config(home / "vocoder", BIGVGAN), PlainGenerator(BIGVGAN).tensors
    with pytest.MonkeyPatch.context() as patch:
        if importlib.util.find_spec("torch"):
            import torch

            state = {name: torch.tensor(each) for name, each in tensors.items()}
            torch.save({"generator": state}, folder / "bigvgan_generator.pt")
        else:
            (folder / "bigvgan_generator.pt").touch()
            patch.setattr(torch_files, "require_torch", lambda wanted: None)
            patch.setattr(torch_files, "read_state", lambda path, key: dict(tensors))
        yield folder


@pytest.fixture(scope="module")
def data(home, parts):
    flags = [f"--{name}={path}" for name, path in parts.items()]
    command = ["prepare", f"{home}/corpus", "--name=ana", f"--data-dir={home}/data"]
    assert main([*command, "--preset=paper", *flags]) == 0
    return home / "data"


@pytest.fixture(scope="module")
def model(home, data, vocoder):
    settings = bindings(**SMALL, VOCODER=str(vocoder))
    assert unisynth_jax.train(GIN, model_dir=home / "run", data_dir=data, gin_bindings=settings)
    unisynth_jax.export(home / "run", home / "model")
    return home / "model"


def takes(folder):
    return list(tfds.as_numpy(tfds.builder_from_directory(folder).as_dataset("train")))


def moved(model, folder, **parts):
    path = shutil.copytree(model, folder) / "config.json"
    config = json.loads(path.read_text())
    config["paper"] |= {name: str(each) for name, each in parts.items()}
    path.write_text(json.dumps(config))
    return folder


def test_the_defaults_are_the_papers():
    config = build_from_gin(GIN, "RUN").system
    assert (config.vocoder, config.model.channels) == ("bigvgan", ("ppg", "pitch_classes"))
    names = "crepe-full", "vitouphy/wav2vec2-xls-r-300m-timit-phoneme", "trill"
    assert dataclasses.astuple(PUBLISHED) == names


def test_records_have_the_parts_widths_and_nothing_of_the_starter(data):
    (take,) = takes(data / "ana/1.0.0")
    assert take["ppg"].shape == (1, len(take["f0_hz"]), len(TOKENS))
    assert take["performer"].shape == (1, 8, TRILL_CHANNELS)
    np.testing.assert_allclose(take["ppg"].sum(-1), 1, atol=0.01)
    assert not {"content", "hint"} & take.keys()


def test_the_exported_model_converts_with_its_own_parts(model, parts, vocoder, tmp_path):
    config = json.loads((model / "config.json").read_text())
    assert config["paper"] == {name: str(path) for name, path in parts.items()}
    assert (config["format_version"], config["vocoder"]) == (2, str(vocoder))

    def convert(voice, **options):
        return unisynth_jax.convert_array(SPEECH, RATE, voice, model=model, transpose=0, **options)

    reference = load(VOICE)[: 3 * RATE], RATE
    made = convert(reference).samples
    assert made.shape == SPEECH.shape
    assert rms_db(made) == pytest.approx(rms_db(SPEECH), abs=2)
    unisynth_jax.voice(reference, tmp_path / "ana.voice", model=model)
    np.testing.assert_array_equal(convert(tmp_path / "ana.voice").samples, made)
    assert np.abs(convert(reference, vocoder="embedded").samples - made).max() > 0.01
    # The starter's saved voice is measured again.
    assert np.abs(convert(STORE / "version_1/reader.voice").samples - made).max() > 1e-4


def test_features_follow_the_model(model, tmp_path):
    write(tmp_path / "in.wav", SPEECH)
    found = unisynth_jax.features(tmp_path / "in.wav", model=model, viterbi=True)
    assert found.phones == TOKENS and found.ppg.shape == (len(found.f0_hz), len(TOKENS))
    assert found.performer.shape == (TRILL_CHANNELS,)


def test_adapting_keeps_the_parts(model, tmp_path):
    write(tmp_path / "in.wav", np.tile(SPEECH, 4))
    unisynth_jax.adapt(tmp_path / "in.wav", tmp_path / "adapted", model=model, steps=1)
    before, after = System.load(model), System.load(tmp_path / "adapted")
    assert (after.config, after.extractors()) == (before.config, before.extractors())


def test_a_part_may_move_but_not_change(model, data, home, parts, tmp_path):
    copy = shutil.copytree(parts["performer"], tmp_path / "copy")
    assert System.load(moved(model, tmp_path / "a", performer=copy)).paper
    options = {"name": "ana", "data_dir": data}
    unisynth_jax.prepare(home / "corpus", model=model, performer=copy, **options)
    other = write_trill(tmp_path / "other", seed=1)
    with pytest.raises(UnisynthError, match="other: has other weights than the performer"):
        unisynth_jax.voice(VOICE, model=moved(model, tmp_path / "b", performer=other))
    with pytest.raises(UnisynthError, match=r"weights\.performer was"):
        unisynth_jax.prepare(
            home / "corpus", preset="paper", **parts | {"performer": other}, **options
        )


def test_a_run_may_name_another_place_for_a_part(data, parts):
    run = build_from_gin(GIN, "RUN", overrides=["PaperParts.ppg = 'owner/name'"])
    named = Feed(run, data).system.config.paper
    assert (named.ppg, named.pitch) == ("owner/name", str(parts["pitch"]))


def test_the_presets_do_not_mix(data, home, tmp_path):
    starter = "unisynth_jax/configs/runs/smoke.gin"
    for gin_file, data_dir, settings, message in [
        (starter, data, [], "prepared with `--preset paper`"),
        (GIN, STORE / "version_1/data", [], "prepared without `--preset paper`"),
        (GIN, data, ["T5Voice.channels=('ppg', 'hint')"], "give no hint"),
    ]:
        with pytest.raises(UnisynthError, match=message):
            unisynth_jax.train(
                gin_file, model_dir=tmp_path, data_dir=data_dir, gin_bindings=settings
            )
    for options, message in [
        ({"pitch": "crepe-tiny"}, "add --preset paper"),
        ({"preset": "paper", "model": "starter"}, "drop one"),
        ({"preset": "paper", "pitch": "swift"}, "swift: is neither crepe-tiny"),
    ]:
        with pytest.raises(UnisynthError, match=message):
            unisynth_jax.prepare(home / "corpus", name="x", data_dir=tmp_path, **options)


def test_a_mix_gets_its_phones_from_demucs(home, parts, tmp_path):
    pytest.importorskip("demucs.apply")
    write_demucs(tmp_path / "demucs")
    options = {"corpus": home / "corpus", "data_dir": tmp_path, "preset": "paper", **parts}
    (mix,), (whole,), (band,) = (
        takes(unisynth_jax.prepare(name=name, **options, **own).folder)
        for name, own in {
            "mix": {"kind": "mix", "demucs": tmp_path / "demucs"},
            "whole": {"kind": "mix", "stems": shutil.copytree(home / "corpus", tmp_path / "stems")},
            "band": {"kind": "instrumental"},
        }.items()
    )
    assert np.array_equal(band["performer"], mix["performer"]) and not band["ppg"].any()
    for name, same in {"mel": True, "performer": True, "ppg": False, "f0_hz": False}.items():
        assert np.array_equal(mix[name], whole[name]) == same


def test_a_model_alone_cannot_choose_a_program_to_run(parts, tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "cache_folder", lambda: tmp_path / "cache")
    inside = {"performer": tmp_path / "model/trill"}
    model = moved(STORE / "version_2/model", tmp_path / "model", **parts | inside)
    shutil.copytree(parts["performer"], model / "trill")
    with monkeypatch.context() as patch:
        patch.setattr(trill, "Trill", None)
        with pytest.raises(UnisynthError, match=r"model/trill: .* set UNISYNTH_TRILL"):
            unisynth_jax.voice(VOICE, model=model)
    with monkeypatch.context() as patch:
        patch.setenv("UNISYNTH_TRILL", str(parts["performer"]))
        assert System.load(model).paper.trill.channels == TRILL_CHANNELS
    trill.trust(trill.folder_checksum(parts["performer"]))
    trill._trusted_marks.clear()  # As in a later run.
    assert System.load(model).paper.trill.channels == TRILL_CHANNELS


def test_a_beam_worker_runs_what_prepare_chose(data, tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "cache_folder", lambda: tmp_path / "cache")
    workshop = Workshop("", str(data / "ana/1.0.0"), "speech", 0)
    assert workshop._system.paper.trill.channels == TRILL_CHANNELS


def test_the_version_2_samples_open(parts, tmp_path, monkeypatch):
    monkeypatch.setenv("UNISYNTH_TRILL", str(parts["performer"]))
    model = moved(STORE / "version_2/model", tmp_path / "model", **parts)
    voice = STORE / "version_1/reader.voice"
    made = unisynth_jax.convert_array(SPEECH, RATE, voice, model=model, vocoder="embedded")
    assert rms_db(made.samples) == pytest.approx(rms_db(SPEECH), abs=2)
    folder = STORE / "version_2/data/ana/1.0.0"
    measured_by = System.load_untrained(folder / "extractors.safetensors")
    assert measured_by.extractors() == System.load(model).extractors()
    assert takes(folder)[0]["ppg"].shape[-1] == len(TOKENS)
