"""The one mel front end, that of BigVGAN's `bigvgan_v2_22khz_80band_256x`.

Frame `i` is centred on sample `(i + 0.5) * HOP_SAMPLES`. Mels are natural logs of magnitudes.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, Int

RATE_HZ = 22050
HOP_SAMPLES = 256
FFT_SAMPLES = 1024
BANDS = 80
FLOOR = 1e-5
FRAME_RATE_HZ = RATE_HZ / HOP_SAMPLES
EDGE_SAMPLES = (FFT_SAMPLES - HOP_SAMPLES) // 2
DB_PER_NEPER = 20 / float(np.log(10))

_HOPS_PER_FRAME = FFT_SAMPLES // HOP_SAMPLES


def _slaney_edges_hz() -> Float[np.ndarray, " edges"]:
    """Slaney's scale is linear up to 1 kHz (15 mels) and logarithmic above."""
    log_step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE_HZ / 2000) / log_step, BANDS + 2)
    return np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * log_step))


def triangles(knots: np.ndarray, places: np.ndarray) -> Float[np.ndarray, "knots places"]:
    """The matrix that interpolates values at `knots` to `places`."""
    return np.stack([np.interp(places, knots, row) for row in np.eye(len(knots))], dtype=np.float32)


BIN_HZ = np.fft.rfftfreq(FFT_SAMPLES, 1 / RATE_HZ).astype(np.float32)
_EDGES_HZ = _slaney_edges_hz()
BAND_HZ = _EDGES_HZ[1:-1].astype(np.float32)
BAND_WIDTH_HZ = ((_EDGES_HZ[2:] - _EDGES_HZ[:-2]) / 2).astype(np.float32)
FILTERBANK = np.stack(
    [
        np.interp(BIN_HZ, _EDGES_HZ[band : band + 3], [0, 1 / BAND_WIDTH_HZ[band], 0])
        for band in range(BANDS)
    ],
    axis=1,
).astype(np.float32)
BANDS_TO_BINS = triangles(BAND_HZ, BIN_HZ)
WINDOW = np.hanning(FFT_SAMPLES + 1)[:-1].astype(np.float32)


def frame_count(samples: int) -> int:
    """The number of frames that cover every sample."""
    return -(-samples // HOP_SAMPLES)


def frames_in(seconds: float) -> int:
    return round(seconds * FRAME_RATE_HZ)


def centres_s(frames: Int[np.ndarray, " frames"]) -> Float[np.ndarray, " frames"]:
    """The times of the frames with these numbers."""
    return (frames + 0.5) / FRAME_RATE_HZ


def exact_matmul(left: ArrayLike, right: ArrayLike) -> Array:
    """A product in full precision, so that an accelerator's features equal a laptop's."""
    return jnp.matmul(left, right, precision=jax.lax.Precision.HIGHEST)


def windowed_frames(audio: Float[Array, " samples"]) -> Float[Array, "frames window"]:
    frames = len(audio) // HOP_SAMPLES
    padded = jnp.pad(audio, EDGE_SAMPLES, mode="reflect")
    hops = padded[: (frames + _HOPS_PER_FRAME - 1) * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)
    framed = jnp.concatenate([hops[i : i + frames] for i in range(_HOPS_PER_FRAME)], axis=1)
    return framed * WINDOW


def stft(audio: Float[Array, " samples"]) -> Complex[Array, "frames bins"]:
    return jnp.fft.rfft(windowed_frames(audio))


def istft(spectrum: Complex[Array, "frames bins"]) -> Float[Array, " samples"]:
    """Inverts `stft`, but for the first and last `EDGE_SAMPLES`, which fade."""
    gain = HOP_SAMPLES / np.sum(WINDOW**2)
    parts = jnp.split(jnp.fft.irfft(spectrum) * (WINDOW * gain), _HOPS_PER_FRAME, axis=1)
    last = _HOPS_PER_FRAME - 1
    hops = jnp.stack([jnp.pad(part, ((i, last - i), (0, 0))) for i, part in enumerate(parts)])
    return hops.sum(0).reshape(-1)[EDGE_SAMPLES:-EDGE_SAMPLES]


def magnitude(spectrum: Complex[Array, "frames bins"]) -> Float[Array, "frames bins"]:
    return jnp.sqrt(spectrum.real**2 + spectrum.imag**2 + 1e-9)


def log_bands(magnitudes: Float[Array, "frames bins"]) -> Float[Array, "frames bands"]:
    return jnp.log(jnp.maximum(exact_matmul(magnitudes, FILTERBANK), FLOOR))


def log_mel(audio: Float[Array, " samples"]) -> Float[Array, "frames bands"]:
    return log_bands(magnitude(stft(audio)))
