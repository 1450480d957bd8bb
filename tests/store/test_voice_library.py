"""The studio's library has no index: what is stored is the voices, and how they are named."""

import shutil

import pytest
from studios import SAVED_VOICE

from unisynth_jax.studio.library import Library

NAMES = {
    "Anna B. Ö 🎤": "Anna B. Ö 🎤.voice",
    'AC/DC: 100% "live"?': "AC%2FDC%3A 100%25 %22live%22%3F.voice",
    "..": "%2E..voice",
    "Con": "%43on.voice",
    "Connie": "Connie.voice",
}


@pytest.mark.parametrize(("name", "file_name"), NAMES.items())
def test_names_are_read_and_written_as_they_always_were(tmp_path, name, file_name):
    shutil.copy(SAVED_VOICE, tmp_path / file_name)
    library = Library(tmp_path)
    (entry,) = library.entries()
    assert entry.name == name
    assert entry.read().seconds > 0.5
    library.rename(library.rename(entry.id, "other").id, name)
    assert [path.name for path in tmp_path.iterdir()] == [file_name]


def test_other_files_are_passed_over(tmp_path):
    for name in ("50% off.VOICE", "._Anna.voice", "notes.txt"):
        (tmp_path / name).touch()
    assert [entry.name for entry in Library(tmp_path).entries()] == ["50% off"]
