"""`unisynth train`: a gin file and prepared corpora to checkpoints, on one host or many."""

import functools
from collections.abc import Callable, Sequence

import jax

from unisynth_jax import runtime
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.results import listed
from unisynth_jax.store.locations import locate
from unisynth_jax.training import loop
from unisynth_jax.training.run import BaseRun
from unisynth_jax.training.run_folder import begin_run
from unisynth_jax.training.sharding import host_shard
from unisynth_jax.training.step import TrainState, check_batch_size


def train(
    gin_file: PathLike | Sequence[PathLike],
    *,
    model_dir: PathLike,
    data_dir: PathLike | None = None,
    gin_bindings: Sequence[str] = (),
    distributed: bool = False,
    coordinator: str | None = None,
    process_count: int | None = None,
    process_index: int | None = None,
) -> int:
    """Trains the `RUN` of a gin file, and returns its last step. The same call resumes it.

    Args:
        gin_file: One or several, such as `unisynth_jax/configs/runs/smoke.gin`.
        model_dir: For checkpoints and TensorBoard. Every host must see it; it may be `gs://`.
        data_dir: What `prepare` wrote; TFDS's data folder by default.
        gin_bindings: Overrides, such as `TRAIN_STEPS = 100`.
        distributed: Whether to join the other hosts of a Cloud TPU slice or a Slurm job.
        coordinator: `HOST:PORT` of process 0, for hosts that JAX cannot find by itself.
        process_count: With `coordinator`, how many processes there are.
        process_index: With `coordinator`, which of them this is.
    """
    cluster = (coordinator, process_count, process_index)
    if distributed or cluster != (None, None, None):
        try:
            jax.distributed.initialize(*cluster)
        except (ValueError, RuntimeError) as error:
            raise UnisynthError(f"cannot join the other hosts: {error}") from error
    run = read_run_file(gin_file, gin_bindings, model_dir=model_dir, data_dir=data_dir)
    return train_run(run, model_dir=model_dir, data_dir=data_dir)


def read_run_file(
    gin_file: PathLike | Sequence[PathLike],
    gin_bindings: Sequence[str],
    *,
    model_dir: PathLike,
    data_dir: PathLike | None,
) -> BaseRun:
    with runtime.needing_tensorflow(locate(model_dir), data_dir or ""):
        from unisynth_jax import tasks
        from unisynth_jax.training.gin_files import build_from_gin
    if jax.process_count() == 1:
        runtime.keep_compilations()
    # A module that the gin file imports may name the corpora in a mixture of its own.
    tasks.configure(data_dir)
    return build_from_gin(list(map(str, listed(gin_file))), "RUN", overrides=gin_bindings)


def train_run(
    run: BaseRun,
    *,
    model_dir: PathLike,
    data_dir: PathLike | None,
    stops: Callable[[int, TrainState], bool] | None = None,
) -> int:
    """`stops` is asked after every save whether the run should end there."""
    folder = locate(model_dir)
    with runtime.needing_tensorflow(folder, data_dir or ""):
        from unisynth_jax.training.feed import Feed
        from unisynth_jax.training.summaries import Board
    mesh = run.parallelism.mesh()
    check_batch_size(run.crop.batch_size, run.training, mesh)
    feed, shard = Feed(run, data_dir), host_shard(mesh)
    begin_run(folder, run, feed.system, feed.corpora, trainer="unisynth")
    state = loop.train(
        run.model,
        run.training,
        functools.partial(feed.batches, shard),
        model_dir=folder,
        parallelism=run.parallelism,
        observer=Board(folder, run, feed, mesh, shard),
        first_params=run.first_params,
        stops=stops,
    )
    return int(state.step)
