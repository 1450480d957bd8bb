"""A mix's vocal without a separator's weights: rough, but enough to follow its pitch and words.

In a long window an instrument's partials are thin lines, and a voice's waver. In a short one a
voice's are lines too, and only drums are not (Tachibana et al. 2014).
"""

from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax.audio import stft
from unisynth_jax.audio.spool import Spool

_BLOCK_FRAMES = 256
_REACH_FRAMES = 8

_Power = Float[np.ndarray, "frames 1 bins"]


def _masked(audio: Spool, size: int, mask_of: Callable[[_Power], _Power]) -> Spool:
    hop = size // stft.HOPS_PER_WINDOW

    def blocks() -> Iterator[np.ndarray]:
        for start in range(0, len(audio), _BLOCK_FRAMES * hop):
            frames = np.arange(-1 - _REACH_FRAMES, _BLOCK_FRAMES + 2 + _REACH_FRAMES)
            spectra = stft.spectra_at(audio, start + hop * frames, size=size)
            kept = (spectra * mask_of(stft.power_of(spectra)))[_REACH_FRAMES:-_REACH_FRAMES]
            yield stft.overlap_add(kept)[: len(audio) - start]

    return Spool.from_blocks(blocks(), (1,))


def _steady_share(power: _Power, *, frames: int, bins: int) -> _Power:
    steady = ndimage.median_filter(power, (frames, 1, 1))
    return steady / (steady + ndimage.median_filter(power, (1, 1, bins)) + 1e-20)


def rough_vocal(mix: Spool) -> Spool:
    """Both are mono, at the mel's rate."""
    audio = Spool.from_blocks((block[:, None] for block in mix.blocks(1 << 18)), (1,))
    audio = _masked(audio, 16384, lambda power: 1 - _steady_share(power, frames=3, bins=13))
    audio = _masked(audio, 1024, lambda power: _steady_share(power, frames=9, bins=9))
    return Spool.from_blocks(block[:, 0] for block in audio.blocks(1 << 18))
