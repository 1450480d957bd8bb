"""wav2vec 2.0 (Baevski et al. 2020), base layout, as pure functions of the hub's tensors.

It is frozen, so it has no Flax module. One compiled layer serves all layers, and every
convolution is a matrix product, which is XLA's fastest path on a CPU.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import einops
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from unisynth_jax.networks.primitives import MASKED, attend, matmul

RATE_HZ = 16000
HOP_SAMPLES = 320
FIELD_SAMPLES = 400
CHUNK_FRAMES = 25

_STRIDES = (5, 2, 2, 2, 2, 2, 2)
_HEAD_DEPTH = 64
_POSITION_BLOCK = 5
_EPSILON = 1e-5

Params = dict[str, Any]


@functools.partial(jax.jit, static_argnums=1)
def _as_kernel(weight: Float[Array, "outer inner *taps"], dtype: DTypeLike) -> Array:
    return weight.T.reshape(-1, len(weight)).astype(dtype)


@functools.partial(jax.jit, static_argnums=2)
def _position_kernel(gain: Array, direction: Array, dtype: DTypeLike) -> Array:
    """The grouped convolution as a banded matrix that gives a block of frames at once."""
    weight = gain * direction / jnp.sqrt((direction**2).sum((0, 1), keepdims=True))
    last = _POSITION_BLOCK - 1
    shifted = [jnp.pad(weight, ((0, 0), (0, 0), (i, last - i))) for i in range(_POSITION_BLOCK)]
    pattern = "block (group out) inner tap -> group (tap inner) (block out)"
    return einops.rearrange(jnp.stack(shifted).astype(dtype), pattern, out=weight.shape[1])


def import_params(tensor: Callable[[str], np.ndarray], *, layers: int, dtype: DTypeLike) -> Params:
    """Reads the first `layers` layers, by the names of transformers' `Wav2Vec2Model`."""

    def norm(name: str) -> tuple[Array, Array]:
        return jax.device_put((tensor(f"{name}.weight"), tensor(f"{name}.bias")))

    def linear(name: str) -> tuple[Array, Array]:
        return _as_kernel(tensor(f"{name}.weight"), dtype), jax.device_put(tensor(f"{name}.bias"))

    def layer(name: str) -> Params:
        return {
            **{part: linear(f"{name}.attention.{part}_proj") for part in ("q", "k", "v", "out")},
            "up": linear(f"{name}.feed_forward.intermediate_dense"),
            "down": linear(f"{name}.feed_forward.output_dense"),
            "attention_norm": norm(f"{name}.layer_norm"),
            "final_norm": norm(f"{name}.final_layer_norm"),
        }

    convs = [tensor(f"feature_extractor.conv_layers.{i}.conv.weight") for i in range(len(_STRIDES))]
    position = "encoder.pos_conv_embed.conv"
    gain, direction = tensor(f"{position}.weight_g"), tensor(f"{position}.weight_v")
    front = {
        "first_conv": _as_kernel(convs[0], jnp.float32),
        "group_norm": norm("feature_extractor.conv_layers.0.layer_norm"),
        "convs": [_as_kernel(weight, dtype) for weight in convs[1:]],
        "projection_norm": norm("feature_projection.layer_norm"),
        "projection": linear("feature_projection.projection"),
        "position": _position_kernel(gain, direction, dtype),
        "position_bias": jax.device_put(tensor(f"{position}.bias")),
        "norm": norm("encoder.layer_norm"),
    }
    return {"front": front, "layers": [layer(f"encoder.layers.{i}") for i in range(layers)]}


def _gelu(x: Array) -> Array:
    return x * (0.5 + 0.5 * jax.lax.erf(x * 0.5**0.5))


def _linear(x: Array, weights: tuple[Array, Array]) -> Array:
    kernel, bias = weights
    return matmul(x, kernel, kernel.dtype) + bias


def _norm(x: Array, weights: tuple[Array, Array]) -> Array:
    scale, bias = weights
    return jax.nn.standardize(x, epsilon=_EPSILON) * scale + bias


def _patches(x: Float[Array, "steps inner"], *, taps: int, stride: int) -> Array:
    starts = np.arange(0, len(x) - taps + 1, stride)
    return x[starts[:, None] + np.arange(taps)].reshape(len(starts), -1)


