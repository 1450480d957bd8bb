"""The opera article's network: FastSpeech with local attention, style tokens and a denoiser."""

import dataclasses

import flax.linen as nn
import jax
from jaxtyping import Array, Float
from pydantic import NonNegativeInt, PositiveInt

from unisynth_jax.networks.layers import Convolution, Linear, Norm, sinusoids
from unisynth_jax.networks.t5 import Stack, T5Config

_Weights = Float[Array, "batch styles"]
_Performer = Float[Array, "batch performer"]


@dataclasses.dataclass(frozen=True)
class FastSpeechConfig:
    """The defaults are the article's. A window of 0 is global attention with absolute positions.

    The decoder's layers give the conditions. The `voice_layers` after them make the mel.
    """

    width: PositiveInt = 384
    heads: PositiveInt = 2
    head_depth: PositiveInt = 192
    mlp_width: PositiveInt = 1024
    taps: PositiveInt = 5
    attention_every: PositiveInt = 1
    encoder_layers: PositiveInt = 6
    decoder_layers: PositiveInt = 4
    voice_layers: PositiveInt = 2
    denoiser_layers: PositiveInt = 6
    window_tokens: NonNegativeInt = 16
    window_frames: NonNegativeInt = 256
    style_tokens: PositiveInt = 4
    style_width: PositiveInt = 128

    def reach(self, layers: int, window: int) -> int:
        """How far to each side a stack looks. Global attention is run on windows too."""
        return layers * (self.taps // 2) + layers // self.attention_every * (window // 2 or 32)

    @property
    def reach_tokens(self) -> int:
        return self.reach(self.encoder_layers, self.window_tokens) + 2


class _Lengths(nn.Module):
    """FastSpeech's duration predictor."""

    width: int
    dtype: str

    @nn.compact
    def __call__(self, x: Float[Array, "batch tokens inner"]) -> Float[Array, "batch tokens"]:
        for _ in range(2):
            x = Norm()(nn.relu(Convolution(self.width, 3, self.dtype)(x)))
        return Linear(1, ("embed", "channels"), self.dtype, 0.0, True)(x)[..., 0]


class _Listener(nn.Module):
    """The reference encoder of global style tokens (Wang et al. 2018), and its attention."""

    styles: int
    width: int
    dtype: str

    @nn.compact
    def __call__(self, x: Float[Array, "batch frames bands"]) -> _Weights:
        for _ in range(3):
            x = Norm()(nn.relu(Convolution(self.width, 3, self.dtype, stride=2)(x)))
        keys = Linear(self.styles, ("embed", "channels"), self.dtype, name="keys")
        return jax.nn.softmax(keys(x.mean(1)))


class FastSpeech(nn.Module):
    config: FastSpeechConfig
    condition_channels: int
    bands: int
    dtype: str = "float32"

    def setup(self) -> None:
        config, dtype = self.config, self.dtype

        def stack(layers: int, window: int) -> Stack:
            blocks = T5Config(
                width=config.width,
                heads=config.heads,
                head_depth=config.head_depth,
                mlp_width=config.mlp_width,
                style_width=config.style_width,
                convolution_taps=config.taps,
                self_attention_every=config.attention_every,
                distance_bias=window > 0,
                cross_attention=False,
            )
            return Stack(blocks, layers, dtype, reach=window // 2)

        def head(channels: int) -> Linear:
            return Linear(channels, ("embed", "channels"), dtype, 0.0, True)

        # Each stack's first layer holds the tokens' embeddings, which the weights mix.
        self.listener = _Listener(config.style_tokens, config.style_width, dtype)
        self.encoder = stack(config.encoder_layers, config.window_tokens)
        self.lengths = _Lengths(config.width // 2, dtype)
        self.decoder = stack(config.decoder_layers, config.window_frames)
        self.conditions = head(self.condition_channels)
        self.voice = stack(config.voice_layers, config.window_frames)
        self.coarse = head(2 * self.bands)
        self.denoiser = stack(config.denoiser_layers, config.window_frames)
        self.noise = head(self.bands)

    def listen(self, mel: Float[Array, "batch frames bands"]) -> _Weights:
        return self.listener(mel)

    def encode(
        self, tokens: Float[Array, "batch tokens channels"], style: _Weights
    ) -> tuple[Float[Array, "batch tokens width"], Float[Array, "batch tokens"]]:
        encoded = self.encoder(tokens, style)
        # Errors in frames are large, and would drown all else that the encoder must learn.
        return encoded, self.lengths(jax.lax.stop_gradient(encoded))

    def decode(
        self,
        regulated: Float[Array, "batch frames width"],
        places: Float[Array, "batch frames places"],
        style: _Weights,
    ) -> tuple[Float[Array, "batch frames width"], Float[Array, "batch frames conditions"]]:
        decoded = self.decoder(places, style, regulated)
        return decoded, self.conditions(decoded)

    def sound(
        self,
        decoded: Float[Array, "batch frames width"],
        tracks: Float[Array, "batch frames tracks"],
        performer: _Performer,
    ) -> tuple[Float[Array, "batch frames width"], Float[Array, "batch frames coarse"]]:
        voiced = self.voice(tracks, performer, decoded)
        return voiced, self.coarse(voiced)

    def denoise(
        self,
        noisy: Float[Array, "batch frames channels"],
        time: Float[Array, " batch"],
        voiced: Float[Array, "batch frames width"],
    ) -> Float[Array, "batch frames bands"]:
        noise_level = sinusoids(1000 * time, self.config.style_width)
        return self.noise(self.denoiser(noisy, noise_level, voiced))
