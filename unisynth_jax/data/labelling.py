"""The notes of a clip of music: from its score, or else from the transcriber."""

import csv
import io
import posixpath
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from etils import epath

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.stems import rest_of
from unisynth_jax.data.layouts import Clip
from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores import reading
from unisynth_jax.scores.notes import USUAL_VELOCITY, Notes
from unisynth_jax.store.locations import readable

_MUSICNET_RATE_HZ = 44100
_MUSICNET_COLUMNS = ("start_time", "end_time", "note", "instrument")
_BASS_CLASS = 4
# A score whose last note begins later than this after the audio's end is not of this performance.
_MOST_OVERHANG_S = 1.0


class Labels(NamedTuple):
    """On the clip's own timeline."""

    notes: Notes
    model_labelled: bool


def _musicnet_notes(path: Path) -> Notes:
    """Its times count samples, its programs count from 1, and it has no velocities."""
    content = reading.read_limited(path, reading.MAX_XML_BYTES)
    try:
        table = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""))
        rows = [[int(row[name]) for name in _MUSICNET_COLUMNS] for row in table]
        start, end, pitch, instrument = np.array(rows, np.int32).reshape(-1, 4).T
    except (ValueError, KeyError, TypeError, OverflowError, csv.Error) as error:
        raise UnisynthError(
            f"{path}: not MusicNet's labels, with whole numbers under a first row that names "
            f"{', '.join(_MUSICNET_COLUMNS)}"
        ) from error
    columns = [start / _MUSICNET_RATE_HZ, end / _MUSICNET_RATE_HZ, pitch, USUAL_VELOCITY]
    columns += [np.clip(instrument - 1, 0, 127), False]
    return reading.checked(Notes(*columns), str(path))


def _score(root: epath.Path, path: str, *, is_stem: bool) -> Notes:
    with readable(root / path) as file:
        notes = _musicnet_notes(file) if file.suffix == ".csv" else reading.read_notes(file)
    # Slakh's basses are written an octave above what they play.
    return notes.replace(pitch=notes.pitch - 12 * (notes.classes == _BASS_CLASS) * is_stem)


def label(
    root: epath.Path,
    clip: Clip,
    audio: Spool,
    vocal: Spool | None,
    complain: Callable[[UnisynthError], None],
) -> Labels:
    """A score that cannot be used goes to `complain`, and the clip is transcribed instead."""
    try:
        if clip.scores:
            are_stems = posixpath.dirname(clip.scores[0]) == posixpath.join(
                posixpath.dirname(clip.path), "MIDI"
            )
            notes = Notes.join(_score(root, path, is_stem=are_stems) for path in clip.scores)
            if notes.onset_s[-1] <= (seconds := len(audio) / mels.RATE_HZ) + _MOST_OVERHANG_S:
                return Labels(notes, model_labelled=False)
            raise UnisynthError(
                f"{root / clip.scores[0]}: lasts {notes.seconds:.1f} s and its audio "
                f"{seconds:.1f} s, so it is not aligned with it"
            )
    except UnisynthError as error:
        complain(error)
    from unisynth_jax.models import transcriber

    # The singer is told by pitch and phones, and has no place in the roll.
    band = audio if vocal is None else rest_of(audio, vocal)[0]
    return Labels(transcriber.transcribe_audio(band), model_labelled=True)
