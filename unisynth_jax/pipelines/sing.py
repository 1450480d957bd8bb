"""`unisynth sing`: sheet music and lyrics to a sung performance."""

import dataclasses
import functools
import itertools
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.writing import check_extension
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.transposition import Register, accompaniment_shift
from unisynth_jax.models.saved_singer import FOLDER, SavedSinger
from unisynth_jax.models.system import System
from unisynth_jax.pipelines import ensemble, mixdown, performance_files
from unisynth_jax.pipelines.batch import PathLike, check_outputs
from unisynth_jax.pipelines.render import play
from unisynth_jax.pipelines.rendering import synthetic_comment
from unisynth_jax.pipelines.section import Section
from unisynth_jax.pipelines.settings import Settings, check_range, whole_semitones
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.pipelines.vocalist import Route, Vocalist
from unisynth_jax.pipelines.voice import References, build_voice, reference_paths
from unisynth_jax.scores.contour import Expression
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.pronouncing import parse_language, pronounce_line
from unisynth_jax.scores.song_reading import USUAL_FERMATA, read_song
from unisynth_jax.scores.songs import Line, Remark, Sounds

MOST_SINGERS = 32
_ACCOMPANIMENT_GAIN_DB = -5.0
_ACCOMPANIMENT = "accompaniment"
_USUAL = Expression()


class Sung(NamedTuple):
    """`files` are the stems and the exported ones. `remarks` are worth a look in the score."""

    output: Path
    seconds: float
    semitones: int
    lines: tuple[str, ...]
    files: tuple[Path, ...]
    remarks: tuple[Remark, ...]

    @property
    def remark_lines(self) -> list[str]:
        """Each remark once, with all its bars, and with its line if several are sung."""
        bars_of: dict[tuple[str, str], list[str]] = {}
        for line, bar, text in self.remarks:
            bars_of.setdefault((line * (len(self.lines) > 1), text), []).append(bar)
        worded = []
        for (line, text), own in bars_of.items():
            bars = ", ".join(filter(None, own))
            place = ", ".join(filter(None, [line, bars and f"bar{'s' * (',' in bars)} {bars}"]))
            worded.append(f"{place}: {text}" if place else text)
        return worded


def _expression(glide: float, overshoot: float, vibrato: float, rate: float) -> Expression:
    check_range("glide", glide, numbers.Real, 0, 1)
    check_range("overshoot", overshoot, numbers.Real, 0, 200)
    check_range("vibrato", vibrato, numbers.Real, 0, 200)
    check_range("vibrato-rate", rate, numbers.Real, 1, 12)
    return Expression(glide, overshoot, vibrato, rate)


def _pronounced(
    score: PathLike, lines: Sequence[Line], language: str | None
) -> list[tuple[list[tuple[Sounds, ...]], list[Remark]]]:
    try:
        return [pronounce_line(line, language) for line in lines]
    except UnisynthError as error:
        raise UnisynthError(f"{score}: {error}") from error


def _load_singer(folder: PathLike | None, system: System, steps: int | None) -> SavedSinger:
    """`steps` matter only on the route that runs its own diffusion."""
    path = FOLDER.shipped if folder is None else Path(folder)
    saved = SavedSinger.load(path, extractor_id=system.extractor_id)
    model = dataclasses.replace(saved.model, steps=steps or saved.model.steps)
    return dataclasses.replace(saved, model=model)


def _accompaniment(notes: Notes, settings: Settings, *, channels: int, samples: int) -> Spool:
    gains = np.full(channels, level.amplitude(_ACCOMPANIMENT_GAIN_DB))
    blocks = mixdown.placed(play(notes, settings), gains, samples=samples)
    return Spool.from_blocks(blocks, (channels,))


