"""Linen layers whose parameters carry the logical axis names that sharding rules refer to."""

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.linen.partitioning import param_with_axes
from jaxtyping import Array, Float

from unisynth_jax.networks.primitives import attend, attend_nearby, matmul


def sinusoids(values: Float[Array, "*shape"], width: int) -> Float[Array, "*shape width"]:
    angles = values[..., None] * np.geomspace(1, 1e-4, width // 2, dtype=np.float32)
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)


def by_example(x: Float[Array, "batch *shape"]) -> Float[Array, "batch *shape"]:
    """Keeps examples on their devices, so that sharded weights come to them."""
    return nn.with_logical_constraint(x, ("batch",) + (None,) * (x.ndim - 1))


class Linear(nn.Module):
    features: int
    axes: tuple[str, str]
    dtype: str
    initial_scale: float = 1.0
    biased: bool = False

    @nn.compact
    def __call__(self, x: Float[Array, "*rows inner"]) -> Float[Array, "*rows features"]:
        initial = nn.initializers.normal(self.initial_scale / np.sqrt(x.shape[-1]))
        kernel = param_with_axes("kernel", initial, (x.shape[-1], self.features), axes=self.axes)
        y = matmul(x, kernel, self.dtype)
        if self.biased:
            y += param_with_axes(
                "bias", nn.initializers.zeros, (self.features,), axes=self.axes[1:]
            )
        return y


class Convolution(nn.Module):
    """Over `taps` frames, padded with zeros. As one product it is faster than XLA's on a CPU."""

    features: int
    taps: int
    dtype: str
    stride: int = 1

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch frames inner"]
    ) -> Float[Array, "batch strided features"]:
        frames = x.shape[1]
        padded = jnp.pad(x, ((0, 0), (self.taps // 2,) * 2, (0, 0)))
        shifted = [padded[:, tap : tap + frames : self.stride] for tap in range(self.taps)]
        taps = Linear(self.features, ("channels", "embed"), self.dtype, biased=True, name="taps")
        return taps(jnp.concatenate(shifted, axis=-1))


class Norm(nn.Module):
    """Layer norm; or with `groups`, group norm, whose statistics span the frames too."""

    groups: int = 0

    @nn.compact
    def __call__(self, x: Float[Array, "batch frames width"]) -> Float[Array, "batch frames width"]:
        grouped = x.reshape(*x.shape[:2], self.groups or 1, -1)
        normed = jax.nn.standardize(grouped, axis=(1, 3) if self.groups else 3, epsilon=1e-5)
        scale, shift = (
            param_with_axes(name, initial, x.shape[-1:], axes=("embed",))
            for name, initial in (("scale", nn.initializers.ones), ("shift", nn.initializers.zeros))
        )
        return scale * normed.reshape(x.shape) + shift


class FilmNorm(nn.Module):
    """T5's RMS norm, then FiLM: `(1 + scale) * norm(x) + shift`."""

    dtype: str

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch frames width"], style: Float[Array, "batch style"]
    ) -> Float[Array, "batch frames width"]:
        film = Linear(2 * x.shape[-1], ("style", "film"), self.dtype, 0.0, True, name="film")(style)
        scale, shift = jnp.split(by_example(film)[:, None], 2, axis=-1)
        return (1 + scale) * x * jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) + shift


class Attention(nn.Module):
    """With `distance_bias`, each head favours near frames at its own rate (ALiBi).

    With a `reach` it is local: a frame sees that many to each side, at a cost linear in length.
    """

    heads: int
    depth: int
    distance_bias: bool
    dtype: str
    reach: int = 0

    @nn.compact
    def __call__(
        self, x: Float[Array, "batch frames width"], memory: Float[Array, "batch frames width"]
    ) -> Float[Array, "batch frames width"]:
        def project(name: str, source: Array) -> Array:
            layer = Linear(self.heads * self.depth, ("embed", "joined_kv"), self.dtype, name=name)
            return einops.rearrange(layer(source), "... (h d) -> ... h d", h=self.heads)

        query, key, value = project("query", x), project("key", memory), project("value", memory)
        slopes = np.geomspace(0.4, 0.05, self.heads, dtype=np.float32)[:, None, None]
        if self.reach:
            mixed = attend_nearby(
                query, key, value, slopes * self.distance_bias, reach=self.reach, dtype=self.dtype
            )
        else:
            distance = jnp.abs(jnp.arange(x.shape[1])[:, None] - jnp.arange(memory.shape[1]))
            bias = -distance * slopes if self.distance_bias else None
            mixed = attend(query, key, value, bias, dtype=self.dtype)
        out = Linear(x.shape[-1], ("joined_kv", "embed"), self.dtype, 0.3, name="out")
        return out(mixed.reshape(*x.shape[:2], -1))


class GatedMlp(nn.Module):
    """T5 1.1's gated GELU, after a depthwise convolution over `taps` frames if there are any."""

    hidden: int
    taps: int
    dtype: str

    @nn.compact
    def __call__(self, x: Float[Array, "batch frames width"]) -> Float[Array, "batch frames width"]:
        frames, width = x.shape[1:]
        if self.taps:
            initial = nn.initializers.normal(0.2)
            kernel = param_with_axes("taps", initial, (self.taps, width), axes=("taps", "embed"))
            padded = jnp.pad(x, ((0, 0), (self.taps // 2,) * 2, (0, 0)))
            x += sum(kernel[tap] * padded[:, tap : tap + frames] for tap in range(self.taps))
        gate = Linear(self.hidden, ("embed", "mlp"), self.dtype, name="gate")(x)
        up = Linear(self.hidden, ("embed", "mlp"), self.dtype, name="up")(x)
        return Linear(width, ("mlp", "embed"), self.dtype, 0.3, name="down")(nn.gelu(gate) * up)
