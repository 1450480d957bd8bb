"""The one type that carries conditions, from the extractors and the data to the models."""

from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Array, Float

# Models hear no difference between levels under this.
QUIETEST_DB = -60.0

_Rows = Array | np.ndarray


class Conditions(NamedTuple):
    """What a model is told. All but `performer` have a row for each mel frame.

    `f0_hz` is 0 in unvoiced frames, and `level_db` is 0 at the recording's active level.
    """

    f0_hz: Float[_Rows, "*batch frames"]
    periodicity: Float[_Rows, "*batch frames"]
    level_db: Float[_Rows, "*batch frames"]
    content: Float[_Rows, "*batch frames content"]
    ppg: Float[_Rows, "*batch frames phones"]
    hint: Float[_Rows, "*batch frames hint"] | None = None
    performer: Float[_Rows, "*batch performer"] | None = None

    def map_frames(self, function: Any) -> Self:
        """Applies `function` to each array that runs over frames."""
        mapped = jax.tree.map(function, self._replace(performer=None))
        return mapped._replace(performer=self.performer)
