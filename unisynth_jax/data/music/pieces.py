"""One piece of training music: generated, arranged from a score, or played under a vocal."""

import contextlib
import dataclasses
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.channels import at_mel_rate, plan_channels
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.data.music import composing, instruments
from unisynth_jax.data.music.playing import Samples, Sound
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.pitch import track_pitch
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.reading import read_notes

Style = Literal["piano", "ensemble"]

PIECE_S = 24
# A piece is held in memory.
MAX_PIECE_MINUTES = 30

_TAIL_S = 0.7


class Played(NamedTuple):
    """The first track is the whole sound. With a vocal, it and its accompaniment follow."""

    notes: Notes
    sound: Sound
    tracks: list[Samples]


class UnusableError(UnisynthError):
    """One input cannot be used, and the others still can."""


@contextlib.contextmanager
def _skipping() -> Iterator[None]:
    try:
        yield
    except UnisynthError as error:
        raise UnusableError(str(error)) from error


@dataclasses.dataclass(frozen=True)
class Maker:
    """Each piece follows from the seed, the style and its own name, whatever else is made."""

    soundfonts: Sequence[Path]
    style: Style
    seed: int

    def _rng(self, name: str) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(ascii((self.style, name)).encode())])

    def _version(
        self, name: str, *, under_a_singer: bool = False
    ) -> tuple[Sound, tuple[instruments.Player, ...]]:
        rng = self._rng(f"version {name}")
        sound = Sound.draw(rng, self.soundfonts[int(rng.integers(len(self.soundfonts)))])
        if self.style == "piano":
            return sound, instruments.pianist(rng)
        return sound, instruments.ensemble(rng, under_a_singer=under_a_singer)

    def _played(self, rng: np.random.Generator, notes: Notes, sound: Sound) -> Played:
        samples = round((notes.seconds + _TAIL_S) * mels.RATE_HZ)
        return Played(notes, sound, [sound.play(rng, notes, samples=samples)])

    def generated(self, version: str, name: str) -> Played:
        (sound, players), rng = self._version(version), self._rng(f"{version}/{name}")
        return self._played(rng, composing.compose(rng, players, PIECE_S - _TAIL_S), sound)

    def arranged(self, version: str, path: Path, most_seconds: float | None) -> Played:
        (sound, players), rng = self._version(version), self._rng(f"{version}/{path.stem}")
        with _skipping():
            score = read_notes(path)
        piano = players[0].program if self.style == "piano" else None
        notes = composing.arrange(rng, score, piano=piano, most_seconds=most_seconds)
        if not len(notes):
            raise UnusableError(f"{path}: has only drums, which a piano cannot play")
        if notes.seconds > 60 * MAX_PIECE_MINUTES:
            raise UnusableError(f"{path}: lasts over {MAX_PIECE_MINUTES} minutes; pass --excerpt")
        return self._played(rng, notes, sound)

    def accompanied(self, name: str, path: Path) -> Played:
        (sound, players), rng = self._version(name, under_a_singer=True), self._rng(name)
        with _skipping():
            recording = read_recording(path)
        if recording.seconds > 60 * MAX_PIECE_MINUTES:
            raise UnusableError(f"{path}: lasts over {MAX_PIECE_MINUTES} minutes; split it")
        mono = at_mel_rate(recording, *plan_channels(recording, "mix"))
        level_db = level.find_activity(level.frame_levels_db(mono)).level_db
        vocal = mono.read(0, len(mono)) * level.amplitude(level.STANDARD_DB - level_db)
        f0_hz = track_pitch(Spool.of(vocal)).f0_hz
        if np.count_nonzero(f0_hz) < mels.frames_in(0.4):
            raise UnusableError(f"{path}: holds too little voiced sound")
        notes = composing.accompany(rng, players, f0_hz)
        # Further out of tune, the band's notes would lie between two keys.
        tuning = float(np.clip(composing.tuning_semitones(f0_hz), -0.3, 0.3))
        sound = dataclasses.replace(sound, tuning_semitones=tuning)
        band = sound.play(rng, notes, samples=len(vocal))
        band *= level.amplitude(level.STANDARD_DB + rng.uniform(-10, 0))
        return Played(notes, sound, [vocal + band, vocal, band])
