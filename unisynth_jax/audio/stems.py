"""A vocal and its accompaniment on one timeline, and their sum without touching the latter."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax.audio import gain, level
from unisynth_jax.audio.decoding import BLOCK_SAMPLES, LOSSLESS_SUBTYPES
from unisynth_jax.audio.reading import Recording
from unisynth_jax.audio.resampling import resample_blocks
from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError

# Codecs pad a file by less than this.
_MOST_PADDING_S = 0.1
_CEILING = 0.99
_DUCKING_HOP_S = 0.002

_Blocks = Iterable[Float[np.ndarray, "_samples channels"]]


def holding(recording: Recording, blocks: _Blocks) -> Recording:
    """`recording` with other samples."""
    return dataclasses.replace(recording, samples=Spool.from_blocks(blocks, (recording.channels,)))


def peak_of(audio: Spool) -> float:
    return float(max(np.abs(block).max() for block in audio.blocks(BLOCK_SAMPLES)))


def energy_of(audio: Spool) -> float:
    return sum(float(np.square(block).sum()) for block in audio.blocks(BLOCK_SAMPLES))


def check_same_length(vocal: Recording, other: Recording) -> None:
    if abs(vocal.seconds - other.seconds) > _MOST_PADDING_S:
        raise UnisynthError(
            f"{vocal.name}: lasts {vocal.seconds:.2f} s, but {other.name} lasts "
            f"{other.seconds:.2f} s; export both at the same length, from the start of the song"
        )


def fitted(blocks: _Blocks, *, rate_hz: int, like: Recording) -> Recording:
    """Audio at `rate_hz`, in the shape of `like`. Other channels go through mono."""
    samples, length = Spool((like.channels,)), len(like.samples)
    for block in resample_blocks(blocks, rate_hz, like.rate_hz):
        block = block[: length - len(samples)]
        if block.shape[1] != like.channels:
            block = block.mean(1, keepdims=True)
        samples.append(np.broadcast_to(block, (len(block), like.channels)))
    samples.append(np.zeros((length - len(samples), like.channels)))
    return dataclasses.replace(like, samples=samples)


def rest_of(mix: Spool, vocal: Spool) -> tuple[Spool, Spool]:
    """A mono mix less its vocal, and that vocal at its level there; a stem may have another."""
    spans = [(at, min(at + BLOCK_SAMPLES, len(mix))) for at in range(0, len(mix), BLOCK_SAMPLES)]
    shared = sum(float(mix.read(*span) @ vocal.read(*span)) for span in spans)
    scale = shared / (energy_of(vocal) or 1)
    part = Spool.from_blocks(scale * vocal.read(*span) for span in spans)
    return Spool.from_blocks(mix.read(*span) - part.read(*span) for span in spans), part


def _widest(*recordings: Recording) -> str | None:
    """At least 16 bits, and None if all are lossy."""
    lossless = [each.subtype for each in recordings if each.subtype]
    return max("PCM_16", *lossless, key=LOSSLESS_SUBTYPES.index) if lossless else None


@dataclasses.dataclass(frozen=True)
class Stems:
    """Two recordings of one rate, length, bit depth and number of channels."""

    vocal: Recording
    accompaniment: Recording

    @classmethod
    def matched(cls, vocal: Recording, accompaniment: Recording) -> Self:
        """The accompaniment sets the rate and length, so that its samples can stay as they are."""
        check_same_length(vocal, accompaniment)
        counts = {vocal.channels, accompaniment.channels}
        if len(counts) > 1 and counts != {1, 2}:
            raise UnisynthError(
                f"{vocal.name}: its channels ({vocal.channels}) cannot be placed among those of "
                f"{accompaniment.name} ({accompaniment.channels}); export both with the same ones"
            )
        band = dataclasses.replace(accompaniment, subtype=_widest(vocal, accompaniment))
        if band.channels < vocal.channels:
            doubled = (block.repeat(2, axis=1) for block in band.samples.blocks(BLOCK_SAMPLES))
            band = dataclasses.replace(band, samples=Spool.from_blocks(doubled, (2,)))
        voice = fitted(vocal.samples.blocks(BLOCK_SAMPLES), rate_hz=vocal.rate_hz, like=band)
        return cls(dataclasses.replace(voice, name=vocal.name), band)

    @classmethod
    def within(cls, song: Recording, vocal: Recording) -> Self:
        """In the song's shape. The accompaniment is all of the song that is not in `vocal`."""
        check_same_length(vocal, song)
        song = dataclasses.replace(song, subtype=_widest(song))
        voice = fitted(vocal.samples.blocks(BLOCK_SAMPLES), rate_hz=vocal.rate_hz, like=song)
        rest = (whole - part for whole, part in _in_step(song, voice, BLOCK_SAMPLES))
        return cls(dataclasses.replace(voice, name=vocal.name), holding(song, rest))

    def with_room(self) -> tuple[Self, float]:
        """Dips the vocal wherever the sum would clip. Also gives the decibels that it loses."""
        hop = round(self.vocal.rate_hz * _DUCKING_HOP_S)
        measured = []
        for voice, band in _in_step(self.vocal, self.accompaniment, 1024 * hop):
            # A sample that points away from the accompaniment's has the more room.
            room = np.maximum(_CEILING - np.sign(voice) * band, 0)
            allowed = np.divide(room, abs(voice), out=np.ones_like(room), where=abs(voice) > room)
            starts = np.arange(0, voice.size, hop * voice.shape[1])
            power = np.add.reduceat(voice.ravel() ** 2, starts)
            measured.append([np.minimum.reduceat(allowed.ravel(), starts), power])
        allowed, power = np.hstack(measured)
        # Wider than the smoothing by a hop each way, so no sample passes the ceiling.
        gains = ndimage.convolve1d(ndimage.minimum_filter1d(allowed, 5), [0.25, 0.5, 0.25])
        lost_db = level.decibels(power.sum()) - level.decibels(power @ gains**2)
        vocal = holding(self.vocal, gain.apply(self.vocal.samples, gains, hop=hop))
        return dataclasses.replace(self, vocal=vocal), float(lost_db)

    def rounded(self, bits: int) -> Self:
        """On the steps of an integer file, where a sum and a difference are exact."""
        steps = 2.0 ** (bits - 1)

        def on_steps(stem: Recording) -> Recording:
            blocks = stem.samples.blocks(BLOCK_SAMPLES)
            return holding(stem, (np.rint(block * steps) / steps for block in blocks))

        return type(self)(on_steps(self.vocal), on_steps(self.accompaniment))

    def mix(self) -> Iterator[Float[np.ndarray, "_samples channels"]]:
        return (a + b for a, b in _in_step(self.vocal, self.accompaniment, BLOCK_SAMPLES))


def _in_step(first: Recording, second: Recording, size: int) -> Iterator[tuple[np.ndarray, ...]]:
    return zip(first.samples.blocks(size), second.samples.blocks(size), strict=True)
