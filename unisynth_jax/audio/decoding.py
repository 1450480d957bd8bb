"""Audio files to blocks of samples. The first bytes choose the decoder, never the extension."""

import contextlib
import dataclasses
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import soundfile
from jaxtyping import Float32, Real

from unisynth_jax.audio import ogg
from unisynth_jax.errors import UnisynthError

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

BLOCK_SAMPLES = 1 << 16
LOSSLESS_SUBTYPES = ("PCM_U8", "PCM_S8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")

# libsndfile reads MP3 too, but its decoder prints on stderr and guesses the length of a
# variable-rate file that has no header. So MP3 goes to FFmpeg, with M4A and WebM.
_SOUNDFILE_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"caff", b"fLaC", b"OggS")
# Playlists name other files and addresses: allow neither their formats nor any protocol.
_FFMPEG_OPTIONS = {"format_whitelist": "mp3,aac,mov,matroska,nsp", "protocol_whitelist": "none"}
_FFMPEG_SUBTYPES = {"pcm_s16": "PCM_16", "pcm_s24": "PCM_24", "pcm_f32": "FLOAT"}
# Lossy containers state their length to within a few codec frames.
_LENGTH_TOLERANCE_SECONDS = 0.15
_UNKNOWN_SAMPLES = 2**63 - 1
# Programs that write to a pipe leave a size near 2**31 or 2**32 in the header.
_PLACEHOLDER_BYTES = (range(0x7F000000, 0x80000001), range(0xFFFF0000, 0x100000000))


@dataclasses.dataclass(frozen=True)
class Decoder:
    """An open file: what its header says, and its samples, to be taken once."""

    rate_hz: int
    channels: int
    subtype: str | None
    stated_seconds: float | None
    comment: str
    blocks: Iterator[Float32[np.ndarray, "_samples channels"]]


@contextlib.contextmanager
def open_decoder(path: Path) -> Iterator[Decoder]:
    """Opens `path`. Every fault of the file, now or while decoding, is a `UnisynthError`."""
    try:
        if path.is_dir():
            raise UnisynthError(f"{path}: is a folder, not an audio file")
        if not path.exists():
            raise UnisynthError(f"{path}: no such file")
        if not path.is_file():
            raise UnisynthError(f"{path}: is not a regular file")
        if not path.stat().st_size:
            raise UnisynthError(f"{path}: the file is empty")
        # A file opened by descriptor has no name for a library to guess the format from.
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        with open(descriptor, "rb") as file:
            is_native = _magic(file) in _SOUNDFILE_MAGIC
            with _open_soundfile(path) if is_native else _open_ffmpeg(path, file) as decoder:
                yield decoder
    except OSError as error:
        raise UnisynthError(f"{path}: cannot be read ({error.strerror})") from error


def to_float(samples: Real[np.ndarray, "*shape"]) -> Float32[np.ndarray, "*shape"]:
    """Samples as float32. Integers are scaled so that their type's range becomes -1 to 1."""
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return samples.astype(np.float32, copy=False)
    scaled = samples.astype(np.float32) / np.float32(2.0 ** (8 * samples.itemsize - 1))
    return scaled - 1 if samples.dtype.kind == "u" else scaled


def soundfile_handle(path: Path, flags: int) -> int | str:
    """What to give soundfile, which closes it, in place of `path`.

    It cannot encode every POSIX name, and with a file object it swallows Ctrl-C and I/O errors.
    """
    return os.open(path, flags) if os.name == "posix" else str(path)


def _magic(file: BinaryIO) -> bytes:
    """The four bytes that name the format, after any ID3 tag."""
    head = file.read(10)
    if head.startswith(b"ID3"):
        file.seek(sum(byte << 7 * i for i, byte in enumerate(reversed(head[6:]))), os.SEEK_CUR)
        head = file.read(4)
    file.seek(0)
    # NSP begins as AIFF does.
    return head[4:8] if head.startswith(b"FORMDS16") else head[:4]


def _damaged(path: Path) -> UnisynthError:
    return UnisynthError(f"{path}: the file is truncated or corrupt")


class _ForwardSoundFile(soundfile.SoundFile):
    """Stops soundfile from seeking after each read, which fails in FLAC of unstated length."""

    def seekable(self) -> bool:
        return False


@contextlib.contextmanager
def _open_soundfile(path: Path) -> Iterator[Decoder]:
    def blocks() -> Iterator[Float32[np.ndarray, "_samples channels"]]:
        count = 0
        order = np.argsort(ogg.channel_order(sound.channels)) if sound.format == "OGG" else None
        while len(block := sound.read(BLOCK_SAMPLES, "float32", always_2d=True)):
            count += len(block)
            yield block if order is None else block[:, order]
        if is_stated and count < sound.frames:
            raise _damaged(path)

    try:
        with _ForwardSoundFile(soundfile_handle(path, os.O_RDONLY)) as sound:
            if _logs_truncation(sound.extra_info):
                raise _damaged(path)
            is_stated = sound.frames != _UNKNOWN_SAMPLES
            yield Decoder(
                rate_hz=sound.samplerate,
                channels=sound.channels,
                subtype=sound.subtype if sound.subtype in LOSSLESS_SUBTYPES else None,
                stated_seconds=sound.frames / sound.samplerate if is_stated else None,
                comment=sound.comment,
                blocks=blocks(),
            )
    except soundfile.LibsndfileError as error:
        raise UnisynthError(
            f"{path}: the file is truncated or corrupt, or its encoding is not supported"
        ) from error


