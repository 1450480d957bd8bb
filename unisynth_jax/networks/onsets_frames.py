"""Onsets and Frames (Hawthorne et al., 2018) for many instruments, with one network for all keys.

Convolutions stand in for the LSTMs, so a window of a recording gives just what the whole would.
"""

from typing import NamedTuple

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jaxtyping import Array, Float

from unisynth_jax.networks.layers import Linear, by_example
from unisynth_jax.networks.shifts import beside

# Semitones to the keys whose partials a key may share.
_INTERVALS = (-28, -24, -19, -12, -7, -1, 0, 1, 12, 19)
_SUSTAIN_FRAMES = (-12, -6, -2, 0, 3, 8)
_SCENE_FRAMES = (-2, -1, 0, 1, 2, 4)
_SCENE_BANDS = 40
_REGISTER_TERMS = 8
# Few of the keys are in use at any time.
_RARE = -4.0
_TIME, _KEYS = 1, 2


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class NetworkConfig:
    """The onset stack has, for each of `strides`, a layer across time and then one across keys.

    The scene is what all keys share, a whole frame's spectrum; drums are heard in it.
    """

    width: pydantic.PositiveInt = 64
    time_width: pydantic.PositiveInt = 32
    key_width: pydantic.PositiveInt = 16
    scene_width: pydantic.PositiveInt = 128
    strides: tuple[pydantic.PositiveInt, ...] = (1, 3)

    @property
    def reach_frames(self) -> int:
        """How far to either side a frame's outputs depend on the input."""
        return max(_SCENE_FRAMES) + 2 * sum(self.strides) - min(_SUSTAIN_FRAMES)


class Logits(NamedTuple):
    """A drum has the key of its General MIDI number. Velocities are plain values, 1 at most."""

    onset: Float[Array, "*frames keys"]
    sustain: Float[Array, "*frames keys"]
    velocity: Float[Array, "*frames keys"]
    drum: Float[Array, "*frames keys"]
    instrument: Float[Array, "*frames keys classes"]


class OnsetsAndFrames(nn.Module):
    config: NetworkConfig
    classes: int
    dtype: str = "float32"

    def _linear(self, name: str, x: Array, features: int, scale: float = 1.0) -> Array:
        return Linear(features, ("channels", "film"), self.dtype, scale, True, name=name)(x)

    def _convolved(
        self, name: str, x: Array, *, inner: int, offsets: tuple[int, ...], axis: int
    ) -> Array:
        narrow = self._linear(f"{name}_in", nn.relu(x), inner)
        return x + self._linear(name, beside(narrow, offsets, axis, self.dtype), x.shape[-1], 0.5)

    @nn.compact
    def __call__(
        self,
        bands: Float[Array, "batch frames bands features"],
        partials: Float[Array, "batch frames keys stacked"],
    ) -> Logits:
        config, keys = self.config, partials.shape[2]
        coarse = einops.reduce(bands, "b t (n group) f -> b t (n f)", "mean", n=_SCENE_BANDS)
        scene = nn.relu(self._linear("scene_in", by_example(coarse), config.scene_width))
        scene = nn.relu(
            self._linear(
                "scene", beside(scene, _SCENE_FRAMES, _TIME, self.dtype), config.scene_width
            )
        )
        drum = self._linear("drums", scene, keys, 0.1) + 1.5 * _RARE

        registers = np.cos(np.outer(np.linspace(0, np.pi, keys), 1 + np.arange(_REGISTER_TERMS)))
        x = self._linear("partials", by_example(partials), config.width)
        x += self._linear("register", jnp.float32(registers), config.width, 0.3)
        x += self._linear("scene_out", scene, config.width, 0.3)[:, :, None]
        for number, stride in enumerate(config.strides):
            frames = tuple(range(-2 * stride, 2 * stride + 1, stride))
            x = self._convolved(
                f"time_{number}", x, inner=config.time_width, offsets=frames, axis=_TIME
            )
            x = self._convolved(
                f"keys_{number}", x, inner=config.key_width, offsets=_INTERVALS, axis=_KEYS
            )
        heads = self._linear("onsets", nn.relu(x), 2 + config.key_width, 0.5)
        onset, velocity = heads[..., 0] + _RARE, heads[..., 1]

        # The frame stack hears the onsets, but its loss must not blur them.
        heard = jnp.concatenate(
            [jax.lax.stop_gradient(nn.sigmoid(onset))[..., None], heads[..., 3:]], -1
        )
        held = self._linear(
            "frames", beside(heard, _SUSTAIN_FRAMES, _TIME, self.dtype), config.width
        )
        out = self._linear("frames_out", nn.relu(x + held), 1 + self.classes, 0.3)
        return Logits(onset, out[..., 0] + _RARE / 2, 0.6 + velocity / 8, drum, out[..., 1:])
