"""Pitch: SwiftF0 names the note, and the waveform's autocorrelation tunes it.

SwiftF0 is sure of the octave but blurs glides. So each frame takes the nearby peak of the
window-corrected autocorrelation (Boersma 1993), along the smoothest path.
"""

import dataclasses
import functools
import os
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from scipy import ndimage

from unisynth_jax.audio import harmonics
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.resampling import resample
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion import windows

if TYPE_CHECKING:
    from swift_f0 import SwiftF0

_SWIFT_RATE_HZ = 16000
_LOWEST_HZ = 50
_HIGHEST_HZ = 2100
_PADDED_SAMPLES = 1536
_OVERSAMPLING = 2
_CANDIDATES = 4
_SHORTEST_VOICED_FRAMES = 2
_JUMP_COST_PER_OCTAVE = 0.5


@dataclasses.dataclass(frozen=True)
class Pitch:
    """`f0_hz` is 0 in unvoiced frames; `periodicity` runs from 0 (noise) to 1."""

    f0_hz: Float[np.ndarray, " frames"]
    periodicity: Float[np.ndarray, " frames"]

    @property
    def tonal(self) -> Bool[np.ndarray, " frames"]:
        return (self.f0_hz > 0) & (self.periodicity > 0.8)

    def moved(self, shift: float | Float[np.ndarray, " frames"]) -> "Pitch":
        """By semitones, and no further than harmonics can be drawn."""
        moved_hz = np.clip(
            self.f0_hz * 2 ** (shift / 12), harmonics.LOWEST_HZ, harmonics.HIGHEST_HZ
        )
        return Pitch(np.where(self.f0_hz > 0, moved_hz, 0), self.periodicity)


def semitones(f0_hz: Float[np.ndarray, " frames"]) -> Float[np.ndarray, " frames"]:
    """MIDI note numbers of voiced frames."""
    return 12 * np.log2(f0_hz / 440) + 69


@functools.cache
def _swift() -> "SwiftF0":
    # onnxruntime reads this as it loads, and otherwise sends telemetry.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from swift_f0 import SwiftF0

    return SwiftF0(threads=1, spin=False)


