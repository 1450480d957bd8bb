"""The whole command, on real speech that is spoiled in known ways."""

import base64
import collections
import csv
import html.parser
import json
import shutil

import numpy as np
import pytest
import soxr
from ctc_folders import write_folder
from signals import RATE, SOURCE, VOICE, load, noise, rms_db, vowel

import unisynth_jax
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.audio.writing import write_audio
from unisynth_jax.cli.main import main
from unisynth_jax.evaluation.metrics import METRICS
from unisynth_jax.evaluation.network import Network
from unisynth_jax.store import performers
from unisynth_jax.store.notes import read_note

SAMPLES = int(2.9 * RATE)
ODD_NAME = "=<b>$x^$"


def write(path, audio, *, rate=RATE, comment=""):
    rows = audio.reshape(len(audio), -1)
    write_audio(path, [rows], rate_hz=rate, channels=rows.shape[1], subtype=None, comment=comment)


def write_table(folder, *rows):
    lines = ["\t".join(rows[0]), *("\t".join(row.values()) for row in rows)]
    (folder / "pairs.tsv").write_text("\n".join(lines), encoding="utf-8")
    return folder / "pairs.tsv"


def score(folder, source, outputs, *, comment="", **options):
    """The source is its own voice and target, so a copy is perfect."""
    write(folder / "s.wav", source)
    for name, audio in outputs.items():
        write(folder / name / "a.wav", audio, comment=comment)
    row = {"name": "a", "source": "s.wav", "voice": "s.wav", "target": "s.wav"}
    folders = {name: folder / name for name in outputs}
    return unisynth_jax.evaluate(write_table(folder, row), folders, **options)


def assert_steadily_worse(scores, metrics):
    for metric in metrics:
        badness = [METRICS[metric].badness(each[metric]) for each in scores.values()]
        # Three words cannot be wrong in as many degrees as there are steps.
        steps = np.diff(badness) >= 0 if metric == "wer" else np.diff(badness) > 0
        assert steps.all() and badness[-1] > badness[0], (metric, badness)


@pytest.fixture(scope="module")
def speech():
    return load(SOURCE)[:SAMPLES]


def test_a_copy_is_perfect_and_every_metric_gets_worse_with_noise(tmp_path, speech):
    hiss = noise(len(speech) / RATE, rms_db(speech))
    outputs = {f"x{gain}": speech + gain * hiss for gain in (0, 0.1, 0.6, 2.5)}
    scores = score(tmp_path, speech / 2, {name: each / 2 for name, each in outputs.items()})
    perfect = {name: float(metric.higher_is_better) for name, metric in METRICS.items()}
    assert scores["x0"] == pytest.approx(perfect, abs=1e-4)
    assert_steadily_worse(scores, METRICS)


