"""From a corpus's TFDS files to cropped examples: `data.crops`, wrapped for seqio."""

import functools
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import seqio
import tensorflow as tf
import tensorflow_datasets as tfds
from etils import epath

from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import VOCAL_ONLY, WITH_INSTRUMENTS
from unisynth_jax.data import crops, records, technique_crops
from unisynth_jax.data.prepared import PreparedCorpus
from unisynth_jax.data.splits import TRAIN
from unisynth_jax.features.reference import HINT_CHANNELS
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.roll import PACKED_CHANNELS

# Crops are shuffled among this many takes at a time.
_POOL_TAKES = 32
_FRAMING_BYTES = 16


def _shapes(frames: int, widths: records.Widths) -> dict[str, tuple[int, ...]]:
    return {
        **dict.fromkeys(("f0_hz", "periodicity", "level_db", "frame_weights"), (frames,)),
        "mel": (frames, mels.BANDS),
        "ppg": (frames, widths.ppg),
        "content": (frames, widths.content),
        "hint": (frames, HINT_CHANNELS),
        "performer": (widths.performer,),
        "band_weights": (mels.BANDS,),
        "data_type": (2,),
    }


OUTPUT_FEATURES = {
    name: seqio.ContinuousFeature(
        dtype=tf.float32, rank=len(shape), required=name not in crops.WIDE
    )
    for name, shape in _shapes(1, records.Widths(1)).items()
}


@functools.cache
def _builder(folder: epath.Path, fingerprint: str) -> tfds.core.DatasetBuilder:
    """TFDS never frees a builder, and a long run starts its stream thousands of times."""
    return tfds.builder_from_directory(folder)


def is_incomplete(folder: epath.Path) -> bool:
    """Whether the shards hold fewer bytes than TFDS wrote."""
    splits = tfds.builder_from_directory(folder).info.splits.values()
    written = sum(split.num_bytes + _FRAMING_BYTES * split.num_examples for split in splits)
    return sum(shard.stat().length for shard in folder.glob("*.tfrecord-*")) < written


def _labels(take: Mapping[str, Any]) -> dict[str, tf.Tensor]:
    """The excerpts' techniques as one more array of bytes: `technique_crops.LABELS`."""
    excerpts = take["excerpts"]
    each = excerpts["technique"] + ":" + tf.strings.as_string(excerpts["frames"])
    return {"techniques": tf.strings.reduce_join(each, separator="/")}


