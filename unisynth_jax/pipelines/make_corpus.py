"""`unisynth make-corpus`: audio with its exact notes, in the folders that `prepare` reads."""

import dataclasses
import functools
import math
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.channels import at_mel_rate, plan_channels
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.writing import write_audio
from unisynth_jax.data.layouts import list_corpus
from unisynth_jax.data.music import composing, instruments
from unisynth_jax.data.music.playing import Samples, Sound, check_soundfont
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.pitch import track_pitch
from unisynth_jax.pipelines.batch import PathLike, check_output
from unisynth_jax.scores.midi import write_midi
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.reading import find_scores, read_notes
from unisynth_jax.store.locations import locate

Style = Literal["piano", "ensemble"]

MAX_MINUTES = 60_000
# A piece is held in memory.
MAX_PIECE_MINUTES = 30

_PIECE_S = 24
# With two, one can be held out to validate on.
_PIECES_PER_VERSION = 2
_TAIL_S = 0.7
_PEAK = 0.9
_MOST_THREADS = 8


@dataclasses.dataclass(frozen=True)
class MadeCorpus:
    """`folder` is what `prepare` takes, with `stems` if there are vocals."""

    folder: Path
    stems: Path | None
    pieces: int
    seconds: float
    skipped: list[str]


@dataclasses.dataclass(frozen=True)
class _Piece:
    """`make` gives the notes, and audio for each of the other `files`."""

    files: tuple[Path, ...]
    make: Callable[[], tuple[Notes, Sound, list[Samples]]]

    def write(self) -> float:
        notes, sound, tracks = self.make()
        gain = _PEAK / max(np.abs(track).max() for track in tracks)
        comment = (
            f"Synthetic: played by FluidSynth with {sound.soundfont.name!a}, with "
            f"{sound.reverb_s:.2f} s of reverb at {sound.reverb_db:.0f} dB"
        )
        write_midi(notes, self.files[0])
        # The audio that `prepare` looks for comes last, so that it never lacks its notes.
        for path, track in reversed(list(zip(self.files[1:], tracks, strict=True))):
            options = {"rate_hz": mels.RATE_HZ, "channels": 1}
            write_audio(path, [gain * track[:, None]], **options, subtype=None, comment=comment)
        return len(tracks[0]) / mels.RATE_HZ


class _SkippedError(UnisynthError):
    """One input cannot be used, and the others still can."""


@dataclasses.dataclass(frozen=True)
class _Maker:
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
        sound = Sound.draw(rng, self.soundfonts[rng.integers(len(self.soundfonts))])
        if self.style == "piano":
            return sound, instruments.pianist(rng)
        return sound, instruments.ensemble(rng, under_a_singer=under_a_singer)

    def _played(
        self, rng: np.random.Generator, notes: Notes, sound: Sound
    ) -> tuple[Notes, Sound, list[Samples]]:
        samples = round((notes.seconds + _TAIL_S) * mels.RATE_HZ)
        return notes, sound, [sound.play(rng, notes, samples=samples)]

    def generated(self, version: str, name: str) -> tuple[Notes, Sound, list[Samples]]:
        (sound, players), rng = self._version(version), self._rng(f"{version}/{name}")
        return self._played(rng, composing.compose(rng, players, _PIECE_S - _TAIL_S), sound)

    def arranged(
        self, version: str, path: Path, score: Notes, most_seconds: float | None
    ) -> tuple[Notes, Sound, list[Samples]]:
        (sound, players), rng = self._version(version), self._rng(f"{version}/{path.stem}")
        piano = players[0].program if self.style == "piano" else None
        notes = composing.arrange(rng, score, piano=piano, most_seconds=most_seconds)
        if not len(notes):
            raise _SkippedError(f"{path}: has only drums, which a piano cannot play")
        if notes.seconds > 60 * MAX_PIECE_MINUTES:
            raise _SkippedError(f"{path}: lasts over {MAX_PIECE_MINUTES} minutes; pass --excerpt")
        return self._played(rng, notes, sound)

    def accompanied(self, name: str, path: Path) -> tuple[Notes, Sound, list[Samples]]:
        """The mix, then its two stems."""
        (sound, players), rng = self._version(name, under_a_singer=True), self._rng(name)
        try:
            recording = read_recording(path)
        except UnisynthError as error:
            raise _SkippedError(str(error)) from error
        if recording.seconds > 60 * MAX_PIECE_MINUTES:
            raise _SkippedError(f"{path}: lasts over {MAX_PIECE_MINUTES} minutes; split it")
        mono = at_mel_rate(recording, *plan_channels(recording, "mix"))
        level_db = level.find_activity(level.frame_levels_db(mono)).level_db
        vocal = mono.read(0, len(mono)) * level.amplitude(level.STANDARD_DB - level_db)
        f0_hz = track_pitch(Spool.of(vocal)).f0_hz
        if np.count_nonzero(f0_hz) < mels.frames_in(0.4):
            raise _SkippedError(f"{path}: holds too little voiced sound")
        notes = composing.accompany(rng, players, f0_hz)
        # Further out of tune, the band's notes would lie between two keys.
        tuning = float(np.clip(composing.tuning_semitones(f0_hz), -0.3, 0.3))
        sound = dataclasses.replace(sound, tuning_semitones=tuning)
        band = sound.play(rng, notes, samples=len(vocal))
        band *= level.amplitude(level.STANDARD_DB + rng.uniform(-10, 0))
        return notes, sound, [vocal + band, vocal, band]


