"""Dense content of a stream, with the statistics that a whole recording would otherwise give."""

import numpy as np
from jaxtyping import Bool, Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio import steps
from unisynth_jax.audio.resampling import resample
from unisynth_jax.features.content import ContentExtractor, project, voice_offset
from unisynth_jax.features.framing import interpolate_rows
from unisynth_jax.networks import wav2vec2, wav2vec2_stream

_NEW_FRAMES = 4
_NEW_SAMPLES = _NEW_FRAMES * wav2vec2.HOP_SAMPLES
_STEP_SAMPLES = steps.STEP_FRAMES * mels.HOP_SAMPLES
# wav2vec2 hears the audio 1.6% fast, so that a step is a whole number of its frames too.
_RATE_HZ = mels.RATE_HZ * _NEW_SAMPLES // _STEP_SAMPLES
_OVERHANG_SAMPLES = wav2vec2.FIELD_SAMPLES - wav2vec2.HOP_SAMPLES
_REVISED_FRAMES = steps.UNPLAYED_FRAMES + 4
# The lead-in's spectrum counts for this much of the stream.
_PRIOR_S = 0.12
_PAUSE_STEPS = 6
_SPECTRUM_MEMORY_S = 8.0
_OFFSET_MEMORY_FRAMES = mels.frames_in(30)


def _places() -> Float[np.ndarray, " revised"]:
    """Where the revised mel frames lie among wav2vec2's open frames."""
    ago = (np.arange(_REVISED_FRAMES, 0, -1) - 0.5) * _NEW_SAMPLES / steps.STEP_FRAMES
    newest = wav2vec2_stream.OPEN_FRAMES - 1
    return np.minimum(newest - (ago - wav2vec2.FIELD_SAMPLES / 2) / wav2vec2.HOP_SAMPLES, newest)


def _patches(
    speech: Float[np.ndarray, " samples"], active: Bool[np.ndarray, " frames"]
) -> np.ndarray:
    return wav2vec2.first_patches(
        speech, active[np.arange(len(speech)) * len(active) // len(speech)]
    )


class LiveContent:
    """It replaces its arrays and never changes them, so a shallow copy is a snapshot."""

    def __init__(
        self,
        extractor: ContentExtractor,
        lead_in: Float[np.ndarray, " samples"],
        active: Bool[np.ndarray, " frames"],
    ) -> None:
        """Any speech at the standard level will do as a `lead_in`, which is the first context."""
        self._extractor = extractor
        self._kernel = wav2vec2.plain_position_kernel(extractor.params["front"])
        self._state = wav2vec2_stream.empty_state(extractor.params)
        patches = _patches(resample(lead_in, mels.RATE_HZ, _RATE_HZ), active)
        self._prior = patches.T @ patches / len(patches)
        self._products, self._heard_s = np.zeros_like(self._prior), 0.0
        self.rows = np.zeros((steps.WINDOW_FRAMES, extractor.channels), np.float32)
        self._total, self._frames = np.zeros(extractor.channels), 0
        self.offset = voice_offset(self._total, self._frames)
        self._lead_in(lead_in)

    def _lead_in(self, audio: Float[np.ndarray, " samples"]) -> None:
        frames = wav2vec2_stream.CACHED_FRAMES + wav2vec2_stream.OPEN_FRAMES
        audio = np.resize(audio, frames // _NEW_FRAMES * _STEP_SAMPLES)
        audio = np.pad(audio, (_STEP_SAMPLES, _PAUSE_STEPS * _STEP_SAMPLES))
        for stop in range(2 * _STEP_SAMPLES, len(audio) + 1, _STEP_SAMPLES):
            self.step(audio[:stop], np.zeros(steps.WINDOW_FRAMES, bool))

    def step(
        self, audio: Float[np.ndarray, " samples"], active: Bool[np.ndarray, " frames"]
    ) -> None:
        """Updates the window's `rows` and the voice's `offset`. `audio` has the standard level."""
        speech = resample(audio[-2 * _STEP_SAMPLES :], mels.RATE_HZ, _RATE_HZ)
        states, self._state = wav2vec2_stream.step(
            self._extractor.params,
            self._state,
            speech[-_NEW_SAMPLES - _OVERHANG_SAMPLES :],
            first=self._first_convolution(speech[-_NEW_SAMPLES:], active[-steps.STEP_FRAMES :]),
            position_kernel=self._kernel,
        )
        kept = [states[layer] for layer in sorted(self._extractor.config.layers)]
        rows = np.asarray(project(kept, self._extractor.projection))
        self.rows = steps.advanced(self.rows, interpolate_rows(rows, _places()))
        counted = self.rows[steps.PLAYING][active[steps.PLAYING]]
        frames = min(self._frames + len(counted), _OFFSET_MEMORY_FRAMES)
        self._total = (self._total + counted.sum(0)) * frames / max(self._frames + len(counted), 1)
        self._frames = frames
        self.offset = voice_offset(self._total, frames)

    def _first_convolution(
        self, speech: Float[np.ndarray, " samples"], active: Bool[np.ndarray, " frames"]
    ) -> wav2vec2.Params:
        """Its norm takes the spectrum's shape from the stream, and its level from the standard."""
        patches = _patches(speech, active)
        new_s = len(patches) * wav2vec2.STRIDES[0] / _RATE_HZ
        kept = 1 - new_s / _SPECTRUM_MEMORY_S
        self._products = kept * self._products + patches.T @ patches
        self._heard_s = kept * self._heard_s + new_s
        own = self._products * self._prior.trace() / (self._products.trace() + 1e-20)
        covariance = (self._heard_s * own + _PRIOR_S * self._prior) / (self._heard_s + _PRIOR_S)
        params = self._extractor.params
        return wav2vec2.fold_time_norm(
            params["front"]["convs"][0], np.zeros(len(own)), covariance, params["layout"]
        )
