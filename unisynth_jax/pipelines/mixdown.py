"""Tracks of one length, written as a mix and perhaps as stems that add up to it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from unisynth_jax.audio import gain
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.decoding import BLOCK_SAMPLES
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.stems import peak_of
from unisynth_jax.audio.writing import write_audio

_LAST_FADE_SAMPLES = mels.RATE_HZ // 50


def placed(
    mono: Spool, gains: Float[np.ndarray, " channels"], *, samples: int
) -> Iterator[Float[np.ndarray, "_samples channels"]]:
    """`mono` on each channel, padded or cut to `samples` with no click."""
    for start in range(0, samples, BLOCK_SAMPLES):
        stop = min(start + BLOCK_SAMPLES, samples)
        fade = np.minimum((samples - 1 - np.arange(start, stop)) / _LAST_FADE_SAMPLES, 1)
        yield np.outer(fade * mono.read(start, stop), gains)


def write_mix(tracks: Sequence[Spool], output: Path, stems: Sequence[Path], comment: str) -> None:
    """If any would clip, all are turned down alike."""
    mix = tracks[0]
    for track in tracks[1:]:
        mix = Spool.from_blocks(track.added_to(mix.blocks(BLOCK_SAMPLES)), mix.row_shape)
    factor = gain.PEAK_CEILING / max(gain.PEAK_CEILING, *map(peak_of, [mix, *tracks]))
    for path, audio in zip([output, *stems], [mix, *tracks], strict=False):
        write_audio(
            path,
            (factor * block for block in audio.blocks(BLOCK_SAMPLES)),
            rate_hz=mels.RATE_HZ,
            channels=mix.row_shape[0],
            subtype=None,
            comment=comment,
        )
