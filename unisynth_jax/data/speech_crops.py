"""Examples for the models that clarify speech: a mel, its pitch and its phones."""

from collections.abc import Iterator, Sequence

import numpy as np

from unisynth_jax.audio import mel as mels
from unisynth_jax.data import augment
from unisynth_jax.data.crops import Batch
from unisynth_jax.data.records import Record, Widths
from unisynth_jax.scores.phones import UNLABELLED

FIELDS = ("f0_hz", "mel", "ppg", "phones", "scales", "filled_bands")

_MOST_EQUALISER_DB = 4.0


def shapes(frames: int, _: Widths) -> dict[str, tuple[int, ...]]:
    return {
        **dict.fromkeys(("mel", "reference_mel"), (frames, mels.BANDS)),
        **dict.fromkeys(("f0_hz", "phone_labels", "frame_weights"), (frames,)),
        "band_weights": (mels.BANDS,),
    }


def _cut(record: Record, start: int, frames: int, voice: int = 0) -> Batch:
    """A short take is repeated. Where it has no aligned phones, its PPG's likeliest stand in."""
    total = len(record["f0_hz"])
    rows = np.arange(start, start + frames) % total
    aligned = record["phones"][rows]
    example = {
        "mel": record["mel"][voice, rows],
        "reference_mel": record["mel"][voice, (rows + total // 2) % total],
        "f0_hz": record["f0_hz"][rows] * record["scales"][voice],
        "phone_labels": np.where(aligned == UNLABELLED, record["ppg"][0, rows].argmax(1), aligned),
        "frame_weights": np.ones(frames),
        "band_weights": np.arange(mels.BANDS) < record["filled_bands"][voice],
    }
    return {name: each.astype(np.float32) for name, each in example.items()}


def tiles(records: Sequence[Record], frames: int) -> Iterator[Batch]:
    for record in records:
        for start in range(0, len(record["f0_hz"]), frames):
            yield _cut(record, start, frames)


def one_pass(rng: np.random.Generator, records: Sequence[Record], frames: int) -> Iterator[Batch]:
    """Shuffled crops that add up to the records' length, once for each of their voices."""
    counts = [-(-each["mel"].size // (mels.BANDS * frames)) for each in records]
    for index in rng.permutation(np.arange(len(records)).repeat(counts)):
        record = records[index]
        start = int(rng.integers(max(len(record["f0_hz"]) - frames, 0) + 1))
        example = _cut(record, start, frames, int(rng.integers(len(record["scales"]))))
        spread_db = rng.uniform(0, _MOST_EQUALISER_DB, (1, 1))
        curve = augment.random_equalisers(rng, spread_db=spread_db)
        yield example | {name: example[name] + curve for name in ("mel", "reference_mel")}
