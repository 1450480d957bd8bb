"""A run's batches, from its seqio mixture, for any step and any host."""

import atexit
import dataclasses
import functools
import itertools
import weakref
from collections.abc import Generator, Iterator

import numpy as np
import seqio
import tensorflow as tf
from etils import epath

from unisynth_jax import tasks
from unisynth_jax.audio import mel as mels
from unisynth_jax.data.crops import Batch, for_channels
from unisynth_jax.data.cutting import cutter_for
from unisynth_jax.data.prepared import PreparedCorpus
from unisynth_jax.data.records import Widths
from unisynth_jax.data.splits import TRAIN, VALIDATION
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.paper import anchored
from unisynth_jax.models.system import System
from unisynth_jax.store.notes import differences
from unisynth_jax.tasks.source import CorpusSource, is_incomplete
from unisynth_jax.training.run import BaseRun, Run
from unisynth_jax.training.sharding import Shard
from unisynth_jax.vocoders import sources

# tf.data cannot save its place in a Python function. So each host's stream starts afresh, with a
# new seed, after this much audio, and a resumed run replays no more than that.
_ROUND_S = 300_000
VALIDATION_BATCHES = 4
_UNDECLARED = ("roll", "voice_level_db")


_open_streams: weakref.WeakSet[Generator] = weakref.WeakSet()


@atexit.register
def _close_streams() -> None:
    """Later, tf.data would wait for ever on threads that may no longer run Python."""
    for stream in list(_open_streams):
        stream.close()


def _lean() -> tf.data.Options:
    """Left to itself, tf.data grows every task's buffers and gains nothing."""
    options = tf.data.Options()
    options.autotune.ram_budget = 32 << 20
    return options


