"""A BigVGAN or HiFi-GAN generator as a vocoder, for any length in a fixed amount of memory."""

import functools
from collections.abc import Iterable, Iterator

import jax
import numpy as np
from jaxtyping import Array, Float

from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion import windows
from unisynth_jax.networks.bigvgan import Generator, GeneratorConfig, Params
from unisynth_jax.vocoders import level

_BLOCK_FRAMES = 1024
# A window is this many times its reach or more, so that context is a tenth of it at most.
_LEAST_REACHES = 20
# Enough values in a stage's window to hide the cost of a call, and few enough for the cache.
_WINDOW_VALUES = 3 << 17
_ACCELERATOR_FRAMES = 1024


@functools.partial(jax.jit, static_argnums=(0, 1))
def _run(
    generator: Generator, stages: range, params: Params, rows: Float[Array, "rows inner"], real: int
) -> Float[Array, "rows rate outer"]:
    made = generator.apply({"params": params}, rows[None], real, stages, method="run_stages")
    return made.reshape(len(rows), -1, made.shape[-1])  # type: ignore[union-attr]


def _steps(config: GeneratorConfig) -> list[tuple[range, int]]:
    """The stages that run as one program, and the rows of its window.

    The first stage of v2 needs 26 frames of context and the last under one. So on a CPU each has
    windows of its own, which waste little and fit the cache. An accelerator runs them all as
    one, since the rows between two steps pass through the host.
    """
    if jax.default_backend() != "cpu":
        steps = [(config.stages, _ACCELERATOR_FRAMES)]
    else:
        steps = [
            (range(stage, stage + 1), _WINDOW_VALUES // (rate * config.width_after(stage)))
            for stage, rate in enumerate(config.rates)
        ]
    return [(stages, max(rows, _LEAST_REACHES * config.reach_of(stages))) for stages, rows in steps]


class NeuralVocoder:
    def __init__(self, generator: Generator, params: Params) -> None:
        self.generator, self._params = generator, generator.for_inference(params)

    def generate(
        self, mel: Iterable[Float[np.ndarray, "_frames bands"]], frames: int
    ) -> Iterator[Float[np.ndarray, " samples"]]:
        """Yields, in blocks, what one pass of the generator over all `frames` would give."""
        if not frames:
            return
        config, blocks, rows = self.generator.config, iter(mel), frames
        for stages, size in _steps(config):
            params = {f"stage_{stage}": self._params[f"stage_{stage}"] for stage in stages}
            compute = functools.partial(_run, self.generator, stages, params)
            made = windows.relay(compute, blocks, rows, size=size, reach=config.reach_of(stages))
            blocks = (block.reshape(-1, block.shape[-1]) for block in made)
            rows *= config.rate_of(stages)
        for block in blocks:
            yield block[:, 0]

    def synthesise(
        self,
        mel: Spool,
        f0_hz: Float[np.ndarray, " frames"],
        *,
        seed: int,
        keys: Spool | None = None,
    ) -> Iterator[Float[np.ndarray, " samples"]]:
        """Yields `HOP_SAMPLES` samples for each frame. It needs no pitch, keys or seed.

        The generator gets the mel at the level of its training, where it does not clip, and the
        result returns to the mel's own level.
        """
        gain = level.gain_for(mel.blocks(_BLOCK_FRAMES))
        blocks = (level.amplified(block, gain) for block in mel.blocks(_BLOCK_FRAMES))
        for block in self.generate(blocks, len(mel)):
            yield block / gain
