"""Training examples, cut from records by seeded functions that need no TensorFlow."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Annotated, Any

import numpy as np
import pydantic
from jaxtyping import Int

from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import QUIETEST_DB
from unisynth_jax.data import augment
from unisynth_jax.data.measuring import Measured
from unisynth_jax.data.records import BLOCKS, STEP, Record, roll_of
from unisynth_jax.features import reference
from unisynth_jax.scores import phones

Batch = dict[str, Any]

# These make up most of a record, and the paper's model reads neither.
WIDE = ("content", "hint")
# Most of a voice's identity and of its words lies under 4 kHz.
_BAND_WEIGHTS = np.interp(mels.BAND_HZ, [0, 1500, 4000, 8000], [1.5, 1.3, 0.8, 0.5]).astype(
    np.float32
)


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(extra="forbid"))
class CropConfig:
    """`batch_size` counts the examples of all hosts."""

    batch_size: pydantic.PositiveInt = 32
    frames: Annotated[int, pydantic.Field(ge=8)] = 96
    content_noise: pydantic.NonNegativeFloat = 0.3
    equaliser_db: pydantic.NonNegativeFloat = 2.5


def for_channels(named: dict[str, Any], channels: Collection[str]) -> dict[str, Any]:
    """Without the wide conditions that a model with these channels does not read."""
    return {name: each for name, each in named.items() if name in channels or name not in WIDE}


def _has_voice(record: Record) -> bool:
    return bool(record["f0_hz"].any())


def _cut(
    records: Sequence[Record],
    starts: Int[np.ndarray, " batch"],
    voices: Int[np.ndarray, " batch"],
    views: Int[np.ndarray, " batch"],
    frames: int,
    *,
    scored: bool,
) -> Batch:
    """A crop of each record. Past a record's end, frames have no weight."""
    first, count = records[0], len(records)
    per_frame = [name for name in ("mel", "ppg", *WIDE) if name in first]
    batch = {
        name: np.zeros((count, frames, first[name].shape[-1]), np.float32) for name in per_frame
    }
    tracks = np.zeros((4, count, frames), np.float32)
    tracks[2] = QUIETEST_DB
    batch |= zip(("f0_hz", "periodicity", "level_db", "frame_weights"), tracks, strict=True)
    per_example = []
    for i, (record, start, voice, view) in enumerate(
        zip(records, starts.tolist(), voices.tolist(), views.tolist(), strict=True)
    ):
        total = len(record["f0_hz"])
        size = min(frames, total - start)
        rows = slice(start, start + size)
        leading = {"mel": (voice,), "ppg": (view,), "content": (view,), "hint": (voice, view)}
        for name in (*per_frame, "f0_hz", "periodicity", "level_db"):
            batch[name][i, :size] = record[name][*leading.get(name, ()), rows]
        batch["frame_weights"][i, :size] = 1
        performer = record["performer"][voice, (start + size // 2) * BLOCKS // total]
        per_example.append((performer, record["scales"][voice], record["filled_bands"][voice]))
    batch["performer"], scales, filled_bands = map(np.array, zip(*per_example, strict=True))
    batch["f0_hz"] *= scales[:, None]
    batch["band_weights"] = _BAND_WEIGHTS * (np.arange(mels.BANDS) < filled_bands[:, None])
    # From 0.3 in pauses to 1 at the active level.
    batch["frame_weights"] *= np.clip(1.1 + batch["level_db"] / 50, 0.3, 1)
    for name in batch.keys() & WIDE:
        batch[name] *= STEP
    if scored:
        cuts = list(zip(records, starts.tolist(), strict=True))
        batch["roll"] = np.stack([roll_of(record, start, frames) for record, start in cuts])
        batch["voice_level_db"] = np.full((count, frames), QUIETEST_DB, np.float32)
        for row, (record, start) in zip(batch["voice_level_db"], cuts, strict=True):
            if _has_voice(record):
                own = record["voice_level_db" if "voice_level_db" in record else "level_db"]
                row[: len(own) - start] = own[start : start + frames]
    return batch


def tiles(record: Record, frames: int, *, scored: bool = False) -> Batch:
    """The recording as it is, crop after crop: what evaluation uses."""
    starts = np.arange(0, len(record["f0_hz"]), frames)
    return _cut([record] * len(starts), starts, 0 * starts, 0 * starts, frames, scored=scored)


def random_crops(
    rng: np.random.Generator, records: Sequence[Record], config: CropConfig, *, scored: bool = False
) -> Batch:
    """A crop of each record, whose conditions differ from its mel as another voice's would.

    If `scored`, it also has a `roll` and a `voice_level_db`.
    """
    count, lengths = len(records), np.array([len(record["f0_hz"]) for record in records])
    # Drawing the middle, not the start, shows a take's ends about as often as the rest.
    starts = np.clip(
        rng.integers(lengths) - config.frames // 2, 0, np.maximum(lengths - config.frames, 0)
    )
    voices = rng.integers(len(records[0]["scales"]), size=count)
    views = np.zeros(count, int)
    if (view_count := len(records[0]["ppg"])) > 1:
        views = rng.integers(1, view_count, size=count) * (rng.random(count) < 0.6)
    batch = _cut(records, starts, voices, views, config.frames, scored=scored)
    clean_db = batch["level_db"].copy()
    augment.disturb(rng, batch, content_noise=config.content_noise)
    voiceless = np.array([not _has_voice(record) for record in records])
    if scored:
        batch["voice_level_db"] += (batch["level_db"] - clean_db) * ~voiceless[:, None]
    if "power_shares" in records[0]:  # TRILL's embedding could not follow an equaliser.
        _equalise(rng, batch, records, voices, config)
    if "voice_level_db" in records[0]:
        # With no voice there is none to disguise, and a score alone gives exactly these values.
        for name in batch.keys() & {"periodicity", *WIDE}:
            batch[name][voiceless] = 0
    return batch


def _equalise(
    rng: np.random.Generator,
    batch: Batch,
    records: Sequence[Record],
    voices: Int[np.ndarray, " batch"],
    config: CropConfig,
) -> None:
    spread_db = config.equaliser_db * rng.uniform(0, 1.5, (len(records), 1))
    curves = augment.random_equalisers(rng, spread_db=spread_db)
    shares = np.array([each["power_shares"][v] for each, v in zip(records, voices, strict=True)])
    # The curve leaves the level as it is.
    curves -= np.log((shares * np.exp(2 * curves)).sum(1, keepdims=True)) / 2
    batch["mel"] += curves[:, None]
    reference.equalise(batch["performer"], curves)
    if "hint" in batch:
        reference.equalise(batch["hint"], curves[:, None])


def voice_batches(
    records: Sequence[Record], weights: Sequence[float], config: CropConfig
) -> Callable[[np.random.Generator], Batch]:
    """From records that fit in memory, each as often as its weight and its length say."""
    shares = np.array([len(record["f0_hz"]) for record in records]) * np.array(weights)

    def batch(rng: np.random.Generator) -> Batch:
        chosen = rng.choice(len(records), config.batch_size, p=shares / shares.sum())
        return random_crops(rng, [records[index] for index in chosen], config)

    return batch


def one_pass(
    rng: np.random.Generator, records: Sequence[Record], config: CropConfig, *, scored: bool = False
) -> Iterator[Batch]:
    """Shuffled crops that add up to the records' length, once for each of their voices."""
    owed = np.array([each["mel"].size / mels.BANDS / config.frames for each in records])
    counts = np.maximum(owed + rng.random(len(owed)), 1).astype(int)
    order = rng.permutation(np.arange(len(records)).repeat(counts))
    # A few thousand frames at a time stay in the processor's cache.
    for chunk in np.array_split(order, -(-len(order) // (1 + 4096 // config.frames))):
        yield random_crops(rng, [records[index] for index in chunk], config, scored=scored)


def phone_batches(
    takes: Sequence[Measured], *, batch_size: int = 1024
) -> Callable[[np.random.Generator], Batch]:
    labelled = [(take, take.phones != phones.UNLABELLED) for take in takes]
    content = np.concatenate([take.content[:, rows] for take, rows in labelled], axis=1)
    labels = np.concatenate([take.phones[rows] for take, rows in labelled]).astype(np.int32)

    def batch(rng: np.random.Generator) -> Batch:
        views, rows = rng.integers(content.shape[:2], size=(batch_size, 2)).T
        return {"content": content[views, rows].astype(np.float32), "phones": labels[rows]}

    return batch