def _strided_convolution(x: Float[Array, "steps inner"], kernel: Array, *, stride: int) -> Array:
    """For up to `stride + 1` taps. Gathering patches would cost as much as the product."""
    split = stride * x.shape[1]
    steps = (len(x) - len(kernel) // x.shape[1]) // stride + 1
    result = matmul(x[: steps * stride].reshape(steps, split), kernel[:split], kernel.dtype)
    if len(kernel) > split:
        result += matmul(x[stride::stride][:steps], kernel[split:], kernel.dtype)
    return result


def _fold_group_norm(
    params: Params, audio: Float[np.ndarray, " samples"], counted: Bool[np.ndarray, " frames"]
) -> tuple[np.ndarray, np.ndarray]:
    """The first convolution with its norm over time folded in, so chunks can run alone.

    In float64, since a high-pass filter's variance is a small difference of large terms.
    """
    kernel, scale, bias = (
        np.asarray(each, np.float64) for each in (params["first_conv"], *params["group_norm"])
    )
    patches = np.lib.stride_tricks.sliding_window_view(audio, len(kernel))[:: _STRIDES[0]]
    frames = np.arange(len(patches)) * _STRIDES[0] // HOP_SAMPLES
    patches = patches[counted.take(frames, mode="clip")].astype(np.float64)
    covariance = np.cov(patches.T, bias=True)
    variance = ((covariance @ kernel) * kernel).sum(0)
    # The model expects audio of unit variance, which shows only in the epsilon.
    gain = scale / np.sqrt(variance + _EPSILON * (covariance.diagonal().mean() + 1e-12))
    folded = kernel * gain, bias - (patches.mean(0) @ kernel) * gain
    return folded[0].astype(np.float32), folded[1].astype(np.float32)


def _positions(params: Params, x: Float[Array, "frames width"]) -> Float[Array, "frames width"]:
    kernel = params["position"]
    groups = len(kernel)
    span = kernel.shape[1] * groups // x.shape[1]
    taps = span - _POSITION_BLOCK + 1
    steps, hops = len(x) // _POSITION_BLOCK, -(-span // _POSITION_BLOCK)
    after = (hops - 1) * _POSITION_BLOCK - taps // 2
    padded = jnp.pad(x, ((taps // 2, after), (0, 0))).astype(kernel.dtype)
    pattern = "(step block) (group inner) -> group step (block inner)"
    rows = einops.rearrange(padded, pattern, group=groups, block=_POSITION_BLOCK)
    patches = jnp.concatenate([rows[:, i : i + steps] for i in range(hops)], -1)[
        ..., : kernel.shape[1]
    ]
    blocks = jnp.matmul(patches, kernel, preferred_element_type=jnp.float32)
    pattern = "group step (block out) -> (step block) (group out)"
    return _gelu(einops.rearrange(blocks, pattern, block=_POSITION_BLOCK) + params["position_bias"])


@jax.jit
def _front(params: Params, first: tuple[Array, Array], audio: Array, valid: Array) -> Array:
    def convolve(samples: Array) -> Array:
        x = _gelu(
            _linear(_patches(samples[:, None], taps=len(first[0]), stride=_STRIDES[0]), first)
        )
        for kernel, stride in zip(params["convs"], _STRIDES[1:], strict=True):
            x = _gelu(_strided_convolution(x.astype(kernel.dtype), kernel, stride=stride))
        return x

    # Half a second at a time keeps the widest activations in the processor's cache.
    step = CHUNK_FRAMES * HOP_SAMPLES
    chunks = _patches(audio[:, None], taps=step + FIELD_SAMPLES - HOP_SAMPLES, stride=step)
    x = jax.lax.collapse(jax.lax.map(convolve, chunks), 0, 2)
    x = _linear(_norm(x, params["projection_norm"]), params["projection"]) * valid[:, None]
    return _norm(x + _positions(params, x), params["norm"])


@jax.jit
def _layer(params: Params, x: Array, valid: Array) -> Array:
    query, key, value = (_linear(x, params[p]).reshape(len(x), -1, _HEAD_DEPTH) for p in "qkv")
    attended = attend(query, key, value, jnp.where(valid, 0.0, MASKED)).reshape(x.shape)
    x = _norm(x + _linear(attended, params["out"]), params["attention_norm"])
    return _norm(x + _linear(_gelu(_linear(x, params["up"])), params["down"]), params["final_norm"])


def hidden_states(
    params: Params,
    audio: Float[np.ndarray, " samples"],
    *,
    valid: Bool[np.ndarray, " frames"],
    counted: Bool[np.ndarray, " frames"],
) -> Iterator[Float[Array, "frames width"]]:
    """Yields the input of the first layer, then each layer's output.

    `frames` is a multiple of `CHUNK_FRAMES`, and `audio` spans their receptive fields exactly.
    Frames that are not `valid` are padding. Only `counted` frames set the level statistics.
    """
    x = _front(params["front"], _fold_group_norm(params["front"], audio, counted), audio, valid)
    yield x
    for layer in params["layers"]:
        x = _layer(layer, x, valid)
        yield x
