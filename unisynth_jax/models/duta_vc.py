"""DuTa-VC, which is the dysarthria paper's model but for the fuzzy clusters (its section 2).

A mel diffuses toward the average voice's mel of the same phones, and the decoder brings it back
as the speaker. It learns from healthy speech alone.
"""

import functools
from typing import Annotated, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
import pydantic
from jaxtyping import Array, Bool, Float, Int

from unisynth_jax.audio import mel as mels
from unisynth_jax.diffusion import samplers, windows
from unisynth_jax.diffusion.processes import VariancePreserving
from unisynth_jax.features import mfcc
from unisynth_jax.features.phone_loop import decode_phones
from unisynth_jax.networks.duta import Duta, DutaConfig
from unisynth_jax.scores.phones import PHONES

Batch = dict[str, Any]
_Mel = Float[Array, "*batch frames bands"]

OVERLAP_FRAMES = 32

_PROCESS = VariancePreserving()
_MEL_CENTRE = -5.5
_SMOOTHING_FRAMES = 7
_EARLIEST_TIME = 1e-3


class Heard(NamedTuple):
    """A frame's `features` are its MFCCs, their deltas and its phone posteriors.

    `onsets` are the frames where a phone begins, and `normal_onsets` how many would at normal pace.
    """

    features: Float[Array, "*batch frames channels"]
    onsets: Bool[Array, "*batch frames"]
    normal_onsets: Float[Array, "*batch frames"]


def _centred(mel: _Mel) -> _Mel:
    return mel - _MEL_CENTRE


