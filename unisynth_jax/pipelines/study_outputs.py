"""The audio of `unisynth study`. Files that exist are kept, and a bad row fails alone."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.pair_table import Pair
from unisynth_jax.pipelines.convert import convert
from unisynth_jax.pipelines.resynth import resynth
from unisynth_jax.pipelines.voice import voice

_log = logging.getLogger(__name__)


def output_of(folder: Path, row: Pair) -> Path:
    return folder / f"{row.name}.wav"


def count_outputs(folders: Sequence[Path], rows: Sequence[Pair]) -> int:
    return sum(output_of(folder, row).exists() for folder in folders for row in rows)


def _fill(folder: Path, rows: Sequence[Pair], make: Callable[[Pair, Path], object]) -> None:
    if missing := [row for row in rows if not output_of(folder, row).exists()]:
        _log.info("%s: making %d clips", folder, len(missing))
    for row in sorted(missing, key=lambda row: row.voice):
        try:
            make(row, output_of(folder, row))
        except UnisynthError as error:
            _log.warning("unisynth: skipped %s: %s", row.name, error)
    if rows and not count_outputs([folder], rows):
        raise UnisynthError(f"{folder}: none of its clips could be made")


def convert_rows(
    rows: Sequence[Pair],
    folder: Path,
    *,
    model: Path,
    semitones: Mapping[str, float] | None = None,
) -> None:
    """Without a shift for each row's name, the pitch moves to the voice's range (equation 1)."""
    analysed = functools.lru_cache(maxsize=1)(lambda path: voice(path, model=model))

    def make(row: Pair, output: Path) -> None:
        shift = "range" if semitones is None else semitones[row.name]
        target = analysed(row.voice)
        convert(row.source, target, output, model=model, transpose=shift, channels="mix")

    _fill(folder, rows, make)


def vocode_rows(rows: Sequence[Pair], folder: Path, *, vocoder: str) -> None:
    _fill(folder, rows, lambda row, out: resynth(row.source, out, vocoder=vocoder, channels="mix"))
