"""Files that appear whole or not at all."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from unisynth_jax.errors import UnisynthError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields an empty, hidden file beside `path`, and renames it to `path` on success.

    Missing parent folders are made. Any exception, Ctrl-C included, removes the file and those
    folders again. An `OSError` becomes a `UnisynthError` that names `path`.
    """
    path = Path(path)
    try:
        with _scratch_beside(path) as temporary:
            yield temporary
            temporary.replace(path)
    except OSError as error:
        raise _unwritable(path, error) from error


def check_creatable(path: str | os.PathLike[str]) -> None:
    """Raises the error that `replacing(path)` would raise on entry, and leaves nothing behind."""
    path = Path(path)
    try:
        # Permission bits say nothing of read-only mounts or Windows ACLs, so try it.
        with _scratch_beside(path), contextlib.suppress(FileNotFoundError):
            path.lstat()  # Fails on a name that is too long.
    except OSError as error:
        raise _unwritable(path, error) from error


@contextlib.contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """A new file in the folder of `path`. On exit it goes, as do new folders that are empty."""
    new_folders = [folder for folder in path.parents if not folder.exists()]
    # The suffix stays, since libraries choose a format by it.
    temporary = path.parent / f".unisynth-{secrets.token_hex(8)}{path.suffix}"
    try:
        if new_folders:
            path.parent.mkdir(parents=True, exist_ok=True)
        temporary.touch(exist_ok=False)  # Follows the umask, where `mkstemp` gives mode 600.
        yield temporary
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
        for folder in new_folders:
            with contextlib.suppress(OSError):
                folder.rmdir()


def _unwritable(path: Path, error: OSError) -> UnisynthError:
    return UnisynthError(f"{path}: cannot be written ({error.strerror or error})")
