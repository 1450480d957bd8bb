"""Fuzzy expectation-maximisation: Algorithm 1 of the dysarthria paper.

The last cluster is the normal one. Its centre is the mean of normal speech, and never moves.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy import special
from scipy.spatial.distance import cdist

_Points = Float[np.ndarray, "points channels"]
_Centres = Float[np.ndarray, "clusters channels"]
_Memberships = Float[np.ndarray, "points clusters"]

FUZZINESS = 2.0
# With m = 2 and many channels, all centres would fall on the mean.
_AXES = 4
_STARTS = 8


class Fit(NamedTuple):
    """`objectives` has the sum of `membership ** m * distance ** 2` after each E-step."""

    centres: _Centres
    memberships: _Memberships
    objectives: list[float]


def memberships_of(points: _Points, centres: _Centres, fuzziness: float) -> _Memberships:
    """The E-step: `1 / sum_k (d_ij / d_ik) ** (2 / (m - 1))`."""
    squares = np.maximum(cdist(points, centres, "sqeuclidean"), np.finfo(float).tiny)
    return special.softmax(-np.log(squares) / (fuzziness - 1), axis=1)


def fit(
    points: _Points,
    normal_centre: Float[np.ndarray, " channels"],
    *,
    clusters: int,
    rng: np.random.Generator,
    fuzziness: float = FUZZINESS,
    tolerance: float = 1e-6,
    most_rounds: int = 1000,
) -> Fit:
    """The other centres begin at random points, and stop once they move less than `tolerance`."""
    centres = np.vstack([rng.choice(points, clusters - 1, replace=False), normal_centre])
    objectives, moved = [], np.inf
    while True:
        memberships = memberships_of(points, centres, fuzziness)
        weights = memberships**fuzziness
        objectives.append(float((weights * cdist(points, centres, "sqeuclidean")).sum()))
        if moved < tolerance or len(objectives) > most_rounds:
            return Fit(centres, memberships, objectives)
        totals = weights.sum(0)[:, None]
        means = np.divide(weights.T @ points, totals, out=centres.copy(), where=totals > 0)
        means[-1] = normal_centre
        centres, moved = means, float(np.linalg.norm(means - centres))


class Clusters(NamedTuple):
    """Fuzzy clusters on the principal axes of standardised summaries of utterances."""

    mean: Float[np.ndarray, " channels"]
    axes: Float[np.ndarray, "channels axes"]
    centres: Float[np.ndarray, "clusters axes"]

    @classmethod
    def fit(cls, disordered: _Points, normal: _Points, *, clusters: int, seed: int) -> Self:
        """The best of a few random starts."""
        both = np.vstack([disordered, normal]).astype(np.float64)
        mean, spread = both.mean(0), both.std(0) + 1e-6
        axes = np.linalg.svd((both - mean) / spread, full_matrices=False)[2][:_AXES].T
        axes, rng = axes / spread[:, None], np.random.default_rng(seed)
        points, centre = (disordered - mean) @ axes, (normal.mean(0) - mean) @ axes
        fits = (fit(points, centre, clusters=clusters, rng=rng) for _ in range(_STARTS))
        return cls(mean, axes, min(fits, key=lambda each: each.objectives[-1]).centres)

    def memberships(self, summaries: _Points) -> _Memberships:
        return memberships_of((summaries - self.mean) @ self.axes, self.centres, FUZZINESS)

    def is_normal(self, summary: Float[np.ndarray, " channels"]) -> bool:
        """Whether its normal membership is larger than every other."""
        return bool(self.memberships(summary[None]).argmax() == len(self.centres) - 1)
