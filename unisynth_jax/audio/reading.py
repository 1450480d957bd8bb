"""Recordings from files and arrays, checked at the door."""

import dataclasses
import numbers
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from jaxtyping import Float32, Real

from unisynth_jax.audio.decoding import BLOCK_SAMPLES, open_decoder, to_float
from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError

# What folder scans pick up. A file given by name is read whatever its extension.
AUDIO_SUFFIXES = frozenset(
    {".wav", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".caf", ".flac"}
    | {".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".webm", ".nsp"}
)
MIN_RATE_HZ = 8_000
MAX_RATE_HZ = 192_000
MAX_CHANNELS = 64
MAX_HOURS = 6

_ARRAY_SUBTYPES = {"uint8": "PCM_U8", "int8": "PCM_S8", "int16": "PCM_16", "int32": "PCM_32"}


@dataclasses.dataclass(frozen=True)
class Recording:
    """Decoded audio.

    Attributes:
        name: What messages call it: the path as given, for a file.
        rate_hz: The sample rate.
        samples: Float32 rows of shape `[channels]`, with full scale at 1.
        subtype: soundfile's name for the bit depth, such as "PCM_24". None for a lossy source.
    """

    name: str
    rate_hz: int
    samples: Spool
    subtype: str | None

    @property
    def channels(self) -> int:
        return self.samples.row_shape[0]

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate_hz


def read_recording(path: str | os.PathLike[str]) -> Recording:
    """Decodes a file in constant memory, or raises a `UnisynthError` that says why it cannot."""
    name = str(path)
    with open_decoder(Path(path)) as decoder:
        _check_limits(name, decoder.rate_hz, decoder.channels, decoder.stated_seconds or 0)
        samples = _collect(name, decoder.blocks, decoder.rate_hz, decoder.channels)
    return Recording(name, decoder.rate_hz, samples, decoder.subtype)


def recording_from_array(
    array: Real[np.ndarray, "samples *channels"], rate_hz: int, name: str = "array"
) -> Recording:
    """Copies `[samples]` or `[samples, channels]`. Integers are scaled by their type's range."""
    array = np.asarray(array)
    if array.dtype.kind not in "fiu" or array.dtype.name in ("int64", "uint64"):
        raise UnisynthError(
            f"{name}: samples must be floats, or integers of up to 32 bits, not {array.dtype}"
        )
    if array.ndim not in (1, 2):
        raise UnisynthError(
            f"{name}: expected shape [samples] or [samples, channels], not {list(array.shape)}"
        )
    if not array.size:
        raise _no_samples(name)
    array = array.reshape(len(array), -1)
    length, channels = array.shape
    if channels > length:
        raise UnisynthError(
            f"{name}: shape {list(array.shape)} looks channels-first; "
            "transpose it to [samples, channels]"
        )
    _check_limits(name, rate_hz, channels, length / max(rate_hz, 1))
    blocks = (to_float(array[i : i + BLOCK_SAMPLES]) for i in range(0, length, BLOCK_SAMPLES))
    samples = _collect(name, blocks, rate_hz, channels)
    return Recording(name, int(rate_hz), samples, _ARRAY_SUBTYPES.get(array.dtype.name, "FLOAT"))


def _collect(
    name: str,
    blocks: Iterable[Float32[np.ndarray, "_samples channels"]],
    rate_hz: int,
    channels: int,
) -> Spool:
    samples = Spool((channels,))
    for block in blocks:
        if not (finite := np.isfinite(block)).all():
            seconds = (len(samples) + finite.all(axis=1).argmin()) / rate_hz
            raise UnisynthError(f"{name}: has NaN or infinite samples, first at {seconds:.2f} s")
        samples.append(block)
        # Not every file states its length.
        _check_limits(name, rate_hz, channels, len(samples) / rate_hz)
    if not len(samples):
        raise _no_samples(name)
    return samples


def check_rate(name: str, rate_hz: int) -> None:
    is_number = isinstance(rate_hz, numbers.Real | np.ndarray)
    if not (is_number and MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ) or rate_hz % 1:
        raise UnisynthError(
            f"{name}: the sample rate is {rate_hz} Hz; "
            f"it must be a whole number from {MIN_RATE_HZ} to {MAX_RATE_HZ}"
        )


def _check_limits(name: str, rate_hz: int, channels: int, seconds: float) -> None:
    check_rate(name, rate_hz)
    if channels > MAX_CHANNELS:
        raise UnisynthError(f"{name}: has {channels} channels; the limit is {MAX_CHANNELS}")
    if seconds > MAX_HOURS * 3600:
        raise UnisynthError(f"{name}: is longer than the limit of {MAX_HOURS} hours; split it")


def _no_samples(name: str) -> UnisynthError:
    return UnisynthError(f"{name}: is empty: it holds no samples")
