"""The training loop: Orbax checkpoints, and resuming by default."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp
from jax.sharding import Mesh

from unisynth_jax.errors import UnisynthError
from unisynth_jax.training.step import (
    Batch,
    Trainable,
    TrainConfig,
    TrainState,
    data_mesh,
    initial_state,
    make_step,
)

FORMAT_VERSION = 1

_log = logging.getLogger(__name__)


def train(
    model: Trainable,
    config: TrainConfig,
    draw_batch: Callable[[np.random.Generator], Batch],
    *,
    model_dir: Path,
    mesh: Mesh | None = None,
) -> TrainState:
    """Data and noise depend only on the seed and the step, so a resumed run equals a whole one."""
    mesh = mesh or data_mesh()

    def batch_at(step: int) -> Batch:
        return draw_batch(np.random.default_rng([config.seed, step]))

    state = initial_state(model, config, batch_at(0), mesh)
    run_step = make_step(model, config, mesh)
    options = ocp.CheckpointManagerOptions(max_to_keep=2, step_prefix="checkpoint")
    metadata = {"format_version": FORMAT_VERSION}
    with ocp.CheckpointManager(model_dir.resolve(), options=options, metadata=metadata) as manager:
        if manager.latest_step() is not None:
            state = manager.restore(manager.latest_step(), args=ocp.args.StandardRestore(state))
        history, started = [], time.monotonic()
        for done in range(int(state.step) + 1, config.steps + 1):
            # The next batch is drawn while the devices are busy with this one.
            state, metrics = run_step(state, batch_at(done - 1))
            history.append(metrics)
            saving = done % config.save_every == 0 or done == config.steps
            if saving or done % config.report_every == 0:
                means = jax.tree.map(lambda *each: np.mean(each), *jax.device_get(history))
                if not np.isfinite(means["loss"]):
                    raise UnisynthError(
                        f"{model_dir}: the loss is not finite by step {done}; "
                        f"the last good checkpoint is {manager.latest_step()}"
                    )
                figures = " ".join(f"{name} {value:.4f}" for name, value in means.items())
                pace_s = (time.monotonic() - started) / len(history)
                _log.info("step %d of %d: %s, %.3f s a step", done, config.steps, figures, pace_s)
                history, started = [], time.monotonic()
            if saving:
                manager.save(done, args=ocp.args.StandardSave(state), force=True)
    return state
