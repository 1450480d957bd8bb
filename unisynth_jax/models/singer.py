"""The opera article's singer, which gives a voice model's conditions and also a mel of its own."""

import dataclasses
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pydantic
from jaxtyping import Array, Float

from unisynth_jax.audio import harmonics
from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import QUIETEST_DB, Conditions
from unisynth_jax.diffusion import samplers, windows
from unisynth_jax.diffusion.processes import CosineDiffusion
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import reference
from unisynth_jax.models.acoustic import Mel
from unisynth_jax.models.channels import ENCODINGS
from unisynth_jax.models.t5_voice import scaled_prior
from unisynth_jax.networks.fastspeech import FastSpeech, FastSpeechConfig
from unisynth_jax.scores.phones import PHONES

Batch = dict[str, Any]
# The article's three: mse(exp(x), y), mse(x, log(y)), and mse(x, y).
DurationLoss = Literal["exp", "log", "linear"]
_Share = Annotated[float, pydantic.Field(gt=0, le=1)]
_Track = Float[Array | np.ndarray, "*frames"]

# The head's first channels: voicing, periodicity, level and ripple.
TRACKS = 4

_PROCESS = CosineDiffusion()
# These bring a mel within the process's range of 1 to each side.
_CENTRE, _SPREAD = -4.5, 7.0
_USUAL_ERROR = 0.5 / _SPREAD
_USUAL_FRAMES = 8.0
_DB_PER_UNIT = 15.0
# Only the bands that every recording fills, so that no token comes to mean a sample rate.
_STYLE_BANDS = 64


class Heard(NamedTuple):
    """What the decoder says of each frame. `ripple` is f0's way off its line, in semitones."""

    content: Float[Array | np.ndarray, "*frames content"]
    phone_logits: Float[Array | np.ndarray, "*frames phones"]
    voicing_logit: _Track
    periodicity: _Track
    level_db: _Track
    ripple: _Track

    @classmethod
    def of(cls, head: Float[Array | np.ndarray, "*frames channels"]) -> "Heard":
        voicing, periodicity, level, ripple = (head[..., i] for i in range(TRACKS))
        logits, content = (
            head[..., TRACKS : TRACKS + len(PHONES)],
            head[..., TRACKS + len(PHONES) :],
        )
        level_db = _DB_PER_UNIT * (level - 1)
        return cls(content, 3 * logits, 3 * voicing, (periodicity + 2) / 4, level_db, ripple / 2)


