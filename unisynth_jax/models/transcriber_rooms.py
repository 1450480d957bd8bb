"""Random rooms, microphones and noise, so that a few soundfonts stand for many recordings."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels

_EQUALISER_HZ = np.geomspace(30, mels.RATE_HZ / 2, 24)
_EQUALISER_DB, _TILT_DB_PER_OCTAVE = 4.0, 2.0
_WAVERING_SHARE, _MOST_WAVER_SEMITONES = 0.25, 0.6


def waver(rng: Array, audio: Float[Array, "batch samples"]) -> Float[Array, "batch samples"]:
    """Gives some examples a singer's vibrato, which soundfonts lack. No onset moves by 3 ms."""
    chosen, depth, speed, phase = jax.random.uniform(rng, (4, len(audio), 1))
    places = np.arange(audio.shape[1])
    radians = 2 * np.pi * (2 + 5 * speed) / mels.RATE_HZ
    stretch = (chosen < _WAVERING_SHARE) * depth * (2 ** (_MOST_WAVER_SEMITONES / 12) - 1)
    ahead = stretch / radians * jnp.sin(radians * places + 2 * np.pi * phase)
    whole, part = jnp.divmod(ahead, 1)
    before, after = (
        jnp.take_along_axis(audio, places + whole.astype(int) + i, 1, mode="clip") for i in (0, 1)
    )
    return before + part * (after - before)


def rerecord(rng: Array, audio: Float[Array, "batch samples"]) -> Float[Array, "batch samples"]:
    """Keeps each example's level. An echo that runs off the end comes back in at the start."""
    batch, samples = audio.shape
    keys = jax.random.split(rng, 3)
    noises = jax.random.uniform(keys[0], (2, samples), minval=-(3**0.5), maxval=3**0.5)
    knots_db = jax.random.uniform(keys[1], (batch, len(_EQUALISER_HZ)), minval=-1, maxval=1)
    decay, wet, tilt, low, high, hiss, colour = jax.random.uniform(keys[2], (7, batch, 1))
    hz = np.maximum(np.fft.rfftfreq(samples, 1 / mels.RATE_HZ), 20).astype(np.float32)
    octaves = np.log2(hz / 500)

    times_s = np.arange(samples, dtype=np.float32) / mels.RATE_HZ
    tail = noises[0] * level.amplitude(-60 * times_s / (0.2 + 1.6 * decay))
    tail *= level.amplitude(-30 + 28 * wet) / jnp.linalg.norm(tail, axis=1, keepdims=True)

    gains_db = _EQUALISER_DB * knots_db @ mels.triangles(np.log(_EQUALISER_HZ), np.log(hz))
    gains_db += _TILT_DB_PER_OCTAVE * (2 * tilt - 1) * octaves
    # Most recordings keep both ends of the spectrum, but a phone's or an old disc's does not.
    gains_db -= 12 * jnp.maximum(-5 + 3.5 * low**2 - octaves, 0)
    gains_db -= 60 * jnp.maximum(octaves - 5 + 2.2 * high**2, 0)

    def at_level(spectrum: Array, wanted: Array) -> Array:
        power = (spectrum.real**2 + spectrum.imag**2).sum(-1, keepdims=True) * 2 / samples**2
        return spectrum * (wanted * jax.lax.rsqrt(power + 1e-20))

    heard = jnp.fft.rfft(audio) * (1 + jnp.fft.rfft(tail)) * level.amplitude(gains_db)
    noise = jnp.fft.rfft(noises[1]) * level.amplitude(-5 * colour * octaves)
    heard = at_level(heard, audio.std(1, keepdims=True))
    noise = at_level(noise, level.amplitude(level.STANDARD_DB - 80 + 58 * hiss))
    return jnp.fft.irfft(heard + noise, samples)
