"""The held-out conversions of `unisynth study`: a user's tables, or else the corpora's own."""

import dataclasses
import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Self

from unisynth_jax.data.pairs import TABLE_NAME
from unisynth_jax.data.prepared import MUSIC, PreparedCorpus
from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.outputs import system_names
from unisynth_jax.evaluation.pair_table import Pair, read_pairs
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.voice import real_recordings
from unisynth_jax.store.locations import is_remote

_SCORED_COLUMNS = ("name", "source", "voice", "check", "target", "text", "performer")

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Table:
    name: str
    path: Path
    rows: list[Pair]

    @classmethod
    def read(cls, name: str, path: Path) -> Self:
        rows = read_pairs(path)
        for row in rows:
            # Windows' rules know both kinds of slash, and drives.
            if (place := PureWindowsPath(row.name)).anchor or ".." in place.parts:
                raise UnisynthError(f"{path}: the name {row.name!r} leads out of its folder")
            if row.source.is_dir():
                raise UnisynthError(f"{path}: the source of {row.name!r} is a folder")
        return cls(name, path, rows)

    def digest(self) -> str:
        """Of the rows and their audio, wherever they lie."""
        cells = [getattr(row, column) for row in self.rows for column in _SCORED_COLUMNS]
        audio = {path: _checksums(path) for path in set(cells) if isinstance(path, Path)}
        listed = ascii([audio.get(cell, cell) for cell in cells])
        return hashlib.sha256(listed.encode()).hexdigest()[:12]


def _checksums(path: Path) -> list[str]:
    try:
        return [hashlib.sha256(each.read_bytes()).hexdigest() for each in real_recordings([path])]
    except OSError as error:
        raise UnisynthError(f"{error.filename}: cannot be read ({error.strerror})") from error


def named_tables(paths: Sequence[PathLike]) -> list[Table]:
    """Each is called after its file, and after its folders too where two files share a name."""
    names = system_names([Path(path).parent / Path(path).stem for path in paths])
    return [
        Table.read(name.replace("/", "-").lstrip(".") or "pairs", Path(path))
        for name, path in zip(names, paths, strict=True)
    ]


def corpus_tables(corpora: Sequence[PreparedCorpus]) -> list[Table]:
    tables = []
    for corpus in (each for each in corpora if each.kind not in MUSIC):
        path = corpus.folder / TABLE_NAME
        if is_remote(path):
            raise UnisynthError(f"{path}: copy it and its `pairs` folder here, and pass --pairs")
        if len(path.read_bytes().splitlines()) > 1:
            tables.append(Table.read(corpus.name, Path(path)))
        else:
            _log.warning("%s: has no held-out voice, so nothing is tested on it", corpus.name)
    if not tables:
        raise UnisynthError(
            "pairs: no corpus has a held-out voice; give a corpus of three performers or more, "
            "or a table with --pairs"
        )
    return tables