def test_swapped_phones_get_steadily_worse(tmp_path, speech):
    pieces = speech[: len(speech) // 24 * 24].reshape(24, -1)
    outputs = {}
    for count in (0, 2, 6, 12):
        order, moved = np.arange(24), np.random.default_rng(0).permutation(12)[:count]
        order[moved], order[moved + 12] = moved + 12, moved
        outputs[f"x{count}"] = pieces[order].ravel()
    assert_steadily_worse(score(tmp_path, speech, outputs), ["ppg_js", "ppg_wasserstein", "wer"])


def test_detuning_gets_steadily_worse_and_only_an_estimate_forgives_a_constant_one(tmp_path):
    def sung(cents):
        return vowel(220 * 2 ** (cents / 1200) * np.ones(9), 1.5)

    drifts = {f"x{cents}": sung(300 + np.linspace(0, cents, 9)) for cents in (0, 70, 140, 280)}
    scores = score(tmp_path, sung(0), drifts | {"sharp": sung(335)}, comment="transpose=+3.00")
    sharp = scores.pop("sharp")
    assert_steadily_worse(scores, ["rpa", "oa50", "oa25"])
    assert scores["x140"]["rpa"] == pytest.approx(50 / 140, abs=0.04)
    assert sharp["oa50"] > 0.95 and sharp["oa25"] < 0.05
    assert score(tmp_path, sung(0), {"sharp": sung(335)})["sharp"]["oa25"] > 0.95


def test_other_extractors_and_a_reference_folder_are_used_and_named(tmp_path, speech, crepe_tiny):
    pytest.importorskip("tensorflow")
    from paper_parts import TRILL_CHANNELS, write_trill

    write(tmp_path / "real/one.wav", speech)
    shutil.copy(tmp_path / "real/one.wav", tmp_path / "real/two.wav")
    parts = {"embedding": write_trill(tmp_path / "trill"), "ppg": write_folder(tmp_path / "ctc")}
    options = {"pitch": crepe_tiny, "reference": tmp_path / "real", "report": tmp_path, **parts}
    scores = score(tmp_path, speech, {"reversed": speech[::-1]}, **options)["reversed"]
    facts = read_note(tmp_path / "facts.json")
    assert facts["extractors"].items() >= {name: str(each) for name, each in parts.items()}.items()
    assert facts["embedding_channels"] == TRILL_CHANNELS
    # The stand-in gives a row for 0.96 s, every 0.17 s.
    assert facts["systems"]["reversed"]["samples"] == {"made": 12, "real": 24}
    assert scores["ppg_js"] > 0 and scores["rpa"] < 0.5


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.addresses, self.text = collections.defaultdict(list), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.addresses[tag] += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_of_several_systems(tmp_path, speech, monkeypatch, capsys):
    voice = load(VOICE)
    write(tmp_path / "s.flac", speech)
    write(tmp_path / "ana/1.flac", voice[:SAMPLES])
    write(tmp_path / "check.flac", voice[SAMPLES : 2 * SAMPLES])
    texts = {"a": "", "-b": "<script>not these words</script>", "c": ""}
    shared = {"source": "s.flac", "voice": "ana", "check": "check.flac"}
    table = write_table(tmp_path, *({"name": n, "text": t} | shared for n, t in texts.items()))
    folders = [tmp_path / each for each in ("one/out", "two/out", ODD_NAME, "none")]
    studio = soxr.resample(speech, RATE, 48000)[:, None] * [0.1, -0.05]
    for name in texts:
        write(folders[0] / f"{name}.wav", speech)
        write(folders[1] / f"{name.upper()}.FLAC", studio, rate=48000)
        write(folders[2] / f"{name}.wav", voice[-2 * RATE :] * (name != "c"))
    folders[3].mkdir()
    (tmp_path / "config.json").touch()
    (tmp_path / performers.FILE_NAME).write_text(performers.digest("ana"))
    spelled, listen = [], Network.listen

    def counting(*arguments, spell):
        spelled.append(spell)
        return listen(*arguments, spell=spell)

    monkeypatch.setattr(Network, "listen", counting)
    report = tmp_path / "report"
    arguments = [table, *folders, "--report", report, "--model", tmp_path]

    assert main(["evaluate", *map(str, arguments)]) == 0
    # The source once and six outputs, then the voice and the check.
    assert spelled == [True] * 7 + [False] * 2
    metrics = json.loads((report / "metrics.json").read_text())
    assert list(metrics) == ["one/out", "two/out", ODD_NAME, "none"]
    copy, restored, other, none = metrics.values()
    assert list(copy) == [name for name in METRICS if name != "mcd"] and not none
    assert restored == pytest.approx(copy, abs=0.02)
    assert other["similarity"] > copy["similarity"] + 0.2
    assert other["performer_fad"] < copy["performer_fad"]
    assert other["ppg_js"] > copy["ppg_js"] == 0

    with (report / "clips.csv").open(encoding="utf-8") as file:
        rows = {(row["system"], row["name"]): row for row in csv.DictReader(file)}
    first, second = rows["one/out", "a"], rows["one/out", "'-b"]
    assert (first["words_from"], first["wer"], second["words_from"]) == ("source", "0", "text")
    errors = float(second["wer"]) * int(second["words"])
    assert copy["wer"] == pytest.approx(errors / (int(first["words"]) + 5), abs=1e-4)
    assert rows[f"'{ODD_NAME}", "c"]["status"] == "silent" and ("one/out", "c") not in rows

    page, shown = Page((report / "index.html").read_text("utf-8")), capsys.readouterr()
    for doubt in (
        "1 silent (c)",
        "none: 3 missing",
        "too few samples",
        "(ana)",
        "differ in length",
    ):
        assert doubt in page.text and doubt in shown.err
    assert "all_fad†" in page.text
    # A copy has no worst clip by pitch, which the other voice has.
    worst = page.text.partition("Worst clips")[2]
    assert "worst in rpa" not in worst.partition("two/out")[0] and "worst in rpa" in worst
    assert ODD_NAME in page.text and texts["-b"] in page.text and "script" not in page.addresses
    assert all(each.startswith("data:") for found in page.addresses.values() for each in found)
    (tmp_path / "heard.mp3").write_bytes(base64.b64decode(page.addresses["audio"][0].split(",")[1]))
    assert read_recording(tmp_path / "heard.mp3").seconds == pytest.approx(2.9, abs=0.1)
