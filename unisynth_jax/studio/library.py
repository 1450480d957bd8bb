"""The user's saved voices: a plain folder of `NAME.voice`, with no index to fall out of step."""

import contextlib
import dataclasses
import hashlib
import os
import re
import threading
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

import platformdirs

import unisynth_jax
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.store.voice_file import SUFFIX, Voice, read_voice
from unisynth_jax.studio import names

# What some system refuses in a file's name, hides or takes for a device, and the escape itself.
_UNSAFE = re.compile(r'(?i)[%/\\:*?"<>|]|^\.|^(?=(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$)).')
_MOST_NAME_BYTES = 200


@dataclasses.dataclass(frozen=True)
class Entry:
    path: Path

    @property
    def id(self) -> str:
        return hashlib.sha256(os.fsencode(self.path.name)).hexdigest()[:16]

    @property
    def name(self) -> str:
        raw = urllib.parse.unquote_to_bytes(os.fsencode(self.path.stem))
        return names.tidy(raw.decode(errors="replace"))

    def read(self) -> Voice:
        with names.calling({self.path: self.name}):
            return read_voice(self.path)


class Library:
    """The folder is made at the first save. Voices that are copied into it count too."""

    def __init__(self, folder: PathLike | None) -> None:
        default = platformdirs.user_data_path("unisynth") / "voices"
        self.folder = default if folder is None else Path(folder).absolute()
        self._changing = threading.Lock()
        self.entries()

    @contextlib.contextmanager
    def _using(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UnisynthError(f"{self.folder}: cannot hold voices ({error.strerror})") from error

    def entries(self) -> list[Entry]:
        paths: list[Path] = []
        with self._using(), contextlib.suppress(FileNotFoundError):
            paths = [path for path in self.folder.iterdir() if not path.name.startswith(".")]
        found = [Entry(path) for path in paths if path.suffix.lower() == SUFFIX]
        return sorted(found, key=lambda entry: (entry.name.casefold(), entry.path))

    def get(self, voice_id: str) -> Entry:
        for entry in self.entries():
            if entry.id == voice_id:
                return entry
        raise UnisynthError("That voice is no longer in the library.")

    def _vacant(self, name: str, *, besides: Entry | None = None) -> Entry:
        name = names.tidy(name)
        stem = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", name)
        if not 0 < len(stem.encode()) <= _MOST_NAME_BYTES:
            raise UnisynthError("That name is too long." if name else "Give the voice a name.")
        for other in self.entries():
            if other != besides and other.name.casefold() == name.casefold():
                raise UnisynthError(f"{other.name}: is in the library already; use another name")
        return Entry(self.folder / f"{stem}{SUFFIX}")

    def add(self, name: str, references: list[Path], *, model: PathLike | None) -> Entry:
        with self._changing:
            entry = self._vacant(name)
            with self._using():
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            unisynth_jax.voice(references, entry.path, model=model)
        return entry

    def rename(self, voice_id: str, name: str) -> Entry:
        with self._changing, self._using():
            old = self.get(voice_id)
            return Entry(old.path.rename(self._vacant(name, besides=old).path))

    def delete(self, voice_id: str) -> None:
        with self._changing, self._using():
            self.get(voice_id).path.unlink()
