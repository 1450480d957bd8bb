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
    lock = filelock.FileLock(folder.with_suffix(".lock"), timeout=0)
    lock.acquire()
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        with contextlib.suppress(OSError):
            Path(lock.lock_file).unlink()


@contextlib.contextmanager
def workspace() -> Iterator[Path]:
    """Yields a new folder, which goes on exit. Those that killed runs left go at once."""
    home = runtime.cache_folder() / "studio"
    folder = home / f"run-{secrets.token_hex(8)}"
    with contextlib.ExitStack() as stack:
        try:
            home.mkdir(parents=True, exist_ok=True)
            for other in home.glob("run-*/"):
                with contextlib.suppress(filelock.Timeout), _owning(other):
                    pass
            stack.enter_context(_owning(folder))
            folder.mkdir(mode=0o700)
        except OSError as error:
            raise UnisynthError(f"{home}: cannot be written ({error.strerror})") from error
        yield folder
