"""The one train step: jitted, sharded by logical axis rules, with its buffers donated."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.notes import differences
from unisynth_jax.training.optimiser import TrainConfig
from unisynth_jax.training.sharding import Parallelism, parameter_shardings

Batch = dict[str, Any]
Metrics = dict[str, Array]


class Trainable(Protocol):
    """`state` holds what changes without gradients, such as running statistics."""

    def init(self, rng: Array, batch: Batch) -> Any: ...

    def loss(
        self, params: Any, state: Any, batch: Batch, rng: Array
    ) -> tuple[Array, tuple[Any, Metrics]]: ...


class TrainState(NamedTuple):
    step: Array
    params: Any
    state: Any
    optimiser: optax.OptState


def begun_with(variables: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """With these top-level groups of weights in place of its own."""
    own = {name: variables["params"].get(name, {}) for name in params}
    if changes := differences(*(jax.tree.map(jnp.shape, each) for each in (params, own))):
        raise UnisynthError(f"the weights to begin with do not fit the model ({changes})")
    return variables | {"params": {**variables["params"], **params}}


class Stepper:
    """A model and its optimiser on a mesh. Keys are drawn as T5X draws them, so the two agree.

    `example` gives the shapes of a batch. Every method takes this host's shard of a batch.
    """

    def __init__(
        self,
        model: Trainable,
        config: TrainConfig,
        example: Batch,
        parallelism: Parallelism | None = None,
        mesh: Mesh | None = None,
    ) -> None:
        parallelism = parallelism or Parallelism()
        self.config, self.mesh = config, mesh or parallelism.mesh()
        self._model, self._rules, self._optimiser = model, parallelism.rules(), config.optimiser()
        self._example = jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), example)
        self._whole = NamedSharding(self.mesh, PartitionSpec())
        self._by_example = NamedSharding(self.mesh, PartitionSpec("data"))

        variables = jax.eval_shape(self._variables)
        shapes = jax.eval_shape(self._state_of, variables)
        params = parameter_shardings(variables, self.mesh, self._rules)

        def is_like_params(tree: Any) -> bool:
            return jax.tree.structure(tree) == jax.tree.structure(params)  # type: ignore[operator]

        self._shardings = jax.tree.map(
            lambda tree: params if is_like_params(tree) else self._whole,
            shapes,
            is_leaf=is_like_params,
        )
        self.abstract_state = jax.tree.map(
            lambda x, sharding: x.update(sharding=sharding), shapes, self._shardings
        )
        self._step = jax.jit(
            self._update,
            in_shardings=(self._shardings, self._by_example),
            out_shardings=(self._shardings, self._whole),
            donate_argnums=0,
        )

    def _key(self, purpose: int) -> Array:
        return jax.random.split(jax.random.key(self.config.seed))[purpose]

    def _variables(self) -> dict[str, Any]:
        batch = jax.tree.map(lambda x: jnp.ones((1, *x.shape[1:]), x.dtype), self._example)
        return dict(self._model.init(self._key(0), batch))

    def _state_of(self, variables: dict[str, Any]) -> TrainState:
        params = variables["params"]
        state = {name: each for name, each in variables.items() if not name.startswith("params")}
        return TrainState(jnp.int32(0), params, state, self._optimiser.init(params))

    def initial_state(self, params: Any = None) -> TrainState:
        """Random weights, but for a copy of each top-level group that `params` has."""

        def build(params: Any) -> TrainState:
            return self._state_of(begun_with(self._variables(), params or {}))

        return jax.jit(build, out_shardings=self._shardings)(params)

    def gradients(self, old: TrainState, batch: Batch) -> tuple[Any, Any, Metrics]:
        """The mean over microbatches, with the model's new state and its metrics."""
        rng, count = jax.random.fold_in(self._key(1), old.step), self.config.microbatches

        def differentiate(state: Any, batch: Batch, rng: Array) -> tuple[Any, Any, Metrics]:
            function = jax.value_and_grad(self._model.loss, has_aux=True)
            (loss, (state, metrics)), gradients = function(old.params, state, batch, rng)
            gradients = jax.lax.with_sharding_constraint(gradients, self._shardings.params)
            return gradients, state, {"loss": loss, **metrics}

        if count == 1:
            return differentiate(old.state, batch, rng)

        def accumulate(carry: Any, numbered: tuple[Array, Batch]) -> tuple[Any, Metrics]:
            (mean, state), (number, part) = carry, numbered
            own = jax.random.fold_in(jax.random.split(rng)[1], number)
            part = jax.lax.with_sharding_constraint(part, self._by_example)
            gradients, state, metrics = differentiate(state, part, own)
            return (optax.tree.add_scale(mean, 1 / count, gradients), state), metrics

        parts = jax.tree.map(lambda rows: rows.reshape(count, -1, *rows.shape[1:]), batch)
        start = optax.tree.zeros_like(old.params), old.state
        (mean, state), metrics = jax.lax.scan(accumulate, start, (jnp.arange(count), parts))
        return mean, state, jax.tree.map(jnp.mean, metrics)

    def _update(self, old: TrainState, batch: Batch) -> tuple[TrainState, Metrics]:
        gradients, state, metrics = self.gradients(old, batch)
        updates, moments = self._optimiser.update(gradients, old.optimiser, old.params)
        new = TrainState(old.step + 1, optax.apply_updates(old.params, updates), state, moments)
        return new, metrics | {"gradient_norm": optax.tree.norm(gradients)}

    @contextlib.contextmanager
    def on_mesh(self) -> Iterator[None]:
        with jax.set_mesh(self.mesh), nn.logical_axis_rules(self._rules):
            yield

    def place(self, batch: Batch) -> Batch:
        """The whole batch on the devices, from each host's shard of it."""
        return jax.make_array_from_process_local_data(self._by_example, batch)

    def __call__(self, state: TrainState, batch: Batch) -> tuple[TrainState, Metrics]:
        with self.on_mesh():
            return self._step(state, self.place(batch))

    def compile(self, batch_size: int) -> jax.stages.Compiled:
        """The step for a whole batch of this size. It allocates nothing."""
        batch = jax.tree.map(lambda x: x.update(shape=(batch_size, *x.shape[1:])), self._example)
        with self.on_mesh():
            return self._step.lower(self.abstract_state, batch).compile()


def check_batch_size(batch_size: int, config: TrainConfig, mesh: Mesh) -> None:
    groups = mesh.shape["data"]
    if batch_size % (groups * config.microbatches):
        raise UnisynthError(
            f"a batch of {batch_size} does not split into {config.microbatches} microbatches "
            f"on {groups} groups of devices"
        )
