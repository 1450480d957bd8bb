"""The listening tests of `unisynth study`: the paper's sections 4.2.1 and 4.2.2."""

import contextlib
import csv
import dataclasses
import logging
import random
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from unisynth_jax.atomic import replacing
from unisynth_jax.audio.writing import read_comment
from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.listening.design import DESIGN_NAME
from unisynth_jax.evaluation.pair_table import Pair
from unisynth_jax.evaluation.pitch_accuracy import tagged_shift
from unisynth_jax.evaluation.references import performer_of
from unisynth_jax.features.transposition import Register
from unisynth_jax.pipelines.listen import listen_build
from unisynth_jax.pipelines.study_folder import StudyFolder
from unisynth_jax.pipelines.study_outputs import convert_rows, count_outputs, output_of
from unisynth_jax.pipelines.study_systems import ANCHOR, SHIPPED
from unisynth_jax.pipelines.study_tables import Table
from unisynth_jax.pipelines.voice import real_recordings, voice

_COLUMNS = ("name", "source", "voice", "check")

_log = logging.getLogger(__name__)


def _shuffled(rows: Sequence[Pair]) -> list[Pair]:
    return random.Random(0).sample(list(rows), len(rows))


def reconstructions(rows: Sequence[Pair]) -> list[Pair]:
    """Each row as a recording and a reference of one performer. None is heard twice.

    A row's `check` is preferred, since a model could copy from a source that is its reference.
    """
    found: dict[Path, Pair] = {}
    for row in sorted(rows, key=lambda row: row.check is None):
        if checks := real_recordings([row.check] if row.check else []):
            unheard = next((each for each in checks if each not in found), checks[0])
            found.setdefault(unheard, Pair(row.name, unheard, row.voice))
        else:
            found.setdefault(row.source, Pair(row.name, row.source, row.source))
    return list(found.values())


def other_voices(rows: Sequence[Pair], *, model: Path) -> dict[str, Path]:
    """For each performer, the voice of the nearest in pitch: the paper's "same gender"."""
    voices, pitches = {performer_of(row): row.voice for row in rows}, {}
    for name, path in voices.items():
        # A voice that cannot be used was named when its rows were converted.
        with contextlib.suppress(UnisynthError):
            analysed = voice(path, model=model)
            pitches[name] = Register.of(analysed.f0_hz, analysed.active).mean
    return {
        name: voices[min(gaps)[1]]
        for name, own in pitches.items()
        if (gaps := [(abs(pitch - own), each) for each, pitch in pitches.items() if each != name])
    }


def _build(
    study: StudyFolder,
    table: Table,
    name: str,
    rows: Sequence[Pair],
    folders: Sequence[Path],
    **options: Any,
) -> None:
    test, outputs = study.test(table.name, name), study.outputs(table.name)
    heard = {
        "folders": [folder.relative_to(outputs).as_posix() for folder in folders],
        "rows": [row.name for row in rows],
        "clips": count_outputs(folders, rows),
    }
    key = f"{table.name}/{name}"
    if (test / DESIGN_NAME).exists() and study.has("tests", key, heard):
        return
    pairs = outputs / f"{name}.tsv"
    with replacing(pairs) as file, file.open("w", encoding="utf-8", newline="") as text:
        lines = csv.writer(text, delimiter="\t", lineterminator="\n")
        lines.writerow(_COLUMNS)
        for row in rows:
            paths = (getattr(row, column) for column in _COLUMNS[1:])
            lines.writerow([row.name, *(path and path.absolute() for path in paths)])
    listen_build(pairs, folders, test, overwrite=True, **options)
    study.record("tests", key, heard)


def _naturalness(
    study: StudyFolder, table: Table, models: Mapping[str, Path], *, clips: int, vocoder: str
) -> None:
    """MUSHRA on reconstructions, with the vocoded recording as reference and PAD-Voc as anchor."""
    rows = reconstructions(_shuffled(table.rows))[:clips]
    folders = {name: study.outputs(table.name) / "reconstructed" / name for name in models}
    for name, folder in folders.items():
        unmoved = {row.name: 0.0 for row in rows}
        convert_rows(rows, folder, model=models[name], semitones=unmoved)
    options = {"kind": "mushra", "anchor": folders.get(ANCHOR), "vocoder": vocoder}
    _build(study, table, "naturalness", rows, list(folders.values()), **options)


def _similarity(
    study: StudyFolder, table: Table, models: Mapping[str, Path], *, clips: int
) -> None:
    """Each source in the target's voice and in another's, both in the target's pitch range."""
    names = [name for name in models if name not in (ANCHOR, SHIPPED)] or list(models)
    if not (others := other_voices(table.rows, model=models[names[0]])):
        raise UnisynthError(f"{table.path}: has one target voice, and the test needs two")
    rows = [row for row in _shuffled(table.rows) if performer_of(row) in others][:clips]
    folders = []
    for name in names:
        own, other = (study.outputs(table.name) / each / name for each in ("converted", "other"))
        made = [row for row in rows if output_of(own, row).exists()]
        shifts = {row.name: tagged_shift(read_comment(output_of(own, row))) or 0.0 for row in made}
        swapped = [dataclasses.replace(row, voice=others[performer_of(row)]) for row in made]
        convert_rows(swapped, other, model=models[name], semitones=shifts)
        folders += [own, other]
    _build(study, table, "similarity", rows, folders, kind="similarity")


def listening_tests(
    study: StudyFolder, table: Table, models: Mapping[str, Path], *, clips: int, vocoder: str
) -> list[Path]:
    """The tests' folders. One that cannot be built costs neither the other nor the scores."""
    builders = {
        "naturalness": lambda: _naturalness(study, table, models, clips=clips, vocoder=vocoder),
        "similarity": lambda: _similarity(study, table, models, clips=clips),
    }
    for name, build in builders.items() if clips else ():
        try:
            build()
        except UnisynthError as error:  # As when it has ratings, which are never replaced.
            _log.warning("unisynth: the %s test was not built: %s", name, error)
    folders = (study.test(table.name, name) for name in builders)
    return [folder for folder in folders if (folder / DESIGN_NAME).exists()]
