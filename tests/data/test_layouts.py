import csv
import io
import tempfile

import pytest
from etils import epath
from hypothesis import given, seed
from hypothesis import strategies as st

from unisynth_jax.data.layouts import Clip, Listing, list_corpus
from unisynth_jax.errors import UnisynthError

LJ_ROWS = [
    ["LJ001-0001", 'In 1455, "the Bible', 'In fourteen fifty-five, "the Bible'],
    ["LJ001-0002", '"Müller" said; no,', '"Müller" said; no,'],
    ["LJ002-0001", '"Dr. Who"', '"Doctor Who"'],
]
LJ_TABLE = "".join("|".join(row) + "\n" for row in LJ_ROWS)
LJ_TEXTS = [row[2] for row in LJ_ROWS]


def make(root, *empty, texts=None):
    for name, content in (dict.fromkeys(empty, b"") | (texts or {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return epath.Path(root)


def column(listing, field):
    return [getattr(clip, field) for clip in listing.clips]


def ljspeech(root, table):
    clips = [f"wavs/{row[0]}.wav" for row in LJ_ROWS]
    return list_corpus(make(root, *clips, texts={"metadata.csv": table}))


def test_folders(tmp_path):
    root = make(
        tmp_path / "choir",
        *(
            "solo.MP3",
            "ann/a.wav",
            "ann/a.flac",
            "ann/a.textGRID",
            "bob/live/v1.2.opus",
            "bob/x.md",
        ),
        *("ann/._a.wav", ".git/a.wav", "__MACOSX/ann/a.wav", "out/a.wav"),
        texts={
            "ann/a.TXT": " la\tla\n\nla\n",
            "bob/live/v1.2.txt": "2",
            "bob/live/v1.2.normalized.txt": "two",
        },
    )
    clips = (
        Clip("ann/a.flac", "ann", "ann/a", "la la la", "", "ann/a.textGRID"),
        Clip("ann/a.wav", "ann", "ann/a", "la la la", "", "ann/a.textGRID"),
        Clip("bob/live/v1.2.opus", "bob", "bob/live/v1.2", "two"),
        Clip("solo.MP3", "choir", "solo"),
    )
    assert list_corpus(root, skip=[root / "out", root]) == Listing("folders", None, clips, ())


@pytest.mark.parametrize(
    ("path", "performer"),
    [
        ("wavs/ann/a.wav", "ann"),
        ("data/Audio/ann/a.wav", "ann"),
        ("train/ann/a.wav", "ann"),
        ("wavs/a.wav", "choir"),
        ("ann/album/a.wav", "ann"),
        ("ann/wavs/a.wav", "ann"),
        ("19/19-198-0000.opus", "19"),
        ("f2/f2_arpeggios.opus", "f2"),
    ],
)
def test_the_performer_is_the_first_folder_that_is_no_wrapper(
    tmp_path, monkeypatch, path, performer
):
    monkeypatch.chdir(make(tmp_path / "choir", path))
    listing = list_corpus(epath.Path("."))
    assert (listing.layout, column(listing, "performer")) == ("folders", [performer])


def test_links_are_followed_once(tmp_path):
    make(tmp_path, "corpus/zoe/a.wav", "corpus/out/a.wav", "store/bob/b.wav", "store/c.wav")
    for link, target in {
        "corpus/alias": "corpus/zoe",
        "corpus/bob": "store/bob",
        "corpus/zoe/c.wav": "store/c.wav",
        "corpus/zoe/gone.wav": "nowhere",
        "corpus/zoe/self": "corpus/zoe/self",
        "corpus/zoe/up": ".",
        "store/bob/back": "corpus",
        "output": "corpus/out",
    }.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    listing = list_corpus(epath.Path(tmp_path / "corpus"), skip=[epath.Path(tmp_path / "output")])
    assert column(listing, "path") == ["bob/b.wav", "zoe/a.wav", "zoe/c.wav", "zoe/gone.wav"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone", "no such folder"), ("a.wav", "is not a folder"), ("notes", "has no audio")],
)
def test_a_root_without_clips_is_refused(tmp_path, name, cause):
    with pytest.raises(UnisynthError, match=f"{name}: .*{cause}"):
        list_corpus(make(tmp_path, "a.wav", "notes/a.txt") / name)


@pytest.mark.parametrize(("inside", "count"), [("", 3), ("LibriSpeech", 3), ("LibriSpeech/dev", 2)])
def test_librispeech(tmp_path, inside, count):
    make(
        tmp_path / "LibriSpeech",
        *("dev/84/121/84-121-0000.flac", "dev/84/121/84-121-0001.opus", "train/9/7/9-7-0000.flac"),
        texts={
            "dev/84/121/84-121.trans.txt": "84-121-0000 GO ON\n84-121-0001\xa0 DON'T\n",
            "train/9/7/9-7.trans.txt": "9-7-0000 YES",
        },
    )
    listing = list_corpus(epath.Path(tmp_path / inside))
    assert (listing.layout, listing.kind, listing.problems) == ("LibriSpeech", "speech", ())
    expected = [("84", "84-121", "GO ON"), ("84", "84-121", "DON'T"), ("9", "9-7", "YES")]
    assert [(c.performer, c.recording, c.text) for c in listing.clips] == expected[:count]


def test_a_stray_file_leaves_the_other_clips_as_they_are(tmp_path):
    texts = {"dev/9/7/9-7.trans.txt": "9-7-0000 YES"}
    listing = list_corpus(make(tmp_path, "dev/9/7/9-7-0000.flac", "try.wav", texts=texts))
    assert (listing.layout, listing.kind) == ("folders", None)
    assert listing.clips[0] == Clip("dev/9/7/9-7-0000.flac", "9", "9-7", "YES")


@pytest.mark.parametrize("inside", ["", "VCTK", "VCTK/wav48", "VCTK/wav48/p225"])
def test_vctk_080(tmp_path, inside):
    make(tmp_path / "VCTK", "wav48/p225/p225_001.wav", texts={"txt/p225/p225_001.txt": "Hi.\n"})
    listing = list_corpus(epath.Path(tmp_path / inside))
    assert (listing.layout, listing.kind) == ("VCTK", "speech")
    assert [(c.performer, c.recording, c.text) for c in listing.clips] == [
        ("p225", "p225_001", "Hi.")
    ]


def test_vctk_092_keeps_one_microphone(tmp_path):
    names = ["p315/p315_001_mic1", "s5/s5_001_mic1", "s5/s5_001_mic2", "s5/s5_002_mic2"]
    paths = [f"wav48_silence_trimmed/{name}.flac" for name in names]
    listing = list_corpus(make(tmp_path, *paths, texts={"txt/s5/s5_001.txt": "Hi."}))
    clips = (
        Clip(paths[0], "p315", "p315_001"),
        Clip(paths[1], "s5", "s5_001", "Hi."),
        Clip(paths[3], "s5", "s5_002"),
    )
    assert listing == Listing("VCTK", "speech", clips, ())


@pytest.mark.parametrize("inside", ["", "LJSpeech-1.1", "LJSpeech-1.1/wavs"])
def test_ljspeech(tmp_path, inside):
    ljspeech(tmp_path / "LJSpeech-1.1", LJ_TABLE)
    listing = list_corpus(epath.Path(tmp_path / inside))
    assert (listing.layout, listing.kind, listing.problems) == ("LJSpeech", "speech", ())
    assert column(listing, "performer") == ["LJSpeech-1.1"] * 3
    assert column(listing, "recording") == ["LJ001", "LJ001", "LJ002"]
    assert column(listing, "text") == LJ_TEXTS


@pytest.mark.parametrize("best", range(4))
def test_vocalset_keeps_one_copy(tmp_path, best):
    folders = [
        "data_by_singer/male10/scales/lip_trill",
        "FULL/male10/scales/lip_trill",
        "data_by_technique/lip_trill",
        "data_by_vowel/a",
    ]
    paths = [f"{folder}/m10_scales_lip_trill_a.wav" for folder in folders[best:]]
    listing = list_corpus(make(tmp_path, *paths))
    assert (listing.layout, listing.kind) == ("VocalSet", "singing")
    assert [(c.path, c.performer, c.technique) for c in listing.clips] == [
        (paths[0], "male10", "lip_trill")
    ]


def test_vocalset_slips(tmp_path):
    paths = ["female2/arpeggios/vibrado/arps.wav", "male8/excerpts/vibrato/m9_caro_vibrato.wav"]
    assert list_corpus(make(tmp_path / "FULL", *paths)).clips == (
        Clip(paths[0], "female2", "female2/arpeggios/vibrado/arps", technique="vibrato"),
        Clip(paths[1], "male8", "male8/excerpts/vibrato/m9_caro_vibrato", technique="vibrato"),
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_tables_as_editors_save_them(tmp_path, encoding):
    table = f"LJ Speech\n\nid|text|normalised\n{LJ_TABLE}||\n".replace("\n", "\r\n\r\n")
    table = table.replace("ü", "u\u0308")
    listing = ljspeech(tmp_path, table.encode(encoding))
    assert (column(listing, "text"), listing.problems) == (LJ_TEXTS, ())


@pytest.mark.parametrize(
    ("table", "kept", "cause"),
    [
        (LJ_TABLE.encode("cp1252"), [], "save it as UTF-8"),
        ("", [], "has no row that starts"),
        ("LJ001-0001|a|linda\nLJ001-0002|b|linda", [], "the third column is the same"),
        (LJ_TABLE.replace("\n", ",,\n"), [], "a spreadsheet has cut"),
        (LJ_TABLE.replace("LJ001-0002", "LJ009-0002"), [0, 2], "has no row for LJ001-0002"),
        (LJ_TABLE + "LJ001-0001|a|b", [1, 2], "line 4 gives LJ001-0001 a second text"),
        (LJ_TABLE.replace("Doctor ", "Doctor|"), [0, 1], "line 3 is not"),
        (LJ_TABLE.replace("Doctor ", "Doctor\n"), [0, 1], "line 4 does not start"),
    ],
)
def test_a_doubtful_row_costs_only_its_text(tmp_path, table, kept, cause):
    listing = ljspeech(tmp_path, table)
    assert column(listing, "text") == [t if i in kept else "" for i, t in enumerate(LJ_TEXTS)]
    (problem,) = listing.problems
    assert problem.startswith("metadata.csv: ") and cause in problem


def test_a_missing_table_is_one_problem(tmp_path):
    listing = list_corpus(make(tmp_path, "9/7/9-7-0000.flac", "9/7/9-7-0001.flac"))
    assert listing.problems == ("9/7/9-7.trans.txt: cannot be read (No such file or directory)",)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"a" * (2**20 + 1), "is over 1 MB"), (b"caf\xe9", "UTF-8"), (b"RIFF\0\0", "not a text")],
    ids=["large", "legacy", "binary"],
)
def test_an_unusable_text_file_is_reported_once(tmp_path, content, cause):
    listing = list_corpus(make(tmp_path, "a.wav", "a.flac", texts={"a.txt": content}))
    (problem,) = listing.problems
    assert column(listing, "text") == ["", ""]
    assert problem.startswith("a.txt: ") and cause in problem


@seed(0)
@given(
    texts=st.lists(st.from_regex(r'"?[aé]{1,3}"?[,;]?( "?b"?[,;]?)?', fullmatch=True), min_size=3),
    mark=st.sampled_from("|,;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_a_table_saved_by_a_spreadsheet_keeps_its_texts(texts, mark, quoting, encoding):
    table = io.StringIO()
    rows = [(row[0], "as printed", text) for row, text in zip(LJ_ROWS, texts, strict=False)]
    csv.writer(table, delimiter=mark, quoting=quoting).writerows(rows)
    with tempfile.TemporaryDirectory() as folder:
        listing = ljspeech(epath.Path(folder), table.getvalue().encode(encoding))
    assert (column(listing, "text"), listing.problems) == (texts[:3], ())


def test_people_are_taken_neither_for_wrappers_nor_for_librispeech(tmp_path):
    make(tmp_path, "Ana/2024/05/2024-05-17.wav", "Dev/2024/05/2024-05-17.wav", "Val/a.wav")
    assert column(list_corpus(epath.Path(tmp_path)), "performer") == ["Ana", "Dev", "Val"]
