import re
import shutil
import zipfile

import numpy as np
import pytest
import soundfile
from ctc_folders import TOKENS, write_folder
from signals import RATE, SOURCE, cents, load, vowel

import unisynth_jax
from unisynth_jax.audio.spool import Spool
from unisynth_jax.cli.main import main
from unisynth_jax.pipelines.feature_plot import draw_features
from unisynth_jax.pipelines.sampler import Sampler
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.pipelines.target import Target
from unisynth_jax.store.features_file import Features, write_features


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def write_two_notes():
    """In stereo at 16 kHz, with a pause that is longer than a block of the PPG."""
    notes = [vowel(220, 0.6, 16000), np.zeros(50 * 16000), vowel(330, 0.6, 16000)]
    soundfile.write("notes.wav", np.stack([np.concatenate(notes)] * 2, 1), 16000)


def check_two_notes(times_s, f0_hz):
    for start_s, hz in ((0, 220), (50.6, 330)):
        inside = (times_s > start_s + 0.05) & (times_s < start_s + 0.55)
        assert np.abs(cents(f0_hz[inside], hz)).max() < 25
    assert not f0_hz[(times_s > 0.66) & (times_s < 50.54)].any()


def test_the_command_saves_and_draws_on_the_sources_timeline(capsys):
    write_two_notes()
    assert main(["features", "notes.wav", "-o", "out.npz", "--plot", "plots/out.png"]) == 0
    assert capsys.readouterr().out == "out.npz: 4410 frames, 2% voiced\nplots/out.png\n"
    with np.load("out.npz") as saved:
        times_s, ppg = saved["times_s"], saved["ppg"]
        assert saved["format_version"] == 1
        np.testing.assert_allclose(times_s, (np.arange(4410) + 0.5) * 256 / 22050)
        check_two_notes(times_s, saved["f0_hz"])
        np.testing.assert_allclose(ppg.sum(1), np.ones(4410), atol=1e-4)
        assert set(saved["phones"][ppg[100:4300].argmax(1)]) == {"sil"}
        assert np.isfinite(saved["performer"]).all()
    with open("plots/out.png", "rb") as plot:
        assert plot.read(4) == b"\x89PNG"


def test_crepe_from_a_file(crepe_tiny):
    write_two_notes()
    shares = []
    found = unisynth_jax.features("notes.wav", pitch=crepe_tiny, progress=shares.append)
    check_two_notes(found.times_s, found.f0_hz)
    assert shares == sorted(shares) and shares[-1] == pytest.approx(1)


def test_a_recogniser_gives_the_ppg_and_changes_nothing_else(folder):
    write_two_notes()
    write_folder(folder / "ctc")
    assert main(["features", "notes.wav", "-o", "out.npz", "--ppg", "ctc"]) == 0
    shares, usual = [], unisynth_jax.features("notes.wav")
    found = unisynth_jax.features("notes.wav", ppg=folder / "ctc", progress=shares.append)
    assert shares == sorted(shares) and shares[-1] == pytest.approx(1)
    with np.load("out.npz") as saved:
        assert tuple(saved["phones"]) == found.phones == TOKENS
        np.testing.assert_array_equal(saved["ppg"], found.ppg)
    np.testing.assert_allclose(found.ppg.sum(1), np.ones(4410), atol=1e-4)
    blank = found.ppg[:, TOKENS.index("[PAD]")]
    assert (blank[100:4300] == 1).all() and (blank[:50] < 1).all() and (blank[-50:] < 1).all()
    np.testing.assert_array_equal(found.f0_hz, usual.f0_hz)
    np.testing.assert_array_equal(found.performer, usual.performer)


def test_the_plot_names_the_most_likely_tokens_of_a_large_vocabulary(folder):
    phones = (*(f"p{number}" for number in range(300)), *TOKENS)
    ppg, zeros = np.eye(len(phones), dtype=np.float32)[-10:], np.zeros(10)
    features = Features(np.arange(10) / 86, zeros, zeros, Spool.of(ppg), phones, zeros)
    draw_features(folder / "out.svg", features, Spool.of(vowel(220)[:2560]), title="")
    texts = set(re.findall("<!-- (.*) -->", (folder / "out.svg").read_text("utf-8")))
    assert {"p299", "ʃ", "$x^$", "' '", "[PAD]"} <= texts and "p100" not in texts


def test_the_performer_is_the_one_that_a_conversion_uses():
    soundfile.write("short.wav", load(SOURCE)[: 3 * RATE], RATE)
    system, voice = load_system(None), unisynth_jax.voice("short.wav")
    target = Target(
        system, Sampler(system.config.model, system.weights, 0), voice, without=("performer",)
    )
    found = unisynth_jax.features("short.wav")
    np.testing.assert_allclose(found.performer, target._profile.performer, atol=0.05)
    assert found.ppg.shape == (len(found.times_s), len(found.phones))


def test_one_frame_is_enough():
    soundfile.write("click.wav", vowel(400, 0.01), RATE)
    found = unisynth_jax.features("click.wav")
    assert len(found.times_s) == 1 and np.isfinite(found.performer).all()


def test_features_is_still_the_subpackage():
    from unisynth_jax.features import pitch

    assert unisynth_jax.features.pitch is pitch and callable(unisynth_jax.features)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gone.wav -o out.npz", "gone.wav: no such file"),
        (". -o out.npz", "is a folder"),
        ("silent.wav -o out.npz", "silent.wav: is silent"),
        ("a.flac -o out.csv", "out.csv: the name must end in .npz"),
        ("a.flac -o old.npz", "old.npz: exists already"),
        ("old.npz -o old.npz --overwrite", "old.npz: is also an input"),
        ("a.flac -o out.npz --plot out.xyz", "out.xyz: the name must end in .png"),
        ("a.flac -o out.npz --plot old.npz/out.png", "out.png: cannot be written"),
        ("a.flac -o out.npz --pitch crepe-huge", "pitch: expected swift, crepe-tiny"),
        ("a.flac -o out.npz --pitch old.npz", "old.npz: is damaged, or not a Keras"),
        ("a.flac -o out.npz --viterbi", "viterbi: .*--pitch"),
        ("a.flac -o out.npz --ppg gone", "gone: is neither a folder nor a hub name"),
        ("a.flac -o out.npz --ppg .", "has no config.json"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(folder, capfd, arguments, message):
    shutil.copy(SOURCE, "a.flac")
    soundfile.write("silent.wav", np.zeros(RATE), RATE)
    (folder / "old.npz").write_text("words")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(["features", *arguments.split()]) == 1
    assert re.fullmatch(f"unisynth: .*{message}.*\n", capfd.readouterr().err)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_ppg_over_the_plain_zip_limit_is_saved(folder, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)  # In place of 2 GiB.
    rows, ppg = np.zeros(200), np.random.default_rng(0).random((200, 2), np.float32)
    write_features(folder / "a.npz", Features(rows, rows, rows, Spool.of(ppg), ("a", "b"), rows))
    with np.load("a.npz") as saved:
        np.testing.assert_array_equal(saved["ppg"], ppg)
