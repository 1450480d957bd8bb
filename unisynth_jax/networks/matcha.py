"""FlowMAC's network: Matcha-TTS's U-Net of convolutions and attention, without its dropout."""

import dataclasses

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.linen.partitioning import param_with_axes
from jaxtyping import Array, Float
from pydantic import PositiveInt

from unisynth_jax.networks.layers import Attention, Convolution, Linear, Norm, by_example, sinusoids
from unisynth_jax.networks.snake import squared_sine

_Rows = Float[Array, "batch frames width"]
_GROUPS = 8


@dataclasses.dataclass(frozen=True)
class UNetConfig:
    """The defaults are Matcha's. Each of `widths` after the first runs at half the frame rate.

    `input_skip` is ours: the input mels reach the output directly, by a gain for each band and
    noise level. A short run cannot learn to carry the noise through all the blocks.
    """

    widths: tuple[PositiveInt, ...] = (256, 256)
    middle_blocks: int = 2
    heads: PositiveInt = 2
    head_depth: PositiveInt = 64
    input_skip: bool = False

    def __post_init__(self) -> None:
        if not self.widths or any(width % _GROUPS for width in self.widths):
            raise ValueError(f"widths: expected multiples of {_GROUPS}")


def _convolved(x: _Rows, width: int, dtype: str) -> _Rows:
    return jax.nn.mish(Norm(_GROUPS)(Convolution(width, 3, dtype)(x)))


class _Block(nn.Module):
    """Two convolutions around the style, then a transformer layer with a snake activation."""

    config: UNetConfig
    width: int
    dtype: str

    @nn.compact
    def __call__(self, x: _Rows, style: Float[Array, "batch style"]) -> _Rows:
        width, dtype, x = self.width, self.dtype, by_example(x)
        shift = Linear(width, ("style", "film"), dtype, biased=True, name="style")(style)
        inner = _convolved(x, width, dtype) + by_example(shift)[:, None]
        x = _convolved(inner, width, dtype) + Convolution(width, 1, dtype)(x)
        normed = Norm()(x)
        x += Attention(self.config.heads, self.config.head_depth, False, dtype)(normed, normed)
        up = Linear(4 * width, ("embed", "mlp"), dtype, biased=True, name="up")(Norm()(x))
        rate, depth = (
            jnp.exp(param_with_axes(name, nn.initializers.zeros, (4 * width,), axes=("mlp",)))
            for name in ("log_rate", "log_depth")
        )
        up += depth * squared_sine(up * rate / jnp.pi)
        return x + Linear(width, ("mlp", "embed"), dtype, 0.3, biased=True, name="down")(up)


class UNet(nn.Module):
    config: UNetConfig
    bands: int
    dtype: str
    rematerialise: bool = False

    @nn.compact
    def __call__(
        self,
        inputs: Float[Array, "batch frames channels"],
        time: Float[Array, " batch"],
        performer: Float[Array, "batch performer"] | None,
    ) -> Float[Array, "batch frames bands"]:
        """The noise level reaches every block, and so does a `performer`."""
        config, dtype, widths = self.config, self.dtype, self.config.widths
        style = sinusoids(1000 * time, inputs.shape[-1])
        if performer is not None:
            style = jnp.hstack([style, performer])
        for activation in (nn.silu, jax.nn.mish):
            layer = Linear(4 * widths[0], ("channels", "style"), dtype, biased=True)
            style = activation(by_example(layer(style)))
        kind = nn.remat(_Block) if self.rematerialise else _Block

        def block(name: str, x: _Rows, width: int) -> _Rows:
            return kind(config, width, dtype, name=name)(x, style)

        x, skips = inputs, []
        for level, width in enumerate(widths):
            skips.append(block(f"down_{level}", x, width))
            x = Convolution(width, 3, dtype, 1 if level == len(widths) - 1 else 2)(skips[-1])
        for number in range(config.middle_blocks):
            x = block(f"middle_{number}", x, widths[-1])
        for level in reversed(range(len(widths))):
            skip, width = skips[level], widths[max(level - 1, 0)]
            x = block(f"up_{level}", jnp.concatenate([x[:, : skip.shape[1]], skip], -1), width)
            # Two frames from each, as a transposed convolution gives.
            x = Convolution(2 * width if level else width, 3, dtype)(x).reshape(len(x), -1, width)
        output = Linear(self.bands, ("embed", "channels"), dtype, 0.0, True, name="output")
        made = output(_convolved(x, widths[0], dtype))
        if not config.input_skip:
            return made
        gains = Linear(inputs.shape[-1], ("style", "film"), dtype, 0.0, True, name="skip")(style)
        skipped = by_example(gains)[:, None] * inputs
        return made + skipped.reshape(*made.shape[:2], -1, self.bands).sum(2)
