"""MFCCs with their deltas and delta-deltas, from the log mel."""

import jax.numpy as jnp
import numpy as np
import scipy.fft
from jaxtyping import Array, ArrayLike, Float

from unisynth_jax.audio import mel as mels

COEFFICIENTS = 20
CHANNELS = 3 * COEFFICIENTS

# Above this, a recording's rate would count for more than its speech.
BANDS = int(np.searchsorted(mels.BAND_HZ, 7000))
_DCT = scipy.fft.dct(np.eye(BANDS, dtype=np.float32), norm="ortho")[:, :COEFFICIENTS]


def deltas(rows: Float[Array, "*batch frames channels"]) -> Float[Array, "*batch frames channels"]:
    """HTK's regression over two frames to each side, with the end frames repeated."""
    numbers = np.arange(rows.shape[-2])

    def at(offset: int) -> Array:
        return rows[..., np.clip(numbers + offset, 0, numbers[-1]), :]

    return (at(1) - at(-1) + 2 * (at(2) - at(-2))) / 10


def mfcc_with_deltas(
    mel: Float[ArrayLike, "*batch frames bands"],
) -> Float[Array, "*batch frames channels"]:
    cepstra = mels.exact_matmul(jnp.asarray(mel)[..., :BANDS], _DCT)
    return jnp.concatenate([cepstra, first := deltas(cepstra), deltas(first)], axis=-1)
