"""The training loop: Orbax checkpoints, and resuming by default."""

import contextlib
import itertools
import logging
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.locations import check_folder, locate
from unisynth_jax.training import checkpoints
from unisynth_jax.training.optimiser import TrainConfig
from unisynth_jax.training.sharding import Parallelism
from unisynth_jax.training.step import Batch, Stepper, Trainable, TrainState

FORMAT_VERSION = 1

# Gives the batches from a step on, the same whenever it is asked.
Batches = Callable[[int], Iterator[Batch]]

_log = logging.getLogger(__name__)


class Observer(Protocol):
    def begin(self, stepper: Stepper, state: TrainState) -> None: ...

    def report(self, step: int, means: dict[str, float], seconds_per_step: float) -> None: ...

    def evaluate(self, step: int, stepper: Stepper, state: TrainState) -> None: ...


def seeded(draw_batch: Callable[[np.random.Generator], Batch], seed: int) -> Batches:
    """Batches that depend only on the seed and the step."""
    return lambda first: (
        draw_batch(np.random.default_rng([seed, step])) for step in itertools.count(first)
    )


def diverged(folder: epath.Path, step: int) -> UnisynthError:
    return UnisynthError(
        f"{folder}: the loss or its gradient is not finite at step {step}; "
        f"{checkpoints.last_good(folder)}"
    )


@contextlib.contextmanager
def saving(folder: epath.Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
        named = re.search(r": ([^:]*) \[os_error_code", str(error))
        cause = named[1] if named else error
        raise UnisynthError(
            f"{folder}: cannot save ({cause}); {checkpoints.last_good(folder)}"
        ) from error


def train(
    model: Trainable,
    config: TrainConfig,
    batches: Batches,
    *,
    model_dir: epath.PathLike,
    parallelism: Parallelism | None = None,
    observer: Observer | None = None,
    first_params: Callable[[], dict[str, Any]] = dict,
    stops: Callable[[int, TrainState], bool] | None = None,
) -> TrainState:
    """Data and noise depend only on the seed and the step, so a resumed run equals a whole one."""
    folder = locate(model_dir)
    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    resumed = checkpoints.step_to_resume(folder)
    stream = batches(resumed or 0)
    first = next(stream)
    stepper = Stepper(model, config, first, parallelism)
    # In a bucket, Orbax's `cleanup_tmp_directories` deletes every folder that is no checkpoint.
    options = ocp.CheckpointManagerOptions(
        max_to_keep=checkpoints.KEPT, step_prefix=checkpoints.PREFIX
    )
    with saving(folder):
        metadata = {"format_version": FORMAT_VERSION}
        manager = ocp.CheckpointManager(folder, options=options, metadata=metadata)
    try:
        if resumed is None:
            state = stepper.initial_state(first_params())
            if observer:
                with saving(folder):
                    observer.begin(stepper, state)
        else:
            _log.info("resuming from step %d", resumed)
            state = manager.restore(resumed, args=ocp.args.StandardRestore(stepper.abstract_state))
        history, started = [], time.monotonic()
        steps = range((resumed or 0) + 1, config.steps + 1)
        for done, batch in zip(steps, itertools.chain([first], stream), strict=False):
            # The next batch is drawn while the devices are busy with this one.
            state, metrics = stepper(state, batch)
            history.append(metrics)
            is_saved = done % config.save_every == 0 or done == config.steps
            if not is_saved and done % config.report_every:
                continue
            columns = jax.tree.map(lambda *each: np.array(each), *jax.device_get(history))
            if not (finite := np.isfinite(columns["loss"] + columns["gradient_norm"])).all():
                manager.wait_until_finished()
                raise diverged(folder, done - len(history) + int(finite.argmin()) + 1)
            means = {name: float(each.mean()) for name, each in columns.items()}
            pace_s = (time.monotonic() - started) / len(history)
            figures = " ".join(f"{name} {value:.4f}" for name, value in means.items())
            _log.info("step %d of %d: %s, %.3f s a step", done, config.steps, figures, pace_s)
            if is_saved:
                with saving(folder):
                    manager.save(done, args=ocp.args.StandardSave(state), force=True)
            if observer:
                with saving(folder):
                    observer.report(done, means, pace_s)
                    if is_saved:
                        observer.evaluate(done, stepper, state)
            if is_saved and stops:
                with saving(folder):
                    manager.wait_until_finished()
                if stops(done, state):
                    break
            history, started = [], time.monotonic()
    finally:
        with saving(folder):
            manager.close()
    return state
