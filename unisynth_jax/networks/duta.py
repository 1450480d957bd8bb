"""DuTa-VC's three parts: a phoneme predictor, a speaker encoder and a diffusion decoder."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.linen.partitioning import param_with_axes
from jaxtyping import Array, Float
from pydantic import PositiveInt

from unisynth_jax.networks.layers import Attention, Convolution, Linear, Norm, by_example, sinusoids
from unisynth_jax.networks.matcha import UNet, UNetConfig

_Mel = Float[Array, "batch frames bands"]


@dataclasses.dataclass(frozen=True)
class DutaConfig:
    """The predictor's defaults are FastSpeech's, which the dysarthria paper names."""

    width: PositiveInt = 384
    layers: PositiveInt = 6
    heads: PositiveInt = 2
    filters: PositiveInt = 1536
    taps: PositiveInt = 3
    speaker_width: PositiveInt = 256
    decoder: UNetConfig = dataclasses.field(default_factory=lambda: UNetConfig((256, 512, 1024)))


class _PhonemePredictor(nn.Module):
    """Feed-forward transformer blocks: self-attention, then two convolutions around a ReLU."""

    config: DutaConfig
    phones: int
    dtype: str

    @nn.compact
    def __call__(
        self, features: Float[Array, "batch frames channels"]
    ) -> Float[Array, "batch frames phones"]:
        config, dtype = self.config, self.dtype
        x = Convolution(config.width, config.taps, dtype)(features)
        x += sinusoids(jnp.arange(x.shape[1]), config.width)
        for _ in range(config.layers):
            attention = Attention(config.heads, config.width // config.heads, False, dtype)
            x = by_example(Norm()(x + attention(x, x)))
            inner = nn.relu(Convolution(config.filters, config.taps, dtype)(x))
            x = Norm()(x + Convolution(config.width, config.taps, dtype)(inner))
        return Linear(self.phones, ("embed", "channels"), dtype, biased=True)(x)


class _SpeakerEncoder(nn.Module):
    width: int
    dtype: str

    @nn.compact
    def __call__(self, mel: _Mel) -> Float[Array, "batch speaker"]:
        for _ in range(2):
            mel = nn.gelu(Convolution(self.width, 3, self.dtype, stride=2)(mel))
        return Linear(self.width, ("embed", "channels"), self.dtype, biased=True)(mel.mean(1))


class Duta(nn.Module):
    """`average_voice` has each phone's mean mel, and `onset_logits` its odds of just beginning."""

    config: DutaConfig
    phones: int
    bands: int
    dtype: str

    def setup(self) -> None:
        self.predictor = _PhonemePredictor(self.config, self.phones, self.dtype)
        self.speaker_encoder = _SpeakerEncoder(self.config.speaker_width, self.dtype)
        self.decoder = UNet(self.config.decoder, self.bands, self.dtype)
        zeros = nn.initializers.zeros
        self.average_voice = param_with_axes(
            "average_voice", zeros, (self.phones * self.bands,), axes=("channels",)
        )
        self.onset_logits = param_with_axes(
            "onset_logits", nn.initializers.constant(-2), (self.phones,), axes=("channels",)
        )

    def phone_logits(
        self, features: Float[Array, "batch frames channels"]
    ) -> Float[Array, "batch frames phones"]:
        return self.predictor(features)

    def prior(self, phones: Float[Array, "batch frames phones"]) -> _Mel:
        return phones @ self.average_voice.reshape(self.phones, self.bands)

    def onset_rates(self) -> Float[Array, " phones"]:
        """One over each phone's mean length in frames."""
        return jax.nn.sigmoid(self.onset_logits)

    def speaker(self, mel: _Mel) -> Float[Array, "batch speaker"]:
        return self.speaker_encoder(mel)

    def decode(
        self,
        noisy: _Mel,
        prior: _Mel,
        time: Float[Array, " batch"],
        speaker: Float[Array, "batch speaker"],
    ) -> _Mel:
        return self.decoder(jnp.concatenate([noisy, prior], -1), time, speaker)

    def __call__(self, features: Float[Array, "batch frames channels"], mel: _Mel) -> _Mel:
        """Runs every part, to make its weights."""
        prior = self.prior(self.phone_logits(features))
        return self.decode(mel, prior, jnp.ones(len(mel)), self.speaker(mel))