def _beside(stem: Path) -> tuple[Path, Path]:
    return stem.with_name(f"{stem.name}.mid"), stem.with_name(f"{stem.name}.flac")


def _instrumentals(
    maker: _Maker,
    folder: Path,
    minutes: float,
    scores: Sequence[Path],
    plays: int,
    excerpt: float | None,
) -> Iterator[_Piece]:
    prefix = f"{maker.style}_{maker.seed}"
    for number in range(math.ceil(minutes * 60 / _PIECE_S)):
        version = f"{prefix}_{number // _PIECES_PER_VERSION:04}"
        name = f"piece_{number % _PIECES_PER_VERSION}"
        make = functools.partial(maker.generated, version, name)
        yield _Piece(_beside(folder / version / name), make)
    for number, path in enumerate(scores):
        score = read_notes(path)
        for play in range(plays):
            version = f"{prefix}_score_{number:03}_{play}"
            make = functools.partial(maker.arranged, version, path, score, excerpt)
            yield _Piece(_beside(folder / version / path.stem.lstrip(".")), make)


def _mixes(maker: _Maker, folder: Path, vocals: Path, plays: int) -> Iterator[_Piece]:
    for number, clip in enumerate(list_corpus(locate(vocals)).clips):
        for play in range(plays):
            name = f"{clip.performer}/{Path(clip.path).stem}"
            name += f"_{maker.style}_{maker.seed}_{number}_{play}"
            stems = (
                folder / "stems" / name / f"{each}.flac" for each in ("vocals", "accompaniment")
            )
            make = functools.partial(maker.accompanied, name, vocals / clip.path)
            yield _Piece((*_beside(folder / "mixes" / name), *stems), make)


def make_corpus(
    output: PathLike,
    *,
    soundfont: PathLike | Sequence[PathLike],
    style: Style = "ensemble",
    minutes: float = 0,
    scores: Sequence[PathLike] = (),
    vocals: PathLike | None = None,
    plays: int = 1,
    excerpt: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> MadeCorpus:
    """Plays music with FluidSynth, and writes each piece as FLAC with its MIDI file beside it.

    Args:
        output: A folder. Calls with other seeds or styles add to it.
        soundfont: One or more General MIDI soundfonts. Each version uses one.
        style: A solo piano, or two to six players.
        minutes: How much music to generate.
        scores: MIDI or MusicXML files, and folders of them, to play as well.
        vocals: In place of both, a folder of unaccompanied singing to accompany.
        plays: How many times each score or vocal is played, each time in another version.
        excerpt: Plays only this many seconds of a score, from a random place.
        seed: Chooses the music and the sounds.
        overwrite: Whether existing pieces of the same names may be replaced.
        progress: Called with the share that is done.
    """
    if style not in get_args(Style):
        raise UnisynthError(f"style: expected piano or ensemble, not {style!r}")
    if not 0 <= minutes <= MAX_MINUTES:
        raise UnisynthError(f"minutes: expected 0 to {MAX_MINUTES}, not {minutes}")
    if not 1 <= plays <= 1000 or seed < 0 or not (excerpt is None or excerpt >= 1):
        raise UnisynthError("expected 1 to 1000 plays, a seed from 0 and an excerpt from 1 s")
    if bool(vocals) == bool(minutes or scores):
        raise UnisynthError("pass --minutes or --scores for instrumentals, or else --vocals")
    named = [soundfont] if isinstance(soundfont, str | os.PathLike) else soundfont
    if not (soundfonts := [Path(each) for each in named]):
        raise UnisynthError("soundfont: name at least one")
    for path in soundfonts:
        check_soundfont(path)
    folder, maker = Path(output), _Maker(soundfonts, style, seed)
    for given in (Path(each) for each in (*scores, vocals) if each):
        if given.resolve().is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(
            given.resolve()
        ):
            raise UnisynthError(f"{folder}: overlaps the input {given}; choose another folder")
    if vocals:
        pieces = list(_mixes(maker, folder, Path(vocals), plays))
    else:
        pieces = list(_instrumentals(maker, folder, minutes, find_scores(scores), plays, excerpt))
    for path in (path for piece in pieces for path in piece.files):
        check_output(path, overwrite=overwrite, inputs=())

    def write(piece: _Piece) -> float | str:
        try:
            return piece.write()
        except _SkippedError as error:
            return str(error)

    lengths_s, skipped = list[float](), list[str]()
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        for done, result in enumerate(pool.map(write, pieces), 1):
            if isinstance(result, str):
                skipped.append(result)
            else:
                lengths_s.append(result)
            if progress:
                progress(done / len(pieces))
    if not lengths_s:
        raise UnisynthError(skipped[0])
    corpus, stems = (folder / "mixes", folder / "stems") if vocals else (folder, None)
    return MadeCorpus(corpus, stems, len(lengths_s), sum(lengths_s), list(dict.fromkeys(skipped)))
