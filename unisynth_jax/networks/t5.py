"""The T5 encoder and spectral decoder of the voice conversion paper, sections 3.1 and 3.5."""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float
from pydantic import PositiveInt

from unisynth_jax.networks.layers import (
    Attention,
    FilmNorm,
    GatedMlp,
    Linear,
    by_example,
    sinusoids,
)


@dataclasses.dataclass(frozen=True)
class T5Config:
    """The defaults are the paper's small size. The last four fields make the starter."""

    width: PositiveInt = 512
    heads: PositiveInt = 6
    head_depth: PositiveInt = 64
    mlp_width: PositiveInt = 1024
    encoder_layers: int = 8
    decoder_layers: int = 8
    style_width: PositiveInt = 512
    convolution_taps: int = 0
    self_attention_every: PositiveInt = 1
    distance_bias: bool = False
    cross_attention: bool = True


class Stack(nn.Module):
    """With a `reach`, attention spans only that many frames to each side."""

    config: T5Config
    layers: int
    dtype: str
    rematerialise: bool = False
    reach: int = 0

    @nn.compact
    def __call__(
        self,
        inputs: Float[Array, "batch frames channels"],
        globals_: Float[Array, "batch globals"],
        memory: Float[Array, "batch frames width"] | None = None,
    ) -> Float[Array, "batch frames width"]:
        config, dtype = self.config, self.dtype
        embed = Linear(config.style_width, ("channels", "style"), dtype, biased=True, name="style")
        style = nn.silu(by_example(embed(globals_)))
        x = Linear(config.width, ("channels", "embed"), dtype, biased=True, name="input")(inputs)
        if not config.distance_bias:
            x += sinusoids(jnp.arange(x.shape[1]), config.width)
        if memory is not None and not config.cross_attention:
            x, memory = x + memory, None

        block = nn.remat(Stack._block, static_argnums=1) if self.rematerialise else Stack._block
        for i in range(self.layers):
            x = block(self, i, by_example(x), style, memory)
        return FilmNorm(dtype, name="final_norm")(by_example(x), style)

    @nn.nowrap
    def _block(self, i: int, x: Array, style: Array, memory: Array | None) -> Array:
        config, dtype = self.config, self.dtype

        def norm(name: str) -> Array:
            return FilmNorm(dtype, name=f"{name}_norm")(x, style)

        def attention(name: str, source: Array | None) -> Array:
            layer = Attention(
                config.heads, config.head_depth, config.distance_bias, dtype, self.reach, name=name
            )
            normed = norm(name)
            return layer(normed, normed if source is None else source)

        if (i + 1) % config.self_attention_every == 0:
            x += attention(f"self_attention_{i}", None)
        if memory is not None:
            x += attention(f"cross_attention_{i}", memory)
        mlp = GatedMlp(config.mlp_width, config.convolution_taps, dtype, name=f"mlp_{i}")
        return x + mlp(norm(f"mlp_{i}"))


class T5(nn.Module):
    """The performer modulates both stacks, and the noise level only the decoder."""

    config: T5Config
    bands: int
    prior_channels: int
    dtype: str = "float32"
    rematerialise: bool = False

    def setup(self) -> None:
        config = self.config
        self.encoder = Stack(config, config.encoder_layers, self.dtype, self.rematerialise)
        self.decoder = Stack(config, config.decoder_layers, self.dtype, self.rematerialise)
        self.output = Linear(self.bands, ("embed", "channels"), self.dtype, 0.0, True)
        if self.prior_channels:
            self.prior = Linear(self.prior_channels, ("embed", "channels"), self.dtype, 0.0, True)

    def encode(
        self,
        channels: Float[Array, "batch frames channels"],
        performer: Float[Array, "batch performer"],
        memory: Float[Array, "batch frames width"] | None = None,
    ) -> tuple[Float[Array, "batch frames width"], Float[Array, "batch frames prior"] | None]:
        encoded = self.encoder(channels, performer, memory)
        return encoded, self.prior(encoded) if self.prior_channels else None

    def decode(
        self,
        noisy: Float[Array, "batch frames channels"],
        time: Float[Array, " batch"],
        encoded: Float[Array, "batch frames width"],
        performer: Float[Array, "batch performer"],
    ) -> Float[Array, "batch frames bands"]:
        noise_level = sinusoids(1000 * time, self.config.style_width)
        return self.output(self.decoder(noisy, jnp.hstack([performer, noise_level]), encoded))