@pydantic.with_config(extra="forbid")
@dataclasses.dataclass(frozen=True, kw_only=True)
class Singer:
    """A phone of more than `longest_frames` is decoded at that length, and then held.

    Diffusion starts from the coarse mel at the time `shallow_start`. The mel is learned on
    `mel_share` of each crop. `even_style_share` of the examples get equal token weights.
    """

    KIND: ClassVar[str] = "singer"
    EXAMPLES: ClassVar[str] = "tokens"

    network: FastSpeechConfig = dataclasses.field(default_factory=FastSpeechConfig)
    content_channels: pydantic.PositiveInt = 128
    duration_loss: DurationLoss = "exp"
    longest_frames: Annotated[int, pydantic.Field(ge=8)] = 172
    shallow_start: _Share = 0.7
    steps: pydantic.PositiveInt = 70
    mel_share: _Share = 1.0
    even_style_share: Annotated[float, pydantic.Field(ge=0, le=1)] = 0.3
    dtype: str = "float32"

    @property
    def module(self) -> FastSpeech:
        channels = TRACKS + len(PHONES) + self.content_channels
        return FastSpeech(self.network, channels, mels.BANDS, self.dtype)

    def frames_of(self, output: Float[Array, "*tokens"]) -> Float[Array, "*tokens"]:
        """The lengths that the duration predictor's output stands for."""
        return _USUAL_FRAMES * (1 + output if self.duration_loss == "linear" else jnp.exp(output))

    def duration_error(
        self, output: Float[Array, "*tokens"], frames: Float[Array, "*tokens"]
    ) -> Float[Array, "*tokens"]:
        if self.duration_loss == "log":
            return (output - jnp.log(jnp.maximum(frames, 1) / _USUAL_FRAMES)) ** 2
        return ((self.frames_of(output) - frames) / _USUAL_FRAMES) ** 2

    def _coarse(self, module: Any, decoded: Array, told: Conditions) -> tuple[Array, Mel]:
        tracks = [ENCODINGS[name](told) for name in ("pitch_curve", "level", "periodicity")]
        performer = jnp.asarray(told.performer)
        voiced, head = module.sound(decoded, jnp.concatenate(tracks, -1), performer)
        shape, harmonic_logits = jnp.split(head, 2, axis=-1)
        own = reference.ENVELOPE_SPREAD * (performer[:, None, : mels.BANDS] + shape)
        level = jnp.maximum(told.level_db, QUIETEST_DB)[..., None] / mels.DB_PER_NEPER
        envelope, share = (
            reference.ENVELOPE_CENTRE + own + level,
            jax.nn.sigmoid(2 * harmonic_logits),
        )
        return voiced, harmonics.with_harmonics(envelope, jnp.asarray(told.f0_hz), share)

    def _noise(self, module: Any, noisy: Mel, time: Array, voiced: Array, coarse: Mel) -> Mel:
        """The network only corrects the best guess for Gaussian errors (Karras et al. 2022)."""
        signal, spread = _PROCESS.scales(time[:, None, None])
        size = jnp.hypot(signal * _USUAL_ERROR, spread)
        left = (noisy - signal * (coarse - _CENTRE) / _SPREAD) / size
        made = module.denoise(jnp.concatenate([left, scaled_prior(coarse)], -1), time, voiced)
        return (spread * left + signal * _USUAL_ERROR * made) / size

    def _read(self, module: Any, batch: Batch, is_even: Array | bool) -> tuple[Array, Array, Array]:
        """The predicted lengths, and the decoder's frames and head at the true ones."""
        style = module.listen(scaled_prior(batch["mel"][..., :_STYLE_BANDS]))
        style = jnp.where(is_even, 1 / self.network.style_tokens, style)
        encoded, lengths = module.encode(batch["tokens"], style)
        # As a product, since a gather's gradient is slow on a CPU.
        regulated = jax.nn.one_hot(batch["owners"].astype(int), encoded.shape[1]) @ encoded
        return lengths, *module.decode(regulated, batch["places"], style)

    def _mel_errors(self, module: Any, batch: Batch, decoded: Array, rng: Array) -> Batch:
        frames = max(round(decoded.shape[1] * self.mel_share), 1)
        told = Conditions.of(batch).map_frames(lambda rows: rows[:, :frames])
        weights = batch["frame_weights"][:, :frames, None] * batch["band_weights"][:, None]
        mel, (voiced, coarse) = (
            batch["mel"][:, :frames],
            self._coarse(module, decoded[:, :frames], told),
        )
        time_rng, noise_rng = jax.random.split(rng)
        time = self.shallow_start * jax.random.uniform(time_rng, (len(mel),))
        signal, spread = _PROCESS.scales(time[:, None, None])
        noise, guess = jax.random.normal(noise_rng, mel.shape), jax.lax.stop_gradient(coarse)
        clean = (jnp.where(weights > 0, mel, guess) - _CENTRE) / _SPREAD
        made = self._noise(module, signal * clean + spread * noise, time, voiced, guess)
        return {
            "mel": _mean(jnp.abs(mel - coarse), weights),
            "denoiser": _mean(_PROCESS.error(made, clean, noise), weights),
        }

    def _errors(self, module: Any, batch: Batch, rng: Array) -> dict[str, Array]:
        style_rng, mel_rng = jax.random.split(rng)
        is_even = jax.random.uniform(style_rng, (len(batch["mel"]), 1)) < self.even_style_share
        lengths, decoded, head = self._read(module, batch, is_even)
        made, voiced = Heard.of(head), batch["f0_hz"] > 0
        by_frame = {
            "content": 4 * jnp.square(made.content - batch["content"]).mean(-1),
            "ppg": 0.2 * optax.softmax_cross_entropy(made.phone_logits, batch["ppg"]),
            "voicing": 0.3 * optax.sigmoid_binary_cross_entropy(made.voicing_logit, voiced),
            "periodicity": jnp.abs(made.periodicity - batch["periodicity"]),
            "level": jnp.abs(made.level_db - batch["level_db"]) / _DB_PER_UNIT,
            "ripple": voiced * jnp.abs(made.ripple - batch["ripple"]),
        }
        return {
            "duration": _mean(
                self.duration_error(lengths, batch["lengths"]), batch["length_weights"]
            ),
            **{name: _mean(error, batch["frame_weights"]) for name, error in by_frame.items()},
            **self._mel_errors(module, batch, decoded, mel_rng),
        }

    def init(self, rng: Array, batch: Batch) -> Any:
        if (channels := batch["content"].shape[-1]) != self.content_channels:
            raise UnisynthError(f"gin: set Singer.content_channels to the data's {channels}")
        return self.module.init(rng, batch, rng, method=self._errors)

    def loss(
        self, params: Any, state: Any, batch: Batch, rng: Array
    ) -> tuple[Array, tuple[Any, dict[str, Array]]]:
        errors = self._errors(self.module.bind({"params": params}), batch, rng)
        return jnp.stack(list(errors.values())).sum(), (state, errors)

    def predict(self, params: Any, batch: Batch, rng: Array) -> Mel:
        """Each example of a training batch, made again at its own lengths and pitch."""
        _, decoded, _ = self._read(self.module.bind({"params": params}), batch, is_even=False)
        return self.generate(params, decoded, Conditions.of(batch), rng)

    def generate(
        self,
        params: Any,
        decoded: Float[Array, "batch frames width"],
        told: Conditions,
        rng: Array,
        start: Array | int = 0,
    ) -> Mel:
        """By shallow diffusion (Liu et al. 2022), for frames from `start` on."""
        voiced, coarse = self._coarse(self.module.bind({"params": params}), decoded, told)

        def predict_clean(noisy: Mel, time: Array) -> Mel:
            # A bound module may not cross into the sampler's loop.
            module, times = self.module.bind({"params": params}), jnp.full(len(noisy), time)
            return _PROCESS.clean(self._noise(module, noisy, times, voiced, coarse), noisy, time)

        def noise(draw: Array | int) -> Array:
            key = jax.random.fold_in(rng, draw)
            return windows.frame_noise(key, start, frames=coarse.shape[1], width=mels.BANDS)

        made = samplers.sample(
            _PROCESS,
            predict_clean,
            noise,
            sampler="ddpm",
            steps=self.steps,
            guess=(coarse - _CENTRE) / _SPREAD,
            start=self.shallow_start,
        )
        return _CENTRE + _SPREAD * made


def _mean(errors: Array, weights: Array) -> Float[Array, ""]:
    return (errors * weights).sum() / jnp.maximum(weights.sum(), 1)
