"""From a corpus's pools of takes to a network's own examples: `data.cutting`, wrapped for seqio."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import seqio
import tensorflow as tf
from unisynth_jax.tasks.source import read_pool, stored_fields, widths_of

from unisynth_jax.data.cutting import Cutter
from unisynth_jax.errors import UnisynthError


def cut_pools(pools: tf.data.Dataset, cutter: Cutter, frames: int) -> tf.data.Dataset:
    """Random examples of the training split, and the other splits in order.

    Sung takes are left out, since a vocoder made their audio.
    """
    (augmented,) = pools.element_spec["augmented"].shape
    widths = widths_of(pools)
    stored = {
        name: each for name, each in stored_fields(widths).items() if name in pools.element_spec
    }
    if missing := [name for name in cutter.fields if name not in stored]:
        raise UnisynthError(
            f"mixture: a corpus has no `{missing[0]}`; prepare it with --align and the starter's "
            "extractors, or give it a rate of 0"
        )
    fields = {name: stored[name] for name in (*cutter.fields, *cutter.optional) if name in stored}
    signature = {name: tf.TensorSpec(each) for name, each in cutter.shapes(frames, widths).items()}

    def generate(seed: np.ndarray, *columns: np.ndarray) -> Iterator[Any]:
        pool = read_pool(fields, columns)
        # seqio gives every task the same seeds.
        rng = np.random.default_rng(
            [*seed.view(np.uint64), *(len(r[cutter.fields[0]]) for r in pool)]
        )
        return cutter.one_pass(rng, pool, frames) if augmented else cutter.tiles(pool, frames)

    @seqio.map_over_dataset(num_seeds=1, num_parallel_calls=None)
    def arguments(pool: dict[str, tf.Tensor], seed: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return tf.stack(seed), *(tf.boolean_mask(pool[name], ~pool["sung"]) for name in fields)

    def examples(*args: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_generator(generate, args=args, output_signature=signature)

    # A host whose few takes are all sung would otherwise search them for ever.
    pools = pools.take_while(lambda pool: ~pool["is_only_pool"] | tf.reduce_any(~pool["sung"]))
    return arguments(pools).flat_map(examples)
