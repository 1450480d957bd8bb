"""From a corpus's pools of takes to examples with audio: `data.audio_crops`, wrapped for seqio."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import seqio
import tensorflow as tf
from unisynth_jax.tasks.source import read_pool, roll_fields, widths_of

from unisynth_jax.data import audio_crops, records
from unisynth_jax.scores.roll import PACKED_CHANNELS


def crop_audio(pools: tf.data.Dataset, frames: int, *, scored: bool = False) -> tf.data.Dataset:
    """Random crops of the training split, and the other splits in order.

    Sung takes are left out, since a vocoder made their audio.
    """
    (augmented,) = pools.element_spec["augmented"].shape
    stored = records.schema(widths_of(pools)) | records.KEPT
    fields = {name: stored[name] for name in audio_crops.FIELDS}
    signature = {name: tf.TensorSpec(shape) for name, shape in audio_crops.shapes(frames).items()}
    if scored:
        fields |= roll_fields(widths_of(pools))
        signature["roll"] = tf.TensorSpec((frames, PACKED_CHANNELS))

    def generate(seed: np.ndarray, *columns: np.ndarray) -> Iterator[Any]:
        pool = read_pool(fields, columns)
        # seqio gives every task the same seeds.
        rng = np.random.default_rng([*seed.view(np.uint64), *(len(each["audio"]) for each in pool)])
        if augmented:
            return audio_crops.one_pass(rng, pool, frames, scored=scored)
        return audio_crops.tiles(pool, frames, scored=scored)

    @seqio.map_over_dataset(num_seeds=1, num_parallel_calls=None)
    def arguments(pool: dict[str, tf.Tensor], seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return tf.stack(seed), *(tf.boolean_mask(pool[name], ~pool["sung"]) for name in fields)

    def examples(*args: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_generator(generate, args=args, output_signature=signature)

    # A host whose few takes are all sung would otherwise search them for ever.
    pools = pools.take_while(lambda pool: ~(pool["is_only_pool"] & tf.reduce_all(pool["sung"])))
    return arguments(pools).flat_map(examples)
