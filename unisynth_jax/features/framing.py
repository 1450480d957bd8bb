"""Runs a wav2vec2 over a recording of any length, and brings its rows to the mel's frame rate."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
from jaxtyping import Array, Bool, Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.resampling import resample_blocks
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion import windows
from unisynth_jax.networks import wav2vec2

WINDOW_FRAMES = (150, 300, 450, 600)

_FRAME_RATE_HZ = wav2vec2.RATE_HZ / wav2vec2.HOP_SAMPLES
_OVERLAP_FRAMES = 50
_FADE_FRAMES = 20
_BLOCK = 1 << 18


class Network(Protocol):
    """One window's rows, from the arguments of `wav2vec2.hidden_states`."""

    def __call__(
        self,
        audio: Float[np.ndarray, " samples"],
        *,
        valid: Bool[np.ndarray, " frames"],
        counted: Bool[np.ndarray, " frames"],
    ) -> Float[Array, "frames channels"]: ...


def _native_frames(
    network: Network, audio: Spool, active: Bool[np.ndarray, " frames"], sizes: Sequence[int]
) -> Iterator[np.ndarray]:
    speech = Spool.from_blocks(
        resample_blocks(audio.blocks(_BLOCK), mels.RATE_HZ, wav2vec2.RATE_HZ)
    )
    frames = len(speech) // wav2vec2.HOP_SAMPLES + 1
    edge = (wav2vec2.FIELD_SAMPLES - wav2vec2.HOP_SAMPLES) // 2

    def compute(window: windows.Window) -> Array:
        hop = wav2vec2.HOP_SAMPLES
        samples = speech.read(window.start * hop - edge, window.stop * hop + edge)
        numbers = np.arange(window.start, window.stop)
        valid = numbers < frames
        at_mel_rate = ((numbers + 0.5) * mels.FRAME_RATE_HZ / _FRAME_RATE_HZ).astype(int)
        counted = valid & active.take(at_mel_rate, mode="clip")
        return network(samples, valid=valid, counted=counted if counted.any() else valid)

    return windows.stream(compute, frames, sizes=sizes, overlap=_OVERLAP_FRAMES, fade=_FADE_FRAMES)


def at_mel_frames(
    network: Network,
    audio: Spool,
    active: Bool[np.ndarray, " frames"],
    *,
    sizes: Sequence[int] = WINDOW_FRAMES,
) -> Iterator[Float[np.ndarray, "frames channels"]]:
    """Yields one row for each mel frame of `audio`, in blocks. `active` frames set its level."""
    places = (np.arange(len(active)) + 0.5) * _FRAME_RATE_HZ / mels.FRAME_RATE_HZ - 0.5
    first, done, rows = 0, 0, None
    for block in _native_frames(network, audio, active, sizes):
        rows = block if rows is None else np.concatenate([rows[-1:], block])
        last = first + len(rows) - 1
        ready = int(np.searchsorted(places, last, side="right"))
        yield interpolate_rows(rows, places[done:ready] - first)
        first, done = last, ready
    assert rows is not None
    yield np.repeat(rows[-1:], len(places) - done, axis=0)


def interpolate_rows(
    rows: Float[np.ndarray, "rows channels"], places: Float[np.ndarray, " places"]
) -> Float[np.ndarray, "places channels"]:
    below = np.floor(places).astype(int)
    along = (places - below).astype(np.float32)[:, None]
    return (1 - along) * rows.take(below, 0, mode="clip") + along * rows.take(
        below + 1, 0, mode="clip"
    )


def spooled_rows_at(
    rows: Spool, places: Float[np.ndarray, " places"]
) -> Float[np.ndarray, "places channels"]:
    """`interpolate_rows` for rising places, which reads only the rows around them."""
    span = windows.Window(int(places[0]), int(places[-1]) + 2)
    return interpolate_rows(span.cut(rows), places - span.start)
