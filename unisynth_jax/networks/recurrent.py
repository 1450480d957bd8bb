"""LSTM and GRU layers, with the gates of PyTorch's."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.linen.partitioning import param_with_axes
from jaxtyping import Array, Float

from unisynth_jax.networks.layers import Linear

_State = tuple[Array, Array]


def _lstm(state: _State, given: Array, recalled: Array) -> _State:
    admit, keep, new, show = jnp.split(given + recalled, 4, axis=-1)
    # The forget gate starts open.
    cell = nn.sigmoid(keep + 1) * state[1] + nn.sigmoid(admit) * jnp.tanh(new)
    return nn.sigmoid(show) * jnp.tanh(cell), cell


def _gru(state: _State, given: Array, recalled: Array) -> _State:
    width = state[0].shape[-1]
    reset, keep = jnp.split(nn.sigmoid((given + recalled)[..., : 2 * width]), 2, axis=-1)
    new = jnp.tanh(given[..., 2 * width :] + reset * recalled[..., 2 * width :])
    return keep * state[0] + (1 - keep) * new, state[1]


_CELLS = {"lstm": (_lstm, 4), "gru": (_gru, 3)}


class Bidirectional(nn.Module):
    """Gives the forward direction's `width` channels, then the backward one's."""

    cell: Literal["lstm", "gru"]
    width: int
    dtype: str

    @nn.compact
    def __call__(self, x: Float[Array, "batch frames inner"]) -> Float[Array, "batch frames both"]:
        return jnp.concatenate([self._run(x, name) for name in ("forward", "backward")], axis=-1)

    def _run(self, x: Array, direction: str) -> Float[Array, "batch frames width"]:
        (update, gates), width = _CELLS[self.cell], self.width
        inputs = Linear(gates * width, ("embed", "film"), self.dtype, biased=True, name=direction)
        kernel = param_with_axes(
            f"{direction}_recall",
            nn.initializers.normal(width**-0.5),
            (width, gates * width),
            axes=("embed", "film"),
        )

        def step(state: _State, given: Array) -> tuple[_State, Array]:
            state = update(state, given, state[0] @ kernel)
            return state, state[0]

        start = jnp.zeros((len(x), width))
        given = inputs(x.swapaxes(0, 1))
        _, outputs = jax.lax.scan(step, (start, start), given, reverse=direction == "backward")
        return outputs.swapaxes(0, 1)


class Forward(Bidirectional):
    """The forward direction alone."""

    @nn.compact
    def __call__(self, x: Float[Array, "batch frames inner"]) -> Float[Array, "batch frames width"]:
        return self._run(x, "forward")
