"""AutoVC (Qian et al., 2019), with the bottleneck of the technique paper's section 4.

Layer norm stands where the original has batch norm, so no result depends on the rest of a batch.
"""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float
from pydantic import PositiveInt

from unisynth_jax.networks.layers import Convolution, Linear, Norm, by_example
from unisynth_jax.networks.recurrent import Bidirectional, Forward

_Mel = Float[Array, "batch frames bands"]
_Codes = Float[Array, "batch steps code"]
_Embedding = Float[Array, "batch embedding"]
_TAPS = 5


@dataclasses.dataclass(frozen=True)
class AutoVcConfig:
    """The defaults are the paper's. Each direction gives `neck_width` of a code's features."""

    width: PositiveInt = 512
    lstm_width: PositiveInt = 1024
    neck_width: PositiveInt = 16
    downsampling: PositiveInt = 16


def _beside(x: Float[Array, "batch frames inner"], embedding: _Embedding) -> Array:
    """At a length of 1, as a speaker's embedding is in AutoVC."""
    embedding *= jax.lax.rsqrt((embedding**2).sum(-1, keepdims=True) + 1e-6)
    return jnp.concatenate([x, embedding[:, None].repeat(x.shape[1], 1)], -1)


def _convolved(x: Array, width: int, dtype: str) -> Array:
    return Norm()(Convolution(width, _TAPS, dtype)(by_example(x)))


class _Encoder(nn.Module):
    config: AutoVcConfig
    dtype: str

    @nn.compact
    def __call__(self, mel: _Mel, embedding: _Embedding) -> _Codes:
        x, every = _beside(mel, embedding), self.config.downsampling
        for _ in range(3):
            x = nn.relu(_convolved(x, self.config.width, self.dtype))
        for _ in range(2):
            x = Bidirectional("lstm", self.config.neck_width, self.dtype)(x)
        # Each direction is read where it has just heard the whole of a step.
        forward, backward = jnp.split(x, 2, axis=-1)
        return jnp.concatenate([forward[:, every - 1 :: every], backward[:, ::every]], -1)


class _Decoder(nn.Module):
    config: AutoVcConfig
    bands: int
    dtype: str

    @nn.compact
    def __call__(self, codes: _Codes, embedding: _Embedding) -> tuple[_Mel, _Mel]:
        config, dtype = self.config, self.dtype
        x = _beside(codes.repeat(config.downsampling, 1), embedding)
        x = Forward("lstm", config.width, dtype)(x)
        for _ in range(3):
            x = nn.relu(_convolved(x, config.width, dtype))
        for _ in range(2):
            x = Forward("lstm", config.lstm_width, dtype)(x)
        x = first = Linear(self.bands, ("embed", "channels"), dtype, biased=True)(x)
        for _ in range(4):
            x = jnp.tanh(_convolved(x, config.width, dtype))
        # The postnet begins as a small correction.
        return first, first + 0.1 * Convolution(self.bands, _TAPS, dtype)(x)


class AutoVc(nn.Module):
    """The frames must be a multiple of `downsampling`."""

    config: AutoVcConfig
    bands: int
    dtype: str

    def setup(self) -> None:
        self.encoder = _Encoder(self.config, self.dtype)
        self.decoder = _Decoder(self.config, self.bands, self.dtype)

    def encode(self, mel: _Mel, embedding: _Embedding) -> _Codes:
        return self.encoder(mel, embedding)

    def __call__(
        self, mel: _Mel, embedding: _Embedding, wanted: _Embedding
    ) -> tuple[_Codes, _Mel, _Mel]:
        """The codes, and the mel in the `wanted` technique before the postnet and after it."""
        codes = self.encoder(mel, embedding)
        return codes, *self.decoder(codes, wanted)
