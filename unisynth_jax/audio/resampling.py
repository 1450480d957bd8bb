"""Sample rate conversion. Output sample `i` lies at `i / to_hz` seconds: there is no delay."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import soxr
from jaxtyping import Float, Float32


def resample_blocks(
    blocks: Iterable[Float[np.ndarray, "_samples *channels"]], from_hz: float, to_hz: float
) -> Iterator[Float32[np.ndarray, "_resampled *channels"]]:
    """Resamples a stream of `n` samples in all to `n * to_hz / from_hz`, rounded.

    The blocks that come out are never empty, and their sizes differ from those that went in.
    """
    stream = None
    for block in blocks:
        block = np.ascontiguousarray(block, np.float32)
        if from_hz != to_hz:
            if stream is None:
                channels = block.shape[1] if block.ndim == 2 else 1
                stream = soxr.ResampleStream(from_hz, to_hz, channels)
            block = stream.resample_chunk(block)
        if len(block):
            yield block
    if stream is not None and len(tail := stream.resample_chunk(block[:0], last=True)):
        yield tail


def resample(
    array: Float[np.ndarray, "samples *channels"], from_hz: float, to_hz: float
) -> Float32[np.ndarray, "resampled *channels"]:
    """Resamples a whole array, exactly as `resample_blocks` would."""
    return np.concatenate([array[:0], *resample_blocks([array], from_hz, to_hz)], dtype=np.float32)


def resample_span(
    samples: Float[np.ndarray, " samples"], from_hz: int, to_hz: int, *, first: int, span: range
) -> Float32[np.ndarray, " span"]:
    """The resampled samples numbered `span`, of a signal that is silent but from `first` on."""
    # Only at multiples of this do samples of both rates fall at one time.
    period = from_hz // math.gcd(from_hz, to_hz)
    start = min(first, span.start * from_hz // to_hz) // period * period
    missing = span.stop * from_hz // to_hz + 2 - first - len(samples)
    resampled = resample(np.pad(samples, (first - start, max(missing, 0))), from_hz, to_hz)
    return resampled[span.start - start * to_hz // from_hz :][: len(span)]
