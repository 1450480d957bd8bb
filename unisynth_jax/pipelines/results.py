"""What the pipelines hand back, and how they work through a batch of files."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from unisynth_jax.audio.reading import Recording, read_recording
from unisynth_jax.audio.writing import check_writable
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines.batch import Job, PathLike, Result, run_jobs
from unisynth_jax.pipelines.rendering import Advance, Rendered

Sources = PathLike | Sequence[PathLike]


class Audio(NamedTuple):
    """`samples` has the source's shape. `semitones` has one shift for each voice in it."""

    samples: Float[np.ndarray, "samples *channels"]
    rate_hz: int
    semitones: tuple[float, ...]


@dataclasses.dataclass(frozen=True)
class Written:
    source: Path
    output: Path
    semitones: tuple[float, ...]


class BatchError(UnisynthError):
    """Some files failed, each with one of `errors`. The others are finished, and in `written`."""

    def __init__(self, errors: list[UnisynthError], written: list[Any]) -> None:
        super().__init__("\n".join(map(str, errors)))
        self.errors, self.written = errors, written


# Called with the share of the whole call that is done, and with each file as it is finished.
Progress = Callable[[float, Written | None], None]


def listed(sources: Sources) -> list[PathLike]:
    return [sources] if isinstance(sources, str | os.PathLike) else list(sources)


def as_audio(rendered: Rendered, *, like: np.ndarray) -> Audio:
    return Audio(
        rendered.array().reshape(np.shape(like)), rendered.source.rate_hz, rendered.semitones
    )


def finish_all(
    jobs: Sequence[Job],
    make: Callable[[Job, Advance], Result],
    progress: Callable[[float, Result | None], None] | None,
) -> list[Result]:
    """Finishes every good file before it raises for the bad ones."""
    report = progress or (lambda done, written: None)
    written: list[Result] = []
    errors: list[UnisynthError] = []

    def work(job: Job) -> Result:
        done = float(len(written) + len(errors))

        def advance(share: float) -> None:
            nonlocal done
            done += share
            report(done / len(jobs), None)

        return make(job, advance)

    for outcome in run_jobs(jobs, work):
        written += [outcome.result] if outcome.result else []
        errors += [outcome.error] if outcome.error else []
        report((len(written) + len(errors)) / len(jobs), outcome.result)
    if errors:
        raise BatchError(errors, written)
    return written


def write_all(
    jobs: Sequence[Job], make: Callable[[Recording, Advance], Rendered], progress: Progress | None
) -> list[Written]:
    """`finish_all` for jobs that make audio."""

    def write(job: Job, advance: Advance) -> Written:
        recording = read_recording(job.source)
        check_writable(job.output, recording.rate_hz, recording.channels)
        rendered = make(recording, advance)
        rendered.write(job.output)
        return Written(job.source, job.output, rendered.semitones)

    return finish_all(jobs, write, progress)
