"""The time grid of live conversion, in mel frames.

Each step hears `STEP_FRAMES` new frames, revises all that is not yet played, and plays the oldest
`STEP_FRAMES` of that. So all stages share one look-ahead, and their needs do not add up.
"""

import numpy as np
from jaxtyping import Shaped

STEP_FRAMES = 7
AHEAD_FRAMES = 13
UNPLAYED_FRAMES = STEP_FRAMES + AHEAD_FRAMES
# With the context before the unplayed frames.
WINDOW_FRAMES = 48

# In rows that end at the newest frame.
UNPLAYED = slice(-UNPLAYED_FRAMES, None)
PLAYING = slice(-UNPLAYED_FRAMES, -AHEAD_FRAMES)


def advanced(
    rows: Shaped[np.ndarray, "frames ..."], revised: Shaped[np.ndarray, "revised ..."]
) -> Shaped[np.ndarray, "frames ..."]:
    """`rows` one step later, ending in `revised`."""
    kept = rows[STEP_FRAMES:][: len(rows) - len(revised)]
    return np.concatenate([kept, revised], dtype=rows.dtype)
