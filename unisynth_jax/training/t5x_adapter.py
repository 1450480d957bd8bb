"""A `Run` as the objects that T5X asks for. `configs/t5x/` binds them; T5X itself is unchanged."""

import concurrent.futures
import contextlib
import dataclasses
import functools
import operator
from collections.abc import Iterator, Mapping
from typing import Any

import flax
import jax
import jax.numpy as jnp
import numpy as np
import seqio
import tensorflow as tf
from clu import metrics as clu_metrics
from clu.data import dataset_iterator
from etils import epath
from jax.sharding import Mesh
from jaxtyping import Array, Float
from t5x import checkpoints as t5x_checkpoints
from t5x import metrics, models, optimizers, partitioning, trainer, utils

from unisynth_jax.data.crops import CropConfig
from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.locations import is_remote, locate
from unisynth_jax.store.notes import differences
from unisynth_jax.training import checkpoints, hosts, loop
from unisynth_jax.training.feed import Feed
from unisynth_jax.training.optimiser import TrainConfig, final_weights
from unisynth_jax.training.run import BaseRun, Run
from unisynth_jax.training.run_folder import begin_run, read_run
from unisynth_jax.training.sharding import Parallelism, Shard
from unisynth_jax.training.step import Batch, begun_with, check_batch_size
from unisynth_jax.training.summaries import Previews
from unisynth_jax.training.vocoder_run import VocoderRun

_MICROBATCH = "microbatch"


@contextlib.contextmanager
def _one_line() -> Iterator[None]:
    """Ends T5X's command as `unisynth` ends on bad input."""
    try:
        yield
    except UnisynthError as error:
        raise SystemExit(f"unisynth: {error}") from error


def setting(run: BaseRun, name: str) -> Any:
    """Lets gin pass a part of the run, such as `training.steps`, to T5X."""
    return operator.attrgetter(name)(run)


def absolute(path: str) -> str:
    """Orbax takes no other kind."""
    return str(locate(path))


class AsTheyAre(seqio.FeatureConverter):
    """The tasks' examples already have one length, and are never packed."""

    TASK_FEATURES: Mapping[str, Any] = {}
    MODEL_FEATURES: Mapping[str, Any] = {}

    def __call__(self, ds: tf.data.Dataset, task_feature_lengths: Any) -> tf.data.Dataset:
        return ds

    _convert_features = __call__

    def get_model_feature_lengths(self, task_feature_lengths: Any) -> Any:
        return task_feature_lengths


class VoiceModel(models.BaseModel):
    FEATURE_CONVERTER_CLS = AsTheyAre

    def __init__(self, run: BaseRun) -> None:
        super().__init__(optimizers.OptaxWrapper(run.training.optimiser()))
        self._model, self._microbatches = run.model, run.training.microbatches
        # A vocoder's would be compiled in as 450 MB of constants, and is refused later.
        self._first_params = {} if isinstance(run, VocoderRun) else run.first_params()

    def get_initial_variables(
        self, rng: Array, input_shapes: Mapping[str, tuple[int, ...]], input_types: Any = None
    ) -> Any:
        batch = {name: jnp.ones(tuple(shape)) for name, shape in input_shapes.items()}
        with _one_line():
            return begun_with(self._model.init(rng, batch), self._first_params)

    def loss_fn(self, params: Any, batch: Batch, dropout_rng: Array | None) -> tuple[Array, Any]:
        rng = jax.random.key(0) if dropout_rng is None else dropout_rng
        if self._microbatches > 1 and _MICROBATCH in batch:
            # T5X hands every microbatch the same key, which would repeat their noise.
            rng = jax.random.fold_in(rng, batch[_MICROBATCH][0])
        loss, (_, parts) = self._model.loss(params, {}, batch, rng)
        figures = {
            name: clu_metrics.Average.from_model_output(value)
            for name, value in {"loss": loss, **parts}.items()
        }
        figures["finite_share"] = clu_metrics.Average.from_model_output(1.0 * jnp.isfinite(loss))
        figures["timing/steps_per_second"] = metrics.StepsPerTime.from_model_output()
        examples = len(batch["frame_weights"])
        figures["timing/seqs_per_second"] = metrics.TimeRate.from_model_output(examples)
        # T5X sums the microbatches' gradients, and clipping needs their mean.
        return loss / self._microbatches, figures

    def predict_batch_with_aux(
        self, params: Any, batch: Batch, rng: Array | None = None
    ) -> tuple[Float[Array, "batch frames bands"], dict[str, Array]]:
        return self._model.predict(params, batch, jax.random.key(0) if rng is None else rng), {}

    def score_batch(
        self, params: Any, batch: Batch, return_intermediates: bool = False
    ) -> Float[Array, " batch"]:
        """Each example's loss under one fixed draw of noise, negated so that higher is better."""

        def score(example: Batch) -> Array:
            alone = jax.tree.map(lambda each: each[None], example)
            return -self._model.loss(params, {}, alone, jax.random.key(0))[0]

        with flax.linen.logical_axis_rules(()):
            return jax.vmap(score)(batch)


