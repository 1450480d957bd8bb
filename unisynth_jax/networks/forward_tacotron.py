"""PAD-VC's network: ForwardTacotron without its text encoder (the conversion paper's section 3.5).

Layer norm stands where the original has batch norm, so no result depends on the rest of a batch.
"""

import dataclasses

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float
from pydantic import PositiveInt

from unisynth_jax.networks.layers import Convolution, Linear, Norm, by_example
from unisynth_jax.networks.recurrent import Bidirectional

_Mel = Float[Array, "batch frames bands"]


@dataclasses.dataclass(frozen=True)
class TacotronConfig:
    """The LSTM and the postnet default to ForwardTacotron's sizes."""

    width: PositiveInt = 512
    convolutions: PositiveInt = 3
    lstm_width: PositiveInt = 512
    postnet_width: PositiveInt = 256
    postnet_bank: PositiveInt = 8
    highways: PositiveInt = 4


class _Cbhg(nn.Module):
    """Tacotron's bank of convolutions, highways and bidirectional GRU."""

    config: TacotronConfig
    dtype: str

    @nn.compact
    def __call__(self, mel: _Mel) -> Float[Array, "batch frames both"]:
        width, dtype = self.config.postnet_width, self.dtype
        bank = [
            Norm()(nn.relu(Convolution(width, taps, dtype)(mel)))
            for taps in range(1, self.config.postnet_bank + 1)
        ]
        x = jnp.concatenate(bank, axis=-1)
        x = jnp.maximum(x, jnp.concatenate([x[:, :1], x[:, :-1]], axis=1))
        x = Norm()(nn.relu(Convolution(width, 3, dtype)(x)))
        x = Convolution(width, 1, dtype)(mel + Convolution(mel.shape[-1], 3, dtype)(x))
        for _ in range(self.config.highways):
            both = Linear(2 * width, ("embed", "film"), dtype, biased=True)(by_example(x))
            new, gate = jnp.split(both, 2, axis=-1)
            x += nn.sigmoid(gate) * (nn.relu(new) - x)
        return Bidirectional("gru", width, dtype)(x)


class ForwardTacotron(nn.Module):
    config: TacotronConfig
    bands: int
    dtype: str

    @nn.compact
    def __call__(
        self,
        channels: Float[Array, "batch frames channels"],
        performer: Float[Array, "batch performer"],
    ) -> tuple[_Mel, _Mel]:
        """The mel before the postnet, and after it."""
        config, dtype = self.config, self.dtype

        def embedded(values: Array, name: str) -> Array:
            return Linear(config.width, ("channels", "embed"), dtype, name=name)(values)

        def to_mel(x: Array, name: str) -> Array:
            return Linear(self.bands, ("embed", "channels"), dtype, biased=True, name=name)(x)

        x = embedded(channels, "input") + embedded(performer, "performer")[:, None]
        for _ in range(config.convolutions):
            x += Norm()(nn.relu(Convolution(config.width, 5, dtype)(by_example(x))))
        first = to_mel(Bidirectional("lstm", config.lstm_width, dtype, name="lstm")(x), "mel")
        return first, to_mel(_Cbhg(config, dtype, name="postnet")(first), "postnet_mel")
