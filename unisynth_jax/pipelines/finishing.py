"""The last changes to a generated mel, before the vocoder."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.phrases import Phrases
from unisynth_jax.audio.spool import Spool
from unisynth_jax.features import spectra

_JOIN_BANDS = 5
_MOST_BORROWED_GAIN = 15 / mels.DB_PER_NEPER


def borrow_top_bands(
    mel: Float[np.ndarray, "frames bands"], source: Float[np.ndarray, "frames bands"], *, bands: int
) -> Float[np.ndarray, "frames bands"]:
    """Continues `mel` above its first `bands` with the source's shape, joined at the same level."""
    join = (mel - source)[:, bands - _JOIN_BANDS : bands].mean(1, keepdims=True)
    # The cap leaves a source's empty top band empty.
    return np.hstack([mel[:, :bands], source[:, bands:] + np.minimum(join, _MOST_BORROWED_GAIN)])


def finish(
    mel: Spool, source: Phrases, *, voice_bands: int, rate_hz: int
) -> Iterator[Float[np.ndarray, "frames bands"]]:
    start = 0
    for original in spectra.mel_blocks(source.audio):
        block = borrow_top_bands(
            mel.read(start, start + len(original)), original, bands=voice_bands
        )
        # What the output's rate cannot hold must not count toward its loudness.
        block[:, rate_hz / 2 < mels.BAND_HZ - mels.BAND_WIDTH_HZ] = np.log(mels.FLOOR)
        yield block
        start += len(original)
