"""Noise processes: `noisy = signal(t) * clean + spread(t) * noise`, from t = 0 (clean) to 1."""

import dataclasses
from typing import Literal, Protocol

import jax.numpy as jnp
from jaxtyping import Array, Float

ProcessName = Literal["cosine", "flow"]
_Data = Float[Array, "..."]


class Process(Protocol):
    def scales(self, time: Array) -> tuple[Array, Array]:
        """The weights of the clean data and of the noise."""

    def error(self, prediction: _Data, clean: _Data, noise: _Data) -> _Data:
        """The training loss of each element."""

    def clean(self, prediction: _Data, noisy: _Data, time: Array) -> _Data:
        """The clean data that a prediction implies."""


class CosineDiffusion:
    """The paper's process: a cosine schedule, and L1 on the predicted noise, for data in ±1."""

    def scales(self, time: Array) -> tuple[Array, Array]:
        # Some signal stays at t = 1, or the noise would say nothing of the data.
        angle = time * 0.995 * jnp.pi / 2
        return jnp.cos(angle), jnp.sin(angle)

    def error(self, prediction: _Data, clean: _Data, noise: _Data) -> _Data:
        return jnp.abs(prediction - noise)

    def clean(self, prediction: _Data, noisy: _Data, time: Array) -> _Data:
        signal, spread = self.scales(time)
        return jnp.clip((noisy - spread * prediction) / signal, -1, 1)


@dataclasses.dataclass(frozen=True)
class FlowMatching:
    """Straight paths, and squared error on the predicted velocity toward the data.

    `sigma_min` is the noise that is left at their clean end (Lipman et al. 2023).
    """

    sigma_min: float = 0.0

    def scales(self, time: Array) -> tuple[Array, Array]:
        return 1 - time, self.sigma_min + (1 - self.sigma_min) * time

    def error(self, prediction: _Data, clean: _Data, noise: _Data) -> _Data:
        return (prediction - (clean - (1 - self.sigma_min) * noise)) ** 2

    def clean(self, prediction: _Data, noisy: _Data, time: Array) -> _Data:
        return (1 - self.sigma_min) * noisy + self.scales(time)[1] * prediction


@dataclasses.dataclass(frozen=True)
class VariancePreserving:
    """The SDE of Song et al. 2021 with a linear beta, and squared error on the predicted noise."""

    first_beta: float = 0.05
    last_beta: float = 20.0

    def scales(self, time: Array) -> tuple[Array, Array]:
        integral = self.first_beta * time + (self.last_beta - self.first_beta) * time**2 / 2
        return jnp.exp(-integral / 2), jnp.sqrt(-jnp.expm1(-integral))

    def error(self, prediction: _Data, clean: _Data, noise: _Data) -> _Data:
        return (prediction - noise) ** 2

    def clean(self, prediction: _Data, noisy: _Data, time: Array) -> _Data:
        signal, spread = self.scales(time)
        return (noisy - spread * prediction) / signal


PROCESSES: dict[ProcessName, Process] = {"cosine": CosineDiffusion(), "flow": FlowMatching()}
