"""Saved models: loaded once and kept warm, and saved where they harm nothing."""

import contextlib
import dataclasses
import functools
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from unisynth_jax import runtime
from unisynth_jax.atomic import check_creatable
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.paper import PUBLISHED, PaperParts
from unisynth_jax.models.system import System
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.store.locations import is_remote, locate, writable
from unisynth_jax.store.model_folder import FILE_NAMES, folder_of


def load_system(model: PathLike | None) -> System:
    runtime.keep_compilations()
    folder = folder_of(model)
    changed = tuple(file.stat().st_mtime_ns for file in sorted(folder.glob("*.*")))
    return _load(folder.absolute(), changed)


@functools.lru_cache(maxsize=2)
def _load(folder: Path, changed: tuple[int, ...]) -> System:
    return System.load(folder)


def choose_extractors(model: PathLike | None, preset: str | None, parts: PaperParts) -> System:
    """A preset's or a saved model's, with the paper's `parts` from where the user has them."""
    if preset not in (None, "starter", "paper"):
        raise UnisynthError(f"preset: expected starter or paper, not {preset!r}")
    if preset and model is not None:
        raise UnisynthError("preset: a saved model names its own extractors, so drop one of them")
    if preset == "paper":
        runtime.keep_compilations()
        return System.of_paper(parts.over(PUBLISHED))
    system = load_system(model)
    if not (named := [name for name, source in vars(parts).items() if source]):
        return system
    if not system.config.paper:
        raise UnisynthError(f"{named[0]}: is a part of the paper preset, so add --preset paper")
    config = dataclasses.replace(system.config, paper=parts.over(system.config.paper))
    return dataclasses.replace(system, config=config)


def check_aligns(system: System) -> None:
    if system.config.paper:
        raise UnisynthError("align: needs the starter's phone classes, which the paper's PPG lacks")


def check_model_output(
    output: PathLike, *, overwrite: bool, kind: str = "model", names: Sequence[str] = FILE_NAMES
) -> None:
    """Refuses, before any work, a place where a model cannot or must not be saved.

    The first two of its files' `names` tell a saved one of this `kind` from any other folder.
    """
    folder = locate(output)
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        if not all((folder / name).exists() for name in names[:2]):
            raise UnisynthError(f"{output}: exists already, and is not a saved {kind}")
        if not overwrite:
            raise UnisynthError(f"{output}: exists already; pass --overwrite to replace it")
    if not is_remote(folder):
        check_creatable(folder / names[0])


def save_folder(write: Callable[[Path], None], names: Sequence[str], output: PathLike) -> None:
    """Every file is written before any is moved in, so a full disk leaves an old model whole."""
    with tempfile.TemporaryDirectory() as staged, contextlib.ExitStack() as moves:
        write(Path(staged))
        for name in reversed(names):
            shutil.copyfile(
                Path(staged, name), moves.enter_context(writable(locate(output) / name))
            )


def save_system(system: System, output: PathLike, *, card: str) -> None:
    save_folder(functools.partial(system.save, card=card), FILE_NAMES, output)
