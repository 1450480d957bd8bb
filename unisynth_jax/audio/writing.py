"""Blocks of samples to audio files. The extension chooses the format."""

import dataclasses
import os
import zlib
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np
import soundfile
from jaxtyping import Float, Float32, Int32

from unisynth_jax.atomic import check_creatable, replacing
from unisynth_jax.audio import ogg
from unisynth_jax.audio.decoding import BLOCK_SAMPLES, open_decoder, soundfile_handle
from unisynth_jax.audio.resampling import resample_blocks
from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError

_BITS = {
    "PCM_U8": 8,
    "PCM_S8": 8,
    "PCM_16": 16,
    "PCM_24": 24,
    "PCM_32": 32,
    "FLOAT": 32,
    "DOUBLE": 64,
}
_WIDE_SUBTYPES = ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")
_MP3_RATES_HZ = (8_000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)
_AAC_RATES_HZ = (*_MP3_RATES_HZ, 64_000, 88_200, 96_000)
_OPUS_RATES_HZ = (8_000, 12_000, 16_000, 24_000, 48_000)
# WAV and AIFF count their bytes in 32 bits. The margin is for the header and the tag.
_MAX_RIFF_BYTES = 2**32 - 2**20
_SFC_SET_ADD_PEAK_CHUNK = 0x1050
_BITS_PER_SECOND_PER_CHANNEL = 128_000
# LAME's V2, in FFmpeg's units. At most constant rates LAME turns the level down by 5%.
_MP3_OPTIONS = {"flags": "+qscale", "global_quality": str(2 * 118)}
# FFmpeg's encoders each take one layout for a number of channels.
_ALAC_LAYOUTS = ("mono", "stereo", "3.0", "4.0", "5.0", "5.1", "6.1(back)", "7.1(wide)")
_OPUS_LAYOUTS = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")


@dataclasses.dataclass(frozen=True)
class _Format:
    """A container, under soundfile's name (upper case) or FFmpeg's (lower case)."""

    container: str
    subtypes: tuple[str, ...]  # Narrowest first.
    max_channels: int
    rates_hz: tuple[int, ...] | None = None  # None takes any rate.
    resamples: bool = False  # Whether other rates become the last of `rates_hz`, or are refused.


_AIFF = _Format("AIFF", ("PCM_S8", *_WIDE_SUBTYPES), 1024)
_FORMATS = {
    ".wav": _Format("WAV", ("PCM_U8", *_WIDE_SUBTYPES), 1024),
    ".aiff": _AIFF,
    ".aif": _AIFF,
    ".flac": _Format("FLAC", ("PCM_S8", "PCM_16", "PCM_24"), 8),
    ".mp3": _Format("mp3", ("MP3",), 2, _MP3_RATES_HZ),
    ".ogg": _Format("OGG", ("VORBIS",), 255),
    ".opus": _Format("OGG", ("OPUS",), 8, _OPUS_RATES_HZ, resamples=True),
    ".m4a": _Format("ipod", ("PCM_16", "PCM_24"), 8),
    ".webm": _Format("webm", ("OPUS",), 8, (48_000,), resamples=True),
}


def check_extension(path: str | os.PathLike[str]) -> None:
    """Refuses a name whose extension is not that of a format that can be written."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise UnisynthError(f"{path}: unknown output extension; use one of {', '.join(_FORMATS)}")


def holds_floats(path: str | os.PathLike[str]) -> bool:
    return "FLOAT" in _FORMATS[Path(path).suffix.lower()].subtypes


def check_writable(path: str | os.PathLike[str], rate_hz: int, channels: int) -> None:
    """Refuses, before any work is spent on it, audio that the format of `path` cannot hold."""
    check_extension(path)
    suffix = Path(path).suffix.lower()
    form = _FORMATS[suffix]
    if channels > form.max_channels:
        raise UnisynthError(
            f"{path}: {suffix} holds at most {form.max_channels} channels, not {channels}; use .wav"
        )
    if form.rates_hz and rate_hz not in form.rates_hz and not form.resamples:
        raise UnisynthError(f"{path}: {suffix} cannot hold audio at {rate_hz} Hz; use .wav")


def write_audio(
    path: str | os.PathLike[str],
    blocks: Iterable[Float[np.ndarray, "_samples channels"]],
    *,
    rate_hz: int,
    channels: int,
    subtype: str | None,
    comment: str,
) -> None:
    """Writes a file that appears whole or not at all, replacing any that is there.

    Args:
        path: Its extension, in any letter case, chooses the format.
        blocks: The audio, with full scale at 1. Integer formats clip there and add no dither.
        rate_hz: Kept, except where Opus forces 48 kHz.
        channels: The width of every block.
        subtype: The source's bit depth, as in `Recording`. None, a lossy source, gives 16 bits.
        comment: Text for the file's comment tag.
    """
    check_writable(path, rate_hz, channels)
    check_creatable(path)
    path = Path(path)
    form = _FORMATS[path.suffix.lower()]
    if form.rates_hz and rate_hz not in form.rates_hz:
        blocks, rate_hz = resample_blocks(blocks, rate_hz, form.rates_hz[-1]), form.rates_hz[-1]
    # The length decides between WAV and RF64. And the slow work that makes the blocks ends
    # before the output folder is touched, so that even a killed run leaves nothing there.
    samples = Spool((channels,))
    for block in blocks:
        if not np.isfinite(block).all():
            raise UnisynthError(f"{path}: not written, as the audio has NaN or infinite samples")
        samples.append(block)
    if not len(samples):
        raise UnisynthError(f"{path}: not written, as the audio is empty")

    container, stored = form.container, _nearest_subtype(subtype, form.subtypes)
    if container == "ipod" and subtype is None and channels <= 2 and rate_hz in _AAC_RATES_HZ:
        stored = "AAC"
    if container == "AIFF" and stored == "PCM_S8" and len(samples) * channels % 2:
        stored = "PCM_16"  # libsndfile would count the chunk's padding byte as a sample.
    if len(samples) * channels * _BITS.get(stored, 0) // 8 > _MAX_RIFF_BYTES:
        if container == "AIFF":
            raise UnisynthError(f"{path}: AIFF holds at most 4 GB; use .wav")
        container = "RF64" if container == "WAV" else container
    encode = _encode_soundfile if container.isupper() else _encode_ffmpeg
    with replacing(path) as temporary:
        encode(temporary, samples, rate_hz, container, stored, comment)


def read_comment(path: str | os.PathLike[str]) -> str:
    """The file's comment tag, or an empty string."""
    with open_decoder(Path(path)) as decoder:
        return decoder.comment