class Feed:
    def __init__(self, run: BaseRun, data_dir: epath.PathLike | None = None) -> None:
        tasks.configure(data_dir, rates=run.rates, crop=run.crop)
        known = [*seqio.MixtureRegistry.names(), *seqio.TaskRegistry.names()]
        if run.mixture not in known:
            raise UnisynthError(f"mixture: {run.mixture!r} is none of {', '.join(known)}")
        self._run, self._provider = run, seqio.get_mixture_or_task(run.mixture)
        self.corpora: dict[str, PreparedCorpus] = {
            task.name: task.source.corpus
            for task in seqio.get_subtasks(self._provider)
            if isinstance(task.source, CorpusSource)
        }
        if not self.corpora:
            raise UnisynthError(f"mixture: {run.mixture!r} holds no prepared corpus")
        origins = [task.source for task in seqio.get_subtasks(self._provider)]
        for source in origins if run.techniques else ():
            # The search for an example would never end.
            if isinstance(source, CorpusSource) and not source.has_technique(run.techniques):
                raise UnisynthError(
                    f"{source.corpus.folder}: has no clip that is labelled with a technique; "
                    "choose another MIXTURE_OR_TASK_NAME"
                )
        self.has_validation = VALIDATION in self._provider.splits

    @functools.cached_property
    def system(self) -> System | None:
        """The run's model, untrained, with the extractors that all its corpora share.

        A vocoder has none, and reads nothing that they measured.
        """
        if not isinstance(self._run, Run):
            return None
        first = next(iter(self.corpora.values()))
        config, measured_by = self._run.system, first.system()
        if config.paper and measured_by.config.paper:
            config = dataclasses.replace(config, paper=config.paper.over(measured_by.config.paper))
        config = dataclasses.replace(config, vocoder=anchored(config.vocoder, sources.NAMES))
        system = System(config, {}, measured_by.features)
        for corpus in self.corpora.values():
            own = measured_by if corpus is first else corpus.system()
            if bool(own.config.paper) != bool(config.paper):
                made, wanted = ("without", "needs") if config.paper else ("with", "does not use")
                raise UnisynthError(
                    f"{corpus.folder}: was prepared {made} `--preset paper`, whose extractors "
                    f"the gin file {wanted}"
                )
            if changes := differences(own.extractors(), system.extractors()):
                raise UnisynthError(
                    f"{corpus.folder}: was prepared with other extractors than those of the gin "
                    f"file and of `{first.name}` ({changes})"
                )
        start = self._run.started_from
        if start and (changes := differences(start.extractors(), system.extractors())):
            raise UnisynthError(f"START: has other extractors than `{first.name}` ({changes})")
        return dataclasses.replace(system, performers=start.performers) if start else system

    def lengths(self, frames: int | None = None) -> dict[str, int]:
        return self._run.lengths(frames or self._run.crop.frames)

    def _examples(
        self, split: str, *, seed: int, shard: Shard | None = None, frames: int | None = None
    ) -> tf.data.Dataset:
        is_mixture = isinstance(self._provider, seqio.Mixture)
        lengths = self.lengths(frames)
        cutter = cutter_for(lengths)
        undeclared = (*_UNDECLARED, *(cutter.shapes(1, Widths(1)) if cutter else ()))
        examples = self._provider.get_dataset(
            lengths,
            split=split,
            shuffle=True,
            seed=seed,
            shard_info=shard and seqio.ShardInfo(*shard),
            num_epochs=None,
            trim_output_features=False,
            **({"passthrough_features": undeclared} if is_mixture else {}),
        )
        if split == TRAIN:
            return examples
        if not cutter:
            examples = examples.map(lambda each: for_channels(each, lengths))
        # Held-out takes come in order, so a few batches would show only a few of them.
        return examples.shuffle(256, seed=seed)

    def _next(self, stream: Iterator[Batch]) -> Batch:
        """Empty at the end."""
        try:
            return next(stream, {})
        except (tf.errors.DataLossError, tf.errors.NotFoundError) as error:
            folders = [each.folder for each in self.corpora.values()]
            # TensorFlow does not say which file it was.
            suspects = [folder for folder in folders if is_incomplete(folder)] or folders
            raise UnisynthError(
                f"{' or '.join(map(str, suspects))}: is damaged; copy or prepare it again"
            ) from error

    def batches(self, shard: Shard, step: int) -> Iterator[Batch]:
        """This host's part of every batch, from the one for `step` on."""
        _open_streams.add(stream := self._batches(shard, step))
        return stream

    def _batches(self, shard: Shard, step: int) -> Generator[Batch, None, None]:
        size = self._run.crop.batch_size // shard.of
        steps_per_round = max(mels.frames_in(_ROUND_S) // (size * self._run.crop.frames), 1)
        first_round, done = divmod(step, steps_per_round)
        for number in itertools.count(first_round):
            seed = np.random.default_rng([self._run.training.seed, number, *shard]).integers(2**30)
            examples = self._examples(TRAIN, seed=int(seed), shard=shard)
            batches = examples.batch(size, drop_remainder=True).take(steps_per_round).skip(done)
            stream = batches.prefetch(4).with_options(_lean()).as_numpy_iterator()
            if not (batch := self._next(stream)):
                raise UnisynthError(
                    f"mixture: `{self._run.mixture}` has no take to train on for host "
                    f"{shard.number}; prepare more audio, or use fewer hosts"
                )
            while batch:
                yield batch
                batch = self._next(stream)
            done = 0

    def validation(self, shard: Shard) -> tf.data.Dataset:
        """The same few batches every time."""
        size = self._run.crop.batch_size // shard.of
        own = self._examples(VALIDATION, seed=0).shard(shard.of, shard.number)
        return own.batch(size, drop_remainder=True).take(VALIDATION_BATCHES)

    def previews(self) -> Batch:
        """Two segments, the same on every host, held out if any are."""
        frames = self._run.preview_frames
        examples = self._examples(
            VALIDATION if self.has_validation else TRAIN, seed=0, frames=frames
        )
        return self._next(examples.batch(2).take(1).as_numpy_iterator())
