"""The TFDS dataset of a corpus's takes, written by one machine or by Apache Beam's workers."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, get_args

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from etils import epath
from tensorflow_datasets.core import registered, shuffle

from unisynth_jax.data.prepared import TFDS_VERSION, Kind
from unisynth_jax.data.records import ALIGNED, KEPT, Widths, schema
from unisynth_jax.data.splits import Bundle
from unisynth_jax.data.workshop import Workshop
from unisynth_jax.errors import UnisynthError

# Readers shuffle whole shards, so a shard holds only a few takes.
_SHARD_BYTES = 32 << 20


def _features(widths: Widths, *, aligned: bool) -> tfds.features.FeaturesDict:
    arrays = {
        name: tfds.features.Tensor(shape=shape, dtype=dtype, encoding="bytes", doc=doc)
        for name, (dtype, shape, doc) in (
            schema(widths) | KEPT | (ALIGNED if aligned else {})
        ).items()
    }
    excerpt = dict.fromkeys(("path", "text", "technique"), np.str_)
    labels = {
        "performer_name": np.str_,
        "kind": tfds.features.ClassLabel(names=get_args(Kind)),
        "sung": tfds.features.Scalar(np.bool_, doc="Whether it is speech that was made into song"),
        "excerpts": tfds.features.Sequence(excerpt | {"frames": np.int32, "share": np.float32}),
    }
    if widths.notes:
        doc = "Whether its notes come from the transcriber"
        labels["model_labelled"] = tfds.features.Scalar(np.bool_, doc=doc)
    return tfds.features.FeaturesDict(arrays | labels)


with registered.skip_registration():

    class _Builder(tfds.core.GeneratorBasedBuilder):
        """Takes of about 20 s, each with its audio, labels, mels and conditions."""

        VERSION = tfds.core.Version(TFDS_VERSION)

        def __init__(
            self,
            name: str,
            splits: Mapping[str, Any],
            *,
            data_dir: epath.Path,
            features: tfds.features.FeaturesDict,
            add_notes: Callable[[epath.Path], None],
        ) -> None:
            self.name, self._splits = name, splits
            self._features, self._add_notes = features, add_notes
            super().__init__(data_dir=data_dir)

        def _info(self) -> tfds.core.DatasetInfo:
            return tfds.core.DatasetInfo(
                builder=self, description=self.__doc__, features=self._features
            )

        def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
            return {split: self._generate_examples(split) for split in self._splits}

        def _generate_examples(self, split: str) -> Any:
            return self._splits[split]

        def _download_and_prepare(self, dl_manager: Any, download_config: Any) -> None:
            super()._download_and_prepare(dl_manager, download_config)
            # TFDS renames this folder last, so the notes appear with the data.
            self._add_notes(self.data_path)


def _in_turn(workshop: Workshop, bundles: Sequence[Bundle]) -> Iterator[Any]:
    for bundle in bundles:
        yield from workshop.examples(bundle)


def _on_beam(workshop: Workshop, bundles: Sequence[Bundle]) -> Any:
    import apache_beam as beam

    return beam.Create(bundles) | beam.FlatMap(workshop.examples)


def beam_options(options: Mapping[str, str]) -> Any:
    try:
        from apache_beam.options.pipeline_options import PipelineOptions
    except ImportError as error:
        raise UnisynthError("beam: install the `beam` extra of unisynth-jax") from error
    # Under this name Beam would first download its Prism runner from GitHub.
    if options.get("runner", "direct").lower() in ("direct", "directrunner"):
        options = {**options, "runner": "FnApiRunner"}
    return PipelineOptions([f"--{name}={value}" for name, value in options.items()])


def write_dataset(
    name: str,
    workshop: Workshop,
    splits: Mapping[str, Sequence[Bundle]],
    *,
    data_dir: epath.Path,
    widths: Widths,
    add_notes: Callable[[epath.Path], None],
    beam: Any = None,
) -> None:
    """No split may be empty. With `beam` options, its workers analyse what is not done yet."""
    generate = functools.partial(_on_beam if beam else _in_turn, workshop)
    config = tfds.download.DownloadConfig(
        try_download_gcs=False,
        beam_options=beam,
        min_shard_size=_SHARD_BYTES,
        max_shard_size=_SHARD_BYTES,
    )
    tfds.disable_progress_bar()
    assign = tfds.core.utils.temporary_assignment
    with (
        assign(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True),
        # Otherwise TFDS sorts the first gigabyte in memory.
        assign(shuffle, "MAX_MEM_BUFFER_SIZE", _SHARD_BYTES),
        # It would say that it downloads something.
        contextlib.redirect_stdout(None),
    ):
        builder = _Builder(
            name,
            {split: generate(bundles) for split, bundles in splits.items()},
            data_dir=data_dir,
            features=_features(widths, aligned=workshop.align),
            add_notes=add_notes,
        )
        try:
            builder.download_and_prepare(download_dir=workshop.folder, download_config=config)
        except (OSError, RuntimeError, tf.errors.OpError) as error:
            cause = (
                error.__cause__ or error.__context__ if isinstance(error, RuntimeError) else error
            )
            if not isinstance(cause, OSError | tf.errors.OpError | UnisynthError):
                raise
            raise UnisynthError(
                f"{builder.data_dir}: cannot be written ({cause}); the analysis is kept"
            ) from error
