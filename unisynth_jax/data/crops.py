"""Training batches as seeded functions of the step number, so a resumed run sees the same data."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import Conditions
from unisynth_jax.data.augment import random_equaliser
from unisynth_jax.data.records import Record
from unisynth_jax.features import phones, reference
from unisynth_jax.features.content import voice_offset

# Nearer reference frames would hand the model the very sound that it must make.
_GUARD_FRAMES = mels.frames_in(0.8)
# Most of a voice's identity and of its words lies under 4 kHz.
_BAND_WEIGHTS = np.interp(mels.BAND_HZ, [0, 1500, 4000, 8000], [1.5, 1.3, 0.8, 0.5]).astype(
    np.float32
)


@dataclasses.dataclass(frozen=True)
class CropConfig:
    batch_size: int = 32
    frames: int = 96
    content_noise: float = 0.3
    equaliser_db: float = 2.5


class Source:
    """A record with its posteriorgrams, and a reference bank for each of its voices."""

    def __init__(self, record: Record, posteriors: Callable[[np.ndarray], np.ndarray]) -> None:
        self.record = record
        content = record.content.astype(np.float32)
        self.ppg = np.stack([posteriors(view) for view in content]).astype(np.float16)
        totals = content[:, record.active].sum(1)
        self.offsets = voice_offset(totals, int(record.active.sum()))
        self.banks = [
            reference.Bank.of(
                self.conditions(slice(None), voice=voice, blend=0),
                mel=record.mel[voice],
                envelope=record.envelope[voice],
                filled_bands=record.filled_bands[voice],
                active=record.active,
            )
            for voice in range(len(record.scales))
        ]
        power = np.exp(2 * record.envelope[:, record.active].astype(np.float32)).mean(1)
        power *= mels.BAND_WIDTH_HZ
        self.power_shares = power / power.sum(1, keepdims=True)

    def conditions(self, rows: slice, *, voice: int, blend: float) -> Conditions:
        """`blend` runs from the content as recorded (0) to the content in another voice (1)."""
        record = self.record
        content = record.content[:, rows] - self.offsets[:, None]
        ppg = self.ppg[:, rows].astype(np.float32)
        return Conditions(
            f0_hz=record.f0_hz[rows] * record.scales[voice],
            periodicity=record.periodicity[rows],
            level_db=record.levels_db[rows] - level.STANDARD_DB,
            content=(1 - blend) * content[0] + blend * content[1],
            ppg=(1 - blend) * ppg[0] + blend * ppg[1],
        )


def reference_rows(rng: np.random.Generator, crop: slice, bank_frames: int) -> np.ndarray:
    frames = np.arange(bank_frames) * reference.BANK_STRIDE
    (rows,) = np.nonzero(
        (frames < crop.start - _GUARD_FRAMES) | (frames > crop.stop + _GUARD_FRAMES)
    )
    if rng.random() < 0.2:
        wanted = mels.frames_in(rng.uniform(2, 10)) // reference.BANK_STRIDE
        rows = np.roll(rows, rng.integers(len(rows)))[:wanted]
    return rows


def _wobble(rng: np.random.Generator, frames: int) -> Float[np.ndarray, " frames"]:
    knots = np.linspace(0, frames, frames // 8 + 2)
    return np.interp(np.arange(frames), knots, rng.normal(size=len(knots))).astype(np.float32)


def crop(
    rng: np.random.Generator, source: Source, average_voice: reference.Slopes, config: CropConfig
) -> dict[str, Any]:
    """One example, whose conditions differ from its mel as another voice's would."""
    record = source.record
    middle = rng.choice(np.flatnonzero(record.active))
    start = int(
        np.clip(middle - rng.integers(config.frames), 0, len(record.active) - config.frames)
    )
    rows, voice = slice(start, start + config.frames), int(rng.integers(len(record.scales)))
    given = source.conditions(rows, voice=voice, blend=float(np.clip(rng.uniform(-0.6, 1.8), 0, 1)))
    frame_weights = np.interp(given.level_db, [-40, -5], [0.3, 1]).astype(np.float32)
    channels = given.content.shape[1]
    noise = rng.standard_normal((config.frames // 4 + 1, channels), np.float32).repeat(4, 0)
    offset = 0.15 * rng.standard_normal(channels, np.float32)
    given = given._replace(
        content=given.content
        + offset
        + config.content_noise * rng.uniform(0, 2) * noise[: config.frames],
        level_db=given.level_db * rng.uniform(0.88, 1.12)
        + rng.uniform(0, 2.5) * _wobble(rng, config.frames),
        periodicity=given.periodicity + 0.07 * (rng.normal() + _wobble(rng, config.frames)),
    )
    bank = source.banks[voice]
    bank = bank.select(reference_rows(rng, rows, len(bank.keys)))
    given = reference.Profile(bank, average_voice).inform(given)
    curve = random_equaliser(rng, spread_db=config.equaliser_db * rng.uniform(0, 1.5))
    curve -= np.log(source.power_shares[voice] @ np.exp(2 * curve)) / 2
    return {
        "conditions": reference.equalised(given, curve),
        "mel": record.mel[voice, rows] + curve,
        "band_weights": _BAND_WEIGHTS * (np.arange(mels.BANDS) < record.filled_bands[voice]),
        "frame_weights": frame_weights,
    }


def voice_batches(
    sources: Sequence[Source],
    weights: Sequence[float],
    average_voice: reference.Slopes,
    config: CropConfig,
) -> Callable[[np.random.Generator], dict[str, Any]]:
    shares = np.array([len(source.record.active) for source in sources]) * np.array(weights)

    def batch(rng: np.random.Generator) -> dict[str, Any]:
        chosen = rng.choice(len(sources), config.batch_size, p=shares / shares.sum())
        examples = [crop(rng, sources[index], average_voice, config) for index in chosen]
        return jax.tree.map(lambda *rows: np.stack(rows, dtype=np.float32), *examples)

    return batch


def phone_batches(
    records: Sequence[Record], *, batch_size: int = 1024
) -> Callable[[np.random.Generator], dict[str, Any]]:
    labelled = [(record, record.phones != phones.UNLABELLED) for record in records]
    content = np.concatenate([record.content[:, rows] for record, rows in labelled], axis=1)
    labels = np.concatenate([record.phones[rows] for record, rows in labelled]).astype(np.int32)

    def batch(rng: np.random.Generator) -> dict[str, Any]:
        views, rows = rng.integers(content.shape[:2], size=(batch_size, 2)).T
        return {"content": content[views, rows].astype(np.float32), "phones": labels[rows]}

    return batch
