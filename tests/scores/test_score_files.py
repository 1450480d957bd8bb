import contextlib
import re
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from notation import direction, note, score, write_mxl

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.midi import write_midi
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.reading import find_scores, read_notes

SONG = score([note("C4") + note("E4")], listed=["<part-name>Flûte</part-name>"])
HEADER = b"MThd\0\0\0\6\0\1\0\1\0\x60"
TRACK = b"MTrk\0\0\0\x0c\0\x90\x3c\x40\x60\x80\x3c\0\0\xff\x2f\0"


def repeated(times):
    return f'<barline><repeat direction="backward" times="{times}"/></barline>'


def assert_refused(path, message):
    with pytest.raises(UnisynthError, match=f"^{re.escape(str(path))}: .*{message}") as caught:
        read_notes(path)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16", "ISO-8859-1"])
def test_plain_and_zipped_scores_read_alike_in_any_declared_encoding(tmp_path, encoding):
    content = SONG.replace("UTF-8", encoding).replace("\n", "\r\n").encode(encoding)
    (tmp_path / "a.xml").write_bytes(content)
    for path in (tmp_path / "a.xml", write_mxl(tmp_path / "a.MXL", content)):
        assert read_notes(path).rows[:, :3].tolist() == [[0, 0.5, 60], [0.5, 1, 64]]


REFUSED = {
    "empty.mid": (b"", "is empty"),
    "text.mid": (b"do re mi", "not a MIDI file"),
    "cut.mid": (HEADER + TRACK[:-6], "cut short"),
    "still.mid": (HEADER[:-1] + b"\0" + TRACK, "0 ticks"),
    "silent.mid": (HEADER + b"MTrk\0\0\0\4\0\xff\x2f\0", "has no notes$"),
    "low.mid": (HEADER + TRACK.replace(b"\x3c", b"\x14"), "no notes in range, from A0 to C8"),
    "set.mid": (HEADER.replace(b"\1\0\1", b"\2\0\2") + 2 * TRACK, "type 2"),
    "large.mid": (HEADER + bytes(4 << 20), "limit of 4 MB"),
    "text.musicxml": ("do re mi", "neither MIDI nor readable MusicXML"),
    "cut.musicxml": (SONG[:-40], "neither MIDI nor readable MusicXML"),
    "own.mscx": ("<museScore/>", "holds <museScore>.*export it"),
    "bare.musicxml": (score(), "has no notes$"),
    "high.musicxml": (score([note("C9")]), "no notes in range"),
    "typo.musicxml": (score([note("C4"), note("H4")]), "bar 2 has a bad value: 'H'"),
    "backwards.musicxml": (score([note("C4", -1)]), "bar 1 .* duration of -1"),
    "slow.musicxml": (score([direction(tempo=1e-5) + note("C4")]), r"limit of \d+ hours"),
    "slower.musicxml": (score([direction(tempo=1e-320) + note("C4")]), r"limit of \d+ hours"),
    "endless.musicxml": (score([note("C4") + repeated(10**12)]), "limit of 50,000 bars"),
    "dense.musicxml": (score([note("C4") * 99 + repeated(20_000)]), "limit of 1,000,000 notes"),
    "tags.musicxml": ("<a>" * 3_000_001, "limit of 3,000,000 tags"),
    "entity.musicxml": (
        score([note("C4")], doctype='<!DOCTYPE a [<!ENTITY a "la"><!ENTITY b "&a;&a;">]>'),
        "declares entities",
    ),
    "cut.mxl": (b"PK\3\4" + bytes(40), "damaged or cut short"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_score_gets_one_line_with_its_name_and_the_cause(tmp_path, name):
    content, message = REFUSED[name]
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert_refused(tmp_path / name, message)


def test_an_archive_is_unpacked_only_within_limits(tmp_path):
    path = tmp_path / "a.mxl"
    assert_refused(write_mxl(path, SONG + " " * (32 << 20)), "limit of 32 MB")
    assert_refused(write_mxl(path, SONG, method=zipfile.ZIP_BZIP2), "not compressed with deflate")
    assert_refused(write_mxl(path, SONG, container="<container/>"), "names no score")
    declaring = '<!DOCTYPE a [<!ENTITY a "la">]><container/>'
    assert_refused(write_mxl(path, SONG, container=declaring), "declares entities")


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    assert_refused(tmp_path / "none.mid", "no such file")
    assert_refused(tmp_path, "is a folder")
    with pytest.raises(UnisynthError, match="no MIDI or MusicXML"):
        find_scores([tmp_path])


@given(st.sampled_from([HEADER + TRACK, SONG.encode()]), st.randoms(use_true_random=False))
def test_damage_gives_notes_or_a_message(tmp_path_factory, content, random):
    damaged, path = bytearray(content), tmp_path_factory.getbasetemp() / "damaged"
    damaged[random.randrange(len(damaged))] = random.randrange(256)
    path.write_bytes(damaged)
    with contextlib.suppress(UnisynthError):
        notes = read_notes(path)
        assert np.isfinite(notes.rows).all() and (notes.offset_s >= notes.onset_s).all()


def test_a_folder_gives_its_scores_and_nothing_else(tmp_path):
    for name in ("b/two.MID", "a.midi", "b/._two.mid", "notes.xml"):
        write_midi(Notes(0, 1, 60, 80, 0, False), tmp_path / name)
    assert find_scores([tmp_path]) == [tmp_path / "a.midi", tmp_path / "b/two.MID"]
