"""Examples that each lie within one clip of a take, with the technique that it is sung in."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from unisynth_jax.audio import mel as mels
from unisynth_jax.data import augment, crops
from unisynth_jax.data.crops import Batch
from unisynth_jax.data.records import Field, Record, Widths, schema
from unisynth_jax.models.technique_encoder import TECHNIQUES

LABELS = {"techniques": Field(np.uint8, (None,), "The text TECHNIQUE:FRAMES/... of the excerpts")}
HEARD_FIELDS = ("mel", "f0_hz", "periodicity", "scales", "filled_bands", "techniques")
CONDITIONED_FIELDS = (*HEARD_FIELDS, "ppg", "content", "level_db", "performer")

_EQUALISER_DB = 1.5
_GAIN_DB = 2.0
# A pass over a few minutes would end, and be read again, every few steps.
_LEAST_EXAMPLES = 1024
_FRAME_AXES = {
    name: field.shape.index(None)
    for name, field in schema(Widths(1)).items()
    if None in field.shape
}


def to_and_fro(first: int, frames: int, *, length: int) -> Int[np.ndarray, " frames"]:
    """Rows that turn back at the ends, so that even a short clip fills an example."""
    turn = max(length - 1, 1)
    return np.minimum(turn - np.abs((first + np.arange(frames)) % (2 * turn) - turn), length - 1)


class _Clip(NamedTuple):
    record: Record
    start: int
    frames: int
    label: Float[np.ndarray, " techniques"]

    def cut(self, first: int, frames: int) -> Record:
        rows = self.start + to_and_fro(first, frames, length=self.frames)
        return {
            name: each.take(rows, _FRAME_AXES[name]) if name in _FRAME_AXES else each
            for name, each in self.record.items()
        }


def _clips(records: Sequence[Record]) -> Iterator[_Clip]:
    for record in records:
        start = 0
        for excerpt in record["techniques"].tobytes().decode(errors="replace").split("/"):
            technique, _, frames = excerpt.rpartition(":")
            yield _Clip(
                record, start, int(frames), np.equal(TECHNIQUES, technique).astype(np.float32)
            )
            start += int(frames)


def _heard(rng: np.random.Generator | None, record: Record, *, voices: int) -> Batch:
    """With an `rng`, in any of the take's first `voices`, through another microphone."""
    voice = 0 if rng is None else rng.integers(voices)
    mel = record["mel"][voice].astype(np.float32)
    if rng is not None:
        mel += augment.random_equalisers(rng, spread_db=np.array([[_EQUALISER_DB]]))
        mel += rng.normal(0, _GAIN_DB / mels.DB_PER_NEPER)
    return {
        "mel": mel,
        "f0_hz": record["f0_hz"] * record["scales"][voice],
        "periodicity": record["periodicity"],
        "frame_weights": np.ones(len(mel), np.float32),
        "band_weights": np.float32(np.arange(mels.BANDS) < record["filled_bands"][voice]),
    }


def _conditioned(rng: np.random.Generator | None, record: Record) -> Batch:
    """As the starter is trained, but with no reference."""
    frames = len(record["f0_hz"])
    if rng is None:
        batch = crops.tiles(record, frames)
    else:
        batch = crops.random_crops(rng, [record], crops.CropConfig(1, frames))
    return {name: np.float32(each[0]) for name, each in batch.items() if name != "performer"}


class TechniqueCrops(NamedTuple):
    """Examples have their label as `feature`. If `conditioned`, they are the starter's too.

    With `labelled`, clips in none of the techniques are passed over.
    """

    feature: str
    labelled: bool = True
    conditioned: bool = False

    @property
    def fields(self) -> tuple[str, ...]:
        return CONDITIONED_FIELDS if self.conditioned else HEARD_FIELDS

    def shapes(self, frames: int, widths: Widths) -> dict[str, tuple[int, ...]]:
        told = {"level_db": (frames,), "ppg": (frames, widths.ppg)}
        return {
            **dict.fromkeys(("f0_hz", "periodicity", "frame_weights"), (frames,)),
            "mel": (frames, mels.BANDS),
            "band_weights": (mels.BANDS,),
            self.feature: (len(TECHNIQUES),),
            **(told | {"content": (frames, widths.content)} if self.conditioned else {}),
        }

    def _used(self, records: Sequence[Record]) -> list[_Clip]:
        own = [{name: record[name] for name in self.fields} for record in records]
        return [clip for clip in _clips(own) if clip.label.any() or not self.labelled]

    def _example(self, rng: np.random.Generator | None, clip: _Clip, record: Record) -> Batch:
        label = {self.feature: clip.label}
        if self.conditioned:
            return _conditioned(rng, record) | label
        # A label is no longer sure once the pitch and the formants are scaled.
        return _heard(rng, record, voices=1 if self.labelled else len(record["scales"])) | label

    def one_pass(
        self, rng: np.random.Generator, records: Sequence[Record], frames: int
    ) -> Iterator[Batch]:
        if not (clips := self._used(records)):
            return
        lengths = np.array([clip.frames for clip in clips])
        count = max(lengths.sum() // frames, _LEAST_EXAMPLES)
        for index in rng.choice(len(clips), count, p=lengths / lengths.sum()):
            clip = clips[index]
            spare = clip.frames - frames
            first = rng.integers(spare + 1 if spare > frames // 2 else 2 * clip.frames)
            yield self._example(rng, clip, clip.cut(int(first), frames))

    def tiles(self, records: Sequence[Record], frames: int) -> Iterator[Batch]:
        for clip in self._used(records):
            for first in range(0, max(clip.frames - frames // 2, 1), frames):
                yield self._example(None, clip, clip.cut(first, frames))
