"""A test of two tones, as version 1 wrote it. Its ratings are scripted."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest
from listening import Listener, served

from unisynth_jax import UnisynthError, listen_report

SAMPLE = Path(__file__).parent / "version_1" / "listening_test"
UNFINISHED_CODE = "YPGF-FT2P-PZ67-M542"


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "copy")


def test_a_version_1_listener_goes_on_and_is_reported(copy):
    with served(copy) as url:
        listener = Listener(url, UNFINISHED_CODE)
        assert listener.state()["page"] == 1
        listener.take(lambda page, aspect, names: [{"alpha": 5, "bravo": 1}[names[0]]])
    systems = listen_report(copy)["aspects"]["naturalness"]["systems"]
    assert {name: each["mean"] for name, each in systems.items()} == {"alpha": 4.5, "bravo": 1.5}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 1', '"format_version": 2', "test.json: has format version 2"),
        ('"id": "', '"id": "0', "another build"),
        ('"alpha"', '"renamed"', "was changed after ratings were given"),
        ('"alpha": "', '"alpha": "../', "test.json: is damaged"),
        ("{", "", "test.json: is damaged"),
    ],
)
def test_a_later_or_changed_design_is_refused(copy, old, new, message):
    (copy / "test.json").write_text((copy / "test.json").read_text().replace(old, new))
    with pytest.raises(UnisynthError, match=message):
        listen_report(copy)


def test_a_later_or_damaged_database_is_refused_and_left_alone(copy):
    path = copy / "ratings.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    for content, message in ((path.read_bytes(), "has format version 2"), (b"text", "be used")):
        path.write_bytes(content)
        for use in (served, listen_report):
            with pytest.raises(UnisynthError, match=f"ratings.sqlite: .*{message}"):
                use(copy)
        assert path.read_bytes() == content
