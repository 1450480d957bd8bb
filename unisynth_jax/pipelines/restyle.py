"""`unisynth restyle`: the same singer, words and notes, in another singing technique."""

import dataclasses
import numbers
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import numpy as np
from jaxtyping import Real

from unisynth_jax import runtime
from unisynth_jax.audio.channels import ChannelMode
from unisynth_jax.audio.reading import Recording, read_recording, recording_from_array
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines import results
from unisynth_jax.pipelines.batch import Job, PathLike, find_audio, plan_jobs
from unisynth_jax.pipelines.rendering import Advance, find_parts
from unisynth_jax.pipelines.restyler import Method, Restyler, TimeRange
from unisynth_jax.pipelines.retoucher import SIGNAL_TECHNIQUES
from unisynth_jax.pipelines.settings import Settings, check_range
from unisynth_jax.pipelines.styles import Style
from unisynth_jax.pipelines.technique_listener import ENCODERS, Listener, Span, Sung
from unisynth_jax.pipelines.technique_models import ADAPTERS, AUTOSTCS, Adapted, Autoencoded

Example = PathLike | tuple[Real[np.ndarray, "samples *channels"], int]

_LONGEST_S = 10**6


@dataclasses.dataclass(frozen=True)
class Detected:
    source: Path
    spans: list[Span]


def _load(model: PathLike | None) -> tuple[Listener, Adapted | Autoencoded | None]:
    """A folder holds one of three kinds. The shipped encoder stands in where it has none."""
    runtime.keep_compilations()
    if model is None:
        return Listener.load(), None
    folder = Path(model)
    if os.path.isfile(folder / ENCODERS.file_names[0]):
        return Listener.load(folder), None
    if os.path.isfile(folder / ADAPTERS.file_names[0]):
        return Listener.load(), Adapted.load(folder)
    if os.path.isfile(folder / AUTOSTCS.file_names[0]):
        autostc = Autoencoded.load(folder)
        return autostc.listener, autostc
    raise UnisynthError(f"{folder}: not a saved AutoSTC, technique encoder or technique adapter")


def _time_range(start: float | None, end: float | None) -> TimeRange:
    times = TimeRange(start or 0.0, np.inf if end is None else end)
    for name, seconds in (("start", start), ("end", end)):
        if seconds is not None:
            check_range(name, seconds, numbers.Real, 0, _LONGEST_S)
    if times.end_s <= times.start_s:
        raise UnisynthError(f"end: must come after the start, which is {times.start_s:g} s")
    return times


def _restyler(
    *,
    technique: str | None = None,
    like: Example | None = None,
    strength: float = 1.0,
    start: float | None = None,
    end: float | None = None,
    vibrato_rate: float | None = None,
    vibrato_extent: float | None = None,
    keep_vibrato: bool = False,
    method: Method | None = None,
    channels: ChannelMode = "auto",
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    guidance: float | None = None,
    seed: int = 0,
) -> Restyler:
    if (technique is None) == (like is None):
        raise UnisynthError("technique: give either a technique's name, or a clip to sing like")
    if method not in (None, *get_args(Method)):
        raise UnisynthError(f"method: expected {' or '.join(get_args(Method))}, not {method!r}")
    check_range("strength", strength, numbers.Real, 0, 2)
    if vibrato_rate is not None:
        check_range("vibrato-rate", vibrato_rate, numbers.Real, 3, 9)
    if vibrato_extent is not None:
        check_range("vibrato-extent", vibrato_extent, numbers.Real, 0, 200)
    times, settings = (
        _time_range(start, end),
        Settings(0.0, channels, vocoder, None, guidance, seed),
    )

    draws_vibrato = (vibrato_rate, vibrato_extent) != (None, None)
    if keep_vibrato and (draws_vibrato or str(technique).lower() in ("vibrato", "straight")):
        raise UnisynthError("keep-vibrato: the other options ask to change the vibrato")

    listener, learned = _load(model)
    is_autostc = isinstance(learned, Autoencoded)
    if method == "starter" and not learned:
        learned = Adapted.load()
    if (is_autostc and method) or (learned and method == "signal"):
        raise UnisynthError(f"method: {model} is a method of its own, so drop one of the two")
    if is_autostc and (draws_vibrato or keep_vibrato):
        raise UnisynthError(f"{model}: AutoSTC has no explicit pitch, so takes no vibrato settings")
    if vocoder is not None and not is_autostc:
        raise UnisynthError("vocoder: only AutoSTC uses one; the other methods edit the waveform")
    if guidance is not None and not isinstance(learned, Adapted):
        raise UnisynthError("guidance: only --method starter uses it; see --strength")

    if like is None:
        offered = learned.techniques if learned else SIGNAL_TECHNIQUES
        style = Style.named(str(technique), listener, among=offered)
    elif isinstance(like, tuple):
        style = Style.like(recording_from_array(*like, name="like array"), listener)
    else:
        style = Style.like(read_recording(like), listener)
    if draws_vibrato:
        style = style.with_vibrato(vibrato_rate, vibrato_extent)
    if keep_vibrato:
        style = dataclasses.replace(style, vibrato=None, kept_cents=np.inf)
    return Restyler(style, listener, learned, settings, strength, times)


