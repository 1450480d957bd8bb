"""The notes of a clip of music: from its score, or else from the transcriber."""

from collections.abc import Callable
from typing import NamedTuple

from etils import epath

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.stems import rest_of
from unisynth_jax.data.layouts import Clip
from unisynth_jax.data.published_music import read_score
from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.notes import Notes

Transcribe = Callable[[Spool], Notes]

# A score whose last note begins later than this after the audio's end is not of this performance.
_MOST_OVERHANG_S = 1.0


class Labels(NamedTuple):
    """On the clip's own timeline."""

    notes: Notes
    model_labelled: bool


def label(
    root: epath.Path,
    clip: Clip,
    audio: Spool,
    vocal: Spool | None,
    complain: Callable[[UnisynthError], None],
    transcribe: Transcribe,
) -> Labels:
    """A score that cannot be used goes to `complain`, and the clip is transcribed instead."""
    try:
        if clip.scores:
            notes = Notes.join(read_score(root, path) for path in clip.scores)
            if notes.onset_s[-1] <= (seconds := len(audio) / mels.RATE_HZ) + _MOST_OVERHANG_S:
                return Labels(notes, model_labelled=False)
            raise UnisynthError(
                f"{root / clip.scores[0]}: lasts {notes.seconds:.1f} s and its audio "
                f"{seconds:.1f} s, so it is not aligned with it"
            )
    except UnisynthError as error:
        complain(error)
    # The singer is told by pitch and phones, and has no place in the roll.
    band = audio if vocal is None else rest_of(audio, vocal)[0]
    return Labels(transcribe(band), model_labelled=True)
