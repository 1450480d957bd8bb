"""A stream's level and pauses, judged from its past alone."""

import dataclasses

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from unisynth_jax.audio import level, phrases, steps
from unisynth_jax.audio import mel as mels

_OVER_ROOM_DB = 10.0
# A steady tone above this is a note. A softer one is hum, unless the room was quieter before.
_LOUDEST_HUM_DB = -45.0
_MEMORY_FRAMES = mels.frames_in(10)
_PASSAGE_FRAMES = mels.frames_in(2)
_HEADROOM_DB = 12.0
_GATE_FRAMES = mels.frames_in(0.25)
_FADE_FRAMES = mels.frames_in(0.1)


@dataclasses.dataclass(frozen=True)
class Hearing:
    """`gains_db` bring a window to the standard level. `gate` falls from 1 to 0 in pauses."""

    gains_db: Float[np.ndarray, " frames"]
    active: Bool[np.ndarray, " frames"]
    gate: Float[np.ndarray, " frames"]


class LiveLevel:
    def __init__(self) -> None:
        self.gain_db = 0.0
        self._recorded_db = np.full(mels.frames_in(level.LONGEST_NOTE_S), level.SILENCE_DB)
        self._sounding = np.zeros(2 * steps.WINDOW_FRAMES, bool)
        self._voice_db = np.zeros(0, np.float32)

    def step(
        self,
        recorded_db: Float[np.ndarray, " frames"],
        *,
        voiced: Bool[np.ndarray, " frames"],
        tonal: Bool[np.ndarray, " frames"],
    ) -> Hearing:
        self._recorded_db = steps.advanced(self._recorded_db, recorded_db[steps.UNPLAYED])
        sounding = recorded_db > max(self._room_db() + _OVER_ROOM_DB, level.INAUDIBLE_DB)
        sounding |= voiced & (recorded_db > _LOUDEST_HUM_DB)
        self._sounding = steps.advanced(self._sounding, sounding[steps.UNPLAYED])
        if sounding[steps.UNPLAYED].any():
            self._follow(recorded_db, sounding)
        gains_db = self.gain_db + phrases.soft_note_lift_db(
            recorded_db + self.gain_db, tonal & sounding
        )
        near = ndimage.maximum_filter1d(self._sounding, 2 * _GATE_FRAMES + 1)
        gate = ndimage.convolve1d(near.astype(float), np.ones(_FADE_FRAMES)) / _FADE_FRAMES
        active = level.active_frames(recorded_db + self.gain_db, background=~sounding)
        return Hearing(gains_db.astype(np.float32), active, gate[-len(active) :])

    def _room_db(self) -> float:
        """The quietest moment. Digital silence says nothing of a room, and nor do its edges."""
        heard_db = np.where(self._recorded_db > level.SILENCE_DB, self._recorded_db, np.inf)
        return float(ndimage.maximum_filter1d(heard_db, 7).min())

    def _follow(
        self, recorded_db: Float[np.ndarray, " frames"], sounding: Bool[np.ndarray, " frames"]
    ) -> None:
        voice_db = np.append(self._voice_db, recorded_db[steps.UNPLAYED][sounding[steps.UNPLAYED]])
        played = len(self._voice_db) + sounding[steps.PLAYING].sum()
        self._voice_db = voice_db[:played][-_MEMORY_FRAMES:]
        gain_db = level.STANDARD_DB - level.gated_level_db(voice_db)
        loudest_db = ndimage.uniform_filter1d(voice_db[-_PASSAGE_FRAMES:], 9).max()
        gain_db += phrases.passage_lift_db(loudest_db + gain_db)
        # The level lags behind the first loud sound after soft ones.
        self.gain_db = float(min(gain_db, level.STANDARD_DB + _HEADROOM_DB - recorded_db.max()))
