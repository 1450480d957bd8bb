"""`unisynth sing`: sheet music and lyrics to a sung performance."""

import dataclasses
import functools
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
from unisynth_jax.pipelines import ensemble, mixdown, performance_files
from unisynth_jax.pipelines.batch import PathLike, check_outputs
from unisynth_jax.pipelines.render import play
from unisynth_jax.pipelines.rendering import synthetic_comment
from unisynth_jax.pipelines.settings import Settings, check_range, whole_semitones
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.pipelines.vocalist import Route, Vocalist
from unisynth_jax.pipelines.voice import References, build_voice, reference_paths
from unisynth_jax.scores import contour
from unisynth_jax.scores.contour import Expression
from unisynth_jax.scores.performance import Performance
from unisynth_jax.scores.pronouncing import parse_language, pronounce_line
from unisynth_jax.scores.song_reading import read_song
from unisynth_jax.scores.songs import Line, Remark
from unisynth_jax.scores.timing import Layout

MOST_SINGERS = 32
_VOICE_GAIN_DB = 4.0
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
        """Each remark, after its place in the score."""
        lines = []
        for line, bar, text in self.remarks:
            place = [line * (len(self.lines) > 1), bar and f"bar{'s' * (',' in bar)} {bar}"]
            lines.append(": ".join(filter(None, [", ".join(filter(None, place)), text])))
        return lines


def _expression(glide: float, overshoot: float, vibrato: float, rate: float) -> Expression:
    check_range("glide", glide, numbers.Real, 0, 1)
    check_range("overshoot", overshoot, numbers.Real, 0, 200)
    check_range("vibrato", vibrato, numbers.Real, 0, 200)
    check_range("vibrato-rate", rate, numbers.Real, 1, 12)
    return Expression(glide, overshoot, vibrato, rate)


def _perform(
    singer: SavedSinger, line: Line, layout: Layout, member: ensemble.Member
) -> Performance:
    lengths = layout.guided(singer.encode(layout.tokens, member.style)[1])
    frames, rng = int(lengths.sum()), np.random.default_rng(member.seed)
    pitch = contour.pitch_curve(line.notes, frames, member.expression, rng)
    dynamics_db = contour.dynamics_db(line.notes, frames)
    return Performance(layout.tokens.phone, layout.tokens.marks, lengths, pitch, dynamics_db)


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
    fermata: float = 2.0,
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

    song = read_song(
        score,
        parts=[parts] if isinstance(parts, str) else parts,
        verse=verse,
        tempo=tempo,
        fermata=fermata,
    )
    try:
        pronounced = [pronounce_line(line, language) for line in song.lines]
    except UnisynthError as error:
        raise UnisynthError(f"{score}: {error}") from error
    if with_accompaniment and not song.accompaniment.in_range.any():
        raise UnisynthError(f"{score}: has no accompaniment to play")
    references = [
        voice if own is None else own for own in ensemble.by_line(song.lines, part_voices or {})
    ]
    names = performance_files.file_stems([line.name for line in song.lines])
    edited = performance_files.find_edits(None if edits is None else Path(edits), names)
    track_names = [*names, *[_ACCOMPANIMENT] * with_accompaniment]
    stem_paths = [Path(stems, name + output.suffix) for name in track_names] if stems else []
    exported = (
        [p for name in names for p in performance_files.paths_for(Path(export), name)]
        if export
        else []
    )
    given = [voice, *(part_voices or {}).values()]
    inputs = [score, *(path for each in given for path in reference_paths(each))]
    inputs += [path for each in edited for path in (each.pitch, each.phones) if path]
    check_outputs([output, *stem_paths, *exported], overwrite=overwrite, inputs=inputs)

    system = load_system(model)
    folder = FOLDER.shipped if singer is None else Path(singer)
    saved = SavedSinger.load(folder, extractor_id=system.extractor_id)
    if route == "mel" and steps:
        saved = dataclasses.replace(saved, model=dataclasses.replace(saved.model, steps=steps))
    weights = ensemble.parse_style(style, saved.model.network.style_tokens)
    distinct = {id(each): each for each in references}
    voices = {key: build_voice(each, system, skip=[output]) for key, each in distinct.items()}
    registers = [
        Register.of(voices[id(each)].f0_hz, voices[id(each)].active) for each in references
    ]
    semitones = ensemble.choose_octave(song.lines, registers[0]) if is_auto else semitones
    moved = [ensemble.transposed(line, semitones) for line in song.lines]
    lines = [line for line, _ in moved]
    samples = round(song.seconds * mels.RATE_HZ)
    layouts = [
        Layout.of(line.notes, sounds, frames=mels.frame_count(samples))
        for line, (sounds, _) in zip(lines, pronounced, strict=True)
    ]
    cast = functools.partial(ensemble.members, weights, expression, lines=len(lines), seed=seed)

    def performance_of(i: int, member: ensemble.Member) -> Performance:
        return edited[i].applied_to(_perform(saved, lines[i], layouts[i], member))

    # Before any sound is made, so that a faulty edit is refused at once.
    solos = [performance_of(i, *cast(line=i, choir=1)) for i in range(len(lines))]
    vocalists = {
        key: Vocalist(saved, system, each, settings, route) for key, each in voices.items()
    }
    done, total = 0.0, len(lines) * choir + with_accompaniment

    def advance(share: float) -> None:
        nonlocal done
        done += share / total
        if progress:
            progress(min(done, 1))

    tracks: list[Spool] = []
    for i, reference in enumerate(references):
        track = None
        for member in cast(line=i, choir=choir):
            rng = np.random.default_rng([member.seed, 1])
            own = solos[i] if choir == 1 else performance_of(i, member).scattered(rng)
            mono = vocalists[id(reference)].sing(
                own, member.style, seed=member.seed, advance=advance
            )
            gains = member.gains * level.amplitude(_VOICE_GAIN_DB)
            track = mixdown.placed(track, mono, gains, samples=samples)
        assert track is not None
        tracks.append(track)
    if with_accompaniment:
        key = int(accompaniment_shift(semitones))
        band = play(song.accompaniment, Settings(key, "mix", vocoder, None, None, seed))
        gains = np.full(tracks[0].row_shape, level.amplitude(_ACCOMPANIMENT_GAIN_DB))
        tracks.append(mixdown.placed(None, band, gains, samples=samples))
        advance(1)

    mixdown.write_mix(tracks, output, stem_paths, synthetic_comment([semitones]))
    for solo, name in zip(solos, names, strict=True) if export else ():
        performance_files.write_performance(solo, Path(export or ""), name)
    remarks = [*song.remarks, *(each for _, own in (*pronounced, *moved) for each in own)]
    remarks += [
        each for pair in zip(lines, registers, strict=True) for each in ensemble.out_of_range(*pair)
    ]
    line_names = tuple(line.name for line in lines)
    return Sung(
        output,
        samples / mels.RATE_HZ,
        semitones,
        line_names,
        (*stem_paths, *exported),
        tuple(remarks),
    )
