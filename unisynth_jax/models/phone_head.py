"""The small head that turns dense content into a phonetic posteriorgram."""

import dataclasses
import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from unisynth_jax.diffusion import windows
from unisynth_jax.networks.layers import Linear
from unisynth_jax.scores.phones import PHONES


class _Network(nn.Module):
    hidden: int

    @nn.compact
    def __call__(self, content: Float[Array, "*frames content"]) -> Float[Array, "*frames phones"]:
        x = Linear(self.hidden, ("channels", "mlp"), "float32", biased=True, name="up")(content)
        return Linear(len(PHONES), ("mlp", "channels"), "float32", biased=True, name="down")(
            nn.gelu(x)
        )


@dataclasses.dataclass(frozen=True)
class PhoneHead:
    hidden: int = 256
    input_noise: float = 0.5

    def init(self, rng: Array, batch: dict[str, Any]) -> Any:
        return _Network(self.hidden).init(rng, batch["content"])

    def posteriors(
        self, params: Any, content: Float[np.ndarray, "frames content"]
    ) -> Float[np.ndarray, "frames phones"]:
        return windows.map_rows(functools.partial(self._posteriors, params), content)

    @functools.partial(jax.jit, static_argnums=0)
    def _posteriors(self, params: Any, content: Array) -> Array:
        # A TPU would otherwise multiply in bfloat16, and give another PPG than a laptop.
        with jax.default_matmul_precision("highest"):
            return jax.nn.softmax(self._logits(params, content))

    def loss(
        self, params: Any, state: Any, batch: dict[str, Any], rng: Array
    ) -> tuple[Array, tuple[Any, dict[str, Array]]]:
        noise = self.input_noise * jax.random.normal(rng, batch["content"].shape)
        logits = self._logits(params, batch["content"] + noise)
        chosen = jnp.take_along_axis(jax.nn.log_softmax(logits), batch["phones"][..., None], -1)
        return -chosen.mean(), (state, {"accuracy": (logits.argmax(-1) == batch["phones"]).mean()})

    def _logits(self, params: Any, content: Array) -> Array:
        return jnp.asarray(_Network(self.hidden).apply({"params": params}, content))
