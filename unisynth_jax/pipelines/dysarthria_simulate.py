"""`unisynth dysarthria simulate`: healthy speech with the symptoms that `clarify` is tested on."""

import zlib

import jax
import numpy as np

from unisynth_jax.audio.reading import Recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion.windows import Window
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import impairment
from unisynth_jax.models.system import System
from unisynth_jax.pipelines import results
from unisynth_jax.pipelines.batch import PathLike, plan_jobs
from unisynth_jax.pipelines.clarify_rendering import Speech, render, voiced_spool
from unisynth_jax.pipelines.rendering import Advance, Rendered, find_parts
from unisynth_jax.pipelines.settings import check_seed
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.scores.phones import PHONES, SILENCE
from unisynth_jax.vocoders.embedded import EmbeddedVocoder

MOST_SECONDS = 120
NOISE_BELOW_DB = 35

_PADDED_TO_FRAMES = 1536
_MOST_STRETCH = 4

_simulate = jax.jit(impairment.simulate, static_argnames="frames")
_noise_floor = jax.jit(impairment.noise_floor)


def impair(
    recording: Recording, system: System, settings: impairment.Impairment, seed: int
) -> Rendered:
    """The starter's PPG tells the vowels from the consonants."""
    if recording.seconds > MOST_SECONDS:
        raise UnisynthError(f"{recording.name}: is over {MOST_SECONDS} s; cut it into sentences")
    (part,) = find_parts(recording, "mix")
    if part.phrases.is_silent or not part.phrases.active.any():
        raise UnisynthError(f"{recording.name}: is silent")
    speech = Speech.of(part)
    content = system.content_extractor.extract(part.phrases.audio, speech.active)
    phones = system.posteriors(np.concatenate(list(content))).argmax(1)
    padded = Window(0, -(-len(speech) // _PADDED_TO_FRAMES) * _PADDED_TO_FRAMES)
    phones = np.pad(phones, (0, padded.size - len(phones)), constant_values=PHONES.index(SILENCE))
    # Each recording wavers in its own way, whatever its name and its place in a batch.
    rng = jax.random.fold_in(jax.random.key(seed), zlib.crc32(str(len(part.audio)).encode()))
    inputs = padded.cut(speech.envelope), padded.cut(speech.f0_hz), phones
    made = jax.device_get(_simulate(rng, *inputs, settings, frames=_MOST_STRETCH * padded.size))
    first, *_, last = speech.places(1.0)
    kept = (made.places >= first) & (made.places < last)
    # The mean that sets the noise's level is over the kept frames, repeated to a fixed shape.
    floor = _noise_floor(
        np.resize(made.envelope[kept], made.envelope.shape), below_db=NOISE_BELOW_DB
    )
    envelope = Spool.of(np.asarray(impairment.with_noise(made.envelope, floor))[kept])
    mel = voiced_spool(envelope, made.f0_hz[kept])
    vocoded = Spool.from_blocks(EmbeddedVocoder().synthesise(mel, made.f0_hz[kept], seed=seed))
    audio = render(speech, vocoded, made.places[kept])
    return Rendered.mix(recording, [(part.track, audio, 0.0)], length=len(audio))


def simulate_dysarthria(
    sources: results.Sources,
    output: PathLike,
    *,
    severity: str = "moderate",
    seed: int = 0,
    overwrite: bool = False,
    progress: results.Progress | None = None,
) -> list[results.Written]:
    """`severity` is "mild", "moderate" or "severe". The other arguments are those of `convert`."""
    check_seed(seed)
    if severity not in impairment.SEVERITIES:
        raise UnisynthError(
            f"severity: expected {', '.join(impairment.SEVERITIES)}, not {severity!r}"
        )
    jobs = plan_jobs(results.listed(sources), output, overwrite=overwrite)
    system = load_system(None)

    def make(recording: Recording, advance: Advance) -> Rendered:
        return impair(recording, system, impairment.SEVERITIES[severity], seed)

    return results.write_all(jobs, make, progress)
