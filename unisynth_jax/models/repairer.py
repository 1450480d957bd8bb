"""The repairer: from impaired speech's envelope and pitch, what would undo each symptom.

It learns from healthy speech that `features.impairment` spoils afresh at every step.
"""

import functools
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pydantic
from jaxtyping import Array, ArrayLike, Float, Int

from unisynth_jax.audio import harmonics
from unisynth_jax.audio import mel as mels
from unisynth_jax.features import impairment
from unisynth_jax.networks.layers import Linear
from unisynth_jax.networks.t5 import Stack, T5Config
from unisynth_jax.scores.phones import PHONES, UNLABELLED

Batch = dict[str, Any]

# It hears up to 7 kHz, which every recording at 16 kHz holds.
HEARD_BANDS = int(np.searchsorted(mels.BAND_HZ, 7000))
_KNOTS = mels.triangles(np.linspace(0, HEARD_BANDS - 1, 18), np.arange(HEARD_BANDS)).T
_TO_KNOTS = _KNOTS / _KNOTS.sum(0)
_RANGE_NEPERS = 8.0
_SPEAKING_NEPERS = 4.0
_LOWEST_CUT_BAND = int(np.searchsorted(mels.BAND_HZ, 3400))


class Manner(NamedTuple):
    """A speaker's long-term statistics. They are sums, so those of windows and of files add up.

    The three groups are voiced frames, unvoiced speech, and all speech.
    """

    counts: Float[Array, "*batch 3"]
    sums: Float[Array, "*batch 3 heard"]
    squares: Float[Array, "*batch 3 heard"]
    changes: Float[Array, "*batch 3 heard"]
    octaves: Float[Array, "*batch"]


class Repair(NamedTuple):
    """`gains` are in nepers, and `log_stretch` says how much too long each frame lasts."""

    gains: Float[Array, "*batch frames heard"]
    phone_logits: Float[Array, "*batch frames phones"]
    log_stretch: Float[Array, "*batch frames"]
    tremor_semitones: Float[Array, "*batch frames"]
    severity: Float[Array, "*batch frames"]


def loudness(envelope: Float[ArrayLike, "*frames bands"]) -> Float[Array, "*frames"]:
    """In nepers."""
    return jnp.log(jnp.exp(2 * envelope) @ (mels.BAND_WIDTH_HZ / mels.BAND_WIDTH_HZ.sum())) / 2


@jax.jit
def manner_of(
    envelope: Float[Array, "frames bands"], f0_hz: Float[Array, " frames"], speaking: Array
) -> Manner:
    voiced, heard = f0_hz > 0, envelope[:, :HEARD_BANDS]
    groups = 1.0 * speaking * jnp.stack([voiced, ~voiced, voiced | True])
    change = jnp.abs(jnp.roll(heard, 2, axis=0) - jnp.roll(heard, -2, axis=0))
    sums, squares, changes = (mels.exact_matmul(groups, each) for each in (heard, heard**2, change))
    return Manner(
        groups.sum(1), sums, squares, changes, groups[0] @ jnp.log2(jnp.maximum(f0_hz, 1))
    )


