"""`unisynth resynth`: to the mel and back, which is the best that the vocoder can do."""

import dataclasses
from collections.abc import Callable

import numpy as np
from jaxtyping import Real

from unisynth_jax.audio.channels import ChannelMode
from unisynth_jax.audio.passages import find_passages
from unisynth_jax.audio.reading import Recording, recording_from_array
from unisynth_jax.audio.spool import Spool
from unisynth_jax.features.chords import key_strengths
from unisynth_jax.features.pitch import track_pitch
from unisynth_jax.features.rough_vocal import sung_passages
from unisynth_jax.models.transcriber import transcribe_audio
from unisynth_jax.pipelines import results
from unisynth_jax.pipelines.batch import PathLike, plan_jobs
from unisynth_jax.pipelines.polyphony import SourceKind, check_kind, is_music
from unisynth_jax.pipelines.rendering import Advance, Rendered, find_parts
from unisynth_jax.pipelines.settings import check_seed
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.pipelines.vocoders import load_vocoder
from unisynth_jax.vocoders.embedded import EmbeddedVocoder


def _resynthesiser(
    kind: SourceKind,
    channels: ChannelMode,
    model: PathLike | None,
    vocoder: PathLike | None,
    seed: int,
) -> Callable[[Recording, Advance], Rendered]:
    check_seed(seed)
    check_kind(kind)
    chosen = load_vocoder(vocoder or load_system(model).config.vocoder)

    def make(recording: Recording, advance: Advance) -> Rendered:
        parts, made = find_parts(recording, channels), []
        for part in parts:
            keys = None
            if isinstance(chosen, EmbeddedVocoder) and is_music(part.audio, kind):
                part = dataclasses.replace(part, phrases=find_passages(part.audio, margins=True))
                keys = key_strengths(transcribe_audio(part.phrases.audio), np.arange(len(part.mel)))
            audio, vocoded = part.phrases.audio, Spool()
            if len(audio):
                f0_hz = track_pitch(audio).f0_hz
                if keys is not None:
                    # A chord's root has a pitch too, and pulses would blur its other notes.
                    f0_hz = f0_hz * sung_passages(audio)
                for block in chosen.synthesise(part.mel, f0_hz, seed=seed, keys=keys):
                    vocoded.append(block)
                    advance(len(block) / len(audio) / len(parts))
            made.append((part.track, part.render(vocoded), 0.0))
        return Rendered.mix(recording, made)

    return make


def resynth(
    sources: results.Sources,
    output: PathLike,
    *,
    kind: SourceKind = "auto",
    channels: ChannelMode = "auto",
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: results.Progress | None = None,
) -> list[results.Written]:
    """Passes files or folders through the vocoder. The arguments are those of `convert`."""
    jobs = plan_jobs(results.listed(sources), output, overwrite=overwrite)
    return results.write_all(jobs, _resynthesiser(kind, channels, model, vocoder, seed), progress)


def resynth_array(
    samples: Real[np.ndarray, "samples *channels"],
    rate_hz: int,
    *,
    kind: SourceKind = "auto",
    channels: ChannelMode = "auto",
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    seed: int = 0,
) -> results.Audio:
    """`resynth` for samples in memory."""
    make = _resynthesiser(kind, channels, model, vocoder, seed)
    return results.as_audio(
        make(recording_from_array(samples, rate_hz), lambda share: None), like=samples
    )
