"""Distances between phonetic posteriorgrams, frame by frame (the paper's section 4.2.5).

Both run from 0, for equal posteriors, to 1, for posteriors with no phone in common.
"""

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import rel_entr

Posteriors = Float[np.ndarray, "_frames phones"]


def jensen_shannon(one: Posteriors, other: Posteriors) -> Float[np.ndarray, " _frames"]:
    """The divergence in bits, not its square root."""
    middle = (one + other) / 2
    return (rel_entr(one, middle) + rel_entr(other, middle)).sum(1) / (2 * np.log(2))


def wasserstein(one: Posteriors, other: Posteriors) -> Float[np.ndarray, " _frames"]:
    """Phones have no order, so moving mass between any two costs 1. That has this closed form."""
    return np.abs(one - other).sum(1) / 2


def ppg_distances(
    source: Posteriors, output: Posteriors, *, active: Bool[np.ndarray, " _frames"], blank: int
) -> dict[str, float]:
    """Means over the source's `active` frames. Past its end, an output counts as `blank`."""
    padded = np.zeros(source.shape)
    padded[: len(output)] = output[: len(source)]
    padded[len(output) :, blank] = 1
    both = source[active].astype(np.float64), padded[active]
    return {
        "ppg_js": float(jensen_shannon(*both).mean().clip(0, 1)),
        "ppg_wasserstein": float(wasserstein(*both).mean().clip(0, 1)),
    }
