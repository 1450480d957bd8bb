"""`unisynth clarify`: the same speaker and the same words, easier to follow."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import Real

from unisynth_jax.audio.channels import ChannelMode
from unisynth_jax.audio.reading import read_recording, recording_from_array
from unisynth_jax.audio.writing import check_writable
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines import results
from unisynth_jax.pipelines.batch import Job, PathLike, plan_jobs
from unisynth_jax.pipelines.clarifier import Clarifier, Method, Options
from unisynth_jax.pipelines.clarify_words import Words
from unisynth_jax.pipelines.rendering import Advance
from unisynth_jax.scores.pronouncing import parse_language


@dataclasses.dataclass(frozen=True)
class Clarified:
    """`rounds` of conversion: 0 if the speech was left as it was, and over 1 only with `fuzzy`."""

    source: Path
    output: Path
    source_seconds: float
    seconds: float
    rounds: int


def _check_text(method: Method, language: str | None, *, is_given: bool) -> None:
    parse_language(language or "english")
    if is_given and method != "repair":
        raise UnisynthError(f"text: does not go with the method {method}")


def clarify_file(
    clarifier: Clarifier, job: Job, advance: Advance, words: Words | None
) -> Clarified:
    recording = read_recording(job.source)
    check_writable(job.output, recording.rate_hz, recording.channels)
    rendered, rounds = clarifier.clarify(recording, advance, words)
    rendered.write(job.output)
    seconds = len(rendered.samples) / recording.rate_hz
    return Clarified(job.source, job.output, recording.seconds, seconds, rounds)


def clarify(
    sources: results.Sources,
    output: PathLike,
    *,
    text: str | None = None,
    text_files: bool = False,
    trust_text: bool = False,
    language: str | None = None,
    speaker: PathLike | None = None,
    method: Method = "repair",
    strength: float = 1.0,
    keep_timing: bool = False,
    always: bool = False,
    channels: ChannelMode = "auto",
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    steps: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[float, Clarified | None], None] | None = None,
) -> list[Clarified]:
    """Clarifies files or folders. It is untested on dysarthric speech, and no medical device.

    Args:
        sources: A file or a folder, or a list of them.
        output: A file for one source file, and else a folder that gets each `NAME.wav`.
        text: The words of the one source.
        text_files: Whether each source's words are in the `NAME.txt` beside it.
        trust_text: Whether to use the words even if the speech does not sound like them.
        language: That of the words; English by default.
        speaker: A file that `adapt_speaker` wrote.
        method: "repair"; "fuzzy", the paper's model; or a baseline, "duta" or "stretch".
        strength: How much of each correction is made, from 0 to 2.
        keep_timing: Whether the rate and the pauses stay, as a video needs.
        always: Whether speech that measures as healthy is repaired too.
        channels: "auto", "mix" or "separate". Several voices keep their timing.
        model: The folder of the method's saved network, which "fuzzy" and "duta" need.
        vocoder: "embedded" by default, or "bigvgan", a hub name or a folder.
        steps: Sampler steps, for "fuzzy" and "duta"; the model's own by default.
        seed: The same seed gives the same result.
        overwrite: Whether an existing output may be replaced. An input never may.
        progress: Called with the share that is done, and with each file once it is written.

    Raises:
        UnisynthError: For bad input. It is a `BatchError` if files failed while being clarified.
    """
    options = Options(
        method, speaker, strength, keep_timing, always, channels, model, vocoder, steps, seed
    )
    _check_text(method, language, is_given=text is not None or text_files)
    inputs = [] if speaker is None else [speaker]
    jobs = plan_jobs(results.listed(sources), output, overwrite=overwrite, other_inputs=inputs)
    if text is not None and (text_files or len(jobs) > 1):
        raise UnisynthError("text: fits one source; for several, use --text-files alone")
    given = None if text is None else Words.of(text, language, trusted=trust_text)
    clarifier = Clarifier(options)

    def write(job: Job, advance: Advance) -> Clarified:
        words = Words.beside(job.source, language, trusted=trust_text) if text_files else given
        return clarify_file(clarifier, job, advance, words)

    return results.finish_all(jobs, write, progress)


def clarify_array(
    samples: Real[np.ndarray, "samples *channels"],
    rate_hz: int,
    *,
    text: str | None = None,
    trust_text: bool = False,
    language: str | None = None,
    speaker: PathLike | None = None,
    method: Method = "repair",
    strength: float = 1.0,
    keep_timing: bool = False,
    always: bool = False,
    channels: ChannelMode = "auto",
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    steps: int | None = None,
    seed: int = 0,
) -> results.Audio:
    """`clarify` for samples in memory. The result has their channels, and its own length."""
    options = Options(
        method, speaker, strength, keep_timing, always, channels, model, vocoder, steps, seed
    )
    _check_text(method, language, is_given=text is not None)
    words = None if text is None else Words.of(text, language, trusted=trust_text)
    recording = recording_from_array(samples, rate_hz)
    rendered = Clarifier(options).clarify(recording, lambda share: None, words).rendered
    made = rendered.array().reshape(-1, *np.shape(samples)[1:])
    return results.Audio(made, rate_hz, rendered.semitones)
