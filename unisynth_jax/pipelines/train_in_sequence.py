"""One network on one corpus after another, as in the technique paper's section 4."""

import dataclasses
import logging
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from etils import epath

from unisynth_jax import runtime
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.export import export
from unisynth_jax.pipelines.systems import check_model_output, save_folder
from unisynth_jax.pipelines.train import read_run_file, train_run
from unisynth_jax.store.network_folder import NetworkFolder
from unisynth_jax.store.notes import read_note, write_note
from unisynth_jax.training import checkpoints
from unisynth_jax.training.network_run import NetworkRun
from unisynth_jax.training.optimiser import final_weights
from unisynth_jax.training.sharding import Shard
from unisynth_jax.training.step import TrainState

LOSSES_NAME = "losses.json"

# The validation loss on each corpus, by its name.
Losses = dict[str, float]

_log = logging.getLogger(__name__)


class Stage(NamedTuple):
    """A corpus, the step that did best on it, and the losses at that step."""

    corpus: str
    step: int
    losses: Losses


def _validator(
    run: NetworkRun, corpora: Sequence[str], data_dir: PathLike
) -> Callable[[Any], Losses]:
    with runtime.needing_tensorflow(data_dir):
        from unisynth_jax.training.feed import Feed
    batches = {}
    for corpus in corpora:
        feed = Feed(dataclasses.replace(run, mixture=corpus), data_dir)
        if not feed.has_validation:
            raise UnisynthError(f"{corpus}: has no validation split, which tells when to stop")
        batches[corpus] = list(feed.validation(Shard()).as_numpy_iterator())
    loss = jax.jit(lambda params, batch: run.model.loss(params, {}, batch, jax.random.key(0))[0])
    return lambda params: {
        corpus: float(np.mean([loss(params, batch) for batch in own]))
        for corpus, own in batches.items()
    }


def _train_stage(
    run: NetworkRun,
    folder: Path,
    data_dir: PathLike,
    validate: Callable[[Any], Losses],
    patience: int,
) -> Stage:
    """Leaves the best weights in `folder/best`."""
    note = epath.Path(folder / LOSSES_NAME)
    saves = [Stage(*each) for each in read_note(note)["saves"]] if note.exists() else []

    def best() -> Stage:
        return min(saves, key=lambda save: save.losses[run.mixture])

    def has_stalled() -> bool:
        return len(saves) - 1 - saves.index(best()) >= patience

    def stops(step: int, state: TrainState) -> bool:
        saves.append(
            Stage(run.mixture, step, validate(final_weights(state.params, state.optimiser)))
        )
        figures = ", ".join(f"{name} {loss:.4f}" for name, loss in saves[-1].losses.items())
        _log.info("%s, step %d: validation loss on %s", run.mixture, step, figures)
        if best() is saves[-1]:
            export(folder / f"{checkpoints.PREFIX}_{step}", folder / "best", overwrite=True)
        write_note(note, {"saves": saves})
        return has_stalled()

    if saves and has_stalled():
        # It trains no further, and is only checked against what it was begun with.
        training = dataclasses.replace(run.training, steps=saves[-1].step)
        run = dataclasses.replace(run, training=training)
    train_run(run, model_dir=folder, data_dir=data_dir, stops=stops)
    if not saves:
        raise UnisynthError(f"{folder}: has ended with no {LOSSES_NAME}; raise TRAIN_STEPS")
    return best()


def train_in_sequence(
    gin_file: PathLike | Sequence[PathLike],
    corpora: Sequence[str],
    output: PathLike,
    *,
    data_dir: PathLike,
    work_dir: PathLike,
    gin_bindings: Sequence[str] = (),
    patience: int = 3,
    overwrite: bool = False,
) -> list[Stage]:
    """Trains on each corpus until its validation loss has not fallen for `patience` saves.

    The next begins with the best weights. The same call resumes it, and another order of corpora
    in the same `work_dir` shares the stages that it begins with.
    """
    if patience < 1 or not corpora:
        raise UnisynthError("a sequence needs a corpus, and a patience of 1 or more")
    run = read_run_file(gin_file, gin_bindings, model_dir=work_dir, data_dir=data_dir)
    if not isinstance(run, NetworkRun):
        raise UnisynthError(f"{gin_file}: only a network such as AutoSTC trains in sequence")
    kind = NetworkFolder(run.network.KIND)
    check_model_output(output, overwrite=overwrite, kind=kind.kind, names=kind.file_names)
    validate, stages, start = _validator(run, corpora, data_dir), [], run.start
    for count, corpus in enumerate(corpora, 1):
        folder = Path(work_dir, "-".join(corpora[:count])).absolute()
        stage = dataclasses.replace(run, mixture=corpus, start=start)
        stages.append(_train_stage(stage, folder, data_dir, validate, patience))
        start = str(folder / "best")

    def write(staged: Path) -> None:
        shutil.copytree(folder / "best", staged, dirs_exist_ok=True)
        steps = "".join(f"| `{stage.corpus}` | {stage.step:,} |\n" for stage in stages)
        card = (
            f"# UniSynth {kind.kind}\n\nTrained in turn on:\n\n| Corpus | Steps |\n| --- | --- |\n"
        )
        (staged / "README.md").write_text(card + steps, encoding="utf-8")

    save_folder(write, kind.file_names, output)
    return stages