class Partitioner(partitioning.PjitPartitioner):
    """The native loop's mesh and rules, on any hardware."""

    def __init__(self, run: BaseRun) -> None:
        self._parallelism = run.parallelism
        super().__init__(run.parallelism.tensor, logical_axis_rules=run.parallelism.rules())

    @functools.cached_property
    @_one_line()
    def mesh(self) -> Mesh:
        return self._parallelism.mesh()


@_one_line()
def dataset_config(run: BaseRun, split: str) -> utils.DatasetConfig:
    lengths, batch_size = Feed(run).lengths(), run.crop.batch_size
    return utils.DatasetConfig(run.mixture, lengths, split, batch_size, shuffle=False, seed=None)


@_one_line()
def split_config(run: BaseRun, split: str) -> utils.DatasetConfig:
    """For `t5x.eval` and `t5x.infer`: only the tasks that have the split."""
    config, name = dataset_config(run, split), f"{run.mixture}.{split}"
    tasks = seqio.get_subtasks(seqio.get_mixture_or_task(run.mixture))
    if not (tasks := [task for task in tasks if split in task.splits]):
        raise UnisynthError(f"mixture: no corpus of `{run.mixture}` has the split {split!r}")
    seqio.MixtureRegistry.add(name, tasks, default_rate=1)
    return dataclasses.replace(config, mixture_or_task_name=name)


class _Batches(dataset_iterator.DatasetIterator):
    def __init__(self, batches: Iterator[Batch]) -> None:
        self._ahead, self._batches = next(batches), batches

    @_one_line()
    def __next__(self) -> Batch:
        batch, self._ahead = self._ahead, next(self._batches)
        return batch

    @property
    def element_spec(self) -> dict[str, dataset_iterator.ArraySpec]:
        return jax.tree.map(lambda x: dataset_iterator.ArraySpec(x.dtype, x.shape), self._ahead)


def _spare_other_folders(folder: epath.Path) -> None:
    """In a bucket, T5X deletes each folder without this mark as an unfinished save, logs too."""

    def mark() -> int:
        for each in folder.iterdir():
            if each.is_dir() and checkpoints.step_of(each) is None:
                (each / "commit_success.txt").write_text("")
        return 0

    hosts.decided_by_first(mark)


def training_batches(
    cfg: utils.DatasetConfig,
    shard_id: int,
    num_shards: int,
    feature_converter_cls: Any,
    run: BaseRun,
    model_dir: str,
) -> _Batches:
    """T5X calls this before it restores, so the folder is checked here, and its step found."""
    with _one_line():
        if isinstance(run, VocoderRun) and run.start:
            raise UnisynthError(
                "START: T5X trains a vocoder only from scratch; use `unisynth train`"
            )
        feed, folder = Feed(run), locate(model_dir)
        check_batch_size(run.crop.batch_size, run.training, run.parallelism.mesh())
        begin_run(folder, run, feed.system, feed.corpora, trainer="t5x")
        step = checkpoints.step_to_resume(folder) or 0
        if is_remote(folder):
            _spare_other_folders(folder)
        size = run.crop.batch_size
        numbers = np.arange(size, dtype=np.int32) * run.training.microbatches // size
        own = {_MICROBATCH: np.split(numbers, num_shards)[shard_id]}
        return _Batches(batch | own for batch in feed.batches(Shard(shard_id, num_shards), step))


