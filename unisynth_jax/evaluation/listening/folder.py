"""Puts a new test in its folder, without harm to ratings or to files that are not a test's."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from unisynth_jax.atomic import check_creatable, replacing
from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.listening.database import Database
from unisynth_jax.evaluation.listening.design import AUDIO_FOLDER, DESIGN_NAME, Design


def check_test_output(folder: Path, *, overwrite: bool) -> Design | None:
    """Refuses, before any work, a place that a test must not take. Returns the test there now."""
    check_creatable(folder / DESIGN_NAME)
    if not os.path.exists(folder / DESIGN_NAME):
        if folder.exists() and any(not each.name.startswith(".") for each in folder.iterdir()):
            raise UnisynthError(f"{folder}: exists already, and is not a listening test")
        return None
    old = Design.read(folder)
    Database(folder, old.id).check_claimable()
    if not overwrite:
        raise UnisynthError(f"{folder}: exists already; pass --overwrite to replace it")
    return old


def _remove_sounds(folder: Path, names: Iterable[str]) -> None:
    with contextlib.suppress(OSError):
        for name in names:
            (folder / AUDIO_FOLDER / name).unlink(missing_ok=True)
        (folder / AUDIO_FOLDER).rmdir()


def install(design: Design, *, sounds: Path, folder: Path, replaces: Design | None) -> None:
    """The old test stays whole until the new one is: their sounds have different names."""
    try:
        for name in design.files:
            with replacing(folder / AUDIO_FOLDER / name) as temporary:
                shutil.copyfile(sounds / name, temporary)
        # This fails if a rating came during the build. After it, an old server takes no more.
        Database(folder, design.id).claim()
    except BaseException:
        _remove_sounds(folder, design.files)
        raise
    design.write(folder)
    if replaces:
        _remove_sounds(folder, replaces.files)
