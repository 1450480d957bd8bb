"""`unisynth transcribe`: the notes of a recording, as a MIDI file."""

from collections.abc import Callable
from pathlib import Path

from unisynth_jax.audio.channels import whole_sound
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.transcriber import Transcriber
from unisynth_jax.models.transcriber_notes import THRESHOLD
from unisynth_jax.pipelines.batch import PathLike, check_output
from unisynth_jax.scores.midi import write_midi
from unisynth_jax.scores.notes import Notes


def transcribe(
    source: PathLike,
    output: PathLike | None = None,
    *,
    model: PathLike | None = None,
    threshold: float | None = None,
    overwrite: bool = False,
    progress: Callable[[float], None] = lambda done: None,
) -> Notes:
    """Finds the notes of a recording, with their instrument families and velocities.

    Args:
        source: An audio file.
        output: A `.mid` file to write them to, if any.
        model: A transcriber that `export` saved; the shipped one by default.
        threshold: How sure an onset must be, between 0 and 1. A lower one finds more notes.
        overwrite: Whether an existing output may be replaced. The source never is.
        progress: Called with the share that is done.
    """
    if threshold is not None and not 0 < threshold < 1:
        raise UnisynthError(f"threshold: must lie between 0 and 1, not {threshold}")
    if output is not None:
        check_output(output, overwrite=overwrite, inputs=[source])
        if Path(output).suffix.lower() not in (".mid", ".midi"):
            raise UnisynthError(f"{output}: must end in .mid or .midi")
    transcriber = Transcriber.load() if model is None else Transcriber.load(Path(model))
    audio = whole_sound(read_recording(source))
    notes = transcriber.transcribe(audio, threshold=threshold or THRESHOLD, progress=progress)
    if output is not None:
        write_midi(notes, output)
    return notes