def _segments(logits: Array) -> tuple[Int[Array, "batch frames"], Bool[Array, "batch frames"]]:
    """The likeliest phones without their flicker, and where each begins."""
    window = (1, _SMOOTHING_FRAMES, 1)
    summed = jax.lax.reduce_window(
        jax.nn.softmax(logits), 0.0, jax.lax.add, window, (1,) * 3, "SAME"
    )
    phones = summed.argmax(-1)
    return phones, jnp.diff(phones, prepend=phones[:, :1]) != 0


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class DutaVc:
    """Sampling noises the source up to the time `start`; at 1, only its phones are left.

    Training draws times up to `latest_time`.
    `clusters` counts the normal one too, and `most_rounds` caps the repeats until that one wins.
    `speaker_dropout` teaches the decoder to do without the speaker, for the ablation.
    """

    KIND: ClassVar[str] = "duta_vc"
    EXAMPLES: ClassVar[str] = "phone_labels"

    network: DutaConfig
    segment_frames: Annotated[int, pydantic.Field(ge=2 * OVERLAP_FRAMES)] = 128
    steps: pydantic.PositiveInt = 100
    start: Annotated[float, pydantic.Field(gt=0, le=1)] = 1.0
    latest_time: Annotated[float, pydantic.Field(gt=0, le=1)] = 1.0
    clusters: pydantic.PositiveInt = 15
    most_rounds: pydantic.PositiveInt = 3
    speaker_dropout: Annotated[float, pydantic.Field(ge=0, le=1)] = 0.1
    dtype: str = "float32"

    @property
    def _module(self) -> Duta:
        return Duta(self.network, len(PHONES), mels.BANDS, self.dtype)

    def _run(self, params: Any, method: str, *arguments: Array) -> Array:
        return jnp.asarray(self._module.apply({"params": params}, *arguments, method=method))

    def _phone_logits(self, params: Any, mel: _Mel) -> Array:
        features = mfcc.mfcc_with_deltas(mel)
        scales = jnp.repeat(jnp.array([0.5, 2, 4]), mfcc.COEFFICIENTS)
        return self._run(params, "phone_logits", scales * (features - features.mean(1)[:, None]))

    def _noise(self, params: Any, noisy: _Mel, prior: _Mel, time: Array, speaker: Array) -> _Mel:
        """The network gives only what the noise level alone does not predict."""
        signal, spread = _PROCESS.scales(time[:, None, None])
        return spread * noisy + signal * self._run(params, "decode", noisy, prior, time, speaker)

    def init(self, rng: Array, batch: Batch) -> dict[str, Any]:
        return dict(self._module.init(rng, mfcc.mfcc_with_deltas(batch["mel"]), batch["mel"]))

    def loss(
        self, params: Any, state: Any, batch: Batch, rng: Array
    ) -> tuple[Array, tuple[Any, dict[str, Array]]]:
        time_rng, noise_rng, speaker_rng = jax.random.split(rng, 3)
        mel, filled = _centred(batch["mel"]), batch["band_weights"][:, None]
        labels = jax.nn.one_hot(batch["phone_labels"].astype(jnp.int32), len(PHONES))
        logits = self._phone_logits(params, batch["mel"])
        phones, onsets = _segments(jax.lax.stop_gradient(logits))
        rates = self._run(params, "onset_rates")[phones]

        prior = jax.lax.stop_gradient(self._run(params, "prior", jax.nn.softmax(logits)))
        speaker = self._run(params, "speaker", _centred(batch["reference_mel"]))
        speaker *= jax.random.uniform(speaker_rng, (len(mel), 1)) >= self.speaker_dropout
        time = jax.random.uniform(
            time_rng, (len(mel),), minval=_EARLIEST_TIME, maxval=self.latest_time
        )
        signal, spread = _PROCESS.scales(time[:, None, None])
        noise = jax.random.normal(noise_rng, mel.shape)
        predicted = self._noise(
            params, signal * (mel - prior) + spread * noise, prior, time, speaker
        )
        parts = {
            "phones": optax.softmax_cross_entropy(logits, labels).mean(),
            "prior": (filled * (self._run(params, "prior", labels) - mel) ** 2).mean(),
            "durations": -jnp.log(jnp.where(onsets, rates, 1 - rates)).mean(),
            "noise": _PROCESS.error(predicted, mel - prior, noise).mean(),
        }
        accuracy = (logits.argmax(-1) == labels.argmax(-1)).mean()
        return jnp.stack(list(parts.values())).sum(), (state, parts | {"accuracy": accuracy})

    def _sample(self, params: Any, mel: _Mel, speaker: Array, noise: _Mel) -> _Mel:
        prior = self._run(params, "prior", jax.nn.softmax(self._phone_logits(params, mel)))

        def predict_clean(noisy: _Mel, time: Array) -> _Mel:
            predicted = self._noise(params, noisy, prior, jnp.full(len(mel), time), speaker)
            return _PROCESS.clean(predicted, noisy, time)

        residual = samplers.sample(
            _PROCESS,
            predict_clean,
            lambda _: noise,
            sampler="ddim",
            steps=self.steps,
            guess=_centred(mel) - prior,
            start=self.start,
        )
        return prior + residual + _MEL_CENTRE

    def predict(self, params: Any, batch: Batch, rng: Array) -> _Mel:
        speaker = self._run(params, "speaker", _centred(batch["reference_mel"]))
        noise = jax.random.normal(rng, batch["mel"].shape)
        return self._sample(params, batch["mel"], speaker, noise)

    @functools.partial(jax.jit, static_argnums=0)
    def hear(self, params: Any, segment: Float[Array, "frames bands"]) -> Heard:
        (logits,), rates = (
            self._phone_logits(params, segment[None]),
            self._run(params, "onset_rates"),
        )
        phones = decode_phones(logits, rates)
        features = jnp.hstack([mfcc.mfcc_with_deltas(segment), jax.nn.softmax(logits)])
        return Heard(features, jnp.diff(phones, prepend=phones[:1]) != 0, rates[phones])

    @functools.partial(jax.jit, static_argnums=0)
    def speaker(self, params: Any, segment: Float[Array, "frames bands"]) -> Array:
        """Those of a recording's segments may be averaged."""
        return self._run(params, "speaker", _centred(segment[None]))[0]

    @functools.partial(jax.jit, static_argnums=0)
    def convert(
        self,
        params: Any,
        segment: Float[Array, "frames bands"],
        speaker: Float[Array, " speaker"],
        rng: Array,
        first_frame: int,
    ) -> Float[Array, "frames bands"]:
        """Overlapping segments share their noise."""
        noise = windows.frame_noise(rng, first_frame, frames=len(segment), width=mels.BANDS)
        return self._sample(params, segment[None], speaker[None], noise[None])[0]
