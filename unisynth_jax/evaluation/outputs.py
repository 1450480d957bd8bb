"""The systems' folders: what each is called, and which file in it is which clip."""

import collections
import os
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from unisynth_jax.audio.reading import AUDIO_SUFFIXES
from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.pair_table import folded


def system_names(folders: Sequence[Path]) -> dict[str, Path]:
    """Each folder's last name, with as many of its parents as tell it from the others."""
    parts = [Path(os.path.abspath(folder)).parts for folder in folders]
    named: dict[str, Path] = {}
    for folder, own in zip(folders, parts, strict=True):
        others = [each for each in parts if each != own]
        depth = next(n for n in range(1, len(own) + 1) if all(o[-n:] != own[-n:] for o in others))
        name = os.fsencode(Path(*own[-depth:]).as_posix()).decode(errors="backslashreplace")
        if name in named:
            raise UnisynthError(f"{folder}: is given twice")
        named[name] = folder
    return named


class OutputFolder:
    """Finds `NAME.wav`, or that name in another letter case or container."""

    def __init__(self, folder: Path, names: Iterable[str]) -> None:
        """Only subfolders that `names` lead into are read."""
        self._folder = folder
        self._files: dict[str, list[Path]] = collections.defaultdict(list)
        for inner in {PurePosixPath(), *(PurePosixPath(name).parent for name in names)}:
            if inner.parts and not os.path.isdir(folder / inner):
                continue
            try:
                files = sorted((folder / inner).iterdir())
            except OSError as error:
                raise UnisynthError(
                    f"{folder / inner}: cannot be read as a folder ({error.strerror})"
                ) from error
            for file in files:
                if file.suffix.lower() in AUDIO_SUFFIXES:
                    self._files[folded(str(inner / file.stem))].append(file)

    def find(self, name: str) -> Path | None:
        stem, suffix = os.path.splitext(name)
        if folded(name) not in self._files and suffix.lower() in AUDIO_SUFFIXES:
            name = stem
        files = self._files.get(folded(name), [])
        exact = [file for file in files if file == self._folder / f"{name}.wav"]
        files = exact or [file for file in files if file.suffix.lower() == ".wav"] or files
        if len(files) > 1:
            raise UnisynthError(f"{files[0]}: {files[1].name} has that name too; keep one")
        return files[0] if files else None
