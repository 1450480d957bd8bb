"""A study's folder: where each thing lies, what it was begun with, and what is finished."""

import json
from pathlib import Path

from etils import epath

from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.locations import check_folder, is_remote, locate
from unisynth_jax.store.notes import Note, differences, read_note, write_note
from unisynth_jax.training import checkpoints

NOTE_NAME = "study.json"
_RUNS = "runs"


class StudyFolder:
    def __init__(self, path: epath.PathLike) -> None:
        if is_remote(path):
            raise UnisynthError(f"{path}: a study needs a local folder")
        self.path, self._file = Path(locate(path)), locate(path) / NOTE_NAME
        check_folder(self._file.parent)
        self._note: Note = {}
        if self._file.exists():
            self._note = read_note(self._file)
        # Runs may have been trained into it beforehand, on other machines.
        elif any(each.name != _RUNS for each in self.path.glob("[!.]*")):
            raise UnisynthError(f"{path}: exists already, and is not a study")

    def claim(self) -> None:
        write_note(self._file, self._note)

    def run(self, system: str) -> Path:
        return self.path / _RUNS / system

    def model(self, system: str) -> Path:
        return self.path / "models" / system

    def outputs(self, table: str) -> Path:
        return self.path / "outputs" / table

    def report(self, table: str) -> Path:
        return self.path / "reports" / table

    def test(self, table: str, name: str) -> Path:
        return self.path / "listening" / table / name

    def has_work_of(self, system: str) -> bool:
        run = locate(self.run(system))
        made = self.model(system).exists() or any(self.path.glob(f"outputs/*/*/{system}/*"))
        return made or bool(run.is_dir() and checkpoints.finished(run))

    def pin(self, kind: str, name: str, settings: Note, *, begun: bool) -> None:
        """Refuses other settings than work was `begun` with. Later releases may add some."""
        before = self._note.get(kind, {}).get(name)
        if before and (changes := differences(before, _known(settings, before))):
            if begun:
                raise UnisynthError(
                    f"{self.path}: {name} was begun differently ({changes}); choose another folder"
                )
            # Its work was deleted, so what was made from that is out of date.
            self._note |= {"reports": {}, "tests": {}}
        self.record(kind, name, settings)

    def record(self, kind: str, name: str, settings: Note) -> None:
        self._note.setdefault(kind, {})[name] = json.loads(json.dumps(settings))
        self.claim()

    def has(self, kind: str, name: str, settings: Note) -> bool:
        """Whether `record` was last told just this."""
        return not differences(self._note.get(kind, {}).get(name, {}), settings)


def _known(settings: Note, before: Note) -> Note:
    """Without the settings that `before` does not have."""
    return {
        name: _known(value, before[name])
        if isinstance(value, dict) and isinstance(before[name], dict)
        else value
        for name, value in settings.items()
        if name in before
    }
