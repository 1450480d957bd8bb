"""For Gaussian data the ideal denoiser is known, and so is the exact solution of the flow."""

import jax
import numpy as np
import pytest

from unisynth_jax.diffusion import guidance
from unisynth_jax.diffusion.processes import PROCESSES
from unisynth_jax.diffusion.samplers import sample

MEAN, DEVIATION = 0.3, 0.2


def noise(draw):
    return jax.random.normal(jax.random.fold_in(jax.random.key(0), draw), (20_000,))


def draw(process, sampler, steps):
    def ideal(noisy, time):
        signal, spread = PROCESSES[process].scales(time)
        trust = signal * DEVIATION**2 / (signal**2 * DEVIATION**2 + spread**2)
        return MEAN + trust * (noisy - signal * MEAN)

    return sample(PROCESSES[process], ideal, noise, sampler=sampler, steps=steps)


@pytest.mark.parametrize("process", PROCESSES)
@pytest.mark.parametrize("sampler", ["ddpm", "ddim", "dpm++"])
def test_samplers_reach_the_datas_distribution(process, sampler):
    samples = draw(process, sampler, 400)
    assert (samples.mean(), samples.std()) == pytest.approx((MEAN, DEVIATION), abs=0.005)


@pytest.mark.parametrize("process", PROCESSES)
def test_the_few_step_solver_beats_ddim(process):
    signal, _ = PROCESSES[process].scales(np.float32(1))
    exact = MEAN + DEVIATION * (noise(0) - signal * MEAN)
    ddim, solver = (
        [np.abs(draw(process, name, steps) - exact).mean() for steps in (16, 128, 512)]
        for name in ("ddim", "dpm++")
    )
    assert solver[0] < ddim[0]
    # With four times the steps, a first-order error falls to a quarter; h² log h, further.
    assert ddim[2] / ddim[1] == pytest.approx(1 / 4, abs=0.03)
    assert solver[2] / solver[1] < 1 / 6


@pytest.mark.parametrize(("name", "target"), [("cosine", -1.5), ("flow", 0.5 + 1.5)])
def test_a_perfect_prediction_has_no_error_and_gives_the_data(name, target):
    process, time = PROCESSES[name], np.float32(0.4)
    signal, spread = process.scales(time)
    assert process.error(target, 0.5, -1.5) == 0
    assert process.clean(target, signal * 0.5 + spread * -1.5, time) == pytest.approx(0.5, abs=1e-6)


def test_conditions_drop_alone_and_together():
    kept = guidance.draw_kept(
        jax.random.key(0), {"a": 0.1, "b": 0.3}, joint_rate=0.2, batch=100_000
    )
    assert kept["a"].mean() == pytest.approx(0.9 * 0.8, abs=0.005)
    assert kept["b"].mean() == pytest.approx(0.7 * 0.8, abs=0.005)
    assert (~kept["a"] & ~kept["b"]).mean() == pytest.approx(0.2 + 0.8 * 0.03, abs=0.005)


def test_guidance_takes_one_pass_for_each_weight_that_is_not_one():
    kept, weights = guidance.guided_passes("abc", {("a",): 1.25, ("b",): 1, ("b", "c"): 3})
    assert {name: list(each) for name, each in kept.items()} == {
        "a": [True, False, True],
        "b": [True, True, False],
        "c": [True, True, False],
    }
    assert list(weights) == [3.25, -0.25, -2]
