"""`unisynth make-corpus`: audio with its exact notes, in the folders that `prepare` reads."""

import dataclasses
import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import get_args

import numpy as np

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.writing import write_audio
from unisynth_jax.data.layouts import list_corpus
from unisynth_jax.data.music.pieces import PIECE_S, Maker, Played, Style, UnusableError
from unisynth_jax.data.music.playing import check_soundfont
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines.batch import PathLike, check_output
from unisynth_jax.pipelines.results import listed
from unisynth_jax.scores.midi import write_midi
from unisynth_jax.scores.reading import find_scores
from unisynth_jax.store.locations import locate

MAX_MINUTES = 60_000

# With two, one can be held out to validate on.
_PIECES_PER_VERSION = 2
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
    make: Callable[[], Played]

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


def _beside(stem: Path) -> tuple[Path, Path]:
    return stem.with_name(f"{stem.name}.mid"), stem.with_name(f"{stem.name}.flac")


def _instrumentals(
    maker: Maker,
    folder: Path,
    minutes: float,
    scores: Sequence[Path],
    plays: int,
    excerpt: float | None,
) -> Iterator[_Piece]:
    prefix = f"{maker.style}_{maker.seed}"
    for number in range(math.ceil(minutes * 60 / PIECE_S)):
        version = f"{prefix}_{number // _PIECES_PER_VERSION:04}"
        name = f"piece_{number % _PIECES_PER_VERSION}"
        make = functools.partial(maker.generated, version, name)
        yield _Piece(_beside(folder / version / name), make)
    for number, path in enumerate(scores):
        for play in range(plays):
            version = f"{prefix}_score_{number:03}_{play}"
            make = functools.partial(maker.arranged, version, path, excerpt)
            yield _Piece(_beside(folder / version / (path.stem.lstrip(".") or "score")), make)


def _mixes(maker: Maker, folder: Path, vocals: Path, plays: int) -> Iterator[_Piece]:
    for number, clip in enumerate(list_corpus(locate(vocals)).clips):
        for play in range(plays):
            name = f"{clip.performer}/{Path(clip.path).stem}"
            name += f"_{maker.style}_{maker.seed}_{number}_{play}"
            stems = (
                folder / "stems" / name / f"{each}.flac" for each in ("vocals", "accompaniment")
            )
            make = functools.partial(maker.accompanied, name, vocals / clip.path)
            yield _Piece((*_beside(folder / "mixes" / name), *stems), make)


def _paths(named: PathLike | Sequence[PathLike]) -> list[Path]:
    return list(map(Path, listed(named)))


def make_corpus(
    output: PathLike,
    *,
    soundfont: PathLike | Sequence[PathLike],
    style: Style = "ensemble",
    minutes: float = 0,
    scores: PathLike | Sequence[PathLike] = (),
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
    if not (soundfonts := _paths(soundfont)):
        raise UnisynthError("soundfont: name at least one")
    for path in soundfonts:
        check_soundfont(path)
    folder, maker = Path(output), Maker(soundfonts, style, seed)
    for given in _paths(vocals or scores):
        if not given.exists():
            raise UnisynthError(f"{given}: no such file or folder")
        source, target = given.resolve(), folder.resolve()
        if source.is_relative_to(target) or target.is_relative_to(source):
            raise UnisynthError(f"{folder}: overlaps the input {given}; choose another folder")
    if vocals:
        pieces = list(_mixes(maker, folder, Path(vocals), plays))
    else:
        found = find_scores(_paths(scores))
        pieces = list(_instrumentals(maker, folder, minutes, found, plays, excerpt))
    for path in (path for piece in pieces for path in piece.files):
        check_output(path, overwrite=overwrite, inputs=())

    def write(piece: _Piece) -> float | str:
        try:
            return piece.write()
        except UnusableError as error:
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
