"""Crops of a take's mel with their audio, at a vocoder's level. `scored` ones have a roll."""

from collections.abc import Iterator, Sequence

import numpy as np

from unisynth_jax.audio import mel as mels
from unisynth_jax.data.crops import Batch
from unisynth_jax.data.records import Record, roll_of
from unisynth_jax.vocoders import level

# What is read of a take. None of it depends on the extractors.
FIELDS = ("audio", "mel", "filled_bands")
# A whole track gets the gain of its loudest frame, which is less than most of its takes would get.
_MOST_CUT_DB = 6.0
# Rounding moves the floor, and a band must lie on it to count as empty.
_STORED_FLOOR = np.float16(np.log(mels.FLOOR))


def shapes(frames: int) -> dict[str, tuple[int, ...]]:
    return {
        "mel": (frames, mels.BANDS),
        "audio": (frames * mels.HOP_SAMPLES,),
        "frame_weights": (frames,),
        "band_weights": (mels.BANDS,),
    }


class _Take:
    def __init__(self, record: Record, scored: bool) -> None:
        self._record, self._scored = record, scored
        self.audio, self.mel = record["audio"], record["mel"][0]
        self.gain = level.gain_for([self.mel.astype(np.float32)])
        # Even a take with no cliff has its last band as unfilled, but a vocoder must make it.
        filled = record["filled_bands"][0]
        self.bands = mels.BANDS if filled >= mels.BANDS - 1 else filled

    def crop(self, start: int, frames: int, cut_db: float = 0.0) -> Batch:
        """Past the take's end there is silence, which has no weight."""
        gain, floor = self.gain * 10 ** (-cut_db / 20), np.float32(np.log(mels.FLOOR))
        stored = self.mel[start : start + frames]
        size, hop = len(stored), mels.HOP_SAMPLES
        crop = {name: np.zeros(shape, np.float32) for name, shape in shapes(frames).items()}
        crop["mel"][:] = floor
        crop["mel"][:size] = level.amplified(np.where(stored > _STORED_FLOOR, stored, floor), gain)
        crop["audio"][: size * hop] = self.audio[start * hop : (start + size) * hop]
        crop["audio"] *= gain
        crop["frame_weights"][:size] = 1
        crop["band_weights"][: self.bands] = 1
        if self._scored:
            crop["roll"] = roll_of(self._record, start, frames)
        return crop


def tiles(records: Sequence[Record], frames: int, *, scored: bool = False) -> Iterator[Batch]:
    """The recordings, crop after crop: what evaluation uses."""
    for take in (_Take(record, scored) for record in records):
        for start in range(0, len(take.mel), frames):
            yield take.crop(start, frames)


def one_pass(
    rng: np.random.Generator, records: Sequence[Record], frames: int, *, scored: bool = False
) -> Iterator[Batch]:
    """Shuffled crops, from anywhere in the takes, that add up to their length."""
    takes = [_Take(record, scored) for record in records]
    counts = np.array([-(-len(take.mel) // frames) for take in takes], int)
    for index in rng.permutation(np.arange(len(takes)).repeat(counts)):
        take = takes[index]
        start = int(rng.integers(max(len(take.mel) - frames, 0) + 1))
        yield take.crop(start, frames, rng.uniform(0, _MOST_CUT_DB))
