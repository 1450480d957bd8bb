"""Whether a recording is one voice or music with chords."""

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.passages import find_passages
from unisynth_jax.audio.spool import Spool
from unisynth_jax.features.chords import has_chords
from unisynth_jax.models.transcriber import transcribe_audio

_SAMPLED_FRAMES = mels.frames_in(40)


def is_music(audio: Spool) -> bool:
    """For mono audio at the mel's rate. A long recording is judged by pieces of it."""
    sample = find_passages(audio, most_frames=_SAMPLED_FRAMES)
    return not sample.is_silent and has_chords(transcribe_audio(sample.audio), sample.active)