def validation_batches(
    cfg: utils.DatasetConfig,
    shard_id: int,
    num_shards: int,
    eval_steps: int,
    feature_converter_cls: Any,
    run: BaseRun,
) -> dict[str, tf.data.Dataset]:
    feed = Feed(run)
    shard = Shard(shard_id, num_shards)
    return {run.mixture: feed.validation(shard).cache()} if feed.has_validation else {}


class Trainer(trainer.Trainer):
    """T5X's own step, with previews, and a stop before bad weights are saved."""

    def __init__(self, run: BaseRun, summary_dir: str, **arguments: Any) -> None:
        super().__init__(
            summary_dir=summary_dir,
            learning_rate_fn=run.training.rate,
            num_microbatches=run.training.microbatches,
            **arguments,
        )
        self._config, self._folder = run.training, locate(summary_dir)
        self._previews = Previews(run.model, Feed(run).previews(), arguments["partitioner"].mesh)

    @_one_line()
    def train(self, batch_iter: Any, num_steps: int, start_step: int) -> concurrent.futures.Future:
        summary = super().train(batch_iter, num_steps, start_step)
        state, done = self.train_state, start_step + num_steps
        if not _all_finite(state.params):
            # One bad step spoils the weights, and so every loss after it.
            finite_steps = int(summary.result()["finite_share"].value * num_steps + 1e-3)
            raise loop.diverged(self._folder, min(start_step + finite_steps + 1, done))
        if done % self._config.save_every == 0 or done == self._config.steps:
            writer = self.train_metrics_manager.summary_writer
            self._previews.write(writer, done, final_weights(state.params, state.param_states))
        return summary


@jax.jit
def _all_finite(params: Any) -> Array:
    return jnp.array([jnp.isfinite(each).all() for each in jax.tree.leaves(params)]).all()


class _FinalWeights(t5x_checkpoints.OrbaxCheckpointManagerInterface):
    """Restores what `unisynth export` would save, from either trainer's checkpoint."""

    def __init__(self, train_state: Any, partitioner: Partitioner, **_: Any) -> None:
        self._train_state, self._partitioner = train_state, partitioner

    @_one_line()
    def restore(self, path: str, **_: Any) -> Any:
        step, weights = checkpoints.weights_at(locate(path))
        restored = self._train_state.replace(step=np.int32(step), params=flax.core.freeze(weights))
        axes = self._partitioner.get_mesh_axes(self._train_state)
        return self._partitioner.partition(lambda state: state, None, axes)(restored)


def checkpoint_config(run: BaseRun) -> utils.CheckpointConfig:
    save = utils.SaveCheckpointConfig(period=run.training.save_every, keep=checkpoints.KEPT)
    return utils.CheckpointConfig(save=save)


@_one_line()
def saved_run(path: str, mixture: str, batch_size: int) -> Run:
    """A finished or running run's model, set to work through whole segments of a mixture."""
    system, *_ = read_run(locate(path))
    crop = CropConfig(batch_size, system.config.model.segment_frames)
    run = Run(
        system=system.config,
        crop=crop,
        training=TrainConfig(),
        parallelism=Parallelism(),
        mixture=mixture,
    )
    prepared = Feed(run).system
    if prepared and (changes := differences(system.extractors(), prepared.extractors())):
        raise UnisynthError(
            f"{path}: was trained with other extractors than the data's ({changes})"
        )
    return run


def restore_config(path: str) -> utils.RestoreCheckpointConfig:
    """`path` is a checkpoint, or a run's folder for its newest."""
    return utils.RestoreCheckpointConfig(
        path, mode="specific", checkpoint_manager_cls=_FinalWeights
    )
