"""`unisynth cover`: a song with its vocal in another voice, over the same accompaniment."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path

from unisynth_jax.atomic import replacing
from unisynth_jax.audio import gain
from unisynth_jax.audio.channels import ChannelMode
from unisynth_jax.audio.decoding import BLOCK_SAMPLES
from unisynth_jax.audio.pitch_shift import shift_pitch
from unisynth_jax.audio.reading import Recording, read_recording
from unisynth_jax.audio.stems import Stems, energy_of, holding, peak_of
from unisynth_jax.audio.writing import check_extension, check_writable, holds_floats, write_audio
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.bleed import without_bleed
from unisynth_jax.features.separation import Demucs
from unisynth_jax.features.transposition import (
    Register,
    accompaniment_shift,
    choose_song_shift,
    parse_transpose,
)
from unisynth_jax.models.system import System
from unisynth_jax.pipelines.batch import PathLike, check_outputs
from unisynth_jax.pipelines.converter import Converter, Melody
from unisynth_jax.pipelines.edits import Edits
from unisynth_jax.pipelines.rendering import Advance, Rendered, find_parts, synthetic_comment
from unisynth_jax.pipelines.settings import Settings
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.pipelines.voice import References, build_voice, reference_paths
from unisynth_jax.store.voice_file import Voice

_STEM_NAMES = ("vocals.wav", "accompaniment.wav")
_MOST_LOST_DB = 0.5
_LEAST_KEPT_SHARE = 0.5
_SEPARATION_SHARE_OF_WORK = 0.8

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Cover:
    """`stems` are the files of the new vocal and of the accompaniment, if they were asked for."""

    output: Path
    stems: tuple[Path, ...]
    semitones: float
    accompaniment_semitones: float


def _sources(
    song: PathLike | None,
    vocals: PathLike | None,
    accompaniment: PathLike | None,
    demucs: PathLike | None,
) -> list[PathLike]:
    if song is not None and vocals is None and accompaniment is None:
        return [song]
    if song is not None or vocals is None or accompaniment is None:
        raise UnisynthError("cover: give either a song, or both --vocals and --accompaniment")
    if demucs is not None:
        raise UnisynthError("demucs: stems need no separating, so drop --demucs")
    return [vocals, accompaniment]


def _cleaned(given: Stems) -> Stems:
    vocal, band = without_bleed(given), given.accompaniment
    if energy_of(vocal.samples) < _LEAST_KEPT_SHARE * energy_of(given.vocal.samples):
        _log.warning(
            "%s: most of it also sounds in %s, and was left out as bleed; "
            "the accompaniment must not hold the vocal",
            vocal.name,
            band.name,
        )
    return Stems(vocal, band)


def _sung(
    vocal: Recording, system: System, voice: Voice, settings: Settings, advance: Advance
) -> Rendered:
    parts = find_parts(vocal, settings.channels)
    melodies = [Melody.of(part.phrases, system.track_pitch) for part in parts]
    if not any(melody.register.frames for melody in melodies):
        _log.warning("%s: no singing was found in it", vocal.name)
    shift = choose_song_shift(
        [melody.register for melody in melodies],
        target=Register.of(voice.f0_hz, voice.active),
        transpose=settings.transpose,
    )
    converter = Converter(system, voice, dataclasses.replace(settings, transpose=shift), Edits())
    return converter.convert(vocal, advance, melodies=melodies)


def _in_key(band: Recording, semitones: float) -> Recording:
    if not semitones:
        return band
    moved = shift_pitch(band.samples, rate_hz=band.rate_hz, semitones=semitones)
    # With its phases moved, mastered music peaks higher than it did.
    ceiling = max(gain.PEAK_CEILING, peak_of(band.samples))
    return holding(band, gain.limit_peaks(moved, rate_hz=band.rate_hz, ceiling=ceiling))


def _storable(stems: Stems, output: Path) -> tuple[Stems, str | None]:
    """Stems whose sum `output` holds exactly and unclipped, and the bit depth to store them at."""
    band, subtype = stems.accompaniment, stems.accompaniment.subtype
    is_over = peak_of(band.samples) > 1
    if is_over and not holds_floats(output):
        _log.warning("%s: the accompaniment passes full scale, and was limited; use .wav", output)
        band = holding(band, gain.limit_peaks(band.samples, rate_hz=band.rate_hz, ceiling=1))
        stems = Stems(stems.vocal, band)
    roomy, lost_db = stems.with_room()
    if holds_floats(output) and (is_over or lost_db > _MOST_LOST_DB):
        _log.warning("%s: may pass full scale, so it is kept in floats; turn it down", output)
        subtype = "FLOAT"
    else:
        stems = roomy
        if lost_db > _MOST_LOST_DB:
            _log.warning("%s: the vocal lost %.1f dB to avoid clipping; use .wav", output, lost_db)
    if band.subtype in (None, "PCM_16"):
        return stems.rounded(16), subtype
    if band.subtype == "PCM_24" or not holds_floats(output):
        return stems.rounded(24), subtype
    return stems, subtype


def _write_together(paths: list[Path], stems: Stems, *, subtype: str | None, comment: str) -> None:
    """The mix, and the stems if they have paths. None is renamed before all are written."""
    band = stems.accompaniment
    audio = [stems.mix(), *(each.samples.blocks(BLOCK_SAMPLES) for each in (stems.vocal, band))]
    with contextlib.ExitStack() as renames:
        for path, blocks in zip(paths, audio, strict=False):
            hidden = renames.enter_context(replacing(path))
            try:
                write_audio(
                    hidden,
                    blocks,
                    rate_hz=band.rate_hz,
                    channels=band.channels,
                    subtype=subtype,
                    comment=comment,
                )
            except UnisynthError as error:
                raise UnisynthError(str(error).replace(str(hidden), str(path))) from error


def cover(
    song: PathLike | None = None,
    *,
    voice: References,
    output: PathLike,
    vocals: PathLike | None = None,
    accompaniment: PathLike | None = None,
    stems: PathLike | None = None,
    transpose: str | float = "octave",
    demucs: PathLike | None = None,
    channels: ChannelMode = "auto",
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    steps: int | None = None,
    guidance: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Cover:
    """Converts a song's vocal, and mixes it with the accompaniment. Other arguments: `convert`.

    Args:
        song: A mix, for Demucs to separate.
        output: The file to write.
        vocals: With `accompaniment`, in place of `song`.
        accompaniment: All but the vocal, from the same start and of the same length.
        stems: A folder that also gets `vocals.wav` and `accompaniment.wav`.
        transpose: "octave", "range" or a number of semitones. Any shift that is not whole
            octaves moves the accompaniment too.
        demucs: A Demucs model's name or folder; htdemucs by default.
        progress: Called with the share that is done.
    """
    settings = Settings(parse_transpose(transpose), channels, vocoder, steps, guidance, seed)
    sources, output = _sources(song, vocals, accompaniment, demucs), Path(output)
    paths = [output, *(Path(stems, name) for name in _STEM_NAMES if stems is not None)]
    check_extension(output)
    check_outputs(paths, overwrite=overwrite, inputs=[*sources, *reference_paths(voice)])
    recordings = [read_recording(source) for source in sources]
    check_writable(output, recordings[-1].rate_hz, max(each.channels for each in recordings))
    given = (
        Stems.matched(*recordings)
        if song is None
        else Demucs(demucs or "htdemucs", instead="--vocals and --accompaniment")
    )
    system = load_system(model)
    target = build_voice(voice, system, skip=paths)
    done = 0.0

    def stage(share_of_work: float) -> Advance:
        def advance(share: float) -> None:
            nonlocal done
            done += share * share_of_work
            if progress:
                progress(min(done, 1))

        return advance

    if isinstance(given, Demucs):
        old = given.stems(recordings[0], stage(_SEPARATION_SHARE_OF_WORK))
    else:
        old = _cleaned(given)
    sung = _sung(old.vocal, system, target, settings, stage(1 - done))
    shift = sung.semitones[0]
    band_shift = accompaniment_shift(shift)
    new = Stems(
        holding(old.vocal, sung.blocks(as_floats=holds_floats(output))),
        _in_key(old.accompaniment, band_shift),
    )
    new, subtype = _storable(new, output)
    comment = synthetic_comment([shift], f"accompaniment={band_shift:+.2f}")
    _write_together(paths, new, subtype=subtype, comment=comment)
    stage(1)(1)
    return Cover(output, tuple(paths[1:]), shift, band_shift)
