"""How loud a recording is, and which of its frames hold the voice.

Levels are decibels below full scale, one for each mel frame.
"""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool

STANDARD_DB = -24.0
SILENCE_DB = -120.0

_BLOCK_SAMPLES = 4096 * mels.HOP_SAMPLES
ACTIVE_RANGE_DB = 25.0
_AUDIBLE_RANGE_DB = 60.0


def decibels(power: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    return 10 * np.log10(np.maximum(power, 10 ** (SILENCE_DB / 10)))


def _hop_moments(audio: Float[np.ndarray, " samples"]) -> Float[np.ndarray, "2 frames"]:
    hops = np.pad(audio, (0, -len(audio) % mels.HOP_SAMPLES)).reshape(-1, mels.HOP_SAMPLES)
    squares = np.einsum("ij,ij->i", hops, hops, dtype=np.float64) / mels.HOP_SAMPLES
    return np.stack([hops.mean(1, dtype=np.float64), squares])


def frame_levels_db(audio: Spool) -> Float[np.ndarray, " frames"]:
    """The variance over three hops, so that neither pitch periods nor a DC offset show."""
    moments = np.hstack([_hop_moments(block) for block in audio.blocks(_BLOCK_SAMPLES)])
    mean, square = ndimage.convolve1d(moments, [0.3, 0.4, 0.3])
    return decibels(square - mean**2).astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Activity:
    """`active` frames set all statistics. `audible` ones include breaths and quiet phrases.

    Frames under `room_db` may be room tone, so they are never active.
    """

    level_db: float
    room_db: float
    active: Bool[np.ndarray, " frames"]
    audible: Bool[np.ndarray, " frames"]


def _gated_level_db(levels_db: Float[np.ndarray, " frames"]) -> float:
    """The mean power of the frames near it. The search starts high, so pauses never count."""
    ranked = np.sort(levels_db[levels_db > SILENCE_DB])[::-1]
    if not len(ranked):
        return SILENCE_DB
    # The loudest few frames may be a click.
    level_db = ranked[min(mels.frames_in(0.15), len(ranked) // 4)]
    for _ in range(4):
        level_db = decibels(np.mean(10 ** (ranked[ranked > level_db - 12] / 10)))
    return float(level_db)


def find_activity(levels_db: Float[np.ndarray, " frames"]) -> Activity:
    level_db = _gated_level_db(levels_db)
    sounding = levels_db > SILENCE_DB
    if not sounding.any():
        return Activity(level_db, SILENCE_DB, sounding, sounding)
    floor_db = float(np.percentile(levels_db[sounding], 5))
    # A held note has no pause to measure the room in, hence the caps.
    room_db = max(min(floor_db + 8, level_db - 12), SILENCE_DB)
    active = levels_db > max(room_db, level_db - ACTIVE_RANGE_DB)
    steady_db = ndimage.uniform_filter1d(levels_db, 5)
    # Where pauses are gated to silence, the floor is the breaths: they stand out only locally.
    nearby_floor_db = ndimage.grey_opening(steady_db, mels.frames_in(1.5))
    threshold_db = np.minimum(floor_db + 7, nearby_floor_db + 12)
    audible = steady_db > np.clip(threshold_db, level_db - _AUDIBLE_RANGE_DB, level_db - 15)
    return Activity(level_db, room_db, active, (audible | active) & sounding)


def amplitude(gain_db: Any) -> Any:
    """The factor for a gain, or for an array of gains."""
    return 10 ** (gain_db / 20)
