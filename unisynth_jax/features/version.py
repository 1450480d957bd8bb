"""The acoustic version of music, its instruments and room, as a performer embedding.

It has a voice's width and begins, as a voice does, with the mean spectrum less its level, so
`reference.equalise` holds for it. Then come how tonal four registers are, how much each pair of
bands varies and how fast it falls, 0 where a voice has its voicing, and two numbers on dynamics.
"""

import numpy as np
from jaxtyping import Array, Bool, Float
from scipy import ndimage

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.passages import find_passages
from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import spectra
from unisynth_jax.features.reference import ENVELOPE_CENTRE, ENVELOPE_SPREAD, TRAIT_WEIGHTS

_MOST_FRAMES = mels.frames_in(300)
# Wide enough to blur the notes that happen to be played.
_BLUR_BANDS = 2.0
_FALL_FRAMES = 6
_REGISTERS = 4
# A note out of digital silence rises no further than one out of a quiet room.
_FLOOR_DB = -70


class Timbre:
    """What each frame says of the version, from music at the standard level."""

    def __init__(
        self, mel: Float[np.ndarray, "frames bands"], levels_db: Float[np.ndarray, " frames"]
    ) -> None:
        envelope = np.log(ndimage.gaussian_filter1d(np.exp(mel), _BLUR_BANDS, axis=1))
        self._level = (levels_db - level.STANDARD_DB) / mels.DB_PER_NEPER
        self._shape = (envelope - self._level[:, None] - ENVELOPE_CENTRE) / ENVELOPE_SPREAD
        self._valleys = (envelope - mel)[:, :64].reshape(len(mel), _REGISTERS, -1).mean(2)
        earlier = np.maximum(np.arange(len(mel)) - _FALL_FRAMES, 0)
        self._falls = np.maximum(envelope[earlier] - envelope, 0)[:, ::2]
        before = np.maximum(self._level[earlier], _FLOOR_DB / mels.DB_PER_NEPER)
        self._rises = np.maximum(self._level - before, 0)

    def version(self, frames: np.ndarray) -> Float[np.ndarray, " performer"]:
        shape = self._shape[frames]
        dynamics = [0, 2 * self._level[frames].std() - 1, 6 * self._rises[frames].mean() - 1]
        parts = [
            shape.mean(0),
            4 * self._valleys[frames].mean(0) - 1,
            4 * shape[:, ::2].std(0) - 1.5,
            6 * self._falls[frames].mean(0) - 1,
            dynamics,
        ]
        return np.concatenate(parts).astype(np.float32)


def is_version(performer: Float[Array, "batch performer"]) -> Bool[Array, " batch"]:
    """As against a voice, some of whose frames are always voiced."""
    return performer[:, -len(TRAIT_WEIGHTS)] == 0


def version_of(audio: Spool, name: str = "audio") -> Float[np.ndarray, " performer"]:
    """Of mono audio at the mel's rate, of any level and length. Messages call it `name`."""
    passages = find_passages(audio, most_frames=_MOST_FRAMES)
    if passages.is_silent:
        raise UnisynthError(f"{name}: is silent")
    return Timbre(spectra.mel_of(passages.audio), passages.levels_db).version(passages.active)
