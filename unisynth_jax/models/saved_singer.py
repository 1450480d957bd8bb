"""A trained singer, run over a line of any length in windows that leave no seam."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from unisynth_jax import runtime
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import Conditions
from unisynth_jax.diffusion import windows
from unisynth_jax.models.fitting import fitting_weights
from unisynth_jax.models.singer import Singer
from unisynth_jax.scores.tokens import Tokens, owners, place_channels
from unisynth_jax.store.network_folder import NetworkFolder

FOLDER = NetworkFolder(Singer.KIND)

Style = Float[np.ndarray, " styles"]

_WINDOW_TOKENS, _WINDOW_FRAMES = 256, 512


@functools.partial(jax.jit, static_argnums=0)
def _encode(model: Singer, weights: Any, tokens: Array, style: Array) -> Array:
    module = model.module.bind({"params": weights})
    encoded, output = module.encode(tokens[None], style[None])
    return jax.numpy.hstack([encoded[0], model.frames_of(output[0, :, None])])


@functools.partial(jax.jit, static_argnums=0)
def _decode(model: Singer, weights: Any, regulated: Array, places: Array, style: Array) -> Array:
    module = model.module.bind({"params": weights})
    return jax.numpy.concatenate(module.decode(regulated[None], places[None], style[None]), -1)[0]


@functools.partial(jax.jit, static_argnums=0)
def _generate(
    model: Singer, weights: Any, decoded: Array, told: Conditions, seed: int, start: int
) -> Array:
    told = jax.tree.map(lambda each: each[None], told)
    return model.generate(weights, decoded[None], told, jax.random.key(seed), start)[0]


@dataclasses.dataclass(frozen=True, eq=False)
class SavedSinger:
    model: Singer
    weights: dict[str, Any]

    @classmethod
    def load(cls, folder: Path, *, extractor_id: str | None = None) -> Self:
        model, weights = FOLDER.read(folder, Singer, extractor_id=extractor_id)
        return cls(dataclasses.replace(model, dtype=runtime.fast_dtype()), jax.device_put(weights))

    def encode(
        self, tokens: Tokens, style: Style
    ) -> tuple[Float[np.ndarray, "tokens width"], Float[np.ndarray, " tokens"]]:
        """Each token's encoding, and its predicted length in frames."""
        channels = tokens.channels()

        def compute(window: windows.Window) -> Array:
            return _encode(self.model, self.weights, window.cut(channels), style)

        reach = self.model.network.reach_tokens
        with fitting_weights("singer"):
            blocks = windows.stream_exact(compute, len(channels), least=_WINDOW_TOKENS, reach=reach)
            rows = np.concatenate(list(blocks))
        return rows[:, :-1], rows[:, -1]

    def decode(
        self,
        encoded: Float[np.ndarray, "tokens width"],
        lengths: Int[np.ndarray, " tokens"],
        style: Style,
    ) -> Spool:
        """For each frame, the decoder's `width` channels and then its head."""
        own, places, network = owners(lengths), place_channels(lengths), self.model.network

        def compute(window: windows.Window) -> Array:
            regulated = encoded[window.cut(own)]
            return _decode(self.model, self.weights, regulated, window.cut(places), style)

        reach = network.reach(network.decoder_layers, network.window_frames)
        blocks = windows.stream_exact(compute, len(own), least=_WINDOW_FRAMES, reach=reach)
        return Spool.from_blocks(blocks, (network.width + self.model.module.condition_channels,))

    def mel(
        self,
        decoded: Float[np.ndarray, "frames width"],
        told: Conditions,
        window: windows.Window,
        *,
        seed: int,
    ) -> Float[np.ndarray, "frames bands"]:
        """The article's way: its own coarse mel, refined by shallow diffusion."""
        return np.array(_generate(self.model, self.weights, decoded, told, seed, window.start))
