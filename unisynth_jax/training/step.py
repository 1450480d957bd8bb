"""The one train step: jitted, sharded over the batch, with its buffers donated."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

Batch = dict[str, Any]
Metrics = dict[str, Array]


class Trainable(Protocol):
    """`state` holds what changes without gradients, such as running statistics."""

    def init(self, rng: Array, batch: Batch) -> Any: ...

    def loss(
        self, params: Any, state: Any, batch: Batch, rng: Array
    ) -> tuple[Array, tuple[Any, Metrics]]: ...


@dataclasses.dataclass(frozen=True)
class TrainConfig:
    """AdamW. The rate warms up, holds, and falls to zero over the last `cooldown_share`."""

    steps: int = 1000
    learning_rate: float = 1e-3
    warmup_steps: int = 100
    cooldown_share: float = 0.5
    weight_decay: float = 0.05
    save_every: int = 1000
    report_every: int = 100
    seed: int = 0

    def rate(self, step: Any) -> Array:
        remaining = (1 - step / self.steps) / self.cooldown_share
        share = jnp.minimum(jnp.minimum((step + 1) / self.warmup_steps, remaining), 1)
        return self.learning_rate * share

    def optimiser(self) -> optax.GradientTransformation:
        def is_matrix(params: Any) -> Any:
            return jax.tree.map(lambda each: each.ndim > 1, params)

        adamw = optax.adamw(self.rate, b2=0.98, weight_decay=self.weight_decay, mask=is_matrix)
        return optax.chain(optax.clip_by_global_norm(1.0), adamw)


class TrainState(NamedTuple):
    step: Array
    params: Any
    state: Any
    optimiser: optax.OptState


def data_mesh(devices: Sequence[jax.Device] | None = None) -> Mesh:
    return Mesh(np.array(devices or jax.devices()), ("data",))


def initial_state(model: Trainable, config: TrainConfig, batch: Batch, mesh: Mesh) -> TrainState:
    def build(batch: Batch) -> TrainState:
        variables = dict(model.init(jax.random.key(config.seed), batch))
        params = variables.pop("params")
        variables.pop("params_axes", None)
        return TrainState(jnp.int32(0), params, variables, config.optimiser().init(params))

    return jax.jit(build, out_shardings=NamedSharding(mesh, PartitionSpec()))(batch)


def make_step(
    model: Trainable, config: TrainConfig, mesh: Mesh
) -> Callable[[TrainState, Batch], tuple[TrainState, Metrics]]:
    optimiser = config.optimiser()

    def step(old: TrainState, batch: Batch) -> tuple[TrainState, Metrics]:
        rng = jax.random.fold_in(jax.random.key(config.seed), old.step)
        differentiate = jax.value_and_grad(model.loss, has_aux=True)
        (loss, (state, metrics)), gradients = differentiate(old.params, old.state, batch, rng)
        updates, moments = optimiser.update(gradients, old.optimiser, old.params)
        params = optax.apply_updates(old.params, updates)
        return TrainState(old.step + 1, params, state, moments), {"loss": loss, **metrics}

    whole, by_example = (
        NamedSharding(mesh, spec) for spec in (PartitionSpec(), PartitionSpec("data"))
    )
    return jax.jit(step, in_shardings=(whole, by_example), out_shardings=whole, donate_argnums=0)
