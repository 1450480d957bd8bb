"""Music at the standard level. Unlike speech, it keeps its dynamics, its rests and its decays."""

import dataclasses

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from unisynth_jax.audio import level
from unisynth_jax.audio.phrases import MARGIN_FRAMES, Phrases, spread_evenly
from unisynth_jax.audio.spool import Spool

_SOFTEST_DB = level.STANDARD_DB - 35
_SILENT_DB = level.STANDARD_DB - 65


def sounding(levels_db: Float[np.ndarray, " frames"]) -> Bool[np.ndarray, " frames"]:
    """The frames that set all statistics, in music at the standard level."""
    return levels_db > min(_SOFTEST_DB, np.median(levels_db) - 1)


def find_passages(
    recorded: Spool, *, most_frames: int | None = None, margins: bool = False
) -> Phrases:
    """One gain for the whole recording, and no cut but in silence.

    `margins` reach past its ends, so that a result's fades spare the first and last notes.
    """
    recorded_db = level.frame_levels_db(Spool.from_blocks(level.without_rumble(recorded)))
    gain_db = level.STANDARD_DB - level.find_activity(recorded_db).level_db
    margin = MARGIN_FRAMES * margins
    recorded_db = np.pad(recorded_db, margin, constant_values=level.SILENCE_DB)
    heard = ndimage.maximum_filter1d(recorded_db + gain_db > _SILENT_DB, 2 * MARGIN_FRAMES + 1)
    (places,) = np.nonzero(heard)
    places = places[spread_evenly(len(places), most_frames=most_frames or len(places))]
    recorded_db = recorded_db[places]
    levels_db = np.where(recorded_db > level.SILENCE_DB, recorded_db + gain_db, recorded_db)
    gains_db = np.full(len(places), gain_db)
    plan = Phrases(Spool(), places - margin, recorded_db, gains_db, levels_db, sounding(levels_db))
    return dataclasses.replace(plan, audio=plan.alike(recorded))
