"""The parts of a mel that the source knows better than the model does."""

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import Conditions
from unisynth_jax.features import spectra
from unisynth_jax.scores.phones import PHONES, SILENCE

_JOIN_BANDS = 8
_MOST_BORROWED_GAIN = 6 / mels.DB_PER_NEPER
_Mel = Float[np.ndarray, "frames bands"]


def borrow_top_bands(mel: _Mel, source: _Mel, *, bands: int) -> _Mel:
    """Continues `mel` above its first `bands` with the source's shape, joined at the same level."""
    join = (mel - source)[:, bands - _JOIN_BANDS : bands].mean(1, keepdims=True)
    # Uncapped, a dip or an empty top band in the source would turn into hiss.
    return np.hstack([mel[:, :bands], source[:, bands:] + np.minimum(join, _MOST_BORROWED_GAIN)])


def keep_breaths(mel: _Mel, source: _Mel, conditions: Conditions) -> _Mel:
    """Between words, the model would make the reference's room noise at the breath's level."""
    wordless = (conditions.f0_hz == 0) * np.asarray(conditions.ppg)[:, PHONES.index(SILENCE)]
    return mel + ndimage.uniform_filter1d(wordless, 3)[:, None] * (source - mel)


def finish(
    mel: _Mel,
    source: _Mel,
    conditions: Conditions,
    *,
    source_hz: Float[np.ndarray, " frames"],
    voice_bands: int,
    rate_hz: int,
    keeps_breaths: bool,
) -> _Mel:
    # The source's own harmonics would sound against the transposed ones.
    moved = spectra.mel_of_envelope(
        spectra.envelope_of(source, source_hz), np.asarray(conditions.f0_hz)
    )
    mel = borrow_top_bands(mel, moved, bands=voice_bands)
    if keeps_breaths:
        # Nor may they come back as a breath, where an edit has taken the pitch away.
        breaths = np.where(((source_hz > 0) & (conditions.f0_hz == 0))[:, None], moved, source)
        mel = keep_breaths(mel, breaths, conditions)
    # What the output's rate cannot hold must not count toward its loudness.
    mel[:, rate_hz / 2 < mels.BAND_HZ - mels.BAND_WIDTH_HZ] = np.log(mels.FLOOR)
    return mel
