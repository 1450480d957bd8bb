"""The optimiser of both trainers: clipped AdamW, its schedule, and averaged weights."""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
import optax
import pydantic
from jaxtyping import Array


def _averaging(decay: float) -> optax.GradientTransformation:
    """Keeps a moving average of the weights in a state that T5X knows how to shard."""

    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, optax.EmaState]:
        # Early on it forgets faster, or it would hold on to the random start.
        kept = jnp.minimum(decay, (1 + state.count) / (10 + state.count))
        ema = optax.incremental_update(optax.apply_updates(params, updates), state.ema, 1 - kept)
        return updates, optax.EmaState(state.count + 1, ema)

    return optax.GradientTransformation(lambda params: optax.EmaState(jnp.int32(0), params), update)


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class TrainConfig:
    """The rate warms up, holds, and falls to zero over the last `cooldown_share`.

    An `ema_decay` of 0 keeps no average. A step's gradient is the mean of its `microbatches`.
    """

    steps: pydantic.PositiveInt = 1000
    learning_rate: pydantic.PositiveFloat = 1e-3
    warmup_steps: pydantic.PositiveInt = 100
    cooldown_share: pydantic.PositiveFloat = 0.5
    weight_decay: pydantic.NonNegativeFloat = 0.05
    save_every: pydantic.PositiveInt = 1000
    report_every: pydantic.PositiveInt = 100
    seed: pydantic.NonNegativeInt = 0
    ema_decay: Annotated[float, pydantic.Field(ge=0, lt=1)] = 0.0
    microbatches: pydantic.PositiveInt = 1

    def rate(self, step: Any) -> Array:
        remaining = (1 - step / self.steps) / self.cooldown_share
        share = jnp.minimum(jnp.minimum((step + 1) / self.warmup_steps, remaining), 1)
        return self.learning_rate * share

    def _clipping(self) -> optax.GradientTransformation:
        return optax.clip_by_global_norm(1.0)

    def _betas(self) -> tuple[float, float]:
        return 0.9, 0.98

    def _direction(self) -> optax.GradientTransformation:
        return optax.scale_by_adam(*self._betas())

    def optimiser(self) -> optax.GradientTransformation:
        def is_matrix(params: Any) -> Any:
            return jax.tree.map(lambda each: each.ndim > 1, params)

        adamw = optax.chain(
            self._direction(),
            optax.add_decayed_weights(self.weight_decay, is_matrix),
            optax.scale_by_learning_rate(self.rate),
        )
        average = [_averaging(self.ema_decay)] if self.ema_decay else []
        return optax.chain(self._clipping(), adamw, *average)


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class AdversarialConfig(TrainConfig):
    """For a GAN, whose sides are the top-level groups of its weights. The figures are BigVGAN's."""

    weight_decay: pydantic.NonNegativeFloat = 0.01
    clip_norm: pydantic.PositiveFloat = 1000.0

    def _clipping(self) -> optax.GradientTransformation:
        # Under one norm, a spike on either side would shrink the other's gradient too.
        clip = optax.clip_by_global_norm(self.clip_norm)

        def apart(sides: Any, _: Any) -> Any:
            clipped = {name: clip.update(own, clip.init(own))[0] for name, own in sides.items()}
            # T5X freezes its trees.
            return type(sides)(clipped)

        return optax.stateless(apart)

    def _betas(self) -> tuple[float, float]:
        return 0.8, 0.99


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class OrthogonalConfig(TrainConfig):
    """Adam's step for each matrix is made orthogonal, as in Muon (Jordan et al., 2024)."""

    def _direction(self) -> optax.GradientTransformation:
        # T5X cannot shard Muon's own state, so Adam keeps the momentum.
        muon = optax.contrib.scale_by_muon(beta=0, nesterov=False)

        def orthogonal(step: Array, _: Any) -> Array:
            if step.ndim != 2:
                return step
            # To the usual size of Adam's steps, so that the same rates serve.
            return 0.2 * max(step.shape) ** 0.5 * muon.update(step, muon.init(step))[0]

        return optax.chain(super()._direction(), optax.stateless_with_tree_map(orthogonal))


def final_weights(params: Any, optimiser_state: Any) -> Any:
    """The weights to use: the average, if one is kept."""
    return getattr(optimiser_state[-1], "ema", params)
