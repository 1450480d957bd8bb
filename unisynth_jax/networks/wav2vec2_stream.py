"""wav2vec 2.0 on a stream, a few frames at a time.

Each frame is convolved once. The newest `OPEN_FRAMES` pass the layers again at every step, as more
of their future arrives. Older frames stay only as keys and values.
"""

import functools
from typing import NamedTuple

import einops
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from unisynth_jax.networks import wav2vec2
from unisynth_jax.networks.primitives import attend
from unisynth_jax.networks.wav2vec2 import Layout, Params

OPEN_FRAMES = 16
CACHED_FRAMES = 100

_REACH = wav2vec2.POSITION_TAPS // 2

_Cache = Float[Array, "2 cached heads depth"]


class State(NamedTuple):
    convolved: Float[Array, "frames width"]
    caches: list[_Cache]


def empty_state(params: Params) -> State:
    width, heads = len(params["front"]["position_bias"]), params["layout"].heads
    cache = jnp.zeros((2, CACHED_FRAMES, heads, width // heads))
    return State(jnp.zeros((_REACH + OPEN_FRAMES, width)), [cache] * len(params["layers"]))


@functools.partial(jax.jit, static_argnames="layout")
def _front(
    params: Params, first: Params, kernel: Array, convolved: Array, audio: Array, *, layout: Layout
) -> tuple[Array, Array]:
    new = wav2vec2.widen(params, wav2vec2.convolve(params, first, audio), layout)
    convolved = jnp.concatenate([convolved[len(new) :], new])
    # Zeros stand for the future, as at the end of a file. A mirrored future does no better.
    padded = jnp.pad(convolved, ((0, _REACH), (0, 0)))
    rows = einops.rearrange(padded.astype(kernel.dtype), "t (g i) -> g t i", g=len(kernel))
    patches = jnp.stack(
        [rows[:, i : i + 2 * _REACH].reshape(len(kernel), -1) for i in range(OPEN_FRAMES)], axis=1
    )
    mixed = jnp.matmul(patches, kernel, preferred_element_type=jnp.float32)
    mixed = einops.rearrange(mixed, "g t o -> t (g o)")
    return wav2vec2.with_positions(params, convolved[_REACH:], mixed, layout), convolved


@functools.partial(jax.jit, static_argnames=("layout", "closing"))
def _layer(
    params: Params, x: Array, cache: _Cache, *, layout: Layout, closing: int
) -> tuple[Array, _Cache]:
    def mix(query: Array, key: Array, value: Array) -> Array:
        nonlocal cache
        cache = jnp.concatenate([cache, jnp.stack([key, value])], axis=1)
        return attend(query, cache[0], cache[1])

    x = wav2vec2.transformer_layer(params, x, mix, layout)
    return x, cache[:, closing : closing + CACHED_FRAMES]


def step(
    params: Params,
    state: State,
    audio: Float[np.ndarray, " samples"],
    *,
    first: Params,
    position_kernel: Array,
) -> tuple[list[Float[Array, "open width"]], State]:
    """The open frames' `wav2vec2.hidden_states`. `audio` spans the new frames' receptive fields."""
    layout, new = params["layout"], len(audio) // wav2vec2.HOP_SAMPLES
    x, convolved = _front(
        params["front"], first, position_kernel, state.convolved, audio, layout=layout
    )
    states, caches = [x], []
    for layer, cache in zip(params["layers"], state.caches, strict=True):
        x, cache = _layer(layer, x, cache, layout=layout, closing=new)
        states.append(x)
        caches.append(cache)
    return states, State(convolved, caches)
