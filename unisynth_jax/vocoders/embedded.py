"""The embedded vocoder, which has no weights.

Pulses at f0 and noise pass through the mel's envelope as a minimum-phase filter. Rounds of
Griffin-Lim then pull the result toward the mel itself. More rounds, or momentum, come closer to
the mel but scatter the pulses' phase, which sounds rough.
"""

import dataclasses
import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float
from scipy import ndimage

from unisynth_jax.audio import harmonics
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion import windows
from unisynth_jax.vocoders.chords import play_partials

NAME = "embedded"


@dataclasses.dataclass(frozen=True)
class EmbeddedVocoder:
    rounds: int = 3
    lowest_noise: float = 0.02
    half_noise_hz: float = 7000.0

    def synthesise(
        self,
        mel: Spool,
        f0_hz: Float[np.ndarray, " frames"],
        *,
        seed: int,
        keys: Spool | None = None,
    ) -> Iterator[Float[np.ndarray, " samples"]]:
        """Yields `HOP_SAMPLES` samples for each frame, in blocks.

        With `keys`, their partials are played first, and `f0_hz` excites only what is left.
        """
        if keys is None:
            return self._excite(mel, f0_hz, seed)
        partials, rest = Spool(), Spool((mels.BANDS,))
        for samples, noise in play_partials(mel, keys, f0_hz > 0, seed=seed):
            partials.append(samples)
            rest.append(noise)
        return partials.added_to(self._excite(rest, f0_hz, seed))

    def _excite(
        self, mel: Spool, f0_hz: Float[np.ndarray, " frames"], seed: int
    ) -> Iterator[Float[np.ndarray, " samples"]]:
        carrier_hz = hold_through_gaps(f0_hz)
        phase = pulse_phase(carrier_hz)

        def compute(window: windows.Window) -> Array:
            numbers = np.arange(window.start, window.stop)
            outside = ((numbers < 0) | (numbers >= len(mel)))[:, None]
            wanted = np.where(
                outside, np.float32(np.log(mels.FLOOR)), mel.read(window.start, window.stop)
            )
            tracks = (window.cut(each) for each in (f0_hz, carrier_hz, phase))
            return synthesise_window(self, wanted, *tracks, seed, window.start)

        for rows in windows.stream(compute, len(mel), sizes=[512], overlap=24, fade=4, lead=4):
            yield rows.reshape(-1)


def pulse_phase(carrier_hz: Float[np.ndarray, " frames"]) -> Float[np.ndarray, " frames"]:
    """At each frame's centre, in cycles."""
    cycles = np.cumsum(carrier_hz, dtype=np.float64) - carrier_hz / 2
    return (cycles / mels.FRAME_RATE_HZ % 1).astype(np.float32)


def hold_through_gaps(f0_hz: Float[np.ndarray, " frames"]) -> Float[np.ndarray, " frames"]:
    if not f0_hz.any():
        return np.full_like(f0_hz, 100)
    (nearest,) = ndimage.distance_transform_edt(
        f0_hz == 0, return_distances=False, return_indices=True
    )
    return f0_hz[nearest]


def _between_centres(values: Float[Array, "frames hop"]) -> Float[Array, " samples"]:
    """Lays out rows that each run from one frame's centre to the next."""
    return jnp.roll(values.reshape(-1), mels.HOP_SAMPLES // 2)


def _pulse_train(carrier_hz: Array, phase: Array) -> Float[Array, " samples"]:
    """Equal harmonics up to Nyquist, in closed form; the top one fades in, so nothing clicks."""
    along = jnp.arange(mels.HOP_SAMPLES) / mels.HOP_SAMPLES
    start_hz = carrier_hz[:, None]
    glide_hz = jnp.diff(carrier_hz, append=carrier_hz[-1])[:, None] * along
    cycles = phase[:, None] + (start_hz + glide_hz / 2) * along / mels.FRAME_RATE_HZ
    angle = 2 * jnp.pi * (cycles - jnp.round(cycles))
    room = mels.RATE_HZ / 2 / (start_hz + glide_hz) - 1
    count = jnp.floor(room)
    half = jnp.where(jnp.abs(angle) < 1e-6, 1e-6, angle) / 2
    summed = jnp.sin((2 * count + 1) * half) / (2 * jnp.sin(half)) - 0.5
    summed += (room - count) * jnp.cos((count + 1) * angle)
    return _between_centres(summed * jnp.sqrt(2 / room))


def _minimum_phase(log_gain: Float[Array, "frames bands"]) -> Complex[Array, "frames bins"]:
    # The phase is linear in the log gain, so the folding of the cepstrum is one fixed matrix.
    cepstra = np.fft.irfft(mels.BANDS_TO_BINS)[:, : mels.FFT_SAMPLES // 2]
    to_phase = np.fft.rfft(2 * cepstra, mels.FFT_SAMPLES).imag.astype(np.float32)
    gain, angle = jnp.exp(mels.exact_matmul(log_gain, mels.BANDS_TO_BINS)), log_gain @ to_phase
    return jax.lax.complex(gain * jnp.cos(angle), gain * jnp.sin(angle))


@functools.partial(jax.jit, static_argnums=0)
def synthesise_window(
    vocoder: EmbeddedVocoder,
    mel: Float[Array, "frames bands"],
    f0_hz: Float[Array, " frames"],
    carrier_hz: Float[Array, " frames"],
    phase: Float[Array, " frames"],
    seed: int,
    start: int,
) -> Float[Array, "frames hop"]:
    key = jax.random.key(seed)
    noise = windows.frame_noise(key, start, frames=len(mel), width=mels.HOP_SAMPLES).reshape(-1)
    rise = (mels.BIN_HZ / vocoder.half_noise_hz) ** 4
    noise_share = jnp.where(f0_hz[:, None] > 0, rise / (1 + rise) + vocoder.lowest_noise**2, 1)
    excitation = jnp.sqrt(noise_share) * mels.stft(noise)
    pulses = mels.stft(_pulse_train(carrier_hz, phase))
    excitation += jnp.sqrt(jnp.maximum(1 - noise_share, 0)) * pulses
    own = mels.log_bands(mels.magnitude(excitation))
    shape = harmonics.envelope(mel, f0_hz) - harmonics.envelope(own, f0_hz)

    def onto_mel(spectrum: Array) -> Float[Array, " samples"]:
        missing = mel - mels.log_bands(mels.magnitude(spectrum))
        return mels.istft(spectrum * jnp.exp(mels.exact_matmul(missing, mels.BANDS_TO_BINS)))

    audio = onto_mel(excitation * _minimum_phase(shape))
    audio = jax.lax.fori_loop(0, vocoder.rounds, lambda _, last: onto_mel(mels.stft(last)), audio)
    return audio.reshape(-1, mels.HOP_SAMPLES)
