"""A private folder for one run's uploads and results."""

import contextlib
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

import filelock

from unisynth_jax import runtime
from unisynth_jax.errors import UnisynthError


@contextlib.contextmanager
def _owning(folder: Path) -> Iterator[None]:
    """Removes `folder` on exit. It raises `filelock.Timeout` if a living run has it."""
    lock = folder.with_suffix(".lock")
    with filelock.FileLock(lock, timeout=0):
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    with contextlib.suppress(OSError):
        lock.unlink()


@contextlib.contextmanager
def workspace() -> Iterator[Path]:
    """Yields a new folder, which goes on exit. Those that killed runs left go at once."""
    home = runtime.cache_folder() / "studio"
    folder = home / f"run-{secrets.token_hex(8)}"
    with contextlib.ExitStack() as stack:
        try:
            home.mkdir(parents=True, exist_ok=True)
            for other in home.glob("run-*/"):
                with contextlib.suppress(filelock.Timeout), _owning(other.with_suffix("")):
                    pass
            stack.enter_context(_owning(folder))
            folder.mkdir(mode=0o700)
        except OSError as error:
            raise UnisynthError(f"{home}: cannot be written ({error.strerror})") from error
        yield folder
