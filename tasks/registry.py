"""A seqio task for each prepared corpus, and mixtures of them by kind (the paper's section 4.1)."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args

import seqio
import tensorflow as tf
import tensorflow_datasets as tfds
from etils import epath
from unisynth_jax.tasks.cutting import cut_pools
from unisynth_jax.tasks.metrics import MelError
from unisynth_jax.tasks.source import OUTPUT_FEATURES, CorpusSource, crop_pools

from unisynth_jax.data import audio_crops, prepared
from unisynth_jax.data.crops import CropConfig
from unisynth_jax.data.cutting import cutter_for
from unisynth_jax.data.prepared import Kind, PreparedCorpus
from unisynth_jax.data.splits import TRAIN
from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.locations import locate

MIXTURES: dict[str, tuple[Kind, ...]] = {
    "speech": ("speech",),
    "singing": ("singing",),
    "voc": ("speech", "singing"),
    "mix": prepared.MUSIC,
    "all": get_args(Kind),
}

# A vocoder's examples have audio in place of the conditions. It is not declared, since seqio's
# evaluator wants every declared feature in every example.
_FEATURES = {
    name: dataclasses.replace(feature, required=name in audio_crops.shapes(1))
    for name, feature in OUTPUT_FEATURES.items()
}

_log = logging.getLogger(__name__)


@dataclasses.dataclass
class _Settings:
    data_dir: epath.PathLike | None = None
    rates: Mapping[str, float] = dataclasses.field(default_factory=dict)
    crop: CropConfig = dataclasses.field(default_factory=CropConfig)


_settings = _Settings()
_found_by_scan: set[str] = set()


def _data_dir() -> epath.Path:
    # The loader knows of T5X's `--tfds_data_dir`.
    chosen = _settings.data_dir or seqio.utils.LazyTfdsLoader().data_dir
    return locate(chosen or tfds.core.constants.get_default_data_dir())


@functools.cache
def _open(data_dir: epath.Path, name: str) -> PreparedCorpus:
    return PreparedCorpus.open(data_dir, name)


def _crops(pools: tf.data.Dataset, sequence_length: Mapping[str, int] | None) -> tf.data.Dataset:
    lengths = sequence_length or dict.fromkeys(OUTPUT_FEATURES, _settings.crop.frames)
    if cutter := cutter_for(lengths):
        return cut_pools(pools, cutter, lengths["mel"])
    config = dataclasses.replace(_settings.crop, frames=lengths["mel"])
    return crop_pools(pools, config, wanted=lengths.keys())


def add_corpus(
    name: str,
    *,
    corpus: str | None = None,
    data_dir: epath.PathLike | None = None,
    preprocessors: Sequence[Callable[..., tf.data.Dataset]] = (),
) -> seqio.Task:
    """Registers a prepared corpus as a task, which then joins the mixtures of its kind.

    Args:
        name: The task's name.
        corpus: The name that `prepare` was given, if it is not `name`.
        data_dir: Where the corpus is, if not in the run's data folder.
        preprocessors: More seqio preprocessors, which run on the cropped examples.
    """

    def open_corpus() -> PreparedCorpus:
        return _open(locate(data_dir) if data_dir else _data_dir(), corpus or name)

    if name in _found_by_scan:
        _found_by_scan.remove(name)
        seqio.TaskRegistry.remove(name)
    return seqio.TaskRegistry.add(
        name,
        source=CorpusSource(open_corpus),
        output_features=_FEATURES,
        preprocessors=[_crops, *preprocessors],
        metric_objs=[MelError.empty()],
        shuffle_buffer_size=None,
    )


def _corpus_tasks() -> list[seqio.Task]:
    tasks = map(seqio.TaskRegistry.get, sorted(seqio.TaskRegistry.names()))
    return [task for task in tasks if isinstance(task.source, CorpusSource)]


@functools.lru_cache(maxsize=1)
def _scan(data_dir: epath.Path) -> None:
    """Registers the corpora there that no other task reads. Tasks that stay are not replaced."""
    own = [task for task in _corpus_tasks() if task.name not in _found_by_scan]
    read, wanted = {task.source.corpus.folder for task in own}, set()
    for name in prepared.corpus_names(data_dir):
        if not (data_dir / name / prepared.TFDS_VERSION / prepared.SUMMARY_NAME).exists():
            _log.warning("%s: is left out, since `prepare` has not finished it", data_dir / name)
        elif _open(data_dir, name).folder not in read:
            wanted.add(name)
    for name in _found_by_scan - wanted:
        seqio.TaskRegistry.remove(name)
    _found_by_scan.intersection_update(wanted)
    for name in wanted - _found_by_scan:
        if name in seqio.TaskRegistry.names():
            raise UnisynthError(f"{data_dir / name}: another seqio task has this name")
        add_corpus(name)
        _found_by_scan.add(name)


class CorpusMixture(seqio.Mixture):
    """The corpora of some kinds, each as often as its hours times its rate.

    They are looked up on use, since the data folder is not known when this module is imported.
    """

    def __init__(self, name: str, kinds: tuple[Kind, ...]) -> None:
        self._name, self._kinds, self._source_info = name, kinds, None
        self._sample_fn = tf.data.Dataset.sample_from_datasets

    @property
    def rate_per_task_name(self) -> dict[str, float]:
        _scan(_data_dir())
        rates, found = _settings.rates, {}
        for task in _corpus_tasks():
            corpus = task.source.corpus
            rate = rates.get(task.name, rates.get(corpus.kind, 1))
            if corpus.kind in self._kinds and rate:
                found[task.name] = rate * sum(corpus.seconds[TRAIN].values()) / 3600
        if not found:
            raise UnisynthError(
                f"{_data_dir()}: has no corpus for the mixture `{self._name}`, which takes the "
                f"kinds {', '.join(self._kinds)}; run `unisynth prepare`"
            )
        return found

    @property
    def tasks(self) -> list[seqio.Task]:
        return [seqio.TaskRegistry.get(name) for name in self.rate_per_task_name]

    @property
    def total_rate(self) -> float:
        return sum(self.rate_per_task_name.values())

    def get_rate(self, task: seqio.Task) -> float:
        return self.rate_per_task_name.get(task.name, 0.0)

    def get_task_dataset(
        self, task: seqio.Task, output_feature_keys: Any, *arguments: Any
    ) -> tf.data.Dataset:
        """Keeps what a task's own preprocessors add. Filtering would also cost a thread a task."""
        lengths, split, use_cached, shuffle, seed, shard_info, epochs, trim, _ = arguments
        options = {"seed": seed, "shard_info": shard_info, "num_epochs": epochs}
        return task.get_dataset(
            lengths, split, use_cached, shuffle, trim_output_features=trim, **options
        )


def configure(
    data_dir: epath.PathLike | None = None,
    *,
    rates: Mapping[str, float] | None = None,
    crop: CropConfig | None = None,
) -> None:
    """Registers a task for each corpus in the data folder, and sets how all of them are drawn.

    Args:
        data_dir: By default seqio's override, or else TFDS's data folder.
        rates: Factors on how often a task, or else any task of a kind, is drawn. 0 leaves it out.
        crop: The strength of the augmentations.
    """
    _settings.data_dir, _settings.rates, _settings.crop = (
        data_dir,
        rates or {},
        crop or CropConfig(),
    )
    _open.cache_clear()
    _scan.cache_clear()
    _scan(_data_dir())
    known: list[Any] = [*get_args(Kind), *(task.name for task in _corpus_tasks())]
    if unknown := _settings.rates.keys() - known:
        raise UnisynthError(f"rates: {min(unknown)!r} is none of {', '.join(known)}")


for _name, _kinds in MIXTURES.items():
    seqio.MixtureRegistry.add_provider(_name, CorpusMixture(_name, _kinds))
# T5X sets its data folder before a gin file imports any module.
if seqio.utils.LazyTfdsLoader().data_dir:
    _scan(_data_dir())
