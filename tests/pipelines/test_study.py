"""`unisynth study`, with one tiny system beside the shipped one."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from etils import epath
from signals import RATE, SOURCE, VOICE, load
from tiny_corpora import TINY_BASELINES, write

import unisynth_jax
from unisynth_jax.audio.writing import read_comment
from unisynth_jax.cli.main import main
from unisynth_jax.data.prepared import PreparedCorpus
from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.listening.design import Design
from unisynth_jax.evaluation.pair_table import Pair
from unisynth_jax.evaluation.pitch_accuracy import tagged_shift
from unisynth_jax.pipelines import study_systems
from unisynth_jax.pipelines.study_folder import StudyFolder
from unisynth_jax.pipelines.study_listening import reconstructions
from unisynth_jax.pipelines.study_tables import Table, corpus_tables, named_tables

STORE = Path(__file__).parents[1] / "store"
TINY = TINY_BASELINES | {"TRAIN_STEPS": 2, "BATCH_SIZE": 2, "FRAMES": 64}
TABLE = """name\tsource\tvoice\tcheck
to_ana\thim.wav\tcorpus/ana/her.wav\tcheck.wav
to_ben\tcheck.wav\thim.wav\t
too_short\thim.wav\tblip.wav\t
"""


def command(home, *more, **changes):
    places = f"--speech={home}/corpus", f"--pairs={home}/held.tsv", f"--output={home}/study"
    flags = (f"--gin.{name}={value!r}" for name, value in (TINY | changes).items())
    return ["study", *places, *flags, "--systems", "pad_voc", *more]


def stamps(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "study.json")
    return {path.relative_to(folder).as_posix(): path.stat().st_mtime_ns for path in files}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    home, her = tmp_path_factory.mktemp("study"), load(VOICE)
    write(home / "corpus/ana/her.wav", her[: 3 * RATE])
    write(home / "check.wav", her[3 * RATE : 5 * RATE])
    write(home / "him.wav", load(SOURCE)[: int(2.5 * RATE)])
    write(home / "blip.wav", her[RATE : 2 * RATE])
    (home / "held.tsv").write_text(TABLE)
    return home


@pytest.fixture(scope="module")
def finished(inputs):
    """Begun with one system, and then given another."""
    assert main(command(inputs, "--listening-clips=0")) == 0
    assert not (inputs / "study/listening").exists()
    trained = stamps(inputs / "study/models")
    assert main(command(inputs, "shipped")) == 0
    assert stamps(inputs / "study/models") == trained
    return inputs


@pytest.fixture
def home(finished, tmp_path):
    """A study that was moved, with its inputs."""
    return shutil.copytree(finished, tmp_path / "moved")


def test_every_system_is_scored_on_the_rows_that_can_be_made(finished):
    report = finished / "study/reports/held"
    metrics, facts = (json.loads((report / f"{n}.json").read_text()) for n in ("metrics", "facts"))
    assert list(metrics) == ["pad_voc", "shipped", "vocoded"]
    assert (
        metrics["vocoded"]["ppg_js"] < metrics["shipped"]["ppg_js"] < metrics["pad_voc"]["ppg_js"]
    )
    assert metrics["shipped"]["similarity"] > metrics["vocoded"]["similarity"]
    assert (facts["clips_listed"], facts["clips_scored"]) == (3, 2)
    assert facts["seen_voices"][str(finished / "study/models/pad_voc")] == ["ana"]


def test_the_listening_tests_are_the_papers(finished):
    tests, outputs = (finished / "study" / each / "held" for each in ("listening", "outputs"))
    mushra, likert = (Design.read(tests / name) for name in ("naturalness", "similarity"))
    assert (mushra.kind, mushra.systems[1:]) == ("mushra", ("shipped", "pad_voc (anchor)"))
    assert likert.kind == "similarity"
    assert {"converted/pad_voc", "other/pad_voc"} <= set(likert.systems)
    own, other, again = (
        outputs / each / "pad_voc/to_ana.wav" for each in ("converted", "other", "reconstructed")
    )
    assert tagged_shift(read_comment(own)) == tagged_shift(read_comment(other)) != 0
    assert not np.array_equal(load(own), load(other))
    assert (tagged_shift(read_comment(again)), len(load(again))) == (0, 2 * RATE)


def test_only_what_is_missing_is_made_again(home, capsys):
    before, lost = stamps(home / "study"), "outputs/held/converted/pad_voc/to_ben.wav"
    (home / "study" / lost).unlink()
    assert main(command(home, "shipped", SAVE_EVERY=7)) == 0
    assert {name for name, at in stamps(home / "study").items() if at != before[name]} == {lost}
    shown = capsys.readouterr()
    assert re.search("skipped too_short: .*the reference is too short", shown.err)
    assert re.search(r"\npad_voc +\d", shown.out)
    assert "unisynth listen serve" in shown.out


def test_other_settings_tables_or_audio_are_refused(home, capsys):
    def refusal(**changes):
        assert main(command(home, **changes)) == 1
        return capsys.readouterr().err

    before = stamps(home / "study")
    assert "pad_voc was begun differently (training.steps was 2 and" in refusal(TRAIN_STEPS=3)
    assert "model.network.width was 16 and is now 8" in refusal(**{"TacotronConfig.width": 8})
    assert "no macro named STEPS" in refusal(STEPS=3)
    shutil.copy(home / "him.wav", home / "blip.wav")
    assert "held was begun differently (rows and audio was" in refusal()
    shutil.copy(home / "him.wav", home / "corpus/ana")
    assert "file.ana/him.wav is new" in refusal()
    assert stamps(home / "study") == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"speech": None}, "no data was given"),
        ({"speech": "nowhere"}, "nowhere: no such folder"),
        ({"speech": None, "data_dir": "nowhere"}, "has no prepared corpus"),
        ({"systems": "t5_voc,wavenet"}, "systems: expected any of .*, not 'wavenet'"),
        ({"size": "huge"}, "size: expected laptop or paper"),
        ({"listening_clips": -1}, "expected 0 or more"),
        ({"pairs": "none.tsv"}, "none.tsv: cannot be read"),
        ({"output": "corpus"}, "exists already, and is not a study"),
        ({"output": "corpus/study"}, "lies in the corpus"),
        ({"output": "him.wav"}, "cannot be written"),
        ({"speech": None, "data_dir": STORE / "version_1/data"}, "no corpus has a held-out voice"),
    ],
)
def test_bad_input_is_refused_before_any_work(inputs, monkeypatch, options, message):
    monkeypatch.chdir(inputs)
    before = set(inputs.rglob("*"))
    with pytest.raises(UnisynthError, match=message):
        unisynth_jax.study(**{"output": "new", "speech": "corpus"} | options)
    assert set(inputs.rglob("*")) == before


@pytest.mark.parametrize("name", ["../up", "/root", "a\\..\\..\\up", "C:up"])
def test_a_row_may_not_write_outside_the_study(tmp_path, name):
    (path := tmp_path / "t.tsv").write_text(f"name\tsource\tvoice\n{name}\t{SOURCE}\t{VOICE}")
    with pytest.raises(UnisynthError, match="leads out of its folder"):
        Table.read("t", path)


def test_tables_are_named_after_their_files_and_corpora_bring_their_own(data_dir):
    corpora = [PreparedCorpus.open(epath.Path(data_dir), name) for name in ("singers", "talkers")]
    (own,) = corpus_tables(corpora)
    assert (own.name, own.rows[0].name) == ("talkers", "pair_001")
    assert [table.name for table in named_tables([own.path])] == ["pairs"]


def test_a_reconstruction_is_never_its_own_reference_if_there_is_a_check():
    rows = [
        Pair("a", SOURCE, SOURCE, VOICE),
        Pair("b", VOICE, SOURCE, VOICE),
        Pair("c", SOURCE, VOICE),
    ]
    assert reconstructions(rows) == [Pair("a", VOICE, SOURCE), Pair("c", SOURCE, SOURCE)]


@pytest.mark.parametrize(
    ("size", "budget", "width"),
    [("laptop", (16, 128, 3000), 192), ("paper", (256, 432, 500_000), 768)],
)
def test_all_systems_get_one_budget(size, budget, width):
    runs = {
        name: recipe.run
        for name, recipe in study_systems.build_recipes(
            study_systems.NAMES, size, paper_extractors=False, gin_files=[], gin_bindings=[]
        ).items()
    }
    ((crop, training),) = {(run.crop, run.training) for run in runs.values()}
    assert (crop.batch_size, crop.frames, training.steps) == budget
    assert [name for name, run in runs.items() if run.mixture != "voc"] == ["t5_all"]
    assert runs["t5_voc"].model.network.width == runs["t5_all"].model.network.width == width
    assert runs["starter"].model.network.width == 256


def test_data_of_the_paper_preset_brings_its_extractors_and_no_starter():
    corpora = [PreparedCorpus.open(epath.Path(STORE / "version_2/data"), "ana")]
    names = study_systems.choose_systems([], corpora)
    assert names == ["t5_voc", "pad_voc", "mac_voc", "mac_voc_performer", "shipped"]
    recipes = study_systems.build_recipes(
        names, "laptop", paper_extractors=True, gin_files=[], gin_bindings=[]
    )
    assert all(e.run.system.paper and e.run.system.vocoder == "bigvgan" for e in recipes.values())
    for name, cause in (("starter", "--preset paper"), ("t5_all", "mix or instrumental")):
        with pytest.raises(UnisynthError, match=f"{name} .*{cause}"):
            study_systems.choose_systems([name], corpora)


def test_a_saved_study_resumes_under_settings_that_were_added_since(tmp_path):
    study = StudyFolder(shutil.copytree(STORE / "version_3/study", tmp_path / "study"))
    bindings = [f"{name}={value!r}" for name, value in TINY.items()]
    settings = study_systems.build_recipes(
        ["pad_voc"], "laptop", paper_extractors=False, gin_files=[], gin_bindings=bindings
    )["pad_voc"].settings()
    settings["corpora"] = json.loads((study.path / "study.json").read_text())["systems"]["pad_voc"][
        "corpora"
    ]
    study.pin("systems", "pad_voc", settings | {"newer": 1}, begun=True)
    with pytest.raises(UnisynthError, match="mixture was voc and is now all"):
        study.pin("systems", "pad_voc", settings | {"newer": 1, "mixture": "all"}, begun=True)


def test_a_system_may_change_once_all_its_work_is_deleted_and_is_then_scored_again(tmp_path):
    study = StudyFolder(tmp_path)
    study.pin("systems", "pad_voc", {"steps": 1}, begun=False)
    study.record("reports", "held", {"clips": 1})
    write(clip := study.outputs("held") / "converted/pad_voc/a.wav", np.zeros(9))
    assert study.has_work_of("pad_voc")
    assert study.has("reports", "held", {"clips": 1})
    clip.unlink()
    study.pin("systems", "pad_voc", {"steps": 2}, begun=study.has_work_of("pad_voc"))
    assert not StudyFolder(tmp_path).has("reports", "held", {"clips": 1})
