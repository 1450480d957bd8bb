import errno
import os

import pytest

from unisynth_jax.atomic import check_creatable, replacing
from unisynth_jax.errors import UnisynthError


def test_the_file_appears_at_the_end_with_ordinary_permissions(tmp_path):
    path = tmp_path / "a" / "b" / "out.txt"
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert temporary.parent == path.parent
        assert not path.exists()
    (tmp_path / "plain").touch()
    assert path.read_text() == "new"
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert os.listdir(path.parent) == ["out.txt"]


def test_ctrl_c_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a" / "b" / "out") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert not os.listdir(tmp_path)


def test_a_system_error_names_the_output_and_keeps_the_old_file(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(UnisynthError) as caught, replacing(path):
        raise OSError(errno.ENOSPC, "No space left")
    assert str(caught.value) == f"{path}: cannot be written (No space left)"
    assert os.listdir(tmp_path) == ["out"]
    assert path.read_text() == "old"


def test_checking_leaves_nothing(tmp_path):
    check_creatable(tmp_path / "a" / "b" / "out")
    with pytest.raises(UnisynthError, match="cannot be written"):
        check_creatable(tmp_path / ("x" * 300))
    assert not os.listdir(tmp_path)


def test_a_message_is_one_line():
    assert str(UnisynthError("two\nlines.wav: no such file")) == "two lines.wav: no such file"
