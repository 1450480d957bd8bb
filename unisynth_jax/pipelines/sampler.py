"""A model with its weights, run on one window after another."""

import dataclasses
import threading
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from unisynth_jax.conditions import Conditions
from unisynth_jax.diffusion import windows
from unisynth_jax.models.acoustic import AcousticModel
from unisynth_jax.models.fitting import fitting_weights

Mel = Float[np.ndarray, "frames bands"]

_SEGMENTS_PER_WINDOW = 3

_dispatching = threading.Lock()
_generate = jax.jit(AcousticModel.generate, static_argnums=(0, 5))


@dataclasses.dataclass(frozen=True, eq=False)
class Sampler:
    model: AcousticModel
    weights: Any
    seed: int

    def sample(
        self, conditions: Conditions, window: windows.Window, without: tuple[str, ...] = ()
    ) -> Mel:
        """The mel for one of `stream`'s windows."""
        rng = jax.random.key(self.seed)
        with fitting_weights():
            # Otherwise the first two windows would each trace and compile the model.
            with _dispatching:
                mel = _generate(self.model, self.weights, conditions, rng, window.start, without)
            return np.asarray(mel)

    def stream(self, compute: Callable[[windows.Window], Mel], frames: int) -> Iterator[Mel]:
        size, overlap = self.model.window_frames(_SEGMENTS_PER_WINDOW), self.model.overlap_frames
        return windows.stream(compute, frames, sizes=[size], overlap=overlap, fade=overlap)
