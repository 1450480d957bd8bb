"""A recording without its long pauses, so that they cost nothing and change nothing."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import ndimage

from unisynth_jax.audio import gain, level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool

MARGIN_FRAMES = mels.frames_in(0.3)

_FADE_FRAMES = mels.frames_in(0.1)
_BLOCK_FRAMES = 2048
_MOST_LIFT_DB = 30.0
_HELD_FRAMES = mels.frames_in(0.25)
_SOFT_NOTE_DB = 6.0


def spread_evenly(frames: int, *, most_frames: int) -> Int[np.ndarray, " kept"]:
    """All frame numbers, or if they are too many, ten-second pieces from first to last."""
    if frames <= most_frames:
        return np.arange(frames)
    piece = int(10 * mels.FRAME_RATE_HZ)
    starts = np.linspace(0, frames - piece, most_frames // piece, dtype=int)
    return (starts[:, None] + np.arange(piece)).ravel()


def passage_lift_db(loudest_db: Float[np.ndarray, "*frames"]) -> Float[np.ndarray, "*frames"]:
    return np.clip(level.STANDARD_DB - 2 - loudest_db, 0, _MOST_LIFT_DB)


def soft_note_lift_db(
    levels_db: Float[np.ndarray, " frames"], tonal: Bool[np.ndarray, " frames"]
) -> Float[np.ndarray, " frames"]:
    """Only its pitch tells a soft held note from room tone, which is how a model hears it."""
    held = ndimage.binary_opening(tonal, np.ones(_HELD_FRAMES))
    lift_db = held * np.clip(level.STANDARD_DB - _SOFT_NOTE_DB - levels_db, 0, _MOST_LIFT_DB)
    return ndimage.uniform_filter1d(lift_db, 7)


def _lift_db(
    levels_db: Float[np.ndarray, " frames"], background: Bool[np.ndarray, " frames"]
) -> Float[np.ndarray, " frames"]:
    """Raises whole quiet passages, which a model would otherwise take for pauses."""
    nearby = mels.frames_in(3)
    loudest_db = ndimage.maximum_filter1d(ndimage.uniform_filter1d(levels_db, 9), nearby)
    lift_db = passage_lift_db(loudest_db)
    lift_db *= ndimage.maximum_filter1d(~background, nearby)
    return ndimage.uniform_filter1d(lift_db, mels.frames_in(0.4))


def _near(marked: Bool[np.ndarray, " frames"], reach: int) -> Bool[np.ndarray, " padded"]:
    """Frames within `reach` of a marked one, with room for a margin past each end."""
    return ndimage.maximum_filter1d(np.pad(marked, MARGIN_FRAMES), 2 * reach + 1)


def _gathered(
    recorded: Spool, places: Int[np.ndarray, " frames"], gains_db: Float[np.ndarray, " frames"]
) -> Spool:
    hop = mels.HOP_SAMPLES
    joined = Spool.from_blocks(
        recorded.read(places[run][0] * hop, (places[run][-1] + 1) * hop) for run in runs_of(places)
    )
    return Spool.from_blocks(gain.apply(joined, level.amplitude(gains_db), hop=hop))


@dataclasses.dataclass(frozen=True)
class Phrases:
    """Mono audio at the mel's rate and the standard level: each phrase with its margins.

    `places` are the frames of the recording that it came from; margins may lie outside it.
    `recorded_db` are their levels there, and `levels_db` their levels here, after `gains_db`.
    """

    audio: Spool
    places: Int[np.ndarray, " frames"]
    recorded_db: Float[np.ndarray, " frames"]
    gains_db: Float[np.ndarray, " frames"]
    levels_db: Float[np.ndarray, " frames"]
    active: Bool[np.ndarray, " frames"]

    @classmethod
    def find(cls, recorded: Spool, *, most_frames: int | None = None) -> Self:
        """Past `most_frames`, it keeps pieces that are spread evenly over the recording."""
        recorded = Spool.from_blocks(level.without_rumble(recorded))
        recorded_db = level.frame_levels_db(recorded)
        activity = level.find_activity(recorded_db)
        (kept,) = np.nonzero(
            _near(~activity.background, MARGIN_FRAMES) | _near(~activity.pause, _FADE_FRAMES)
        )
        kept = kept[spread_evenly(len(kept), most_frames=most_frames or len(kept))]
        recorded_db = np.pad(recorded_db, MARGIN_FRAMES, constant_values=level.SILENCE_DB)[kept]
        background = np.pad(activity.background, MARGIN_FRAMES, constant_values=True)[kept]
        places = kept - MARGIN_FRAMES
        gain_db = level.STANDARD_DB - activity.level_db
        gains_db = gain_db + _lift_db(recorded_db + gain_db, background)
        audio = _gathered(recorded, places, gains_db)
        levels_db = np.where(recorded_db > level.SILENCE_DB, recorded_db + gains_db, recorded_db)
        active = level.active_frames(levels_db, background=background)
        return cls(audio, places, recorded_db, gains_db, levels_db, active)

    def __len__(self) -> int:
        return len(self.places)

    @property
    def is_silent(self) -> bool:
        return not (self.recorded_db > level.INAUDIBLE_DB).any()

    def alike(self, stem: Spool) -> Spool:
        """A stem of the recording, with the same cuts and gains."""
        return _gathered(Spool.from_blocks(level.without_rumble(stem)), self.places, self.gains_db)

    def with_soft_notes_lifted(self, tonal: Bool[np.ndarray, " frames"]) -> Self:
        lift_db = soft_note_lift_db(self.levels_db, tonal)
        blocks = gain.apply(self.audio, level.amplitude(lift_db), hop=mels.HOP_SAMPLES)
        return dataclasses.replace(
            self,
            audio=Spool.from_blocks(blocks),
            gains_db=self.gains_db + lift_db,
            levels_db=self.levels_db + lift_db,
        )

    def faded_edges(self) -> Float[np.ndarray, " frames"]:
        """Gains that fall to 0 where a phrase meets a pause that was cut."""
        cuts = np.flatnonzero(np.diff(self.places) > 1)
        inside = np.ones(len(self), bool)
        inside[[0, -1, *cuts, *(cuts + 1)]] = False
        return np.minimum(ndimage.distance_transform_cdt(inside) / _FADE_FRAMES, 1)

    def restore(self, audio: Spool, *, frames: int) -> Iterator[Float[np.ndarray, " samples"]]:
        """Puts audio on this timeline back on the recording's, with silence in the pauses."""
        for start in range(0, frames, _BLOCK_FRAMES):
            stop = min(start + _BLOCK_FRAMES, frames)
            first, last = np.searchsorted(self.places, [start, stop])
            hops = np.zeros((stop - start, mels.HOP_SAMPLES), np.float32)
            samples = audio.read(first * mels.HOP_SAMPLES, last * mels.HOP_SAMPLES)
            hops[self.places[first:last] - start] = samples.reshape(-1, mels.HOP_SAMPLES)
            yield hops.reshape(-1)


def runs_of(places: Int[np.ndarray, " frames"]) -> list[slice]:
    """Stretches of consecutive frames, none longer than a block."""
    cuts = np.flatnonzero(np.diff(places) != 1) + 1
    starts = np.union1d(cuts, np.arange(0, len(places), _BLOCK_FRAMES))
    return [slice(*pair) for pair in itertools.pairwise([*starts, len(places)])]
