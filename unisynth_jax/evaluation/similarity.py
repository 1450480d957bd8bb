"""Performer similarity: the cosine of two voiceprints.

A voiceprint is the mean and the deviation of wav2vec2's early layers, on the directions that best
tell performers apart (linear discriminant analysis).
"""

from collections.abc import Sequence

import numpy as np
import scipy.linalg
from jaxtyping import Bool, Float

from unisynth_jax.features.content import Projection

# The mean of the colour over the active frames, and its mean square.
ColourMoments = Float[np.ndarray, "*clips 2 colour"]


def _statistics(moments: ColourMoments) -> Float[np.ndarray, "*clips wide"]:
    mean, square = np.moveaxis(moments, -2, 0)
    return np.concatenate([mean, np.sqrt((square - mean**2).clip(0))], axis=-1)


def voiceprint(moments: ColourMoments, projection: Projection) -> Float[np.ndarray, "*clips print"]:
    """Of unit length."""
    projected = (_statistics(moments) - projection["mean"]) @ projection["matrix"]
    return projected / np.linalg.norm(projected, axis=-1, keepdims=True)


def cosine(one: Float[np.ndarray, " print"], other: Float[np.ndarray, " print"]) -> float:
    return float(np.clip(one @ other / (np.linalg.norm(one) * np.linalg.norm(other)), -1, 1))


def fit_voiceprints(
    performers: Sequence[ColourMoments], *, channels: int, ridge: float
) -> Projection:
    """From several excerpts of each performer. `ridge` is a share of the mean variance in one."""
    statistics = [_statistics(each.astype(np.float64)) for each in performers]
    centres = np.array([each.mean(0) for each in statistics])
    within = np.concatenate([each - each.mean(0) for each in statistics])
    spread = within.T @ within / len(within)
    spread[np.diag_indices_from(spread)] += ridge * spread.diagonal().mean()
    # Once one performer's spread is a sphere, the best directions are the centres' main axes.
    lower = scipy.linalg.cholesky(spread, lower=True)
    sphered = scipy.linalg.solve_triangular(lower, (centres - centres.mean(0)).T, lower=True)
    axes = np.linalg.svd(sphered, full_matrices=False)[0][:, :channels]
    return {
        "mean": centres.mean(0),
        "matrix": scipy.linalg.solve_triangular(lower.T, axes, lower=False),
    }


def equal_error_rate(
    scores: Float[np.ndarray, " trials"], same: Bool[np.ndarray, " trials"]
) -> float:
    """At the threshold that rejects as large a share of `same` trials as it accepts of others."""
    same = same[np.argsort(scores)]
    rejected, accepted = np.cumsum(same) / same.sum(), 1 - np.cumsum(~same) / np.sum(~same)
    closest = np.abs(rejected - accepted).argmin()
    return float(rejected[closest] + accepted[closest]) / 2
