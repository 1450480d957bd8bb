"""Any file as every metric hears it: mono, at the mel's rate and the standard level."""

import dataclasses
from pathlib import Path

import numpy as np
from jaxtyping import Bool

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.channels import at_mel_rate, plan_channels
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.store import voice_file

_INAUDIBLE_DB = -75
_LEAST_SOUND_S = 0.1
_BLOCK_SAMPLES = 1 << 18


@dataclasses.dataclass(frozen=True)
class Sound:
    """Pauses stay, so that an output's frames line up with its source's. They are not `active`."""

    audio: Spool
    active: Bool[np.ndarray, " frames"]

    @property
    def seconds(self) -> float:
        return len(self.audio) / mels.RATE_HZ

    @property
    def is_silent(self) -> bool:
        return bool(self.active.sum() < mels.frames_in(_LEAST_SOUND_S))


def _mono(path: Path) -> Spool:
    if path.suffix.lower() == voice_file.SUFFIX:
        return Spool.of(voice_file.read_voice(path).audio.astype(np.float32))
    recording = read_recording(path)
    (track,) = plan_channels(recording, "mix")
    return at_mel_rate(recording, track)


def read_sound(path: Path) -> Sound:
    """From an audio file or a saved voice."""
    audio = Spool.from_blocks(level.without_rumble(_mono(path)))
    levels_db = level.frame_levels_db(audio)
    activity = level.find_activity(levels_db)
    gain_db = level.STANDARD_DB - activity.level_db
    active = level.active_frames(levels_db + gain_db, background=activity.background)
    blocks = (block * level.amplitude(gain_db) for block in audio.blocks(_BLOCK_SAMPLES))
    return Sound(Spool.from_blocks(blocks), active & (activity.level_db > _INAUDIBLE_DB))
