"""The embedded vocoder's part for instruments, whose chords have no single f0.

A mel cannot tell low notes apart, so the keys say where partials may lie. Their strengths are
fitted to the mel, and a bank of oscillators plays them. What they leave unexplained is noise.
"""

import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio import tones
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion import windows

_WINDOW_FRAMES = 256
_ROUNDS = 10
# Harmonic h begins with 1 / h to this power of its fundamental's power.
_ROLL_OFF = 3.0
_LEAST_NOISE = 0.02
_STRUCK_NOISE = 0.5
_ROOM_FOR_A_VOICE = 1.5
_HOP = mels.HOP_SAMPLES
_CYCLES_PER_FRAME = tones.TONE_HZ / mels.FRAME_RATE_HZ


@functools.cache
def _tables(keys: int) -> dict[str, Array]:
    samples = np.arange(-_HOP, _HOP) + 0.5
    angles = 2 * np.pi * np.outer(tones.TONE_HZ, samples) / mels.RATE_HZ
    taper = np.cos(np.pi / 2 * samples / _HOP) ** 2
    tables = {
        "combs": tones.combs(tones.LOWEST_PITCH + np.arange(keys), tones.HARMONICS**-_ROLL_OFF),
        "lobes": tones.lobes() ** 2,
        "reach": (tones.lobes() @ mels.FILTERBANK).T,
        "grains": np.vstack([np.cos(angles), -np.sin(angles)]) * taper,
        "turns": 2 * np.pi * (np.outer(np.arange(_WINDOW_FRAMES), _CYCLES_PER_FRAME) % 1),
    }
    return {name: jnp.asarray(table, jnp.float32) for name, table in tables.items()}


def _fit(
    tables: dict[str, Array], mel: Float[Array, "frames bands"], keys: Float[Array, "frames keys"]
) -> tuple[Float[Array, "frames tones"], Float[Array, "frames bands"]]:
    """Multiplicative updates toward the mel that tones of random phase and noise would have."""
    wanted, keys, noisy = jnp.exp(mel), keys[:, :-1], keys[:, -1:]
    wanted_near = wanted @ tables["reach"]
    flat = mels.FILTERBANK.sum(0)

    def update(_: int, parts: tuple[Array, Array]) -> tuple[Array, Array]:
        amplitudes, noise = parts
        power = amplitudes**2 @ tables["lobes"] + (noise / flat @ mels.BANDS_TO_BINS) ** 2
        made = jnp.sqrt(power) @ mels.FILTERBANK + mels.FLOOR / 10
        return amplitudes * wanted_near / (made @ tables["reach"]), noise * wanted / made

    amplitudes, _ = update(0, (jnp.sqrt(keys**2 @ tables["combs"]), 0.01 * wanted))
    first = amplitudes, (_LEAST_NOISE + _STRUCK_NOISE * noisy) * wanted
    amplitudes, noise = jax.lax.fori_loop(0, _ROUNDS, update, first)
    # Away from an attack, a little noise under the partials is only their beating or a blur.
    return amplitudes, noise * jnp.minimum(noisy + (noise / wanted) ** 2, 1)


@jax.jit
def _play(
    tables: dict[str, Array],
    mel: Float[Array, "frames bands"],
    keys: Float[Array, "frames keys"],
    phases: Float[Array, " tones"],
) -> Float[Array, "frames hop_and_bands"]:
    amplitudes, noise = _fit(tables, mel, keys)
    angles = phases + tables["turns"]
    weights = jnp.hstack([amplitudes * jnp.cos(angles), amplitudes * jnp.sin(angles)])
    rising, falling = jnp.split(mels.exact_matmul(weights, tables["grains"]), 2, axis=1)
    audio = jnp.roll(falling.ravel(), _HOP // 2) + jnp.roll(rising.ravel(), -_HOP // 2)
    return jnp.hstack([audio.reshape(-1, _HOP), jnp.log(jnp.maximum(noise, mels.FLOOR))])


def play_partials(
    mel: Spool, keys: Spool, voiced: Bool[np.ndarray, " frames"], *, seed: int
) -> Iterator[tuple[np.ndarray, ...]]:
    """Yields blocks of samples, each with the mel of what they leave unexplained.

    `keys` has a rough amplitude for each key from A0 up, and then how noisy the frame may be.
    """
    tables = _tables(keys.row_shape[0] - 1)
    first_cycles = np.random.default_rng(seed).random(len(tones.TONE_HZ))

    def compute(window: windows.Window) -> Array:
        phases = 2 * np.pi * ((first_cycles + window.start * _CYCLES_PER_FRAME) % 1)
        strengths = window.cut(keys)
        # A singer is no key, and must be left for the pulses.
        strengths[:, -1] = np.maximum(strengths[:, -1], _ROOM_FOR_A_VOICE * window.cut(voiced))
        return _play(tables, window.cut(mel), strengths, phases.astype(np.float32))

    for rows in windows.stream(
        compute, len(mel), sizes=[_WINDOW_FRAMES], overlap=4, fade=1, lead=2
    ):
        yield rows[:, :_HOP].reshape(-1), rows[:, _HOP:]