def _autocorrelation(frames: Float[Array, "*frames window"]) -> Float[Array, "*frames lags"]:
    spectrum = jnp.fft.rfft(frames, _PADDED_SAMPLES)
    lags = jnp.fft.irfft(spectrum.real**2 + spectrum.imag**2, _PADDED_SAMPLES * _OVERSAMPLING)
    lags = lags[..., : mels.RATE_HZ * _OVERSAMPLING // _LOWEST_HZ]
    return lags / (lags[..., :1] + 1e-12)


def _best_path(scores: Array, octaves: Array, strength: Array) -> Array:
    """Viterbi over each frame's candidates. Jumps are free where the sound is not periodic."""

    def forward(total: Array, frame: tuple[Array, Array]) -> tuple[Array, Array]:
        score, cost = frame
        return (total - cost).max(1) + score, (total - cost).argmax(1)

    periodic = jnp.clip(2 * jnp.minimum(strength[1:], strength[:-1]), 0, 1)[:, None, None]
    costs = _JUMP_COST_PER_OCTAVE * periodic * jnp.abs(octaves[1:, :, None] - octaves[:-1, None])
    total, origins = jax.lax.scan(forward, scores[0], (scores[1:], costs))
    first, rest = jax.lax.scan(lambda at, to: (to[at], at), total.argmax(), origins, reverse=True)
    return jnp.concatenate([first[None], rest])


@jax.jit
def _tune(audio: Array, swift_octaves: Array, confidence: Array) -> Float[Array, "frames 3"]:
    frames = mels.windowed_frames(audio)
    frames -= frames.sum(1, keepdims=True) * mels.WINDOW / mels.WINDOW.sum()
    lags = _autocorrelation(frames) / _autocorrelation(jnp.array(mels.WINDOW))
    before, middle, after = lags[:, :-2], lags[:, 1:-1], lags[:, 2:]
    is_peak = (middle > before) & (middle >= after)
    offset = jnp.where(is_peak, 0.5 * (before - after) / (before - 2 * middle + after - 1e-9), 0)
    hz = mels.RATE_HZ * _OVERSAMPLING / (jnp.arange(1, lags.shape[1] - 1) + offset)
    heights = jnp.where(is_peak & (hz < _HIGHEST_HZ), jnp.minimum(middle, 1), -1)
    octaves = jnp.log2(hz)
    distance = jnp.minimum(jnp.abs(octaves - swift_octaves[:, None]), 1)
    scores = heights - (0.15 + confidence[:, None]) * distance + 0.01 * octaves
    scores, best = jax.lax.top_k(scores, _CANDIDATES)
    octaves, heights = (jnp.take_along_axis(each, best, 1) for each in (octaves, heights))
    chosen = jnp.arange(len(best)), _best_path(scores, octaves, heights.max(1))
    tuned = jnp.where(heights[chosen] > 0.25, octaves[chosen], swift_octaves)
    return jnp.stack([tuned, jnp.maximum(heights[chosen], 0), confidence], axis=1)


def without_slips(voiced_hz: Float[np.ndarray, " voiced"]) -> Float[np.ndarray, " voiced"]:
    """Unvoices brief squeaks and hums far from the line, and undoes octave slips under 60 ms."""
    octaves = np.log2(voiced_hz)
    stray = np.abs(octaves - ndimage.median_filter(octaves, 31, mode="mirror")) > 1.4
    away = octaves - ndimage.median_filter(octaves, 11, mode="mirror")
    slipped = np.where(np.abs(np.abs(away) - 1) < 0.15, np.round(away), 0)
    return np.where(stray, 0, voiced_hz / 2**slipped)


def measure_pitch(samples: Float[np.ndarray, " samples"], filled: int) -> Float[Array, "frames 3"]:
    """Each frame's octaves, periodicity and confidence. Padding follows the `filled` samples."""
    heard = _swift().detect(
        resample(samples[:filled], mels.RATE_HZ, _SWIFT_RATE_HZ), _SWIFT_RATE_HZ
    )
    times_s = mels.centres_s(np.arange(len(samples) // mels.HOP_SAMPLES))
    octaves = np.interp(times_s, heard.timestamps, np.log2(heard.pitch_hz))
    return _tune(samples, octaves, np.interp(times_s, heard.timestamps, heard.confidence))


def decide_pitch(measured: Float[np.ndarray, "frames 3"]) -> Pitch:
    octaves, periodicity, confidence = measured.T
    # Voicing spreads from sure frames to the periodic frames that touch them.
    likely = (confidence > 0.5) | ((periodicity > 0.35) & (confidence > 0.02))
    voiced = ndimage.binary_propagation(likely & (confidence > 0.4), mask=likely)
    voiced = ndimage.binary_opening(voiced, np.ones(_SHORTEST_VOICED_FRAMES))
    f0_hz = np.zeros(len(measured), np.float32)
    f0_hz[voiced] = without_slips(2 ** octaves[voiced])
    return Pitch(f0_hz, np.ascontiguousarray(periodicity))


def track_pitch(audio: Spool) -> Pitch:
    """Tracks mono audio at the mel's rate and the standard level."""

    def compute(window: windows.Window) -> Array:
        samples = audio.read(window.start * mels.HOP_SAMPLES, window.stop * mels.HOP_SAMPLES)
        filled = len(audio) - window.start * mels.HOP_SAMPLES + mels.FFT_SAMPLES
        return measure_pitch(samples, filled)

    frames = mels.frame_count(len(audio))
    if not frames:
        return Pitch(np.zeros(0, np.float32), np.zeros(0, np.float32))
    blocks = windows.stream(compute, frames, sizes=[1024], overlap=48, fade=1, lead=4)
    return decide_pitch(np.concatenate(list(blocks)))
