"""Saved models, loaded once and kept warm."""

import functools
from pathlib import Path

from unisynth_jax import runtime
from unisynth_jax.models.system import System
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.store.model_folder import STARTER


def load_system(model: PathLike | None) -> System:
    """`model` is a saved model's folder; None and "starter" are the shipped one."""
    runtime.keep_compilations()
    folder = STARTER if model in (None, "starter") else Path(model)
    changed = tuple(file.stat().st_mtime_ns for file in sorted(folder.glob("*.*")))
    return _load(folder.absolute(), changed)


@functools.lru_cache(maxsize=2)
def _load(folder: Path, changed: tuple[int, ...]) -> System:
    return System.load(folder)
