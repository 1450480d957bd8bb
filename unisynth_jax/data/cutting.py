"""How a network that is no acoustic model gets examples of its own from prepared takes."""

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from unisynth_jax.data import audio_crops, score_crops, speech_crops
from unisynth_jax.data.crops import Batch
from unisynth_jax.data.records import Record, Widths
from unisynth_jax.data.technique_crops import TechniqueCrops
from unisynth_jax.scores.roll import PACKED_CHANNELS


class Cutter(NamedTuple):
    """Single float32 examples of some frames, with `mel`, `frame_weights` and `band_weights`.

    A take must have all of `fields`, and is also read for those of `optional` that it has.
    `one_pass` draws at random, for training, and `tiles` goes in order.
    """

    fields: tuple[str, ...]
    shapes: Callable[[int, Widths], dict[str, tuple[int, ...]]]
    one_pass: Callable[[np.random.Generator, Sequence[Record], int], Iterator[Batch]]
    tiles: Callable[[Sequence[Record], int], Iterator[Batch]]
    optional: tuple[str, ...] = ()


# By a network's `EXAMPLES`, which is also the name of one feature that only these examples have.
CUTTERS: dict[str, Cutter] = {
    "tokens": Cutter(
        score_crops.FIELDS, score_crops.shapes, score_crops.one_pass, score_crops.tiles
    ),
    "phone_labels": Cutter(
        speech_crops.FIELDS, speech_crops.shapes, speech_crops.one_pass, speech_crops.tiles
    ),
}


for _crops in (
    TechniqueCrops("technique"),
    TechniqueCrops("any_technique", labelled=False),
    TechniqueCrops("wanted_technique", conditioned=True),
):
    CUTTERS[_crops.feature] = Cutter(_crops.fields, _crops.shapes, _crops.one_pass, _crops.tiles)


def _waveforms(*, scored: bool) -> Cutter:
    def shapes(frames: int, _: Widths) -> dict[str, tuple[int, ...]]:
        return audio_crops.shapes(frames) | ({"roll": (frames, PACKED_CHANNELS)} if scored else {})

    return Cutter(
        audio_crops.FIELDS,
        shapes,
        functools.partial(audio_crops.one_pass, scored=scored),
        functools.partial(audio_crops.tiles, scored=scored),
        optional=("notes", "places") if scored else (),
    )


def cutter_for(features: Collection[str]) -> Cutter | None:
    """None if these are an acoustic model's."""
    for name in CUTTERS.keys() & features:
        return CUTTERS[name]
    return _waveforms(scored="roll" in features) if "audio" in features else None
