"""`unisynth transcribe`: the notes of recordings, as MIDI files."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import Real

from unisynth_jax.audio.channels import whole_sound
from unisynth_jax.audio.reading import Recording, read_recording, recording_from_array
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.transcriber import Transcriber
from unisynth_jax.models.transcriber_notes import THRESHOLD
from unisynth_jax.pipelines import results
from unisynth_jax.pipelines.batch import Job, PathLike, plan_jobs
from unisynth_jax.pipelines.rendering import Advance
from unisynth_jax.scores.midi import write_midi
from unisynth_jax.scores.notes import Notes


@dataclasses.dataclass(frozen=True)
class Transcribed:
    source: Path
    output: Path
    notes: Notes


def _check_name(output: Path) -> None:
    if output.suffix.lower() not in (".mid", ".midi"):
        raise UnisynthError(f"{output}: must end in .mid or .midi")


def _listener(
    model: PathLike | None, threshold: float | None
) -> Callable[[Recording, Advance], Notes]:
    if threshold is not None and not 0 < threshold < 1:
        raise UnisynthError(f"threshold: must lie between 0 and 1, not {threshold}")
    transcriber = Transcriber.load() if model is None else Transcriber.load(Path(model))
    return lambda recording, advance: transcriber.transcribe(
        whole_sound(recording), threshold=threshold or THRESHOLD, advance=advance
    )


def transcribe(
    sources: results.Sources,
    output: PathLike,
    *,
    model: PathLike | None = None,
    threshold: float | None = None,
    overwrite: bool = False,
    progress: Callable[[float, Transcribed | None], None] | None = None,
) -> list[Transcribed]:
    """Finds the notes of files or folders, with their instrument families and velocities.

    Args:
        sources: A file or a folder, or a list of them.
        output: A `.mid` file for one source file, and else a folder that gets each `NAME.mid`.
        model: A transcriber that `export` saved; the shipped one by default.
        threshold: How sure an onset must be, between 0 and 1. A lower one finds more notes.
        overwrite: Whether an existing output may be replaced. An input never may.
        progress: Called with the share that is done, and with each file once it is written.

    Raises:
        UnisynthError: For bad input. It is a `BatchError` if files failed while being read.
    """
    jobs = plan_jobs(
        results.listed(sources), output, overwrite=overwrite, suffix=".mid", check_name=_check_name
    )
    listen = _listener(model, threshold)

    def write(job: Job, advance: Advance) -> Transcribed:
        notes = listen(read_recording(job.source), advance)
        write_midi(notes, job.output)
        return Transcribed(job.source, job.output, notes)

    return results.finish_all(jobs, write, progress)


def transcribe_array(
    samples: Real[np.ndarray, "samples *channels"],
    rate_hz: int,
    *,
    model: PathLike | None = None,
    threshold: float | None = None,
) -> Notes:
    """`transcribe` for samples in memory, of shape `[samples]` or `[samples, channels]`."""
    return _listener(model, threshold)(recording_from_array(samples, rate_hz), lambda share: None)
