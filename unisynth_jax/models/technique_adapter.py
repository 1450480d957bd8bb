"""The starter, conditioned on technique by a small adapter. The starter's weights stay frozen.

The adapter gives the performer and the hint that a reference would. A real reference would give
away its own technique, so there is none, and the starter sings in a voice that is no one's. What
`restyle` takes from it is the difference between two techniques.
"""

import dataclasses
import functools
import os
from typing import Any, ClassVar, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jaxtyping import Array, Float

from unisynth_jax.conditions import Conditions
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.reference import HINT_CHANNELS, PERFORMER_CHANNELS
from unisynth_jax.models.channels import ENCODINGS
from unisynth_jax.models.system import System
from unisynth_jax.models.technique_encoder import TECHNIQUES, Techniques, labels_among
from unisynth_jax.networks.layers import Linear
from unisynth_jax.store.checksums import checksum_of
from unisynth_jax.store.model_folder import folder_of

_Mel = Float[Array, "batch frames bands"]
_Shares = Float[Array, "batch classes"]
# These would tell the starter the source's own technique, and leave the adapter little to learn.
_WITHHELD = ("content", "periodicity")


class _Network(nn.Module):
    width: int

    @nn.compact
    def __call__(self, conditions: Conditions, shares: _Shares) -> Conditions:
        def linear(name: str, width: int, x: Array, initial_scale: float = 1.0) -> Array:
            axes = ("channels", "embed") if initial_scale else ("embed", "channels")
            return Linear(width, axes, "float32", initial_scale, True, name=name)(x)

        frames = jnp.concatenate(
            [ENCODINGS[name](conditions) for name in ("pitch_curve", "ppg")], -1
        )
        technique = linear("technique", self.width, 3 * shares)
        hidden = nn.gelu(linear("frames", self.width, frames) + technique[:, None])
        return conditions._replace(
            hint=linear("hint", HINT_CHANNELS, hidden, 0.0),
            performer=linear("performer", PERFORMER_CHANNELS, technique, 0.0),
        )


@functools.cache
def _frozen(name: str) -> System:
    # Gin strings get no `~` from a shell.
    system = System.load(folder_of(os.path.expanduser(name)))
    if "hint" not in system.config.model.channels:
        raise UnisynthError(f"{name}: takes no hint, which a technique adapter works through")
    return system


@pydantic.with_config(extra="forbid")
@dataclasses.dataclass(frozen=True)
class TechniqueAdapter:
    """`base` names the frozen model, as `--model` does, and `base_checksum` its weights."""

    KIND: ClassVar[str] = "technique_adapter"
    EXAMPLES: ClassVar[str] = "wanted_technique"

    base: str = "starter"
    base_checksum: str = ""
    techniques: Techniques = TECHNIQUES
    width: pydantic.PositiveInt = 32
    dtype: str = "float32"

    @property
    def system(self) -> System:
        return _frozen(self.base)

    def with_checksum(self) -> Self:
        """That of the weights that `base` has now."""
        weights = map(np.asarray, jax.tree.leaves(self.system.weights))
        return dataclasses.replace(self, base_checksum=bytes(checksum_of(weights)).hex()[:12])

    def _shares(self, batch: dict[str, Any]) -> _Shares:
        return labels_among(self.techniques, batch[self.EXAMPLES])

    def init(self, rng: Array, batch: dict[str, Any]) -> Any:
        return _Network(self.width).init(rng, Conditions.of(batch), self._shares(batch))

    def mel(self, params: Any, frozen: Any, conditions: Conditions, shares: _Shares) -> _Mel:
        """The coarse mel in a mixture of techniques. `frozen` is the weights of `system`."""
        told: Any = _Network(self.width).apply({"params": params}, conditions, shares)
        model = dataclasses.replace(self.system.config.model, dtype=self.dtype)
        return model.prior(frozen, told, without=_WITHHELD)

    def predict(self, params: Any, batch: dict[str, Any], rng: Array) -> _Mel:
        return self.mel(params, self.system.weights, Conditions.of(batch), self._shares(batch))

    def loss(
        self, params: Any, state: Any, batch: dict[str, Any], rng: Array
    ) -> tuple[Array, tuple[Any, dict[str, Array]]]:
        weights = batch["frame_weights"][..., None] * batch["band_weights"][:, None]
        weights *= self._shares(batch).sum(1)[:, None, None]
        errors = jnp.abs(self.predict(params, batch, rng) - batch["mel"])
        return (weights * errors).sum() / jnp.maximum(weights.sum(), 1), (state, {})
