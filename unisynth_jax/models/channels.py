"""Conditions as the channels that the encoder concatenates (the paper's section 3.1)."""

from collections.abc import Callable
from typing import Literal

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from unisynth_jax.conditions import QUIETEST_DB, ROLL_CHANNELS, Conditions
from unisynth_jax.scores.roll import unpack

ChannelName = Literal[
    "ppg", "pitch_classes", "pitch_curve", "content", "level", "periodicity", "hint", "roll"
]
_Channels = Float[Array, "batch frames channels"]


def _octaves(conditions: Conditions) -> tuple[_Channels, _Channels]:
    f0_hz = jnp.asarray(conditions.f0_hz)[..., None]
    return jnp.log2(jnp.maximum(f0_hz, 1) / 220), (f0_hz > 0).astype(jnp.float32)


def _soft_classes(values: _Channels, *, lowest: float, highest: float, count: int) -> _Channels:
    """Shares each value between its two nearest classes, so that no precision is lost."""
    place = (jnp.clip(values, lowest, highest) - lowest) / (highest - lowest) * (count - 1)
    return jnp.maximum(1 - jnp.abs(place - np.arange(count)), 0)


def _pitch_classes(conditions: Conditions) -> _Channels:
    """A channel for every 20 cents from 27.5 to 1,760 Hz, and one for unvoiced frames."""
    octaves, voiced = _octaves(conditions)
    classes = _soft_classes(octaves, lowest=-3, highest=3, count=361)
    return jnp.concatenate([voiced * classes, 1 - voiced], axis=-1)


def _pitch_curve(conditions: Conditions) -> _Channels:
    """Register and glide only, for a model whose prior draws the harmonics."""
    octaves, voiced = _octaves(conditions)
    glide = jnp.tanh(12 * (jnp.roll(octaves, -1, 1) - jnp.roll(octaves, 1, 1)))
    glide *= jnp.roll(voiced, -1, 1) * jnp.roll(voiced, 1, 1)
    register = _soft_classes(octaves, lowest=-1.75, highest=1.75, count=8)
    parts = [jnp.clip(octaves, -2, 2), glide, jnp.abs(glide), register]
    return 3 * jnp.concatenate([*(voiced * part for part in parts), 1 - voiced], axis=-1)


def _level(conditions: Conditions) -> _Channels:
    level_db = jnp.maximum(conditions.level_db, QUIETEST_DB)[..., None]
    classes = _soft_classes(level_db, lowest=QUIETEST_DB, highest=10, count=8)
    return 3 * jnp.concatenate([level_db / 15 + 1, classes], axis=-1)


def _roll(conditions: Conditions) -> _Channels:
    if conditions.roll is None:
        return jnp.zeros((*conditions.f0_hz.shape, ROLL_CHANNELS))
    roll = jnp.asarray(conditions.roll)
    # A task's own preprocessor may give the channels as they are.
    return roll if roll.shape[-1] == ROLL_CHANNELS else unpack(roll).reshape(*roll.shape[:-1], -1)


ENCODINGS: dict[ChannelName, Callable[[Conditions], _Channels]] = {
    "ppg": lambda conditions: 3 * jnp.sqrt(conditions.ppg),
    "pitch_classes": _pitch_classes,
    "pitch_curve": _pitch_curve,
    "content": lambda conditions: jnp.asarray(conditions.content),
    "level": _level,
    "periodicity": lambda conditions: 6 * jnp.asarray(conditions.periodicity)[..., None] - 3,
    "hint": lambda conditions: jnp.asarray(conditions.hint),
    "roll": _roll,
}