def restyle(
    sources: results.Sources,
    output: PathLike,
    *,
    technique: str | None = None,
    like: Example | None = None,
    overwrite: bool = False,
    progress: results.Progress | None = None,
    **options: Any,
) -> list[results.Written]:
    """Restyles files or folders of solo singing.

    Args:
        sources: A file or a folder, or a list of them.
        output: A file for one source file, and else a folder that gets each `NAME.wav`.
        technique: "vibrato", "straight", "breathy", "belt" or "vocal_fry".
        like: In place of `technique`, a file or `(samples, rate_hz)` that is sung as wanted.
        overwrite: Whether an existing output may be replaced. An input never may.
        progress: Called with the share that is done, and with each file once it is written.
        **options: `strength`, from 0 to 2; `start` and `end`, in seconds; `vibrato_rate` in Hz and
            `vibrato_extent` in cents, or `keep_vibrato`; `method`, "signal" or "starter"; `model`,
            a saved AutoSTC, technique encoder or adapter; and `channels`, `vocoder`, `guidance`
            and `seed`.

    Raises:
        UnisynthError: For bad input. It is a `BatchError` if files failed while being restyled.
    """
    inputs = [like] if isinstance(like, str | os.PathLike) else []
    jobs = plan_jobs(results.listed(sources), output, overwrite=overwrite, other_inputs=inputs)
    restyler = _restyler(technique=technique, like=like, **options)
    return results.write_all(jobs, restyler.restyle, progress)


def restyle_array(
    samples: Real[np.ndarray, "samples *channels"], rate_hz: int, **options: Any
) -> results.Audio:
    """`restyle` for samples in memory, of shape `[samples]` or `[samples, channels]`."""
    made = _restyler(**options).restyle(recording_from_array(samples, rate_hz), lambda share: None)
    return results.as_audio(made, like=samples)


def _spans(recording: Recording, listener: Listener, channels: ChannelMode) -> list[Span]:
    parts = enumerate(find_parts(recording, channels), 1)
    return [span for voice, part in parts for span in listener.spans(Sung(part), voice)]


def detect_techniques(
    sources: results.Sources,
    *,
    channels: ChannelMode = "auto",
    model: PathLike | None = None,
    progress: Callable[[float, Detected | None], None] | None = None,
) -> list[Detected]:
    """The techniques that the encoder hears over time. The arguments are those of `restyle`."""
    jobs = [Job(source, source) for source in find_audio(results.listed(sources))]
    listener, _ = _load(model)

    def detect(job: Job, advance: Advance) -> Detected:
        return Detected(job.source, _spans(read_recording(job.source), listener, channels))

    return results.finish_all(jobs, detect, progress)
