"""Fréchet audio distance (Kilgour et al. 2019; the paper's section 4.2.3)."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from unisynth_jax.evaluation.bootstrap import Estimate, interval_of, resampled

# With fewer, much of the distance is the error of the covariances, which shrinks as rows are added.
ROWS_PER_CHANNEL = 10

_MOST_GROUPS = 40
_DRAWS = 200

Rows = Float[np.ndarray, "_rows channels"]
# The sum of [1, row] times its transpose, which holds the count, the sum and the scatter.
Moments = Float[np.ndarray, "channels+1 channels+1"]


def moments_of(clips: Iterable[Rows]) -> Moments:
    widened = (np.hstack([np.ones((len(rows), 1)), rows]) for rows in clips)
    return functools.reduce(np.add, (rows.T @ rows for rows in widened))


@dataclasses.dataclass(frozen=True)
class Gaussian:
    rows: int
    mean: Float[np.ndarray, " channels"]
    covariance: Float[np.ndarray, "channels channels"]

    @classmethod
    def of(cls, moments: Moments) -> "Gaussian":
        rows, mean = moments[0, 0], moments[0, 1:] / moments[0, 0]
        scatter = moments[1:, 1:] - rows * np.outer(mean, mean)
        return cls(round(rows), mean, scatter / max(rows - 1, 1))

    @functools.cached_property
    def root(self) -> Float[np.ndarray, "channels channels"]:
        values, vectors = np.linalg.eigh(self.covariance)
        return vectors * np.sqrt(values.clip(0))


def frechet_distance(made: Gaussian, real: Gaussian) -> float:
    """Through symmetric matrices, so that it stays real when a covariance is singular."""
    shared = np.sqrt(np.linalg.eigvalsh(real.root.T @ made.covariance @ real.root).clip(0)).sum()
    spreads = np.trace(made.covariance) + np.trace(real.covariance) - 2 * shared
    return max(float(np.sum((made.mean - real.mean) ** 2) + spreads), 0.0)


def in_groups(clips: Sequence[Path]) -> list[Sequence[Path]]:
    """What the bootstrap draws: single clips, or past a few dozen, groups of them."""
    return [clips[first::_MOST_GROUPS] for first in range(min(len(clips), _MOST_GROUPS))]


def estimate_fad(groups: Sequence[Moments], real: Gaussian) -> Estimate:
    stacked = np.stack(groups)

    def distance(counts: Float[np.ndarray, " groups"]) -> float:
        return frechet_distance(Gaussian.of(np.tensordot(counts, stacked, 1)), real)

    value = distance(np.ones(len(groups)))
    if len(groups) < 2:
        return Estimate(value, None)
    # A draw repeats clips, which always adds distance. So only the draws' spread is kept.
    drawn = resampled(distance, len(groups), _DRAWS)
    return Estimate(value, interval_of((drawn - np.median(drawn) + value).clip(0)))