class CorpusSource(seqio.DataSource):
    """Gives pools of takes, each array as its bytes. It never asks TFDS's catalogue."""

    def __init__(self, open_corpus: Callable[[], PreparedCorpus]) -> None:
        super().__init__((), caching_permitted=False, performs_internal_shuffling=True)
        self._open_corpus = open_corpus

    @property
    def corpus(self) -> PreparedCorpus:
        return self._open_corpus()

    @property
    def splits(self) -> tuple[str, ...]:
        return tuple(self.corpus.seconds)

    @property
    def supports_arbitrary_sharding(self) -> bool:
        return True

    def has_technique(self, names: Sequence[str]) -> bool:
        """Whether any clip is sung in one of these."""
        only = tfds.decode.PartialDecoding({"excerpts": {"technique"}})
        takes = _builder(self.corpus.folder, self.corpus.fingerprint).as_dataset(
            TRAIN, decoders=only
        )
        found = (take["excerpts"]["technique"] for take in takes.as_numpy_iterator())
        return any(name.encode() in own for own in found for name in names)

    def list_shards(self, split: str) -> list[str]:
        return tfds.builder_from_directory(self.corpus.folder).info.splits[split].filenames

    def get_dataset(
        self,
        split: str = TRAIN,
        shuffle: bool = True,
        seed: int | None = None,
        shard_info: seqio.ShardInfo | None = None,
        **_: Any,
    ) -> tf.data.Dataset:
        builder = _builder(self.corpus.folder, self.corpus.fingerprint)
        shard, total = shard_info or seqio.ShardInfo(0, 1), builder.info.splits[split].num_examples
        first, last = (total * (shard.index + end) // shard.num_shards for end in (0, 1))
        if split == TRAIN:
            # With more hosts than takes, neighbours share one, so that none waits for ever.
            last = max(last, first + 1)
        features = builder.info.features
        wide = ("content", "ppg", "performer", "notes")
        widths = records.Widths._make(
            [features[name].shape[-1] if name in features else 0 for name in wide]
            + [features[name].shape[0] for name in ("mel", "ppg")]
        )
        names = [name for name in stored_fields(widths) if name in features]
        takes = builder.as_dataset(
            f"{split}[{first}:{last}]" if last > first else split,
            shuffle_files=shuffle,
            decoders={name: tfds.decode.SkipDecoding() for name in names},
            read_config=tfds.ReadConfig(
                shuffle_seed=seed,
                try_autocache=False,
                skip_prefetch=True,
                interleave_cycle_length=1,
                num_parallel_calls_for_interleave_files=1,
                num_parallel_calls_for_decode=None,
            ),
        ).take(last - first)
        count = max(last - first, 1)
        takes = takes.map(
            lambda take: {name: take[name] for name in (*names, "sung")} | _labels(take)
        )
        pools = takes.batch(math.ceil(count / math.ceil(count / _POOL_TAKES)))
        facts = {
            "data_type": VOCAL_ONLY
            if self.corpus.kind in ("speech", "singing")
            else WITH_INSTRUMENTS,
            # Arrays whose shapes tell the preprocessor what it cannot otherwise know in advance.
            **{f"{name}_channels": np.zeros(width) for name, width in widths._asdict().items()},
            "augmented": np.zeros(int(split == TRAIN)),
            "is_only_pool": count <= _POOL_TAKES,
        }
        return pools.map(lambda pool: pool | facts)


def widths_of(pools: tf.data.Dataset) -> records.Widths:
    return records.Widths._make(
        pools.element_spec[f"{name}_channels"].shape[0] for name in records.Widths._fields
    )


def stored_fields(widths: records.Widths) -> dict[str, records.Field]:
    """All the arrays that a take may have."""
    return records.schema(widths) | records.KEPT | records.ALIGNED | technique_crops.LABELS


def roll_fields(widths: records.Widths) -> dict[str, records.Field]:
    """What a roll is made from, in a corpus that has notes."""
    stored = stored_fields(widths)
    return {name: stored[name] for name in ("notes", "places") if widths.notes}


def read_pool(
    fields: Mapping[str, records.Field], columns: Sequence[np.ndarray]
) -> list[records.Record]:
    pool: list[records.Record] = [
        {name: field.read(raw) for (name, field), raw in zip(fields.items(), row, strict=True)}
        for row in zip(*columns, strict=True)
    ]
    for record in pool if "notes" in fields else ():
        record["notes"] = Notes.from_rows(record["notes"])
    return pool


def crop_pools(
    pools: tf.data.Dataset, config: crops.CropConfig, *, wanted: Collection[str]
) -> tf.data.Dataset:
    """Random, augmented crops of the training split, with only the `wanted` wide conditions.

    The other splits come as they are, in order, with every condition. Both have a `roll` and a
    `voice_level_db` only if `roll` is wanted.
    """
    (augmented,) = pools.element_spec["augmented"].shape
    widths = widths_of(pools)
    fields = crops.for_channels(records.schema(widths), wanted if augmented else crops.WIDE)
    shapes = crops.for_channels(_shapes(config.frames, widths), fields)
    fields.pop("notes", None)
    if scored := "roll" in wanted:
        fields |= roll_fields(widths)
        shapes |= {"roll": (config.frames, PACKED_CHANNELS), "voice_level_db": (config.frames,)}
    signature = {name: tf.TensorSpec((None, *shape)) for name, shape in shapes.items()}

    def generate(seed: np.ndarray, data_type: np.ndarray, *columns: np.ndarray) -> Iterator[Any]:
        pool = read_pool(fields, columns)
        # seqio gives every task the same seeds.
        rng = np.random.default_rng([*seed.view(np.uint64), *(len(each["f0_hz"]) for each in pool)])
        tiled = (crops.tiles(record, config.frames, scored=scored) for record in pool)
        for chunk in crops.one_pass(rng, pool, config, scored=scored) if augmented else tiled:
            yield chunk | {"data_type": np.tile(data_type, (len(chunk["mel"]), 1))}

    @seqio.map_over_dataset(num_seeds=1, num_parallel_calls=None)
    def arguments(pool: dict[str, tf.Tensor], seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return tf.stack(seed), pool["data_type"], *(pool[name] for name in fields)

    def examples(*args: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_generator(generate, args=args, output_signature=signature)

    return arguments(pools).flat_map(examples).unbatch()
