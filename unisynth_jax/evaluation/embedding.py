"""The default embedding for FAD: wav2vec2's early layers over a second, five times a second."""

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from unisynth_jax.audio import mel as mels
from unisynth_jax.features.content import Projection

NAME = "wav2vec2-early"
WINDOW_FRAMES = mels.frames_in(1)
_HOP_FRAMES = mels.frames_in(0.2)


def pooled(frames: Float[np.ndarray, "frames channels"]) -> Float[np.ndarray, "rows channels"]:
    """Less than a second gives one row."""
    windows = sliding_window_view(frames, min(WINDOW_FRAMES, len(frames)), axis=0)
    return windows[::_HOP_FRAMES].mean(-1)


def fit_embedding(seconds: Float[np.ndarray, "seconds colour"], *, channels: int) -> Projection:
    """The main axes of real voices, scaled so that their variances sum to 1."""
    variances, axes = np.linalg.eigh(np.cov(seconds.T))
    matrix = axes[:, ::-1][:, :channels] / np.sqrt(variances[-channels:].sum())
    return {"mean": seconds.mean(0), "matrix": matrix}
