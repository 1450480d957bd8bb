"""A stem in step with its mix, where a codec or a plug-in has delayed one of them."""

import numpy as np

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool

_BLOCK_SAMPLES = 1 << 15
_REACH_SAMPLES = mels.RATE_HZ // 10
# A whole number of samples at the files' own rate is a fraction at the mel's.
_STEPS_PER_SAMPLE = 8
_TAPS = np.arange(-16, 17)


def _delay_samples(stem: Spool, mix: Spool) -> float:
    size = 2 * _BLOCK_SAMPLES
    pairs = zip(stem.blocks(_BLOCK_SAMPLES), mix.blocks(_BLOCK_SAMPLES), strict=True)
    cross = np.zeros(size // 2 + 1, complex)
    for part, whole in pairs:
        cross += np.fft.rfft(part, size) * np.fft.rfft(whole, size).conj()
    # Whitening sharpens the peak, which would otherwise repeat with the pitch.
    likeness = np.fft.irfft(cross / (np.abs(cross) ** 0.8 + 1e-20), size * _STEPS_PER_SAMPLE)
    reach = _REACH_SAMPLES * _STEPS_PER_SAMPLE
    steps = np.r_[:reach, -reach:0]
    return steps[np.abs(likeness[steps]).argmax()] / _STEPS_PER_SAMPLE


def aligned(stem: Spool, mix: Spool) -> Spool:
    """Both are mono, at the mel's rate and of one length. The stem may have either polarity."""
    whole, fraction = divmod(_delay_samples(stem, mix), 1)
    kernel, moved = np.sinc(_TAPS + fraction) * np.hanning(len(_TAPS)), Spool()
    for start in range(int(whole), int(whole) + len(stem), _BLOCK_SAMPLES):
        block = stem.read(start + _TAPS[0], start + _BLOCK_SAMPLES + _TAPS[-1])
        moved.append(np.convolve(block, kernel, "valid")[: len(stem) - len(moved)])
    return moved
