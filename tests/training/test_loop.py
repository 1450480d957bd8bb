import dataclasses
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from tiny_models import TINY_PAPER, TINY_STARTER, random_batch

from unisynth_jax.errors import UnisynthError
from unisynth_jax.training.loop import train
from unisynth_jax.training.step import TrainConfig

CONFIG = TrainConfig(steps=40, learning_rate=1e-2, warmup_steps=4, save_every=20)


def failing_after(count, failure):
    calls = itertools.count()
    return lambda rng: random_batch(rng) if next(calls) < count else failure(random_batch(rng))


def interrupt(batch):
    raise KeyboardInterrupt


def test_the_schedule_by_hand():
    rates = [float(CONFIG.rate(step)) for step in (0, 3, 20, 30, 40)]
    assert rates == pytest.approx([0.0025, 0.01, 0.01, 0.005, 0])


@pytest.mark.parametrize("model", [TINY_PAPER, TINY_STARTER])
def test_a_resumed_run_learns_the_same_weights_as_a_whole_one(model, tmp_path):
    whole = train(model, CONFIG, random_batch, model_dir=tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(model, CONFIG, failing_after(30, interrupt), model_dir=tmp_path / "broken")
    # Too few batches to start over.
    resumed = train(model, CONFIG, failing_after(21, interrupt), model_dir=tmp_path / "broken")
    jax.tree.map(np.testing.assert_array_equal, whole, resumed)

    key, batch = jax.random.key(1), random_batch(np.random.default_rng(1))
    loss = jax.jit(lambda params: model.loss(params, {}, batch, key)[0])
    assert loss(whole.params) < 0.97 * loss(model.init(key, batch)["params"])


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    batches = failing_after(25, lambda batch: batch | {"mel": batch["mel"] * np.nan})
    with pytest.raises(UnisynthError, match="by step 30; the last good checkpoint is 20"):
        train(TINY_PAPER, dataclasses.replace(CONFIG, report_every=10), batches, model_dir=tmp_path)


_ON_MESHES = """
import json, jax, numpy as np
from tiny_models import TINY_STARTER as model, random_batch
from unisynth_jax.training import step
config, losses = step.TrainConfig(learning_rate=1e-2, warmup_steps=1), []
for count in (1, 4):
    mesh, rng = step.data_mesh(jax.devices()[:count]), np.random.default_rng(0)
    state = step.initial_state(model, config, random_batch(rng), mesh)
    run = step.make_step(model, config, mesh)
    for _ in range(4):
        state, metrics = run(state, random_batch(rng))
        losses.append(float(metrics["loss"]))
program = run.lower(state, random_batch(rng)).compile().as_text()
print(json.dumps([losses, program.count("all-reduce")]))
"""


def test_four_devices_train_as_one_does():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", _ON_MESHES]
    printed = subprocess.check_output(command, env=environment, cwd=Path(__file__).parent.parent)
    losses, reductions = json.loads(printed)
    assert losses[4:] == pytest.approx(losses[:4], rel=1e-4)
    assert reductions > 0
