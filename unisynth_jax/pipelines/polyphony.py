"""Whether a recording is one voice or music with chords."""

from typing import Literal, get_args

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.passages import find_passages
from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.chords import has_chords
from unisynth_jax.features.pitch import track_pitch
from unisynth_jax.models.transcriber import transcribe_audio

SourceKind = Literal["auto", "vocal", "music"]

_SAMPLED_FRAMES = mels.frames_in(30)
# A rough voice can seem to a transcriber to hold chords, but it has a clear pitch throughout.
_ONE_PITCH_SHARE = 0.85


def check_kind(kind: SourceKind) -> None:
    if kind not in get_args(SourceKind):
        raise UnisynthError(f"kind: expected auto, vocal or music, not {kind!r}")


def is_music(audio: Spool, kind: SourceKind = "auto") -> bool:
    """For mono audio at the mel's rate. A long recording is judged by pieces of it."""
    if kind != "auto":
        return kind == "music"
    sample = find_passages(audio, most_frames=_SAMPLED_FRAMES)
    if sample.is_silent or track_pitch(sample.audio).tonal[sample.active].mean() > _ONE_PITCH_SHARE:
        return False
    return has_chords(transcribe_audio(sample.audio), sample.active)
