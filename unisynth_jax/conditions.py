"""The one type that carries conditions, from the extractors and the data to the models."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, Float

# Models hear no difference between levels under this.
QUIETEST_DB = -60.0

# 88 keys, in onset and sustain planes, for General MIDI's 16 families, drums and any instrument.
ROLL_CHANNELS = 88 * 2 * 18
VOCAL_ONLY, WITH_INSTRUMENTS = np.eye(2, dtype=np.float32)

_Rows = Array | np.ndarray


class Conditions(NamedTuple):
    """What a model is told. All but `performer` and `data_type` have a row for each mel frame.

    `f0_hz` is 0 in unvoiced frames, and `level_db` is 0 at the recording's active level.
    Without a `roll` no instrument is scored, and without a `data_type` the audio is vocal only.
    Where instruments play, `level_db` is that of the whole and `voice_level_db` the vocal's.
    """

    f0_hz: Float[_Rows, "*batch frames"]
    periodicity: Float[_Rows, "*batch frames"]
    level_db: Float[_Rows, "*batch frames"]
    content: Float[_Rows, "*batch frames content"]
    ppg: Float[_Rows, "*batch frames phones"]
    hint: Float[_Rows, "*batch frames hint"] | None = None
    performer: Float[_Rows, "*batch performer"] | None = None
    roll: Float[_Rows, "*batch frames packed"] | None = None
    data_type: Float[_Rows, "*batch 2"] | None = None
    voice_level_db: Float[_Rows, "*batch frames"] | None = None

    @classmethod
    def of(cls, batch: Mapping[str, Any]) -> Self:
        """From a training batch, which holds only those that its model reads."""
        return cls._make(batch.get(name) for name in cls._fields)

    def map_frames(self, function: Any) -> Self:
        """Applies `function` to each array that runs over frames."""
        mapped = jax.tree.map(function, self._replace(performer=None, data_type=None))
        return mapped._replace(performer=self.performer, data_type=self.data_type)
