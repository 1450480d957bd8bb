"""Cues to how a note is sung that a mel shows only faintly: an addition to the paper's encoder."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from unisynth_jax.audio import harmonics
from unisynth_jax.audio import mel as mels

_BALANCE_EDGES_HZ = (700, 1500, 2500, 4000, 7000)
_VALLEY_EDGES_HZ = (0, 700, 1500, 3000)
# In semitones a frame. No vibrato is faster.
_JUMP = 1.5


def _between(edges_hz: tuple[int, ...]) -> Float[np.ndarray, "bands ranges"]:
    return np.equal.outer(np.digitize(mels.BAND_HZ, edges_hz), range(1, len(edges_hz))) * 1.0


def _motion(f0_hz: Float[Array, "batch frames"]) -> list[Array]:
    note = 12 * jnp.log2(jnp.maximum(f0_hz, 1))
    speed = jnp.diff(note, prepend=note[:, :1])
    bend = jnp.diff(speed, append=speed[:, -1:])
    jumps = jnp.abs(speed) > _JUMP
    speed, bend = jnp.abs(speed) * ~jumps, jnp.minimum(jnp.abs(bend), _JUMP)
    return [
        1.5 * jnp.log(speed + 0.02) + 3.5,
        1.5 * jnp.log(bend + 0.02) + 4,
        4.0 * ((speed > 0.15) & (bend < speed)) - 1,
        10.0 * jumps,
    ]


def phonation_cues(
    mel: Float[Array, "batch frames bands"],
    f0_hz: Float[Array, "batch frames"],
    periodicity: Float[Array, "batch frames"],
) -> Float[Array, "batch frames cues"]:
    """The pitch's motion, noise, and the balance of the spectrum. Each spreads by about 1."""
    power = jnp.exp(2 * mel) * mels.BAND_WIDTH_HZ
    power /= power.sum(-1, keepdims=True)
    pitch_hz = jnp.where(f0_hz > 0, f0_hz, 100)[..., None]
    # Under the fundamental, the fundamental, the second harmonic, and all the others.
    number = jnp.clip(jnp.round(mels.BAND_HZ / pitch_hz - 0.1), 0, 3)
    shares = jnp.stack([(power * (number == each)).sum(-1) for each in range(4)], -1)
    balance = jnp.log(power @ _between(_BALANCE_EDGES_HZ) + 1e-6)

    ripple = harmonics.ripple(f0_hz)
    ranges = _between(_VALLEY_EDGES_HZ)
    peaks, valleys = (
        (weights * mel) @ ranges / (weights @ ranges)
        for weights in (jnp.maximum(side * (ripple - 1), 1e-4) for side in (1, -1))
    )
    each = [
        *_motion(f0_hz),
        4.0 * (f0_hz == 0),
        1.5 * jnp.log2(pitch_hz[..., 0] / 280),
        jnp.log(jnp.maximum(1 - periodicity, 1e-3)) / 1.3 + 3,
        6 * (1 - periodicity),
    ]
    wide = [jnp.log(shares + 1e-5) / 1.5 + np.array([5, 1, 1, 1.5]), balance / 2 + 2.5]
    return jnp.concatenate([jnp.stack(each, -1), *wide, 1.5 * (peaks - valleys) - 2], -1)
