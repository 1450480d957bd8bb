"""From the paths a user gives to a list of jobs, with the refusals that come before any work."""

import dataclasses
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from unisynth_jax.atomic import check_creatable
from unisynth_jax.audio.reading import AUDIO_SUFFIXES
from unisynth_jax.audio.writing import check_extension
from unisynth_jax.errors import UnisynthError

PathLike = str | os.PathLike[str]
Result = TypeVar("Result")


@dataclasses.dataclass(frozen=True)
class Job:
    """One file to make. `problem` is set if the job is already known to fail."""

    source: Path
    output: Path
    problem: UnisynthError | None = None


@dataclasses.dataclass(frozen=True)
class Outcome(Generic[Result]):
    """What became of a job: the work's `result`, or the `error` that stopped it."""

    job: Job
    result: Result | None = None
    error: UnisynthError | None = None


def find_audio(paths: Iterable[PathLike], skip: Iterable[PathLike] = ()) -> list[Path]:
    """Expands each folder to its audio files, sorted, and keeps the other paths as they are.

    Scans are recursive. They pass over hidden names, links to folders and whatever is in `skip`.
    A file that is reached twice is listed once. A folder without audio is an error.
    """
    skipped = {_identity(path) for path in skip} - {None}
    found: dict[tuple[str, str], Path] = {}
    for path in map(Path, paths):
        files = sorted(_scan(path, skipped)) if os.path.isdir(path) else [path]
        if not files:
            raise UnisynthError(f"{path}: the folder has no audio files")
        for file in files:
            found.setdefault((os.path.realpath(file.parent), file.name), file)
    return list(found.values())


def plan_jobs(
    sources: Sequence[PathLike],
    output: PathLike,
    *,
    overwrite: bool,
    other_inputs: Iterable[PathLike] = (),
    suffix: str = ".wav",
    check_name: Callable[[Path], None] = check_extension,
) -> list[Job]:
    """Pairs each source with its output, or refuses the whole call. It leaves nothing on disk.

    With one source file, `output` is the file to write, unless it is a folder or ends in a slash.
    Otherwise it is a folder of `NAME.wav`. There, a missing source or an existing output is the
    `problem` of that one job, where for a single file it is raised.

    Args:
        sources: Files and folders.
        output: A file or a folder.
        overwrite: Whether an existing output may be replaced. An input never may.
        other_inputs: More files and folders to protect, such as the reference voice.
        suffix: That of the outputs in a folder.
        check_name: Refuses the name of a single output.
    """
    if not sources:
        raise UnisynthError("no source was given")
    is_batch = len(sources) > 1 or os.path.isdir(sources[0])
    to_folder = is_batch or os.path.isdir(output) or os.fspath(output).endswith(("/", os.sep))
    output = Path(output)
    if not to_folder:
        check_name(output)
    elif not os.path.isdir(output) and (
        os.path.lexists(output) or output.suffix.lower() in (*AUDIO_SUFFIXES, suffix)
    ):
        raise UnisynthError(f"{output}: must be a folder, to hold a NAME{suffix} for each source")

    files = find_audio(sources, skip=[output])
    targets = [output / f"{file.stem}{suffix}" if to_folder else output for file in files]
    _refuse_inputs(targets, [*files, *other_inputs], skip=[output] if to_folder else [])
    _refuse_shared_names(files, targets)
    check_creatable(targets[0])
    jobs = [
        Job(file, target, _missing(file) or _occupied(target, overwrite=overwrite))
        for file, target in zip(files, targets, strict=True)
    ]
    if not is_batch and jobs[0].problem:
        raise jobs[0].problem
    return jobs


def check_output(output: PathLike, *, overwrite: bool, inputs: Iterable[PathLike]) -> None:
    """Refuses one output file, of any type, that is an input, exists or cannot be written."""
    output = Path(output)
    _refuse_inputs([output], inputs, skip=[])
    if problem := _occupied(output, overwrite=overwrite):
        raise problem
    check_creatable(output)


def check_outputs(outputs: Sequence[Path], *, overwrite: bool, inputs: Sequence[PathLike]) -> None:
    """`check_output` for the files of one result, of which none may stand in another's way."""
    places = [Path(_folded(os.path.realpath(output))) for output in outputs]
    for output, place in zip(outputs, places, strict=True):
        if sum(other.is_relative_to(place) for other in places) > 1:
            raise UnisynthError(f"{output}: two outputs need this name; choose another for one")
        check_output(output, overwrite=overwrite, inputs=inputs)


def run_jobs(jobs: Iterable[Job], work: Callable[[Job], Result]) -> Iterator[Outcome[Result]]:
    """Does each job as the caller iterates. A `UnisynthError` fails only the job that raised it."""
    for job in jobs:
        if job.problem:
            yield Outcome(job, error=job.problem)
            continue
        try:
            outcome = Outcome(job, result=work(job))
        except UnisynthError as error:
            # A copy, since the traceback would keep the failed job's audio alive.
            outcome = Outcome(job, error=UnisynthError(str(error)))
        yield outcome


def _identity(path: PathLike) -> tuple[int, int] | None:
    """What all names of a file share, links included. None if there is no such file."""
    try:
        status = os.stat(os.path.realpath(path))
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _scan(folder: Path, skipped: set[tuple[int, int] | None]) -> Iterator[Path]:
    try:
        entries = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise UnisynthError(f"{folder}: cannot be read ({error.strerror})") from error
    for path in entries:
        if _identity(path) in skipped:
            continue
        if os.path.isdir(path):
            if not path.is_symlink():
                yield from _scan(path, skipped)
        elif path.suffix.lower() in AUDIO_SUFFIXES:
            yield path


def _refuse_inputs(outputs: list[Path], inputs: Iterable[PathLike], *, skip: list[Path]) -> None:
    protected = {_identity(file) for file in find_audio(inputs, skip)} - {None}
    for output in outputs:
        if _identity(output) in protected:
            raise UnisynthError(f"{output}: is also an input, and inputs are never replaced")


def _folded(name: str) -> str:
    """macOS and Windows ignore letter case, and macOS how accents are composed."""
    return unicodedata.normalize("NFD", name).casefold()


def _refuse_shared_names(sources: list[Path], outputs: list[Path]) -> None:
    owners: dict[str, Path] = {}
    for source, output in zip(sources, outputs, strict=True):
        if (owner := owners.setdefault(_folded(output.name), source)) is not source:
            raise UnisynthError(f"{output}: both {owner} and {source} would be written there")


def _missing(source: Path) -> UnisynthError | None:
    return None if os.path.exists(source) else UnisynthError(f"{source}: no such file")


def _occupied(output: Path, *, overwrite: bool) -> UnisynthError | None:
    if os.path.exists(output) and not os.path.isfile(output):
        return UnisynthError(f"{output}: is a folder or a device, not a file")
    if os.path.lexists(output) and not overwrite:
        return UnisynthError(f"{output}: exists already; pass --overwrite to replace it")
    return None
