"""Chooses the clips that every system is scored on, before any network runs."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.mcd import LONGEST_TARGET_S
from unisynth_jax.evaluation.outputs import OutputFolder
from unisynth_jax.evaluation.pair_table import Pair
from unisynth_jax.evaluation.sound import read_sound


@dataclasses.dataclass(frozen=True)
class Problem:
    """`status` is missing, silent or unreadable for an output, or else "silent source"."""

    system: str
    name: str
    status: str
    detail: str = ""


@dataclasses.dataclass(frozen=True)
class Selection:
    """`outputs` has a file for each of the `pairs`, from each system that had any usable one."""

    pairs: list[Pair]
    outputs: dict[str, dict[str, Path]]
    problems: list[Problem]


def screen_real(files: Iterable[Path], *, targets: Iterable[Path]) -> dict[Path, float]:
    """The seconds of each file that is not silent. One that cannot be read is an error."""
    seconds = {file: s.seconds for file in files if not (s := read_sound(file)).is_silent}
    for target in targets:
        if target not in seconds:
            raise UnisynthError(f"{target}: is silent")
        if seconds[target] > LONGEST_TARGET_S:
            raise UnisynthError(f"{target}: a target may last {LONGEST_TARGET_S} s at most")
    return seconds


def _output(system: str, folder: OutputFolder, name: str) -> Path | Problem:
    try:
        if (file := folder.find(name)) is None:
            return Problem(system, name, "missing")
        return Problem(system, name, "silent") if read_sound(file).is_silent else file
    except UnisynthError as error:
        return Problem(system, name, "unreadable", str(error))


def describe(problems: Iterable[Problem]) -> str:
    """Such as "2 missing, 1 silent"."""
    counts = collections.Counter(problem.status for problem in problems)
    return ", ".join(f"{count} {status}" for status, count in counts.items())


def select_clips(
    pairs: Sequence[Pair], folders: Mapping[str, OutputFolder], *, sounding: Mapping[Path, float]
) -> Selection:
    """A clip that one system lacks is left out for all. A system that lacks all is left out."""
    problems, usable = [], dict[str, dict[str, Path]]()
    for system, folder in folders.items():
        for pair in pairs:
            if pair.source not in sounding:
                problems.append(Problem(system, pair.name, "silent source"))
            elif isinstance(found := _output(system, folder, pair.name), Problem):
                problems.append(found)
            else:
                usable.setdefault(system, {})[pair.name] = found
    common = [pair for pair in pairs if all(pair.name in files for files in usable.values())]
    if not (usable and common):
        faults = {each: describe(p for p in problems if p.system == each) for each in folders}
        listed = "; ".join(f"{system}: {fault}" for system, fault in faults.items() if fault)
        raise UnisynthError(
            f"{listed}; so no clip is left to score (outputs are named like {pairs[0].name}.wav)"
        )
    return Selection(common, usable, problems)
