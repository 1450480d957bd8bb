"""How loud a recording is, and which of its frames hold the voice.

Levels are decibels below full scale, one for each mel frame.
"""

import dataclasses
from collections.abc import Iterator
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
_SOFTEST_NOTE_DB = 38.0
LONGEST_NOTE_S = 15.0
INAUDIBLE_DB = -75.0
_RUMBLE_SAMPLES = 331
# More would make a voice of the bleed in a stem's pauses.
_MOST_STEM_GAIN_DB = 12.0


def decibels(
    power: Float[np.ndarray, "*shape"], floor_db: float = SILENCE_DB
) -> Float[np.ndarray, "*shape"]:
    return 10 * np.log10(np.maximum(power, 10 ** (floor_db / 10)))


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
    """`background` frames are quiet and steady: room tone, but perhaps a soft held note.

    So they never count in a statistic, yet only the `pause` frames among them may be dropped.
    """

    level_db: float
    background: Bool[np.ndarray, " frames"]
    pause: Bool[np.ndarray, " frames"]


def gated_level_db(levels_db: Float[np.ndarray, " frames"]) -> float:
    """The mean power of the frames near it. The search starts high, so pauses never count."""
    ranked = np.sort(levels_db[levels_db > SILENCE_DB])[::-1]
    if not len(ranked):
        return SILENCE_DB
    # The loudest few frames may be a click.
    level_db = ranked[min(mels.frames_in(0.15), len(ranked) // 4)]
    for _ in range(4):
        level_db = decibels(np.mean(10 ** (ranked[ranked > level_db - 12] / 10)))
    return float(level_db)


def _lasts(
    levels_db: Float[np.ndarray, " frames"], *, seconds: float
) -> Bool[np.ndarray, " frames"]:
    """Frames outside any shorter event. The floor follows fades and steps in the room."""
    over_floor_db = levels_db - ndimage.grey_opening(levels_db, mels.frames_in(seconds))
    return ~ndimage.binary_propagation(over_floor_db > 10, mask=over_floor_db > 5)


def find_activity(levels_db: Float[np.ndarray, " frames"]) -> Activity:
    level_db = gated_level_db(levels_db)
    power = 10 ** (levels_db.astype(np.float64) / 10)
    steady_db = decibels(ndimage.convolve1d(power, np.full(11, 1 / 11)))
    background = _lasts(steady_db, seconds=2) & (steady_db < level_db - 12)
    runs = ndimage.label(background & _lasts(steady_db, seconds=LONGEST_NOTE_S))[0]
    outlasts_a_note = (runs > 0) & (np.bincount(runs)[runs] > mels.frames_in(LONGEST_NOTE_S))
    pause = background & (outlasts_a_note | (steady_db < level_db - _SOFTEST_NOTE_DB))
    pause |= levels_db <= max(level_db - _AUDIBLE_RANGE_DB, SILENCE_DB)
    return Activity(level_db, background | pause, pause)


def stem_gain_db(levels_db: Float[np.ndarray, " frames"]) -> float:
    """Toward the standard level, for the vocal of a mix that is at that level."""
    return min(STANDARD_DB - gated_level_db(levels_db), _MOST_STEM_GAIN_DB)


def active_frames(
    levels_db: Float[np.ndarray, " frames"], *, background: Bool[np.ndarray, " frames"]
) -> Bool[np.ndarray, " frames"]:
    """The frames that set all statistics, in audio at the standard level."""
    return ~background & (levels_db > STANDARD_DB - ACTIVE_RANGE_DB)


def without_rumble(audio: Spool) -> Iterator[Float[np.ndarray, " samples"]]:
    """Takes out DC and what lies under about 40 Hz, with no delay and no ringing into silence."""
    for start in range(0, len(audio), _BLOCK_SAMPLES):
        first = max(start - _RUMBLE_SAMPLES, 0)
        block = audio.read(first, min(start + _BLOCK_SAMPLES + _RUMBLE_SAMPLES, len(audio)))
        slow = ndimage.uniform_filter1d(
            ndimage.uniform_filter1d(block, _RUMBLE_SAMPLES), _RUMBLE_SAMPLES
        )
        yield (block - slow)[start - first :][:_BLOCK_SAMPLES]


def amplitude(gain_db: Any) -> Any:
    """The factor for a gain, or for an array of gains."""
    return 10 ** (gain_db / 20)
