"""A transcriber in training: its targets, taken from the piano roll, and its losses."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pydantic
from jaxtyping import Array, ArrayLike, Float

from unisynth_jax.audio import level
from unisynth_jax.features.partials import MARGIN_FRAMES
from unisynth_jax.models.transcriber import hear, logits_of, network_of
from unisynth_jax.models.transcriber_rooms import rerecord, waver
from unisynth_jax.networks.onsets_frames import NetworkConfig
from unisynth_jax.scores import roll as rolls
from unisynth_jax.scores.notes import DRUM_CLASS, KEYS

Batch = dict[str, Any]
Scalar = Float[Array, ""]

# By mel frame, from three before a frame's centre to three after. The slopes time an onset finely.
_ONSET_SHAPE = (0.25, 0.8, 1.0, 1.0, 0.8, 0.25)
_PITCHED_BITS, _DRUM_BIT = (1 << DRUM_CLASS) - 1, 1 << DRUM_CLASS
_GAIN_SPREAD_DB = 4.0
# General MIDI's level is the square of the velocity.
_DB_PER_VELOCITY_DECADE = 40


class Targets(NamedTuple):
    """`classes` are bit masks, and `weights` are 0 past the end of a take."""

    onset: Float[Array, "batch frames keys"]
    sustain: Float[Array, "batch frames keys"]
    velocity: Float[Array, "batch frames keys"]
    drum: Float[Array, "batch frames keys"]
    classes: Array
    weights: Float[Array, "batch frames 1"]


def targets_of(batch: Batch, semitones: ArrayLike = 0) -> Targets:
    """At the transcriber's frames, which lie between pairs of mel frames, less the margins.

    All but the drums are transposed by whole `semitones`.
    """
    keys = jnp.arange(KEYS) - semitones

    def moved(rows: Array) -> Array:
        return jnp.roll(rows, semitones, -1) * ((keys >= 0) & (keys < KEYS))

    def at(rows: Array, offset: int) -> Array:
        return rows[:, 2 * MARGIN_FRAMES + offset : offset - 2 * MARGIN_FRAMES : 2]

    def widened(bits: int) -> Array:
        struck = rolls.onsets(batch["roll"]) & bits > 0
        near = [weight * at(struck, i - 3) for i, weight in enumerate(_ONSET_SHAPE)]
        return functools.reduce(jnp.maximum, near)

    held = rolls.sustains(batch["roll"]) & _PITCHED_BITS
    return Targets(
        moved(widened(_PITCHED_BITS)),
        moved(1.0 * (at(held, -1) | at(held, 0) > 0)),
        moved(at(rolls.velocities(batch["roll"]), 2)),
        widened(_DRUM_BIT),
        moved(at(held, 2)),
        1.0 * (at(batch["frame_weights"], 0)[..., None] > 0),
    )


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class TranscriberLoss:
    """A batch has `audio`, its packed `roll` and `frame_weights`. The onsets' loss has weight 1."""

    network: NetworkConfig = dataclasses.field(default_factory=NetworkConfig)
    sustain_weight: pydantic.NonNegativeFloat = 0.12
    instrument_weight: pydantic.NonNegativeFloat = 0.1
    velocity_weight: pydantic.NonNegativeFloat = 1.0
    drum_weight: pydantic.NonNegativeFloat = 0.5
    detuning_semitones: pydantic.NonNegativeFloat = 0.4
    transposition_semitones: pydantic.NonNegativeInt = 2
    dtype: str = "float32"

    def init(self, rng: Array, batch: Batch) -> dict[str, Any]:
        return dict(network_of(self.network, self.dtype).init(rng, *hear(batch["audio"])))

    def predict(
        self, params: Any, batch: Batch, rng: Array | None = None
    ) -> Float[Array, "batch frames keys"]:
        """The picture of a piano roll."""
        logits = logits_of(self.network, params, batch["audio"], dtype=self.dtype)
        return _picture(jax.nn.sigmoid(logits.onset), jax.nn.sigmoid(logits.sustain))

    def wanted(self, batch: Batch) -> Float[Array, "batch frames keys"]:
        """What `predict` should give."""
        return _picture(*targets_of(batch)[:2])

    def loss(
        self, params: Any, state: Any, batch: Batch, rng: Array
    ) -> tuple[Scalar, tuple[Any, dict[str, Scalar]]]:
        """Each part is summed over the keys, and is a mean over the frames."""
        waver_rng, room_rng, key_rng, tuning_rng, gain_rng = jax.random.split(rng, 5)
        most = self.transposition_semitones
        shift = jax.random.randint(key_rng, (), -most, most + 1)
        # Without pitches far from any key, it would hear a flat singer on two keys at once.
        semitones = self.detuning_semitones * jax.random.uniform(tuning_rng, minval=-1)
        gain_db = _GAIN_SPREAD_DB * jax.random.normal(gain_rng, (len(batch["audio"]), 1))
        audio = rerecord(room_rng, waver(waver_rng, batch["audio"])) * level.amplitude(gain_db)
        made = logits_of(self.network, params, audio, semitones=shift + semitones, dtype=self.dtype)

        real, entropy = targets_of(batch, shift), optax.sigmoid_binary_cross_entropy
        velocity = real.velocity * 10 ** (gain_db[..., None] / _DB_PER_VELOCITY_DECADE)
        playing = real.classes[..., None] >> np.arange(DRUM_CLASS) & 1
        by_class = -(playing * jax.nn.log_softmax(made.instrument)).sum(-1)
        cells = {
            "onset": entropy(made.onset, real.onset),
            "sustain": entropy(made.sustain, real.sustain),
            "instrument": real.onset * by_class,
            "velocity": real.onset * jnp.square(made.velocity - velocity),
            "drum": entropy(made.drum, real.drum),
        }
        frames = jnp.maximum(real.weights.sum(), 1)
        parts = {name: (each * real.weights).sum() / frames for name, each in cells.items()}
        others = (getattr(self, f"{name}_weight") * parts[name] for name in list(parts)[1:])
        return sum(others, parts["onset"]), (state, parts)


def _picture(onset: Array, sustain: Array) -> Array:
    return jnp.maximum(onset, sustain / 2)
