"""What every way of clarifying begins and ends with: analysed speech, and a new timeline."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float

from unisynth_jax.audio import gain, level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.resampling import resample_blocks
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion.windows import Window
from unisynth_jax.features import spectra
from unisynth_jax.features.framing import interpolate_rows, spooled_rows_at
from unisynth_jax.features.pitch import track_pitch
from unisynth_jax.pipelines.rendering import Part

Track = Float[np.ndarray, " frames"]

_BLOCK_FRAMES = 1024
_MOST_FRAMES_FOR_BANDWIDTH = 8192


def blocks_of(frames: int) -> list[slice]:
    starts = range(0, frames, _BLOCK_FRAMES)
    return [slice(start, min(start + _BLOCK_FRAMES, frames)) for start in starts]


def envelope_spool(mel: Spool, f0_hz: Track) -> Spool:
    blocks = (spectra.envelope_of(mel.read(b.start, b.stop), f0_hz[b]) for b in blocks_of(len(mel)))
    return Spool.from_blocks(blocks, (mels.BANDS,))


def voiced_spool(envelope: Spool, f0_hz: Track) -> Spool:
    """The mel of a clear voice at this pitch."""
    blocks = (
        spectra.mel_of_envelope(envelope.read(b.start, b.stop), f0_hz[b])
        for b in blocks_of(len(envelope))
    )
    return Spool.from_blocks(blocks, (mels.BANDS,))


@dataclasses.dataclass(frozen=True)
class Speech:
    """A part's phrases, with their pitch."""

    part: Part
    f0_hz: Track

    @classmethod
    def of(cls, part: Part) -> Self:
        return cls(part, track_pitch(part.phrases.audio).f0_hz)

    def __len__(self) -> int:
        return len(self.f0_hz)

    @property
    def active(self) -> Bool[np.ndarray, " frames"]:
        return self.part.phrases.active

    @functools.cached_property
    def envelope(self) -> Spool:
        return envelope_spool(self.part.mel, self.f0_hz)

    @functools.cached_property
    def filled_bands(self) -> int:
        first = int(self.active.argmax())
        opening = Window(first, min(first + _MOST_FRAMES_FOR_BANDWIDTH, len(self)))
        return spectra.filled_bands(opening.cut(self.part.mel), opening.cut(self.active))

    def places(self, stretch: Track | float) -> Track:
        """Where each new frame lies among these, once each is `stretch` times as short.

        The margins that lie outside the recording are left out.
        """
        recorded = self.part.phrases.places
        (inside,) = np.nonzero(
            (recorded >= 0) & (recorded < mels.frame_count(len(self.part.audio)))
        )
        lengths = 1 / np.broadcast_to(stretch, len(self))[inside].astype(np.float64)
        ends = np.cumsum(lengths)
        return np.interp(np.arange(max(round(ends[-1]), 1)) + 0.5, ends - lengths / 2, inside)


class Remade(NamedTuple):
    """`places` are its frames' positions among the speech's, or None where the timing is kept."""

    mel: Spool
    f0_hz: Track
    places: Track | None


def retimed(rows: Spool, places: Track | None) -> Spool:
    if places is None:
        return rows
    blocks = (spooled_rows_at(rows, places[block]) for block in blocks_of(len(places)))
    return Spool.from_blocks(blocks, rows.row_shape)


def retimed_pitch(f0_hz: Track, places: Track | None) -> Track:
    if places is None:
        return f0_hz
    hz, voiced = interpolate_rows(np.stack([f0_hz, f0_hz > 0], 1), places).T
    return np.where(voiced >= 0.5, hz / np.maximum(voiced, 0.5), 0).astype(np.float32)


def _retimed_air(air: Spool, origins: Track, *, hop: float) -> Iterator[np.ndarray]:
    """Cross-fades between grains around each frame of `origins`. Hiss has no phase to keep."""
    edges = np.round((np.arange(-1, len(origins) + 1) + 0.5) * hop).astype(int).clip(0)
    moves = np.round((origins - np.arange(len(origins))) * hop).astype(int)
    moves = np.pad(moves, 1, mode="edge")
    for block in blocks_of(len(edges) - 1):
        grains = []
        for i in range(block.start, block.stop):
            start, stop = edges[i : i + 2]
            old, new = (air.read(start + move, stop + move) for move in moves[i : i + 2])
            grains.append(old + np.linspace(0, 1, stop - start, dtype=np.float32) * (new - old))
        yield np.concatenate(grains)


def render(speech: Speech, vocoded: Spool, places: Track | None) -> Spool:
    """At the recording's rate and loudness. Unlike `Part.render`, it lets a soft sound grow."""
    part, phrases, rate_hz = speech.part, speech.part.phrases, speech.part.recording.rate_hz
    old = np.arange(len(phrases)) if places is None else np.round(places).astype(int)
    vocoded = Spool.from_blocks(level.without_rumble(vocoded))
    levels_db = level.frame_levels_db(vocoded) - phrases.gains_db[old], phrases.recorded_db[old]
    made, wanted = (level.amplitude(2 * each.astype(np.float64)).sum() for each in levels_db)
    # Retimed phrases follow each other with no silence between them.
    edges = phrases.faded_edges() if places is None else 1
    heard = (phrases.recorded_db > level.SILENCE_DB) * edges
    gains = np.sqrt(wanted / made) * (heard * level.amplitude(-phrases.gains_db))[old]
    levelled = Spool.from_blocks(gain.apply(vocoded, gains, hop=mels.HOP_SAMPLES))
    if places is None:
        frames = mels.frame_count(len(part.audio)) + 1
        placed, origins = phrases.restore(levelled, frames=frames), np.arange(frames)
    else:
        placed, origins = levelled.blocks(_BLOCK_FRAMES * mels.HOP_SAMPLES), phrases.places[old]
    body = Spool.from_blocks(resample_blocks(placed, mels.RATE_HZ, rate_hz))
    if rate_hz <= mels.RATE_HZ:
        return body
    air = _retimed_air(part.air(), origins, hop=mels.HOP_SAMPLES * rate_hz / mels.RATE_HZ)
    return Spool.from_blocks(Spool.from_blocks(air).added_to(body.blocks(1 << 18)))
