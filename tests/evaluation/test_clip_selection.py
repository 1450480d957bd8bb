"""The table, the systems' folders, and which clips they leave to score. No network runs."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from signals import RATE, noise, vowel

import unisynth_jax
from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.outputs import OutputFolder, system_names
from unisynth_jax.evaluation.pair_table import Pair, read_pairs
from unisynth_jax.evaluation.references import References
from unisynth_jax.evaluation.screening import select_clips
from unisynth_jax.evaluation.seen_voices import seen_voices
from unisynth_jax.store import performers
from unisynth_jax.store.model_folder import STARTER
from unisynth_jax.store.notes import read_note

HEADER = "name\tsource\tvoice\ttext\n"
TABLE = f"{HEADER}a\tin/s.wav\tin/v.wav\tHi\nb\tin/s.wav\tin/v.wav\t\n"


def write(path, audio=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, vowel(200, 0.5) if audio is None else audio, RATE)


@pytest.fixture
def table(tmp_path):
    for name in ("in/s.wav", "in/v.wav", "out/a.wav", "out/b.wav"):
        write(tmp_path / name)
    (tmp_path / "pairs.tsv").write_text(TABLE)
    return tmp_path / "pairs.tsv"


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.encode("utf-8-sig"),
        TABLE.replace("\n", "\r\n").replace("/", "\\").encode("utf-16"),
        ("My pairs\n\n" + TABLE.replace("\t", ";") + ";;;\n").encode(),
        TABLE.replace("\t", ", ").replace("name", '"Name"').replace("Hi", '"Hi"').encode(),
        TABLE.replace("Hi", '"Hi').encode(),
        b'name\ttext\tsource\tvoice\na\t"Hi\tin/s.wav\tin/v.wav\nb\t\tin/s.wav\tin/v.wav',
        TABLE.replace("\n", "\t\t\n\n").encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, saved):
    table.write_bytes(saved)
    paths = table.parent / "in/s.wav", table.parent / "in/v.wav"
    assert read_pairs(table) == [Pair("a", *paths, text="Hi"), Pair("b", *paths)]


def test_a_quoted_verse_may_take_several_lines_but_never_a_row(table):
    table.write_text(TABLE.replace("Hi", '"Oh, ""say""\ncan you\nsee"'))
    assert [pair.text for pair in read_pairs(table)] == ['Oh, "say" can you see', ""]
    table.write_text(table.read_text() + "c")
    with pytest.raises(UnisynthError, match="line 6: has no source"):
        read_pairs(table)
    table.write_text(TABLE.replace("Hi", '"Hi').replace("\t\n", '\tyou"\n'))
    assert [pair.text for pair in read_pairs(table)] == ["Hi", 'you"']


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"", "no column headed name or source or voice"),
        (HEADER.encode(), "no rows"),
        (TABLE.replace("voice", "speaker").encode(), "no column headed voice"),
        (TABLE.replace("text", "Voice").encode(), "two columns are headed voice"),
        (TABLE.replace("\nb", "\nA").encode(), "line 3: the name 'A' is on line 2"),
        (TABLE.replace("Hi", "Hi\tyou").encode(), "line 2: has more cells"),
        (TABLE.replace("in/v.wav", "").encode(), "line 2: has no voice"),
        (TABLE.replace("s.wav", "t.wav").encode(), "line 2: there is no source at"),
        (TABLE.replace("Hi", "Hé").encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, saved, message):
    table.write_bytes(saved)
    with pytest.raises(UnisynthError, match=message):
        read_pairs(table)


def test_folders_with_one_last_name_keep_enough_of_their_parents():
    folders = [Path("x/a/out"), Path("x/b/out"), Path("x/c/../mine")]
    assert system_names(folders) == dict(zip(["a/out", "b/out", "mine"], folders, strict=True))
    with pytest.raises(UnisynthError, match="given twice"):
        system_names([Path("out"), Path("out").absolute()])


def test_outputs_are_found_in_any_case_or_container_unless_that_is_ambiguous(tmp_path):
    for name in ("A.FLAC", "b.wav", "b.mp3", "c.flac", "c.mp3", "d.txt", "e.1.wav", "f/g.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    wanted = {"a": "A.FLAC", "b": "b.wav", "b.wav": "b.wav", "e.1": "e.1.wav", "f/g": "f/g.wav"}
    folder = OutputFolder(tmp_path, wanted)
    assert {name: folder.find(name) for name in wanted} == {
        name: tmp_path / file for name, file in wanted.items()
    }
    assert folder.find("d") is None
    with pytest.raises(UnisynthError, match="has that name too"):
        folder.find("c")


def test_a_clip_that_one_system_lacks_goes_for_all_but_an_empty_system_takes_none(tmp_path):
    source, names = tmp_path / "s.wav", "abcdef"
    pairs = [Pair(name, source if name != "f" else tmp_path / "hush.wav", source) for name in names]
    for name in names:
        write(tmp_path / f"whole/{name}.wav")
    write(tmp_path / "holed/a.wav", vowel(200, 0.5) / 100)
    write(tmp_path / "holed/b.wav", np.zeros(RATE))
    write(tmp_path / "holed/c.wav", noise(1, -85) + 0.2)
    (tmp_path / "holed/d.wav").write_text("not audio")
    (tmp_path / "empty").mkdir()
    folders = {each: OutputFolder(tmp_path / each, names) for each in ("whole", "holed", "empty")}
    selection = select_clips(pairs, folders, sounding={source: 1})
    assert selection.pairs == pairs[:1]
    assert list(selection.outputs) == ["whole", "holed"]
    holed = [each.status for each in selection.problems if each.system == "holed"]
    assert holed == ["silent", "silent", "unreadable", "missing", "silent source"]


def test_the_references_are_the_tables_or_the_users(tmp_path):
    s, v, c, w, mine = (tmp_path / name for name in ("s.wav", "v.wav", "c.wav", "w.wav", "mine"))
    pairs = [Pair("a", s, v, check=c), Pair("b", s, w, performer="Ana"), Pair("c", v, v)]
    own = (mine / "ana/1/x.wav", mine / "y.wav")
    files = {path: (path,) for path in (s, v, c, w)} | {mine: own}
    tables, users = References(pairs, files, None), References(pairs, files, mine)
    assert tables.everyone == [c, s, v, w]
    assert tables.by_performer == {str(v): [c, v], "Ana": [w]}
    assert [tables.check(pair) for pair in pairs] == [(c,), (w,), (v,)]
    assert users.everyone == list(own)
    assert users.by_performer == {str(v): [c, v], "Ana": [own[0]]}


def test_voices_that_a_model_trained_on_are_found_by_name(tmp_path):
    voices = ["19/198/19-198-0001.flac", "p225_001_mic1.flac", "Ana/take.wav", "voice/bo.wav"]
    pairs = [Pair("a", tmp_path / "di.wav", tmp_path / voice) for voice in voices]
    pairs.append(Pair("b", tmp_path / "ed/1.wav", tmp_path / "x.wav", performer="Cy"))
    assert seen_voices(tmp_path, pairs, tmp_path) is None
    trained = ["19", "198", "p225", "ana", "bo", "cy", "di", "ed", tmp_path.name]
    (tmp_path / performers.FILE_NAME).write_text("\n".join(map(performers.digest, trained)))
    assert seen_voices(tmp_path, pairs, tmp_path) == ["19", "Ana", "Cy", "bo", "ed", "p225"]


def test_the_starter_lists_the_readers_it_trained_on_and_not_those_held_out(tmp_path):
    pairs = [Pair("a", tmp_path / "19-198-0001.flac", tmp_path / "1088-129236-0000.flac")]
    assert seen_voices(STARTER, pairs, tmp_path) == ["1088"]


@pytest.mark.parametrize(
    ("spoil", "options", "message"),
    [
        (lambda d: shutil.rmtree(d / "out"), {}, "out: cannot be read as a folder"),
        (lambda d: [f.unlink() for f in (d / "out").iterdir()], {}, r"2 missing \(a, b\); so no"),
        (lambda d: write(d / "in/v.wav", np.zeros(RATE)), {}, r"v\.wav: is silent"),
        (lambda d: (d / "in/s.wav").write_text("words"), {}, r"s\.wav: not audio"),
        (lambda d: (d / "index.html").touch(), {}, "exists already"),
        (lambda d: None, {"reference": "nowhere"}, "nowhere: is not a folder"),
        (lambda d: None, {"model": ["starter", "nowhere"]}, "nowhere: not a saved model"),
        (lambda d: None, {"pitch": "yin"}, "pitch: expected swift"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(table, spoil, options, message):
    spoil(table.parent)
    with pytest.raises(UnisynthError, match=message):
        unisynth_jax.evaluate(table, table.parent / "out", report=table.parent, **options)
    assert not (table.parent / "metrics.json").exists()


def test_the_table_is_never_replaced_by_the_report(table):
    table = table.rename(table.with_name("clips.csv"))
    with pytest.raises(UnisynthError, match="is also an input"):
        unisynth_jax.evaluate(table, table.parent / "out", report=table.parent, overwrite=True)


def test_the_first_version_of_the_facts_opens():
    facts = read_note(Path(__file__).parent.parent / "store/version_1/evaluation/facts.json")
    assert facts["extractors"]["embedding"] == "wav2vec2-early"
    low, high = facts["systems"]["copy"]["estimates"]["similarity"]["interval"]
    assert low <= facts["systems"]["copy"]["estimates"]["similarity"]["value"] <= high
