"""What a page needs to play and draw a recording of any length."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from jaxtyping import Float32, UInt8

from unisynth_jax.atomic import replacing
from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.channels import whole_sound
from unisynth_jax.audio.decoding import BLOCK_SAMPLES
from unisynth_jax.audio.reading import Recording, read_recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.stems import Stems, holding
from unisynth_jax.audio.writing import write_audio
from unisynth_jax.features import spectra
from unisynth_jax.features.pitch import semitones, track_pitch
from unisynth_jax.store.voice_file import Voice

_FRAME = np.dtype([("shades", np.uint8, mels.BANDS), ("note", np.float32)])
_DARKEST_DB, _BRIGHTEST_DB = -72.0, 0.0
_PIECE_FRAMES = mels.frames_in(60)
_CONTEXT_FRAMES = 32


class Columns(NamedTuple):
    """`shades` are the mel from 0 to 255. `notes` are MIDI numbers, and NaN where unvoiced."""

    shades: UInt8[np.ndarray, "columns bands"]
    notes: Float32[np.ndarray, " columns"]


def write_playback(recording: Recording, path: Path) -> None:
    """A WAV that every browser plays, and seeks in exactly. Surround becomes mono."""
    blocks, channels = recording.samples.blocks(BLOCK_SAMPLES), recording.channels
    if channels > 2:
        blocks, channels = (block.mean(1, keepdims=True) for block in blocks), 1
    write_audio(
        path, blocks, rate_hz=recording.rate_hz, channels=channels, subtype="PCM_16", comment=""
    )


def mix_of(vocal: Path, accompaniment: Path) -> Recording:
    stems = Stems.matched(read_recording(vocal), read_recording(accompaniment))
    return holding(stems.accompaniment, stems.mix())


def playback_of(voice: Voice) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, voice.audio.astype(np.float32), mels.RATE_HZ, "PCM_16", format="WAV")
    return file.getvalue()


def _frames(audio: Spool, start: int, stop: int, gain: float) -> np.ndarray:
    first, last = start - _CONTEXT_FRAMES, stop + _CONTEXT_FRAMES
    piece = Spool.of(gain * audio.read(first * mels.HOP_SAMPLES, last * mels.HOP_SAMPLES))
    mel_db, f0_hz = spectra.mel_of(piece) * mels.DB_PER_NEPER, track_pitch(piece).f0_hz
    frames = np.empty(len(mel_db), _FRAME)
    frames["shades"] = np.interp(mel_db, (_DARKEST_DB, _BRIGHTEST_DB), (0, 255))
    frames["note"] = semitones(np.where(f0_hz > 0, f0_hz, np.nan))
    return frames[_CONTEXT_FRAMES:-_CONTEXT_FRAMES]


def write_picture(recording: Recording, path: Path, progress: Callable[[float], None]) -> None:
    """The mel and the pitch of every frame, at the standard level."""
    audio = whole_sound(recording)
    level_db = level.find_activity(level.frame_levels_db(audio)).level_db
    gain, count = level.amplitude(level.STANDARD_DB - level_db), mels.frame_count(len(audio))
    frames = np.empty(count, _FRAME)
    for start in range(0, count, _PIECE_FRAMES):
        progress(start / count)
        stop = min(start + _PIECE_FRAMES, count)
        frames[start:stop] = _frames(audio, start, stop, gain)
    with replacing(path) as temporary:
        np.save(temporary, frames)


def read_picture(path: Path, start: float, stop: float, *, most_columns: int) -> Columns:
    """Between two shares of its length. A column has its frames' mean, so no zoom is darker."""
    whole = np.load(path, mmap_mode="r")
    first = min(round(start * len(whole)), len(whole) - 1)
    frames = whole[first : max(round(stop * len(whole)), first + 1)]
    count = min(most_columns, len(frames))
    columns = np.split(np.asarray(frames), np.arange(1, count) * len(frames) // count)
    shades = [column["shades"].mean(0) for column in columns]
    return Columns(
        np.array(shades, np.uint8), np.array([_note(each["note"]) for each in columns], np.float32)
    )


def _note(notes: Float32[np.ndarray, " frames"]) -> float:
    """The median, which unlike a mean is a pitch that was sung."""
    voiced = np.sort(notes[~np.isnan(notes)])
    return voiced[len(voiced) // 2] if 4 * len(voiced) >= len(notes) else np.nan
