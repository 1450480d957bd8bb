"""What every model from conditions to a mel shares: dropout, the loss, guidance and sampling."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jaxtyping import Array, Bool, Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import Conditions
from unisynth_jax.diffusion import guidance, samplers, windows
from unisynth_jax.diffusion.processes import Process
from unisynth_jax.models.channels import ENCODINGS, ChannelName

PERFORMER = "performer"

Mel = Float[Array, "batch frames bands"]
Kept = Mapping[str, Bool[Array, " batch"]]


@dataclasses.dataclass(frozen=True)
class Sampling:
    """A guidance weight of 1 is none. `temperature` scales the noise."""

    sampler: samplers.SamplerName = "ddim"
    steps: int = 50
    temperature: float = 1.0
    content_guidance: float = 1.25
    performer_guidance: float = 1.25


class Encoded(NamedTuple):
    """The denoiser hears `frames` and adds to `prior`. Each of `estimates` is trained by L1."""

    frames: Float[Array, "batch frames width"]
    performer: Float[Array, "batch performer"]
    prior: Mel
    estimates: dict[str, Mel]


@pydantic.with_config(extra="forbid")
@dataclasses.dataclass(frozen=True, kw_only=True)
class AcousticModel(abc.ABC):
    """An encoder of conditions, and perhaps a denoiser that makes `(mel - prior) / spread`.

    The hint is dropped with the performer. `frozen` groups of weights get no gradient.
    """

    # What a saved model calls this class.
    FAMILY: ClassVar[str]

    channels: tuple[ChannelName, ...] = ("ppg", "pitch_classes")
    centre: float = -4.5
    spread: float = 7.0
    dropout: float = 0.1
    performer_dropout: float = 0.1
    joint_dropout: float = 0.1
    decoder_loss_weight: float = 1.0
    decoder_training_share: float = 1.0
    segment_frames: int = 432
    overlap_frames: int = 32
    sampling: Sampling = Sampling()
    dtype: str = "float32"
    rematerialise: bool = False
    frozen: tuple[str, ...] = ()

    @property
    @abc.abstractmethod
    def _module(self) -> nn.Module: ...

    @property
    @abc.abstractmethod
    def _process(self) -> Process | None:
        """None for a model whose prior is its result."""

    @abc.abstractmethod
    def _encode(self, module: Any, conditions: Conditions, kept: Kept) -> Encoded: ...

    def _decode(self, module: Any, noisy: Array, time: Array, encoded: Encoded) -> Array:
        return module.decode(noisy, time, encoded.frames, encoded.performer)

    @property
    def chooses_pitch(self) -> bool:
        """Whether it makes harmonics of its own when it is told no f0."""
        return True

    def weights_from(self, start: "AcousticModel", weights: dict[str, Any]) -> dict[str, Any]:
        """The top-level groups of weights that it takes from a model that it begins as."""
        return weights

    def can_do_without(self, name: str) -> bool:
        """Whether training ever left out this channel, or the performer."""
        own_rate = self.dropout if name in self._content_names else self.performer_dropout
        return bool(own_rate or self.joint_dropout)

    @property
    def _content_names(self) -> tuple[str, ...]:
        return tuple(name for name in self.channels if name != "hint")

    def _told(
        self, conditions: Conditions, kept: Kept
    ) -> tuple[dict[str, Float[Array, "batch frames _"]], Float[Array, "batch performer"]]:
        """The channels and the performer, with zeros for those that are dropped."""
        channels: dict[str, Array] = {
            name: ENCODINGS[name](conditions) * kept.get(name, kept[PERFORMER])[:, None, None]
            for name in self.channels
        }
        return channels, jnp.asarray(conditions.performer) * kept[PERFORMER][:, None]

    def _flat_prior(self, frames: Float[Array, "batch frames width"]) -> Mel:
        return jnp.full((*frames.shape[:2], mels.BANDS), self.centre)

    def _errors(self, module: Any, batch: dict[str, Any], rng: Array) -> dict[str, Array]:
        dropout_rng, time_rng, noise_rng = jax.random.split(rng, 3)
        mel, weights = batch["mel"], batch["band_weights"][:, None]
        rates = dict.fromkeys(self._content_names, self.dropout)
        rates[PERFORMER] = self.performer_dropout
        kept = guidance.draw_kept(dropout_rng, rates, joint_rate=self.joint_dropout, batch=len(mel))
        encoded = self._encode(module, Conditions.of(batch), kept)
        weights = weights * batch["frame_weights"][..., None]
        weights /= weights.mean()
        errors = {
            name: (weights * jnp.abs(mel - estimate)).mean()
            for name, estimate in encoded.estimates.items()
        }
        if (process := self._process) is None:
            return errors

        part = np.s_[:, : round(mel.shape[1] * self.decoder_training_share)]
        clean = jax.lax.stop_gradient(mel - encoded.prior)[part] / self.spread
        noise = jax.random.normal(noise_rng, clean.shape)
        # Bands that the recording lacks hold a plausible stand-in, which no loss looks at.
        clean = jnp.where(weights[part] > 0, clean, 0)
        time = jax.random.uniform(time_rng, (len(mel),))
        signal, spread = process.scales(time[:, None, None])
        seen = encoded._replace(frames=encoded.frames[part], prior=encoded.prior[part])
        prediction = self._decode(module, signal * clean + spread * noise, time, seen)
        error = process.error(prediction, clean, noise)
        return {"decoder": (weights[part] * error).mean(), **errors}

    def init(self, rng: Array, batch: dict[str, Any]) -> Any:
        return self._module.init(rng, batch, rng, method=self._errors)

    def loss(
        self, params: Any, state: Any, batch: dict[str, Any], rng: Array
    ) -> tuple[Array, tuple[Any, dict[str, Array]]]:
        params = {**params, **{name: jax.lax.stop_gradient(params[name]) for name in self.frozen}}
        errors = self._errors(self._module.bind({"params": params}), batch, rng)
        weights = {"decoder": self.decoder_loss_weight}
        total = jnp.stack([weights.get(name, 1) * error for name, error in errors.items()]).sum()
        return total, (state, errors)

    def predict(
        self, params: Any, batch: dict[str, Any], rng: Array
    ) -> Float[Array, "batch frames bands"]:
        """Each example of a training batch, made again from its conditions in one segment."""
        examples, frames = batch["f0_hz"].shape
        whole = dataclasses.replace(self, segment_frames=frames, overlap_frames=1)
        # Inside `generate`, the axis that the rules call `batch` runs over guidance passes.
        with nn.logical_axis_rules(()):
            generate = jax.vmap(whole.generate, in_axes=(None, 0, 0))
            return generate(params, Conditions.of(batch), jax.random.split(rng, examples))

    def prior(self, params: Any, conditions: Conditions, *, without: tuple[str, ...] = ()) -> Mel:
        """The encoder's mel for batched conditions, with no guidance and no denoising."""
        names = (*self._content_names, PERFORMER)
        kept = {name: jnp.full(len(conditions.f0_hz), name not in without) for name in names}
        return self._encode(self._module.bind({"params": params}), conditions, kept).prior

    def window_frames(self, segments: int) -> int:
        """The length that `generate` cuts into this many segments."""
        return segments * (self.segment_frames - self.overlap_frames) + self.overlap_frames

    def generate(
        self,
        params: Any,
        conditions: Conditions,
        rng: Array,
        start: Array | int = 0,
        without: tuple[str, ...] = (),
    ) -> Float[Array, "frames bands"]:
        """The mel for unbatched conditions of `window_frames` frames, from frame `start` on.

        All segments and guidance passes run as one batch. At every step, the segments'
        predictions of the clean mel are cross-faded, so they agree where they overlap.
        `without` names channels, or the performer, to drop as training does.
        """
        module, sampling = self._module.bind({"params": params}), self.sampling
        frames = len(conditions.f0_hz)
        kept, weights = guidance.guided_passes(
            [*self._content_names, PERFORMER],
            {
                self._content_names: sampling.content_guidance,
                (PERFORMER,): sampling.performer_guidance,
            },
            without=without,
        )

        def spread_out(rows: Array) -> Array:
            segments = windows.split(rows, size=self.segment_frames, overlap=self.overlap_frames)
            return jnp.concatenate([segments] * len(weights))

        def gather(passes: Array) -> Array:
            by_pass = passes.reshape(len(weights), -1, *passes.shape[1:])
            guided = (weights[:, None, None, None] * by_pass).sum(0)
            return windows.merge(guided, overlap=self.overlap_frames)

        batched = conditions.map_frames(spread_out)
        count = len(batched.f0_hz)
        batched = batched._replace(
            performer=jnp.tile(jnp.asarray(conditions.performer), (count, 1))
        )
        encoded = self._encode(
            module, batched, jax.tree.map(lambda k: k.repeat(count // len(k)), kept)
        )

        if (process := self._process) is None:
            return gather(encoded.prior)

        def predict_clean(noisy: Array, time: Array) -> Array:
            # A bound module may not cross into the sampler's loop.
            inner = self._module.bind({"params": params})
            prediction = self._decode(inner, spread_out(noisy), jnp.full(count, time), encoded)
            return process.clean(gather(prediction), noisy, time)

        def noise(draw: Array | int) -> Array:
            key = jax.random.fold_in(rng, draw)
            return sampling.temperature * windows.frame_noise(
                key, start, frames=frames, width=mels.BANDS
            )

        made = samplers.sample(
            process, predict_clean, noise, sampler=sampling.sampler, steps=sampling.steps
        )
        return gather(encoded.prior) + self.spread * made
