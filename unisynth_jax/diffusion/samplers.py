"""One sampling loop, over predictions of the clean data, for every process."""

from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from unisynth_jax.diffusion.processes import Process

SamplerName = Literal["ddpm", "ddim", "dpm++"]
_Data = Float[Array, "..."]


def sample(
    process: Process,
    predict_clean: Callable[[_Data, Array], _Data],
    noise: Callable[[Array | int], _Data],
    *,
    sampler: SamplerName,
    steps: int,
    guess: _Data | None = None,
    start: float = 1.0,
) -> _Data:
    """Runs from `noise(0)` to clean data. Only `ddpm` asks for more noise, by step number.

    `ddim` (Song et al. 2021) is Euler's method under flow matching. `dpm++` is the few-step
    DPM-Solver++(2M) of Lu et al. 2022, which extrapolates the last two predictions.
    Shallow diffusion (Liu et al. 2022) begins with a `guess`, noised up to the time `start`.
    """
    times = jnp.linspace(start, 0, steps + 1)
    signal, spread = process.scales(times)
    gain_in_log_snr = jnp.diff(jnp.log(signal) - jnp.log(spread))

    def step(i: Array, state: tuple[_Data, _Data]) -> tuple[_Data, _Data]:
        noisy, previous = state
        predicted = clean = predict_clean(noisy, times[i])
        if sampler == "dpm++":
            # The ends of the schedule lie at infinite log SNR, so they take first-order steps.
            reach = gain_in_log_snr[i] / (2 * gain_in_log_snr[i - 1])
            clean += jnp.where((i > 0) & (i < steps - 1), reach, 0) * (predicted - previous)
        direction = (noisy - signal[i] * clean) / spread[i]
        if sampler == "ddpm":
            kept = jnp.exp(-gain_in_log_snr[i])
            direction = kept * direction + jnp.sqrt(1 - kept**2) * noise(i + 1)
        return signal[i + 1] * clean + spread[i + 1] * direction, predicted

    first = noise(0) if guess is None else signal[0] * guess + spread[0] * noise(0)
    return jax.lax.fori_loop(0, steps, step, (first, first))[0]
