"""The voice conversion paper's acoustic model: T5-Voc, T5-All and the starter configure it."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array

from unisynth_jax.audio import harmonics
from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import QUIETEST_DB, VOCAL_ONLY, Conditions
from unisynth_jax.diffusion.processes import PROCESSES, Process, ProcessName
from unisynth_jax.features import reference
from unisynth_jax.models.acoustic import AcousticModel, Encoded, Kept, Mel, Sampling
from unisynth_jax.networks.t5 import T5, T5Config

# Gin files set `t5_voice.Sampling`.
__all__ = ["Sampling", "T5Voice"]


def scaled_prior(prior: Mel) -> Mel:
    """As a network's input."""
    return (prior - reference.ENVELOPE_CENTRE) / reference.ENVELOPE_SPREAD / 2


@dataclasses.dataclass(frozen=True)
class T5Voice(AcousticModel):
    """The defaults are the paper's.

    The prior is the constant `centre`, or with `coarse_prior` a mel from a head on the encoder.
    With a `roll` among its channels it is T5-All, whose performer also holds the data type.
    """

    FAMILY = "t5"

    network: T5Config = dataclasses.field(default_factory=T5Config)
    process: ProcessName = "cosine"
    coarse_prior: bool = False

    @property
    def _module(self) -> T5:
        prior_channels = 2 * mels.BANDS * self.coarse_prior
        return T5(self.network, mels.BANDS, prior_channels, self.dtype, self.rematerialise)

    @property
    def _process(self) -> Process:
        return PROCESSES[self.process]

    @property
    def chooses_pitch(self) -> bool:
        # A coarse prior always drew the harmonics, so the model never learned to choose any.
        return not self.coarse_prior

    def _encode(self, module: T5, conditions: Conditions, kept: Kept) -> Encoded:
        channels, performer = self._told(conditions, kept)
        if "roll" in self.channels:
            data_type = VOCAL_ONLY if conditions.data_type is None else conditions.data_type
            performer = jnp.hstack([performer, jnp.broadcast_to(data_type, (len(performer), 2))])
        return self._encode_voice(module, conditions, channels, performer)

    def _encode_voice(
        self,
        module: T5,
        conditions: Conditions,
        channels: dict[str, Array],
        performer: Array,
        memory: Array | None = None,
    ) -> Encoded:
        told = jnp.concatenate(list(channels.values()), -1)
        frames, head = module.encode(told, performer, memory)
        if head is None:
            return Encoded(frames, performer, self._flat_prior(frames), {})
        # The head only corrects the hint's envelope, and says how harmonic each band is.
        correction, harmonic_logits = jnp.split(head, 2, axis=-1)
        hinted = channels["hint"][..., : mels.BANDS] if "hint" in channels else 0
        level = jnp.maximum(conditions.level_db, QUIETEST_DB)[..., None] / mels.DB_PER_NEPER
        envelope = (
            reference.ENVELOPE_CENTRE + reference.ENVELOPE_SPREAD * hinted + level + correction
        )
        share = jax.nn.sigmoid(2 * harmonic_logits)
        prior = harmonics.with_harmonics(envelope, jnp.asarray(conditions.f0_hz), share)
        return Encoded(frames, performer, prior, {"prior": prior})

    def _decode(self, module: T5, noisy: Array, time: Array, encoded: Encoded) -> Array:
        if self.coarse_prior:
            noisy = jnp.concatenate([noisy, jax.lax.stop_gradient(scaled_prior(encoded.prior))], -1)
        return module.decode(noisy, time, encoded.frames, encoded.performer)
