"""Corpora laid out as `PERFORMER/clip`, cut into takes: half a minute or so of one voice."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from praatio import textgrid
from praatio.utilities.errors import PraatioException

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.reading import AUDIO_SUFFIXES, read_recording
from unisynth_jax.audio.resampling import resample
from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import phones

_TAKE_FRAMES = mels.frames_in(20)
_SHORTEST_TAKE_FRAMES = mels.frames_in(7)


@dataclasses.dataclass(frozen=True)
class Corpus:
    """`sung_every` also makes every nth take into a song. `weight` scales the sampling rate."""

    folder: str
    minutes_per_performer: float = 3.0
    weight: float = 1.0
    sung_every: int = 0
    aligned: bool = False
    held_out: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class Take:
    """Mono audio at the mel's rate and the standard level, with a phone class for each frame."""

    name: str
    audio: Float[np.ndarray, " samples"]
    phones: Int[np.ndarray, " frames"]


def at_standard_level(audio: Float[np.ndarray, " samples"]) -> Float[np.ndarray, " samples"]:
    activity = level.find_activity(level.frame_levels_db(Spool.of(audio)))
    return audio * level.amplitude(level.STANDARD_DB - activity.level_db)


def _phone_labels(path: Path, frames: int) -> Int[np.ndarray, " frames"]:
    labels = np.full(frames, phones.UNLABELLED, np.int8)
    try:
        grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=True, reportingMode="silence")
        intervals = {tier.name.lower(): tier for tier in grid.tiers}["phones"].entries
    except (OSError, LookupError, ValueError, PraatioException) as error:
        raise UnisynthError(f"{path}: not a TextGrid with a phones tier ({error!r})") from error
    for start_s, end_s, label in intervals:
        labels[mels.frames_in(start_s) : mels.frames_in(end_s)] = phones.phone_class(label)
    return labels


def _clip(path: Path, *, aligned: bool) -> tuple[np.ndarray, np.ndarray]:
    recording = read_recording(path)
    mono = recording.samples.read(0, len(recording.samples)).mean(1)
    audio = resample(mono, recording.rate_hz, mels.RATE_HZ)
    frames = len(audio) // mels.HOP_SAMPLES
    labels = np.full(frames, phones.UNLABELLED, np.int8)
    if aligned:
        labels = _phone_labels(path.with_suffix(".TextGrid"), frames)
    return audio[: frames * mels.HOP_SAMPLES], labels


def _performer_takes(folder: Path, corpus: Corpus) -> Iterator[Take]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in AUDIO_SUFFIXES)
    frames_left = mels.frames_in(corpus.minutes_per_performer * 60)
    clips = []
    for path in paths:
        clips.append(_clip(path, aligned=corpus.aligned))
        frames = sum(len(labels) for _, labels in clips)
        if frames >= (_SHORTEST_TAKE_FRAMES if path == paths[-1] else _TAKE_FRAMES):
            audio, labels = (np.concatenate(each) for each in zip(*clips, strict=True))
            yield Take(f"{folder.name}-{path.stem}", at_standard_level(audio), labels)
            clips, frames_left = [], frames_left - frames
            if frames_left <= 0:
                return


def read_takes(root: Path, corpus: Corpus) -> Iterator[Take]:
    if not (root / corpus.folder).is_dir():
        raise UnisynthError(f"{root / corpus.folder}: no such corpus folder")
    for folder in sorted((root / corpus.folder).iterdir()):
        if folder.is_dir() and folder.name not in corpus.held_out:
            yield from _performer_takes(folder, corpus)
