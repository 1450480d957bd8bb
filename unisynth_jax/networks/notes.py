"""From keys to the mel of their notes: learned strengths for partials whose places are known."""

import functools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.linen.partitioning import param_with_axes
from jaxtyping import Array, Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio import tones
from unisynth_jax.networks.layers import Linear
from unisynth_jax.networks.primitives import matmul

# The first harmonics each have a strength of their own, and higher ones share.
_HARMONIC_KNOTS = np.array([1, 2, 3, 4, 5, 6, 8, 12, 20, 40, 128])
_NOISE_KNOTS = np.linspace(0, mels.BANDS - 1, 8)
# How slowly each tail of a sound falls: its release, its room, and a cymbal's ring.
_TAIL_FRAMES = np.array([1.5, 4.0, 12.0])
_FLOOR_POWER = (30 * mels.FLOOR) ** 2


_NOISE_SHAPES = mels.triangles(_NOISE_KNOTS, np.arange(mels.BANDS))


@functools.cache
def _templates(keys: int) -> Float[np.ndarray, "keys_by_knots bands"]:
    """The mel's power for each key's groups of harmonics, as a soft sawtooth would have them."""
    groups = mels.triangles(np.log(_HARMONIC_KNOTS), np.log(tones.HARMONICS)) / tones.HARMONICS**2.5
    combs = tones.combs(tones.LOWEST_PITCH + np.arange(keys), 0.02**2 * groups)
    return (combs @ (tones.lobes() @ mels.FILTERBANK) ** 2).reshape(-1, mels.BANDS)


def _with_tails(power: Float[Array, "batch frames tails bands"]) -> Array:
    """Spreads each over the later frames at its own rate, and sums them."""
    lags = jnp.arange(power.shape[1])[:, None, None] - jnp.arange(power.shape[1])[:, None]
    # The analysis window is four frames long, so a sound shows just before it begins.
    kernel = jnp.exp(jnp.maximum(jnp.where(lags < 0, 3.0 * lags, -lags / _TAIL_FRAMES), -40))
    return jnp.einsum("tsl,bslm->btm", kernel, power)


def _power(logits: Array) -> Array:
    return jnp.exp(16 * jnp.tanh(logits / 8))


class Keys(NamedTuple):
    """`traits` describe each key's note. The keys with the highest `urgency` above 0 sound."""

    traits: Float[Array, "batch frames keys traits"]
    urgency: Float[Array, "batch frames keys"]
    drums: Float[Array, "batch frames keys"]


class NotePrior(nn.Module):
    """One small network serves every key, so each note teaches all the others."""

    width: int
    polyphony: int
    dtype: str

    def _linear(self, name: str, features: int, scale: float = 1.0) -> Linear:
        return Linear(features, ("channels", "film"), self.dtype, scale, True, name=name)

    @nn.compact
    def __call__(
        self, keys: Keys, version: Float[Array, "batch version"]
    ) -> tuple[Float[Array, "batch frames bands"], Float[Array, "batch frames width"]]:
        """The mel, and a summary of the notes that sound."""
        batch, frames, key_count = keys.urgency.shape
        style = nn.silu(self._linear("style", self.width)(version))
        urgency, chosen = jax.lax.top_k(keys.urgency, self.polyphony)
        sounds = (urgency > 0)[..., None]
        register = mels.triangles(np.linspace(0, key_count - 1, 10), np.arange(key_count)).T
        traits = jnp.take_along_axis(keys.traits, chosen[..., None], axis=2)
        x = self._linear("input", self.width, 3.0)(
            jnp.concatenate([traits, jnp.asarray(register)[chosen]], -1)
        )
        x = nn.relu(x + self._linear("shift", self.width, 0.3)(style)[:, None, None])
        x += nn.relu(self._linear("hidden", self.width)(x))
        strengths = self._linear("output", len(_HARMONIC_KNOTS) + len(_NOISE_KNOTS), 0.1)(x)
        partials, noises = jnp.split(sounds * _power(strengths), [len(_HARMONIC_KNOTS)], -1)

        def by_key(own: Array, places: Array) -> Array:
            return jnp.zeros((key_count, own.shape[-1])).at[places].set(own, unique_indices=True)

        placed = jax.vmap(jax.vmap(by_key))(partials, chosen).reshape(batch, frames, -1)
        direct = matmul(placed, _templates(key_count), self.dtype)
        direct += 1e-6 * noises.sum(2) @ _NOISE_SHAPES

        tails = len(_TAIL_FRAMES)
        kit = param_with_axes(
            "kit", nn.initializers.zeros, (key_count, tails * mels.BANDS), axes=("channels", "film")
        )
        # Weights move slowly, and a drum's spectrum spans many decibels.
        drums = matmul(keys.drums, 1e-3 * _power(12 * kit), self.dtype)
        room = self._linear("room", (tails + 2) * mels.BANDS, 0.0)(style)
        room = _power(room).reshape(batch, 1, tails + 2, mels.BANDS)
        ringing = direct[:, :, None] * room[:, :, :tails] * (0.1 / _TAIL_FRAMES**2)[:, None]
        ringing += drums.reshape(ringing.shape) / _TAIL_FRAMES[:, None] ** 3
        power = room[:, :, -2] * (direct + _with_tails(ringing)) + room[:, :, -1] * _FLOOR_POWER
        return jnp.log(power) / 2, (sounds * x).sum(2) / self.polyphony
