"""A mix's vocal without a separator's weights: rough, but enough to follow its pitch and words.

In a long window an instrument's partials are thin lines, and a voice's waver. In a short one a
voice's are lines too, and only drums are not (Tachibana et al. 2014).
"""

from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax.audio import gain, level, stft
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.features.pitch import semitones, track_pitch

_BLOCK_FRAMES = 256
_REACH_FRAMES = 8
_GLIDE_FRAMES = 5
_LEAST_GLIDE_SEMITONES, _MOST_GLIDE_SEMITONES = 0.15, 1.5
_LEAST_GLIDING_SHARE = 0.04
_PROMINENT_DB = -10.0
_PASSAGE_FRAMES = mels.frames_in(8)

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


def _near_singing(vocal: Spool, mix: Spool) -> Float[np.ndarray, " frames"]:
    """Gains of 0 where the masks left only instruments, whose pitch is steady or jumps."""
    pitch = track_pitch(vocal)
    prominent = level.frame_levels_db(vocal) > level.frame_levels_db(mix) + _PROMINENT_DB
    clear = ndimage.minimum_filter1d(pitch.tonal & prominent, _GLIDE_FRAMES)
    moved = ndimage.morphological_gradient(semitones(np.maximum(pitch.f0_hz, 1)), _GLIDE_FRAMES)
    glides = clear & (moved > _LEAST_GLIDE_SEMITONES) & (moved < _MOST_GLIDE_SEMITONES)
    sung = ndimage.uniform_filter1d(1.0 * glides, _PASSAGE_FRAMES) > _LEAST_GLIDING_SHARE
    return ndimage.maximum_filter1d(sung, _PASSAGE_FRAMES).astype(np.float32)


def _wavering(mix: Spool) -> Spool:
    audio = Spool.from_blocks((block[:, None] for block in mix.blocks(1 << 18)), (1,))
    audio = _masked(audio, 16384, lambda power: 1 - _steady_share(power, frames=3, bins=13))
    audio = _masked(audio, 1024, lambda power: _steady_share(power, frames=9, bins=9))
    return Spool.from_blocks(block[:, 0] for block in audio.blocks(1 << 18))


def sung_passages(mix: Spool) -> Float[np.ndarray, " frames"]:
    """1, and 0 in long instrumental passages."""
    return _near_singing(_wavering(mix), mix)


def rough_vocal(mix: Spool) -> Spool:
    """Both are mono, at the mel's rate. It is silent outside the `sung_passages`."""
    vocal = _wavering(mix)
    return Spool.from_blocks(gain.apply(vocal, _near_singing(vocal, mix), hop=mels.HOP_SAMPLES))
