"""wav2vec 2.0 (Baevski et al. 2020) and XLS-R, as pure functions of the hub's tensors.

It is frozen, so it has no Flax module. One compiled layer serves all layers, and every
convolution is a matrix product, which is XLA's fastest path on a CPU.
"""

import collections
import dataclasses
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
STRIDES = (5, 2, 2, 2, 2, 2, 2)
TAPS = (10, 3, 3, 3, 3, 2, 2)
POSITION_TAPS = 128

_POSITION_BLOCK = 5
# The convolutions' norms have this epsilon, whatever the layout's is.
_EPSILON = 1e-5
_AUDIO_EPSILON = 1e-7

Params = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Layout:
    """What the tensors' shapes do not say. The defaults are the base model's."""

    heads: int = 12
    norm_first: bool = False  # "Stable layer norm": before each block, and once at the end.
    conv_layer_norm: bool = False  # After every convolution; otherwise over time, after the first.
    conv_bias: bool = False
    unit_audio: bool = True  # The model expects audio of zero mean and unit variance.
    epsilon: float = _EPSILON


BASE = Layout()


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


def import_params(
    tensor: Callable[[str], np.ndarray],
    *,
    layers: int,
    dtype: DTypeLike,
    layout: Layout = BASE,
    head: tuple[np.ndarray, np.ndarray] | None = None,
) -> Params:
    """Reads the first `layers` layers, by the names of transformers' `Wav2Vec2Model`.

    `head` is the weight and the bias of a CTC model's output layer, which `logits` needs.
    """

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

    def conv(number: int) -> Params:
        name = f"feature_extractor.conv_layers.{number}"
        normed = layout.conv_layer_norm or number == 0
        return {
            "kernel": _as_kernel(tensor(f"{name}.conv.weight"), dtype if number else jnp.float32),
            "bias": jax.device_put(tensor(f"{name}.conv.bias")) if layout.conv_bias else None,
            "norm": norm(f"{name}.layer_norm") if normed else None,
        }

    position = "encoder.pos_conv_embed.conv"
    gain, direction = tensor(f"{position}.weight_g"), tensor(f"{position}.weight_v")
    front = {
        "convs": [conv(number) for number in range(len(STRIDES))],
        "projection_norm": norm("feature_projection.layer_norm"),
        "projection": linear("feature_projection.projection"),
        "position": _position_kernel(gain, direction, dtype),
        "position_bias": jax.device_put(tensor(f"{position}.bias")),
    }
    encoder_norm = norm("encoder.layer_norm")
    return {
        "layout": layout,
        "front": front | {"norm": None if layout.norm_first else encoder_norm},
        "layers": [layer(f"encoder.layers.{i}") for i in range(layers)],
        "head": {
            "norm": encoder_norm if layout.norm_first else None,
            "linear": head and (_as_kernel(head[0], jnp.float32), jax.device_put(head[1])),
        },
    }


def _gelu(x: Array) -> Array:
    return x * (0.5 + 0.5 * jax.lax.erf(x * 0.5**0.5))


def _linear(x: Array, weights: tuple[Array, Array]) -> Array:
    kernel, bias = weights
    return matmul(x, kernel, kernel.dtype) + bias


def _norm(x: Array, weights: tuple[Array, Array] | None, epsilon: float = _EPSILON) -> Array:
    if weights is None:
        return x
    scale, bias = weights
    return jax.nn.standardize(x, epsilon=epsilon) * scale + bias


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


def first_patches(
    audio: Float[np.ndarray, " samples"], counted: Bool[np.ndarray, " samples"]
) -> Float[np.ndarray, "patches taps"]:
    """What the first convolution sees.

    In float64, since a high-pass filter's variance is a small difference of large terms.
    """
    patches = np.lib.stride_tricks.sliding_window_view(audio, TAPS[0])[:: STRIDES[0]]
    return patches[counted[:: STRIDES[0]][: len(patches)]].astype(np.float64)


def fold_time_norm(
    conv: Params,
    mean: Float[np.ndarray, " taps"],
    covariance: Float[np.ndarray, "taps taps"],
    layout: Layout,
) -> Params:
    """The first convolution with its norm over time folded in, from its patches' statistics.

    This norm takes out the convolution's own bias, and the audio's level but for the epsilon.
    """
    kernel, scale, bias = (np.asarray(each, np.float64) for each in (conv["kernel"], *conv["norm"]))
    variance = ((covariance @ kernel) * kernel).sum(0)
    power = covariance.diagonal().mean() + 1e-12 if layout.unit_audio else 1
    gain = scale / np.sqrt(variance + _EPSILON * power)
    kernel, bias = kernel * gain, bias - (mean @ kernel) * gain
    return {"kernel": kernel.astype(np.float32), "bias": bias.astype(np.float32), "norm": None}


