"""The small T5-All: the starter, with instruments beside its voice.

The coarse mel is the summed power of the starter's and of the notes'. So a model that has heard
little music already has every partial in its place.
"""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from pydantic import PositiveInt

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import QUIETEST_DB, VOCAL_ONLY, Conditions
from unisynth_jax.features.reference import PERFORMER_CHANNELS
from unisynth_jax.features.version import is_version
from unisynth_jax.models.acoustic import AcousticModel, Encoded, Kept, Mel
from unisynth_jax.models.t5_voice import T5Voice, scaled_prior
from unisynth_jax.networks.layers import Linear
from unisynth_jax.networks.notes import Keys, NotePrior
from unisynth_jax.networks.t5 import T5, T5Config
from unisynth_jax.scores import roll as rolls
from unisynth_jax.scores.notes import DRUM_CLASS, KEYS

_AGE_SCALES_S = np.array([0.012, 0.03, 0.08, 0.2, 0.5, 1.5, 4.0], np.float32)
# A released key may still ring if its note began this recently.
_RINGS_S = 1.5
# From a mel's power, summed over frequency, to the mean square of its audio.
_MEAN_SQUARE_PER_HZ = 1.6e-4
_MOST_LEVELLING = 20 / mels.DB_PER_NEPER


def _keys(roll: Float[Array, "batch frames packed"], kept: Array) -> Keys:
    classes = rolls.sustains(roll)[..., None] >> np.arange(DRUM_CLASS) & 1
    held, ages_s = classes.any(-1), rolls.ages_s(roll)
    velocities = rolls.velocities(roll)
    scalars = jnp.stack([held, 4 * velocities - 2.5], -1)
    traits = jnp.concatenate([classes, scalars, jnp.exp(-ages_s[..., None] / _AGE_SCALES_S)], -1)
    urgency = held * rolls.OLDEST_S + _RINGS_S - ages_s
    drums = rolls.onsets(roll) >> DRUM_CLASS & 1
    return Keys(traits, urgency * kept[:, None, None], 1.0 * drums * kept[:, None, None])


def _shortfall(mel: Mel, whole: Conditions, sung: Conditions) -> Float[Array, "batch 1 1"]:
    """What brings the instruments to their level in a recording; 0 for a score, which has none."""
    both, voice = (
        level.amplitude(2 * (each + level.STANDARD_DB)) * (each > QUIETEST_DB)
        for each in (whole.level_db, sung.level_db)
    )
    wanted = jnp.maximum((both - voice).sum(1), 0.1 * both.sum(1))
    made = _MEAN_SQUARE_PER_HZ * (jnp.exp(2 * mel) @ mels.BAND_WIDTH_HZ).sum(1)
    gain = jnp.clip(jnp.log((wanted + 1e-12) / made) / 2, -_MOST_LEVELLING, _MOST_LEVELLING)
    return jax.lax.stop_gradient(jnp.where(wanted > 0, gain, 0))[:, None, None]


class _Network(nn.Module):
    model: "T5All"

    def setup(self) -> None:
        model = self.model
        self.voice = T5(model.network, mels.BANDS, 2 * mels.BANDS, model.dtype, model.rematerialise)
        self.notes = NotePrior(model.note_width, model.polyphony, model.dtype)
        if model.band_network:
            self.band = T5(
                model.band_network, mels.BANDS, mels.BANDS, model.dtype, model.rematerialise
            )
        else:
            # Each begins at zero, so that a trained voice begins unchanged.
            self.into_voice = Linear(model.network.width, ("channels", "embed"), model.dtype, 0.0)
            self.out_of_voice = Linear(mels.BANDS, ("embed", "channels"), model.dtype, 0.0, True)


@dataclasses.dataclass(frozen=True)
class T5All(T5Voice):
    """With a `band_network`, instruments are routed through that; else they share the voice's.

    If a run freezes the `voice` of a routed model, it converts vocals exactly as its start did.
    """

    FAMILY = "t5-all"

    band_network: T5Config | None = None
    note_width: PositiveInt = 64
    polyphony: PositiveInt = 16

    def __post_init__(self) -> None:
        if not (self.coarse_prior and {"hint", "roll"} <= set(self.channels)):
            raise ValueError("needs a coarse prior, a hint and a roll")
        if self.polyphony > KEYS:
            raise ValueError(f"polyphony cannot pass the {KEYS} keys")

    @property
    def _module(self) -> Any:
        return _Network(self)

    def weights_from(self, start: AcousticModel, weights: dict[str, Any]) -> dict[str, Any]:
        return weights if isinstance(start, T5All) else {"voice": weights}

    def _encode(self, module: Any, conditions: Conditions, kept: Kept) -> Encoded:
        sung = conditions
        if conditions.voice_level_db is not None:
            sung = conditions._replace(level_db=conditions.voice_level_db)
        channels, performer = self._told(sung, kept)
        del channels["roll"]  # The note prior reads it, and the voice does not.
        if conditions.roll is None:
            return self._encode_voice(module.voice, sung, channels, performer)

        data_type = VOCAL_ONLY if conditions.data_type is None else conditions.data_type
        data_type = jnp.broadcast_to(data_type, (len(performer), 2))
        plays = data_type[:, 1, None, None] > 0
        # In a mix the performer is the singer, who says nothing of the instruments.
        version = jnp.hstack([performer * is_version(performer)[:, None], data_type])
        notes, summary = module.notes(_keys(jnp.asarray(conditions.roll), kept["roll"]), version)
        told = jnp.concatenate([scaled_prior(notes), summary], -1)
        if self.band_network:
            voice = self._encode_voice(module.voice, sung, channels, performer)
            frames, correction = module.band.encode(told, version)
        else:
            memory = module.into_voice(told) * plays
            voice = self._encode_voice(module.voice, sung, channels, performer, memory)
            frames, correction = voice.frames[..., :0], module.out_of_voice(voice.frames)

        def with_voice(band: Mel) -> Mel:
            silent = (sung.level_db <= QUIETEST_DB)[..., None]
            both = jnp.logaddexp(2 * (voice.prior - 20 * silent), 2 * band) / 2
            return jnp.where(plays, both, voice.prior)

        band = notes + correction
        levelled = band + _shortfall(band, conditions, sung)
        prior = with_voice(levelled)
        band_share = jax.lax.stop_gradient(plays * jnp.exp(2 * jnp.minimum(levelled - prior, 0)))
        return Encoded(
            jnp.concatenate([voice.frames, frames, band_share], -1),
            jnp.hstack([performer, version]),
            prior,
            # A crop cannot show how loud its clip is, which would blur the first of these.
            {"prior": prior, "unlevelled": with_voice(band)},
        )

    def _decode(self, module: Any, noisy: Array, time: Array, encoded: Encoded) -> Array:
        width, joined = self.network.width, encoded.frames.shape[-1]
        if joined == width:
            return super()._decode(module.voice, noisy, time, encoded)
        voice_frames, frames, band_share = jnp.split(
            encoded.frames, [width, joined - mels.BANDS], -1
        )
        performer, version = jnp.split(encoded.performer, [PERFORMER_CHANNELS], 1)
        own = encoded._replace(frames=voice_frames, performer=performer)
        voice = super()._decode(module.voice, noisy, time, own)
        if not self.band_network:
            return voice
        own = encoded._replace(frames=frames, performer=version)
        return voice + band_share * (super()._decode(module.band, noisy, time, own) - voice)
