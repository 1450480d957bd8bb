"""`unisynth adapt`: fine-tunes a saved model on a few minutes of one voice, without TensorFlow."""

import dataclasses
import itertools
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np

from unisynth_jax import runtime
from unisynth_jax.audio import mel as mels
from unisynth_jax.data import crops
from unisynth_jax.data.layouts import Clip
from unisynth_jax.data.measuring import NoVoiceError, rng_for
from unisynth_jax.data.records import Record, record_take
from unisynth_jax.data.takes import Take, read_takes
from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.seen_voices import own_name
from unisynth_jax.models.system import System
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.results import Sources, listed
from unisynth_jax.pipelines.settings import check_seed
from unisynth_jax.pipelines.systems import (
    check_model_output,
    load_system,
    save_system,
)
from unisynth_jax.pipelines.voice import real_recordings
from unisynth_jax.store import performers
from unisynth_jax.store.locations import locate
from unisynth_jax.store.model_folder import folder_of
from unisynth_jax.training.loop import seeded
from unisynth_jax.training.optimiser import TrainConfig
from unisynth_jax.training.sharding import Parallelism
from unisynth_jax.training.step import Stepper

STEPS = 2000
SHORTEST_S = 10
LONGEST_S = 600

_VIEWS = 4
_CROP = crops.CropConfig(batch_size=32, frames=64, equaliser_db=0.5)
_LEARNING_RATE = 1e-3
_ANALYSIS_SHARE = 0.2

_log = logging.getLogger(__name__)


def _takes(paths: Sequence[Path]) -> Iterator[Take]:
    """Up to `LONGEST_S`, in an order that spreads them over a large folder."""

    def complain(error: UnisynthError) -> None:
        _log.warning("unisynth: skipped %s", error)

    order = np.random.default_rng(0).permutation(len(paths))
    clips = (Clip(str(locate(paths[index])), "", "") for index in order)
    frames_left = mels.frames_in(LONGEST_S)
    for number, take in enumerate(read_takes(locate("/"), clips, complain)):
        if frames_left <= 0:
            _log.warning("unisynth: %d minutes are enough; the rest is not used", LONGEST_S / 60)
            return
        frames_left -= len(take)
        # A take's name seeds its augmentation, which should not depend on where the folder is.
        first = take.excerpts[0]._replace(path=str(number))
        yield dataclasses.replace(take, excerpts=(first,))


def _record(take: Take, system: System) -> Record | None:
    try:
        record = record_take(take, system, rng_for(take.name), views=_VIEWS, scaled=False)
    except NoVoiceError:
        return None
    return crops.for_channels(record, system.config.model.channels)


def adapt(
    recordings: Sources,
    output: PathLike,
    *,
    model: PathLike | None = None,
    steps: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> float:
    """Saves a model that is better at one voice, and returns the seconds that it learned from.

    Args:
        recordings: Folders or files of that voice alone.
        output: The new model's folder.
        model: The saved model to start from; the starter by default.
        steps: Training steps.
        seed: Of the crops and the noise.
        overwrite: Whether a saved model at `output` may be replaced. `model` never may.
        progress: Called with the share of the work that is done.
    """
    steps, progress = STEPS if steps is None else steps, progress or (lambda share: None)
    check_seed(seed)
    if steps < 1:
        raise UnisynthError(f"steps: expected a positive number, not {steps}")
    if Path(output).resolve() == folder_of(model).resolve():
        raise UnisynthError(f"{output}: is also an input, and inputs are never replaced")
    check_model_output(output, overwrite=overwrite)
    sources, system = listed(recordings), load_system(model)
    takes, records = list(_takes(real_recordings(sources))), []
    system.content_extractor  # noqa: B018 (loaded once, before the threads want it)
    with ThreadPoolExecutor(2) as pool:
        for done, record in enumerate(pool.map(_record, takes, itertools.repeat(system)), 1):
            records += [record] if record else []
            progress(_ANALYSIS_SHARE * done / len(takes))
    seconds = sum(len(record["f0_hz"]) for record in records) / mels.FRAME_RATE_HZ
    if seconds < SHORTEST_S:
        raise UnisynthError(
            f"{', '.join(map(str, sources))}: holds {seconds:.0f} s of speech or singing; "
            f"adapting needs {SHORTEST_S} s at least, and is best with a few minutes"
        )

    config = TrainConfig(steps, _LEARNING_RATE, warmup_steps=30, cooldown_share=0.8, seed=seed)
    batches = seeded(crops.voice_batches(records, [1] * len(records), _CROP), seed)
    trainable = dataclasses.replace(system.config.model, dtype=runtime.fast_dtype())
    mesh = Parallelism().mesh(jax.local_devices()[:1])
    stepper = Stepper(trainable, config, next(batches(0)), mesh=mesh)
    # A voice alone leaves a T5-All's instruments unused.
    used = {name: system.weights[name] for name in stepper.abstract_state.params}
    state, previous = stepper.initial_state(used), None
    for done, batch in zip(range(1, steps + 1), batches(0), strict=False):
        state, metrics = stepper(state, batch)
        # Waiting for the step before leaves the devices work to do.
        if previous and not np.isfinite(previous["gradient_norm"]):
            break
        previous = metrics
        progress(_ANALYSIS_SHARE + (1 - _ANALYSIS_SHARE) * done / steps)
    if not np.isfinite(metrics["gradient_norm"]):
        raise UnisynthError(f"{output}: not saved, as the loss is not finite at step {done}")
    card = (
        f"# UniSynth model\n\nAdapted for {steps:,} steps to {seconds / 60:.1f} minutes of one "
        f"voice. The licence of the model that it started from still holds.\n"
    )
    heard = system.performers
    if heard:  # One name must not pass for the whole list of a model that has none.
        heard |= {performers.digest(own_name(Path(each).resolve())) for each in sources}
    adapted = dataclasses.replace(system, weights=system.weights | state.params, performers=heard)
    save_system(adapted, output, card=card)
    return seconds
