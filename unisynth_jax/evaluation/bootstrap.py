"""95% intervals, from drawing the clips again with replacement. The draws are seeded."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

_DRAWS = 1000


@dataclasses.dataclass(frozen=True)
class Estimate:
    """There is no `interval` where there was only one thing to draw."""

    value: float
    interval: tuple[float, float] | None


def resampled(
    statistic: Callable[[Float[np.ndarray, " units"]], float], units: int, draws: int = _DRAWS
) -> Float[np.ndarray, " draws"]:
    """`statistic` takes the number of times that each unit was drawn."""
    rng = np.random.default_rng(0)
    counts = (np.bincount(rng.integers(units, size=units), minlength=units) for _ in range(draws))
    return np.array([statistic(each.astype(np.float64)) for each in counts])


def interval_of(drawn: Float[np.ndarray, " draws"]) -> tuple[float, float]:
    low, high = np.percentile(drawn, [2.5, 97.5])
    return float(low), float(high)


def estimate_mean(values: Sequence[float], weights: Sequence[float] | None = None) -> Estimate:
    array = np.array(values)
    shares = np.ones(len(array)) if weights is None else np.array(weights, np.float64)

    def mean(counts: Float[np.ndarray, " units"]) -> float:
        return float((counts * shares) @ array / (counts @ shares))

    interval = interval_of(resampled(mean, len(array))) if len(array) > 1 else None
    return Estimate(mean(np.ones(len(array))), interval)