def _nearest_subtype(subtype: str | None, offered: tuple[str, ...]) -> str:
    """`subtype` if it is offered, else the narrowest that is as wide, else the widest."""
    subtype = subtype or "PCM_16"
    if subtype in offered:
        return subtype
    return next((other for other in offered if _BITS.get(other, 0) >= _BITS[subtype]), offered[-1])


def _quantise(block: Float32[np.ndarray, "*shape"], bits: int) -> Int32[np.ndarray, "*shape"]:
    """Rounds to `bits`, held in the top of an int32. The libraries would truncate instead."""
    scale = 2.0 ** (bits - 1)
    steps = np.clip(np.rint(block.astype(np.float64) * scale), -scale, scale - 1)
    return steps.astype(np.int32) << (32 - bits)


def _encode_soundfile(
    path: Path, samples: Spool, rate_hz: int, container: str, subtype: str, comment: str
) -> None:
    serial = 0
    try:
        handle = soundfile_handle(path, os.O_WRONLY)
        with soundfile.SoundFile(
            handle, "w", rate_hz, samples.row_shape[0], subtype, format=container
        ) as sound:
            if container != "RF64":
                # The PEAK chunk of a float file holds the time of day. RF64 has none.
                soundfile._snd.sf_command(
                    sound._file, _SFC_SET_ADD_PEAK_CHUNK, soundfile._ffi.NULL, 0
                )
            if comment:
                sound.comment = comment
            for block in samples.blocks(BLOCK_SAMPLES):
                if container == "OGG":
                    serial = zlib.crc32(block.data, serial)
                    block = block[:, ogg.channel_order(sound.channels)]
                sound.write(_quantise(block, _BITS[subtype]) if "PCM" in subtype else block)
        # libsndfile does not report every failed write, so look for the last sample.
        with soundfile.SoundFile(soundfile_handle(path, os.O_RDONLY)) as sound:
            sound.seek(len(samples) - 1)
            is_whole = len(sound.read(1)) == 1
    except (soundfile.LibsndfileError, AssertionError):  # soundfile asserts on a short write.
        is_whole = False
    if not is_whole:
        raise OSError("the write was cut short; is the disk full?")
    if container == "OGG":
        ogg.set_serial(path, serial)


def _encode_ffmpeg(
    path: Path, samples: Spool, rate_hz: int, container: str, subtype: str, comment: str
) -> None:
    import av  # Slow to load, and most files do not need it.

    channels = samples.row_shape[0]
    codec, sample_format = {
        "MP3": ("libmp3lame", "fltp"),
        "AAC": ("aac", "fltp"),
        "OPUS": ("libopus", "flt"),
        "PCM_16": ("alac", "s16p"),
        "PCM_24": ("alac", "s32p"),
    }[subtype]
    layout = (_OPUS_LAYOUTS if subtype == "OPUS" else _ALAC_LAYOUTS)[channels - 1]
    options = {"fflags": "+bitexact"}
    if container == "ipod":
        options["movie_timescale"] = str(rate_hz)  # States the length in samples, not in ms.
    with path.open("wb") as file, av.open(file, "w", container, options=options) as output:
        output.metadata["comment"] = comment
        stream = output.add_stream(codec, rate=rate_hz, layout=layout, format=sample_format)
        assert isinstance(stream, av.AudioStream)
        if codec == "libmp3lame":
            stream.codec_context.options.update(_MP3_OPTIONS)
        elif codec != "alac":
            stream.codec_context.bit_rate = channels * min(
                _BITS_PER_SECOND_PER_CHANNEL, 3 * rate_hz
            )
        if codec == "libopus" and channels > 2:
            # The default misorders 5 and 7 channels.
            stream.codec_context.options["mapping_family"] = "1"

        def mux(packets: list[av.Packet]) -> None:
            for packet in packets:
                # Under 32 kHz LAME's delay spans two packets, and the header gets only the first's.
                if codec == "libmp3lame" and packet.pts == -stream.codec_context.initial_padding:
                    skip = packet.get_sidedata("skip_samples")
                    skip.update((-packet.pts).to_bytes(4, "little") + bytes(skip)[4:])
                    packet.set_sidedata(skip)
                output.mux(packet)

        for index, block in enumerate(samples.blocks(BLOCK_SAMPLES)):
            packed = _quantise(block, _BITS[subtype]) if codec == "alac" else block
            frame = av.AudioFrame.from_ndarray(
                packed.reshape(1, -1), "s32" if codec == "alac" else "flt", layout
            )
            frame.sample_rate, frame.time_base = rate_hz, Fraction(1, rate_hz)
            frame.pts = index * BLOCK_SAMPLES
            mux(stream.encode(frame))
        mux(stream.encode(None))