def _logs_truncation(log: str) -> bool:
    """libsndfile reads what is left of a truncated file, and says so only in its log."""
    if sizes := re.search(r"(?:data|SSND) : (\d+) \(should be (\d+)\)", log):
        stated, found = map(int, sizes.groups())
        return stated > found + 1 and not any(stated in span for span in _PLACEHOLDER_BYTES)
    if counts := re.search(r"frame count (\d+) does not match .* 'ds64' chunk of (\d+)", log):
        return int(counts[1]) < int(counts[2])
    return "lacks an end-of-stream" in log or "Junk after the last page" in log


@contextlib.contextmanager
def _open_ffmpeg(path: Path, file: BinaryIO) -> Iterator[Decoder]:
    import av  # Slow to load, and most files do not need it.

    try:
        container = av.open(file, "r", container_options=_FFMPEG_OPTIONS)
    except av.FFmpegError as error:
        raise UnisynthError(
            f"{path}: not audio in a supported format, or truncated or corrupt"
        ) from error
    with container:
        if not container.streams.audio:
            raise UnisynthError(f"{path}: the file has no audio stream")
        stream = container.streams.audio[0]
        if stream.codec_context is None:
            raise UnisynthError(f"{path}: its audio codec is not supported")
        try:
            frames = _decode_frames(path, container, stream)
            # Headers can be wrong about the rate and channels (HE-AAC), so ask a frame.
            if (first := next(frames, None)) is None:
                raise _damaged(path)
            tags = {key.lower(): value for key, value in container.metadata.items()}
            yield Decoder(
                rate_hz=first.sample_rate,
                channels=first.layout.nb_channels,
                subtype=_ffmpeg_subtype(stream, first),
                stated_seconds=_stated_seconds(container, stream),
                comment=tags.get("comment", ""),
                blocks=_join_frames(
                    path,
                    itertools.chain([first], frames),
                    limit=_gapless_samples(container, stream, first.sample_rate),
                ),
            )
        except av.FFmpegError as error:
            raise _damaged(path) from error


def _ffmpeg_subtype(stream: "AudioStream", frame: "AudioFrame") -> str | None:
    codec = stream.codec_context.name
    if codec in ("alac", "flac"):
        return "PCM_16" if frame.format.bits == 16 else "PCM_24"
    return _FFMPEG_SUBTYPES.get(codec[:7])


def _stated_seconds(container: "InputContainer", stream: "AudioStream") -> float | None:
    """The length that the file states, as opposed to one that FFmpeg guesses from its size."""
    kind = container.format.name
    if "matroska" in kind:
        # Matroska states one length for the whole file; only a guess fills in the stream's.
        return container.duration / 1e6 if container.duration and not stream.duration else None
    # An MP3 starts late only if it has an encoder's header, which also counts its frames.
    if ("mov" in kind or (kind == "mp3" and stream.start_time)) and stream.time_base:
        return float(stream.duration * stream.time_base) if stream.duration else None
    return None


def _gapless_samples(
    container: "InputContainer", stream: "AudioStream", rate_hz: int
) -> int | None:
    """The sample count of an M4A, from which FFmpeg cuts the encoder's delay but no padding."""
    if "mov" not in container.format.name:
        return None
    # Apple's tag holds, in hexadecimal: zero, the delay, the padding and the sample count.
    if tag := re.match(r"\s*(?:\w+ ){3}([0-9A-Fa-f]{16})", container.metadata.get("iTunSMPB", "")):
        return int(tag[1], 16) * rate_hz // stream.codec_context.sample_rate or None
    seconds = _stated_seconds(container, stream)
    # A fragmented file counts no frames, and its stated length may cover only one fragment.
    return round(seconds * rate_hz) if seconds and stream.frames else None


def _decode_frames(
    path: Path, container: "InputContainer", stream: "AudioStream"
) -> Iterator["AudioFrame"]:
    """The frames of `stream`, with an error for a hole in them or an early end."""
    import av

    stated_seconds = _stated_seconds(container, stream)
    # FFmpeg skips a damaged stretch of Matroska without a word, so watch the clock. A live
    # recording, which states no length, may well have paused.
    must_be_continuous = stated_seconds and "matroska" in container.format.name
    end_seconds, started, broken = 0.0, False, False
    for packet in container.demux():
        if packet.pts is not None and packet.time_base:
            packet_end = (packet.pts + (packet.duration or 0)) * packet.time_base
            if must_be_continuous and started:
                broken |= packet.pts * packet.time_base > end_seconds + _LENGTH_TOLERANCE_SECONDS
            end_seconds = max(end_seconds, float(packet_end))
        if packet.stream is not stream:
            continue
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            broken = started  # Before or after all the audio, this is only a stray tag.
            continue
        if frames and broken:
            raise _damaged(path)
        started = started or bool(frames)
        yield from frames
    if stated_seconds and end_seconds < stated_seconds - _LENGTH_TOLERANCE_SECONDS:
        raise _damaged(path)


def _join_frames(
    path: Path, frames: Iterator["AudioFrame"], *, limit: int | None
) -> Iterator[Float32[np.ndarray, "_samples channels"]]:
    """Frames as arrays, up to `limit` samples in all."""
    count, shapes = 0, set()
    for frame in frames:
        channels = frame.layout.nb_channels
        shapes.add((frame.sample_rate, channels))
        if len(shapes) > 1:
            raise UnisynthError(f"{path}: the sample rate or channel count changes mid-file")
        array = frame.to_ndarray()
        block = array.T if frame.format.is_planar else array.reshape(-1, channels)
        if limit is not None:
            block = block[: limit - count]
        count += len(block)
        yield to_float(block)