def _fold_statistics(
    conv: Params,
    audio: Float[np.ndarray, " samples"],
    counted: Bool[np.ndarray, " frames"],
    layout: Layout,
) -> Params:
    """The first convolution with every norm over time folded in, so chunks can run alone."""
    samples_counted = np.pad(counted.repeat(HOP_SAMPLES), (0, FIELD_SAMPLES - HOP_SAMPLES), "edge")
    if not layout.conv_layer_norm:
        patches = first_patches(audio, samples_counted)
        return fold_time_norm(conv, patches.mean(0), np.cov(patches.T, bias=True), layout)
    kernel = np.asarray(conv["kernel"], np.float64)
    bias = np.zeros(kernel.shape[1]) if conv["bias"] is None else np.asarray(conv["bias"])
    if layout.unit_audio:
        samples = audio[samples_counted].astype(np.float64)
        kernel = kernel / np.sqrt(samples.var() + _AUDIO_EPSILON)
        bias = bias - samples.mean() * kernel.sum(0)
    return conv | {"kernel": kernel.astype(np.float32), "bias": bias.astype(np.float32)}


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
    return einops.rearrange(blocks, pattern, block=_POSITION_BLOCK)


def plain_position_kernel(params: Params) -> Float[Array, "group inputs out"]:
    """The band's first block: it gives one frame from the `POSITION_TAPS` around it."""
    out = params["position"].shape[2] // _POSITION_BLOCK
    return params["position"][:, : POSITION_TAPS * out, :out]


def with_positions(
    params: Params, x: Float[Array, "frames width"], convolved: Array, layout: Layout
) -> Float[Array, "frames width"]:
    """The input of the first layer."""
    return _norm(x + _gelu(convolved + params["position_bias"]), params["norm"], layout.epsilon)


def convolve(params: Params, first: Params, samples: Array) -> Float[Array, "frames inner"]:
    def activate(x: Array, conv: Params) -> Array:
        return _gelu(_norm(x if conv["bias"] is None else x + conv["bias"], conv["norm"]))

    patches = _patches(samples[:, None], taps=TAPS[0], stride=STRIDES[0])
    x = activate(matmul(patches, first["kernel"], jnp.float32), first)
    for conv, stride in zip(params["convs"][1:], STRIDES[1:], strict=True):
        kernel = conv["kernel"]
        x = activate(_strided_convolution(x.astype(kernel.dtype), kernel, stride=stride), conv)
    return x


def widen(params: Params, x: Array, layout: Layout) -> Float[Array, "frames width"]:
    return _linear(_norm(x, params["projection_norm"], layout.epsilon), params["projection"])


@functools.partial(jax.jit, static_argnames="layout")
def _front(params: Params, first: Params, audio: Array, valid: Array, *, layout: Layout) -> Array:
    # Half a second at a time keeps the widest activations in the processor's cache.
    step = CHUNK_FRAMES * HOP_SAMPLES
    chunks = _patches(audio[:, None], taps=step + FIELD_SAMPLES - HOP_SAMPLES, stride=step)
    x = jax.lax.collapse(jax.lax.map(functools.partial(convolve, params, first), chunks), 0, 2)
    x = widen(params, x, layout) * valid[:, None]
    return with_positions(params, x, _positions(params, x), layout)


def transformer_layer(
    params: Params, x: Array, mix: Callable[[Array, Array, Array], Array], layout: Layout
) -> Float[Array, "frames width"]:
    """`mix` attends, given the frames' queries, keys and values."""

    def attention(x: Array) -> Array:
        query, key, value = (_linear(x, params[p]).reshape(len(x), layout.heads, -1) for p in "qkv")
        return _linear(mix(query, key, value).reshape(x.shape), params["out"])

    def feed_forward(x: Array) -> Array:
        return _linear(_gelu(_linear(x, params["up"])), params["down"])

    for block, name in ((attention, "attention_norm"), (feed_forward, "final_norm")):
        norm = functools.partial(_norm, weights=params[name], epsilon=layout.epsilon)
        x = x + block(norm(x)) if layout.norm_first else norm(x + block(x))
    return x


@functools.partial(jax.jit, static_argnames="layout")
def _layer(params: Params, x: Array, valid: Array, *, layout: Layout) -> Array:
    mix = functools.partial(attend, bias=jnp.where(valid, 0.0, MASKED))
    return transformer_layer(params, x, mix, layout)


@functools.partial(jax.jit, static_argnames="layout")
def _head(params: Params, x: Array, *, layout: Layout) -> Array:
    return _linear(_norm(x, params["norm"], layout.epsilon), params["linear"])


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
    front, layout = params["front"], params["layout"]
    first = _fold_statistics(front["convs"][0], audio, counted, layout)
    x = _front(front, first, audio, valid, layout=layout)
    yield x
    for layer in params["layers"]:
        x = _layer(layer, x, valid, layout=layout)
        yield x


def logits(
    params: Params,
    audio: Float[np.ndarray, " samples"],
    *,
    valid: Bool[np.ndarray, " frames"],
    counted: Bool[np.ndarray, " frames"],
) -> Float[Array, "frames tokens"]:
    """The CTC head's output, for the arguments of `hidden_states`."""
    (last,) = collections.deque(hidden_states(params, audio, valid=valid, counted=counted), 1)
    return _head(params["head"], last, layout=params["layout"])
