"""The best path through a left-to-right graph, in time and memory that are linear in the frames."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

# Only this many states are followed at a time, around the best one.
BAND_STATES = 1024
_BLOCK_FRAMES = 64

Scores = Callable[[slice, slice], Float[np.ndarray, "frames states"]]


def best_path(
    origins: Int[np.ndarray, "states ways"],
    costs: Float[np.ndarray, "states ways"],
    scores: Scores,
    frames: int,
) -> Int[np.ndarray, " frames"] | None:
    """Each frame's state, or None if the frames are too few to reach the end.

    A state is entered from one of its `origins`, at that way's cost. The path is in the first
    state before the first frame, and in the last after the last. `scores` gives the log likelihood
    of some frames in some states.
    """
    states, blocks = len(origins), []
    total = np.full(states, -np.inf)
    total[0], band = 0, slice(0, 1)
    for start in range(0, frames, _BLOCK_FRAMES):
        best = band.start + int(total[band].argmax())
        first = max(min(best - BAND_STATES // 2, states - BAND_STATES), band.start)
        total[band.start : first] = -np.inf
        band = slice(first, min(first + BAND_STATES, states))
        rows = scores(slice(start, min(start + _BLOCK_FRAMES, frames)), band)
        ways = np.empty(rows.shape, np.min_scalar_type(origins.shape[1]))
        own_origins, own_costs, numbers = origins[band], costs[band], np.arange(rows.shape[1])
        for row, way in zip(rows, ways, strict=True):
            entries = total[own_origins] - own_costs
            way[:] = entries.argmax(1)
            total[band] = entries[numbers, way] + row
        blocks += [(first, way) for way in ways]
    endings = total[origins[-1]] - costs[-1]
    if endings.max() == -np.inf:
        return None
    path, state = np.empty(frames, int), origins[-1, endings.argmax()]
    for frame in reversed(range(frames)):
        first, way = blocks[frame]
        path[frame], state = state, origins[state, way[state - first]]
    return path
