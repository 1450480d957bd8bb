"""`unisynth convert`: the same words, melody and timing, in another voice."""

import contextlib
import os
from collections.abc import Sequence

import numpy as np
from jaxtyping import Real

from unisynth_jax.audio.channels import ChannelMode
from unisynth_jax.audio.reading import Recording, read_recording, recording_from_array
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.curve import CurveSource
from unisynth_jax.features.transposition import parse_transpose
from unisynth_jax.models.system import System
from unisynth_jax.pipelines import results
from unisynth_jax.pipelines.band import plays_notes
from unisynth_jax.pipelines.batch import Job, PathLike, plan_jobs
from unisynth_jax.pipelines.converter import Converter, Melody
from unisynth_jax.pipelines.edits import Edits
from unisynth_jax.pipelines.polyphony import SourceKind
from unisynth_jax.pipelines.remixer import Isolate, Remixer, choose_isolation
from unisynth_jax.pipelines.rendering import Advance, Rendered
from unisynth_jax.pipelines.settings import Settings
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.pipelines.voice import References, build_voice, reference_paths
from unisynth_jax.store.voice_file import Voice


def _survey(
    jobs: Sequence[Job], settings: Settings, converter: Converter
) -> dict[str, list[Melody]]:
    """Every source's pitch, where they may have to share a shift.

    Sources whose output exists count too, so that a resumed batch stays in the same octave.
    """
    melodies = {}
    if len(jobs) > 1 and settings.transpose in ("auto", "octave"):
        for job in jobs:
            # A bad file is reported when its turn comes.
            with contextlib.suppress(UnisynthError):
                melodies[str(job.source)] = converter.melodies(read_recording(job.source))
    return melodies


def _check_kind(kind: SourceKind, system: System, *, has_vocal: bool = False) -> None:
    if has_vocal and kind == "vocal":
        raise UnisynthError("kind: --vocals and --demucs are for a mix, which is music")
    if (has_vocal or kind == "music") and not plays_notes(system):
        raise UnisynthError(
            "model: plays no instruments; add --model t5-all, or use `unisynth cover` to keep them"
        )


def _converter(
    system: System, voice: Voice, settings: Settings, edits: Edits, isolate: Isolate | None = None
) -> Converter:
    if plays_notes(system):
        return Remixer(system, voice, settings, edits, isolate)
    return Converter(system, voice, settings, edits)


def convert(
    sources: results.Sources,
    voice: References,
    output: PathLike,
    *,
    transpose: str | float = "auto",
    f0: CurveSource | None = None,
    without: str | Sequence[str] | None = None,
    vocals: PathLike | None = None,
    demucs: PathLike | None = None,
    kind: SourceKind = "auto",
    channels: ChannelMode = "auto",
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    steps: int | None = None,
    guidance: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: results.Progress | None = None,
) -> list[results.Written]:
    """Converts files or folders.

    Args:
        sources: A file or a folder, or a list of them.
        voice: A file, a folder, a saved voice, a `Voice` or `(samples, rate_hz)`; or a list.
        output: A file for one source file, and else a folder that gets each `NAME.wav`.
        transpose: "auto", "range", "octave" or a number of semitones.
        f0: A pitch curve in place of the source's, which `transpose` then shifts: a `.npz`, a
            table of seconds and Hz, `Features` or `(times_s, f0_hz)`.
        without: Conditions to leave out, such as "f0", "ppg" or "performer".
        vocals: For a T5-All model, the vocal stem of the one source, which is a mix.
        demucs: In place of `vocals`, a Demucs model's name or folder, to separate every source.
        kind: For a T5-All model, "vocal", "music", or "auto" to tell them apart by chords.
        channels: "auto", "mix" or "separate".
        model: A saved model's folder, or "t5-all" for mixes; the starter by default.
        vocoder: "embedded", "bigvgan", a hub name or a folder; the model's own by default.
        steps: Sampler steps; the model's own by default.
        guidance: Classifier-free guidance toward the voice, where 1 is none.
        seed: The same seed gives the same result.
        overwrite: Whether an existing output may be replaced. An input never may.
        progress: Called with the share that is done, and with each file once it is written.

    Raises:
        UnisynthError: For bad input. It is a `BatchError` if files failed while being converted.
    """
    settings = Settings(parse_transpose(transpose), channels, vocoder, steps, guidance, seed, kind)
    edits = Edits.of(f0, without, settings.transpose)
    named = [each for each in (f0, vocals) if isinstance(each, str | os.PathLike)]
    inputs = [*reference_paths(voice), *named]
    jobs = plan_jobs(results.listed(sources), output, overwrite=overwrite, other_inputs=inputs)
    if edits.curve and len(jobs) > 1:
        raise UnisynthError(f"{edits.curve.name}: a curve fits one source, not {len(jobs)}")
    if vocals is not None and len(jobs) > 1:
        raise UnisynthError(f"{vocals}: a vocal stem fits one source, not {len(jobs)}")
    if all(problems := [job.problem for job in jobs]):
        raise results.BatchError([problem for problem in problems if problem], [])
    system = load_system(model)
    _check_kind(kind, system, has_vocal=(vocals, demucs) != (None, None))
    isolate = choose_isolation(vocals, demucs)
    skip = [output, *(job.output for job in jobs)]
    converter = _converter(system, build_voice(voice, system, skip=skip), settings, edits, isolate)
    melodies = _survey(jobs, settings, converter)
    together = [melody.register for each in melodies.values() for melody in each]

    def make(recording: Recording, advance: Advance) -> Rendered:
        known = melodies.pop(recording.name, ())
        return converter.convert(recording, advance, melodies=known, together=together)

    return results.write_all(jobs, make, progress)


def convert_array(
    samples: Real[np.ndarray, "samples *channels"],
    rate_hz: int,
    voice: References,
    *,
    transpose: str | float = "auto",
    f0: CurveSource | None = None,
    without: str | Sequence[str] | None = None,
    kind: SourceKind = "auto",
    channels: ChannelMode = "auto",
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    steps: int | None = None,
    guidance: float | None = None,
    seed: int = 0,
) -> results.Audio:
    """`convert` for samples in memory, of shape `[samples]` or `[samples, channels]`."""
    settings = Settings(parse_transpose(transpose), channels, vocoder, steps, guidance, seed, kind)
    edits = Edits.of(f0, without, settings.transpose)
    recording, system = recording_from_array(samples, rate_hz), load_system(model)
    _check_kind(kind, system)
    converter = _converter(system, build_voice(voice, system), settings, edits)
    return results.as_audio(converter.convert(recording, lambda share: None), like=samples)