def sing(
    score: PathLike,
    voice: References,
    output: PathLike,
    *,
    parts: str | Sequence[str] = (),
    part_voices: Mapping[str, References] | None = None,
    verse: str | int | None = None,
    language: str | None = None,
    tempo: float | None = None,
    fermata: float = USUAL_FERMATA,
    transpose: str | int = "auto",
    style: str | Iterable[float] | None = None,
    glide: float = _USUAL.glide_s,
    overshoot: float = _USUAL.overshoot_cents,
    vibrato: float = _USUAL.vibrato_cents,
    vibrato_rate: float = _USUAL.vibrato_hz,
    choir: int = 1,
    with_accompaniment: bool = False,
    stems: PathLike | None = None,
    export: PathLike | None = None,
    edits: PathLike | None = None,
    route: Route = "conditions",
    singer: PathLike | None = None,
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    steps: int | None = None,
    guidance: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Sung:
    """Sings every vocal line of a score. Other arguments: `convert`.

    Args:
        score: MusicXML, MIDI with lyrics, a UST, or a CSV of the CSD layout.
        voice: The reference, for every line that `part_voices` does not name.
        output: The audio file to write.
        parts: The names or numbers of the parts to sing; all with words by default.
        part_voices: A reference by a line's name or number.
        verse: The one verse to sing; by default each repeat takes the next.
        language: english, japanese, latin or german. By default Japanese for kana, else English.
        tempo: Quarter notes a minute, in place of the score's first tempo.
        fermata: How many times its length a note under a fermata lasts.
        transpose: Whole semitones, or "auto" to move a soloist by an octave if the voice needs it.
        style: A weight for each style token; equal ones by default.
        glide: Seconds from one pitch to the next.
        overshoot: Cents past the new pitch after a leap.
        vibrato: Cents to each side on long notes.
        vibrato_rate: Its cycles a second.
        choir: Singers on each line. More than one make stereo.
        with_accompaniment: Whether `render` plays the parts that have no words.
        stems: A folder for each line's own audio, and the accompaniment's.
        export: A folder for each line's pitch curve and phone timings.
        edits: A folder of such files, which take the place of the singer's own.
        route: "conditions" to let `model` sing, or "mel" for the singer's own mel.
        singer: A saved singer's folder; the shipped one by default.
        progress: Called with the share that is done.
    """
    is_auto = str(transpose).strip().lower() == "auto"
    semitones = 0 if is_auto else whole_semitones(transpose)
    settings = Settings(semitones, "mix", vocoder, steps, guidance, seed)
    expression = _expression(glide, overshoot, vibrato, vibrato_rate)
    check_range("choir", choir, numbers.Integral, 1, MOST_SINGERS)
    if route not in get_args(Route):
        raise UnisynthError(f"route: expected conditions or mel, not {route!r}")
    language = None if language is None else parse_language(language)
    check_extension(output := Path(output))

    song = read_song(score, parts=parts, verse=verse, tempo=tempo, fermata=fermata)
    sounds, guesses = zip(*_pronounced(score, song.lines, language), strict=True)
    if with_accompaniment and not song.accompaniment.in_range.any():
        raise UnisynthError(f"{score}: has no accompaniment to play")
    references = [voice, *(part_voices or {}).values()]
    numbers_by_part = {part: i for i, part in enumerate(part_voices or (), 1)}
    chosen = [own or 0 for own in ensemble.by_line(song.lines, numbers_by_part)]
    names = performance_files.file_stems([line.name for line in song.lines])
    edited = performance_files.find_edits(None if edits is None else Path(edits), names)
    track_names = [*names, *[_ACCOMPANIMENT] * with_accompaniment]
    stem_paths = [Path(stems, name + output.suffix) for name in track_names] if stems else []
    exported = [performance_files.paths_for(Path(export), name) for name in names] if export else []
    files = (*stem_paths, *itertools.chain(*exported))
    inputs = [score, *itertools.chain(*map(reference_paths, references), *edited)]
    check_outputs([output, *files], overwrite=overwrite, inputs=list(filter(None, inputs)))

    system = load_system(model)
    saved = _load_singer(singer, system, steps if route == "mel" else None)
    weights = ensemble.parse_style(style, saved.model.network.style_tokens)
    voices = {i: build_voice(references[i], system, skip=[output]) for i in sorted(set(chosen))}
    registers = [Register.of(voices[i].f0_hz, voices[i].active) for i in chosen]
    semitones = ensemble.choose_octave(song.lines, registers[0]) if is_auto else semitones
    lines, folds = zip(*(ensemble.transposed(line, semitones) for line in song.lines), strict=True)
    samples = round(song.seconds * mels.RATE_HZ)
    sections = [Section(saved, *own, samples) for own in zip(lines, sounds, edited, strict=True)]
    cast = functools.partial(ensemble.members, weights, expression, lines, seed=seed)
    # Before any sound is made, so that a faulty edit is refused at once.
    solos = [each.performance(*cast(line=i, choir=1)) for i, each in enumerate(sections)]

    done, total = 0.0, len(lines) * choir + with_accompaniment

    def advance(share: float) -> None:
        nonlocal done
        done += share / total
        if progress:
            progress(min(done, 1))

    vocalists = {i: Vocalist(saved, system, each, settings, route) for i, each in voices.items()}
    tracks = [
        section.track(vocalists[chosen[i]], cast(line=i, choir=choir), advance)
        for i, section in enumerate(sections)
    ]
    if with_accompaniment:
        band = Settings(accompaniment_shift(semitones), "mix", vocoder, None, None, seed)
        channels = tracks[0].row_shape[0]
        tracks.append(_accompaniment(song.accompaniment, band, channels=channels, samples=samples))
        advance(1)

    mixdown.write_mix(tracks, output, stem_paths, synthetic_comment([semitones]))
    for solo, paths in zip(solos, exported, strict=False):
        performance_files.write_performance(solo, *paths)
    ranges = map(ensemble.out_of_range, lines, registers)
    remarks = tuple(itertools.chain(song.remarks, *guesses, *folds, *ranges))
    line_names = tuple(line.name for line in lines)
    return Sung(output, samples / mels.RATE_HZ, semitones, line_names, files, remarks)