def _inputs(
    envelope: Float[Array, "frames bands"],
    f0_hz: Float[Array, " frames"],
    phones: Int[Array, " frames"],
    manner: Manner,
) -> tuple[Float[Array, "frames channels"], Float[Array, " style"]]:
    """Neither depends on the recording's level."""
    # A group without frames takes the statistics of all speech.
    counts = manner.counts[:, None] + 1
    means, squares, changes = (
        (each + each[2] / (manner.counts[2] + 1e-6)) / counts
        for each in (manner.sums, manner.squares, manner.changes)
    )
    spreads = jnp.sqrt(jnp.maximum(squares - means**2, 0))
    level = means[0, : HEARD_BANDS // 2].mean()
    register = (manner.octaves + 7.3) / counts[0, 0]
    shapes = jnp.maximum(means[:2] - level, -_RANGE_NEPERS) / 1.5 + 1
    style = jnp.vstack([shapes, 2 * spreads[:2] - 2, 3 * changes[:2] - 2]) @ _TO_KNOTS
    floored = jnp.maximum(envelope[:, :HEARD_BANDS], level - _RANGE_NEPERS)
    relative = floored - jnp.maximum(means[2], level - _RANGE_NEPERS)
    overall = relative.mean(1, keepdims=True)
    voiced = f0_hz[:, None] > 0
    octaves = jnp.log2(jnp.maximum(f0_hz[:, None], 1)) - register
    slope = voiced * jnp.roll(voiced, 1, 0) * (octaves - jnp.roll(octaves, 1, 0))
    channels = [1.3 * (relative - overall), 2 * overall, 3.0 * voiced, 6 * voiced * octaves]
    channels += [3 * jnp.tanh(25 * slope), 5 * jax.nn.one_hot(phones, len(PHONES))]
    return jnp.hstack(channels), jnp.append(style.ravel(), 2 * (register - 7.3))


class _Network(nn.Module):
    """It reads and writes two frames at a step."""

    config: T5Config
    dtype: str

    @nn.compact
    def __call__(
        self, channels: Float[Array, "batch frames channels"], style: Float[Array, "batch style"]
    ) -> Repair:
        batch, frames, _ = channels.shape
        stack = Stack(self.config, self.config.encoder_layers, self.dtype, False, name="stack")
        encoded = stack(channels.reshape(batch, frames // 2, -1), style)
        width = 2 * (HEARD_BANDS + len(PHONES) + 3)
        output = Linear(width, ("embed", "channels"), self.dtype, 0.0, True, name="output")
        rows = output(encoded).reshape(batch, frames, -1)
        stretch, tremor, severity = jnp.moveaxis(rows[..., -3:], -1, 0)
        gains, logits = rows[..., :HEARD_BANDS], rows[..., HEARD_BANDS:-3]
        return Repair(gains / 2, 2 * logits, stretch / 4, tremor / 2, severity / 4)


def _recorded(
    rng: Array, made: impairment.Simulated
) -> tuple[Float[Array, "frames bands"], Float[Array, "frames bands"]]:
    """Both versions through one room and one line, so that neither is taken for a symptom."""
    draws_rng, grain_rng = jax.random.split(rng)
    quiet, slope, cut, rough = jax.random.uniform(draws_rng, (4,))
    floor = impairment.noise_floor(
        made.envelope, below_db=20 + 40 * quiet, slope_db_per_octave=-7 * slope
    )
    # Stretching smooths a spectrum's grain, which a slow talker's keeps.
    knots = mels.triangles(np.linspace(0, mels.BANDS - 1, 32), np.arange(mels.BANDS))
    grain = jax.random.normal(grain_rng, (len(made.f0_hz), len(knots))) @ knots
    grain *= 0.25 * rough * jnp.where(made.f0_hz[:, None] > 0, 0.4, 1)
    # About one recording in twelve loses its top, as on a telephone.
    last_band = _LOWEST_CUT_BAND + 12 * cut * (HEARD_BANDS - _LOWEST_CUT_BAND)
    colour = grain - jnp.clip(2 * (np.arange(mels.BANDS) - last_band), 0, 5)
    impaired, healthy = (
        impairment.with_noise(each, floor) + colour
        for each in (made.envelope, made.healthy_envelope)
    )
    return impaired, healthy


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class Repairer:
    """`told_share` of the examples come with their phones, as they do when the text is known."""

    KIND: ClassVar[str] = "repairer"
    EXAMPLES: ClassVar[str] = "phone_labels"

    stack: T5Config
    healthy_share: float = 0.15
    told_share: float = 0.15
    phone_weight: float = 0.12
    dtype: str = "float32"

    def _spoil(
        self, rng: Array, mel: Array, f0_hz: Array, labels: Array
    ) -> tuple[tuple[Array, Array], Repair, Float[Array, "frames bands"], Array]:
        """One example's inputs, wanted outputs, envelope and weights."""
        draw_rng, simulation_rng, room_rng, told_rng, lag_rng = jax.random.split(rng, 5)
        drawn, severity = impairment.draw_impairment(draw_rng, healthy_share=self.healthy_share)
        envelope, phones = harmonics.envelope(mel, f0_hz), labels.astype(jnp.int32)
        made = impairment.simulate(simulation_rng, envelope, f0_hz, phones, drawn, frames=len(mel))
        impaired, healthy = _recorded(room_rng, made)
        levels = loudness(impaired)
        under_active = jnp.log(jnp.exp(2 * levels).mean()) / 2 + 0.4 - levels
        manner = manner_of(impaired, made.f0_hz, under_active < 25 / mels.DB_PER_NEPER)
        # An aligner's edges are a few frames out.
        lags = jax.random.randint(lag_rng, (len(mel) // 16 + 1,), -3, 4).repeat(16)[: len(mel)]
        told = made.phones.take(jnp.maximum(jnp.arange(len(mel)) + lags, 0), mode="clip")
        told = jnp.where(jax.random.uniform(told_rng) < self.told_share, told, UNLABELLED)
        wanted = Repair(
            (healthy - impaired)[:, :HEARD_BANDS],
            jax.nn.one_hot(made.phones, len(PHONES)),
            made.log_stretch,
            made.tremor_semitones * (made.f0_hz > 0),
            severity * jnp.ones(len(mel)),
        )
        weights = jnp.clip(1.3 - under_active / _SPEAKING_NEPERS, 0.3, 1)
        return _inputs(impaired, made.f0_hz, told, manner), wanted, impaired, weights

    def _examples(self, rng: Array, batch: Batch) -> tuple[Any, Repair, Array, Array]:
        keys = jax.random.split(rng, len(batch["mel"]))
        return jax.vmap(self._spoil)(keys, batch["mel"], batch["f0_hz"], batch["phone_labels"])

    def _apply(self, params: Any, channels: Array, style: Array) -> Repair:
        made: Any = _Network(self.stack, self.dtype).apply({"params": params}, channels, style)
        return made

    def init(self, rng: Array, batch: Batch) -> dict[str, Any]:
        if batch["mel"].shape[1] % 2:
            raise ValueError("FRAMES must be even")
        return dict(_Network(self.stack, self.dtype).init(rng, *self._examples(rng, batch)[0]))

    def loss(
        self, params: Any, state: Any, batch: Batch, rng: Array
    ) -> tuple[Array, tuple[Any, dict[str, Array]]]:
        inputs, wanted, _, weights = self._examples(rng, batch)
        made = self._apply(params, *inputs)
        filled = batch["band_weights"][:, None, :HEARD_BANDS]
        error = (made.gains - wanted.gains) * filled
        # The shape of the spectrum holds the phone, and its mean over time only the colour.
        moving = error - error.mean(1, keepdims=True)
        cells = {
            "gains": jnp.abs(moving).mean(-1) + 0.3 * jnp.abs(error).mean(-1),
            "phones": optax.softmax_cross_entropy(made.phone_logits, wanted.phone_logits),
            "stretch": jnp.square(made.log_stretch - wanted.log_stretch),
            "tremor": jnp.square(made.tremor_semitones - wanted.tremor_semitones),
            "severity": jnp.square(made.severity - wanted.severity),
            "accuracy": made.phone_logits.argmax(-1) == wanted.phone_logits.argmax(-1),
        }
        parts = {name: (each * weights).sum() / weights.sum() for name, each in cells.items()}
        total = parts["gains"] + self.phone_weight * parts["phones"] + parts["stretch"]
        return total + 0.4 * parts["tremor"] + parts["severity"], (state, parts)

    def predict(
        self, params: Any, batch: Batch, rng: Array | None = None
    ) -> Float[Array, "batch frames bands"]:
        """The mel as it is repaired. The examples are healthy, so it should hardly change."""
        envelope = jax.vmap(harmonics.envelope)(batch["mel"], batch["f0_hz"])
        speaking = loudness(envelope) > loudness(envelope).max(1, keepdims=True) - _SPEAKING_NEPERS
        manner = jax.vmap(manner_of)(envelope, batch["f0_hz"], speaking)
        untold = jnp.full(speaking.shape, UNLABELLED)
        made = self._apply(params, *jax.vmap(_inputs)(envelope, batch["f0_hz"], untold, manner))
        return jnp.asarray(batch["mel"]).at[..., :HEARD_BANDS].add(made.gains)

    @functools.partial(jax.jit, static_argnums=0)
    def hear(
        self,
        params: Any,
        envelope: Float[Array, "frames bands"],
        f0_hz: Float[Array, " frames"],
        phones: Int[Array, " frames"],
        manner: Manner,
    ) -> Repair:
        """For an even number of frames. `phones` are `UNLABELLED` where they are not known."""
        channels, style = _inputs(envelope, f0_hz, phones, manner)
        return jax.tree.map(lambda each: each[0], self._apply(params, channels[None], style[None]))
