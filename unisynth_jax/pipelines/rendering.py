"""The way from a recording to phrases, and from their new mel back to a recording's shape."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax.audio import gain, level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.channels import ChannelMode, Track, at_mel_rate, mono_blocks, plan_channels
from unisynth_jax.audio.phrases import Phrases
from unisynth_jax.audio.reading import Recording
from unisynth_jax.audio.resampling import resample_blocks
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.stems import peak_of
from unisynth_jax.audio.writing import holds_floats, write_audio
from unisynth_jax.features import spectra

# Called with each further share of the work that is done; the shares sum to 1.
Advance = Callable[[float], None]

SYNTHETIC_TAG = "Synthetic audio made by UniSynth"

_BLOCK_SAMPLES = 1 << 18
_BLOCK_FRAMES = 1024
_TOP_BANDS = slice(int(np.searchsorted(mels.BAND_HZ, 8000)), mels.BANDS - 1)
_MOST_AIR_GAIN = 2.0


def synthetic_comment(semitones: Sequence[float], *notes: str) -> str:
    shifts = ",".join(f"{shift:+.2f}" for shift in semitones)
    return "; ".join([SYNTHETIC_TAG, *notes, f"transpose={shifts}"])


@dataclasses.dataclass(frozen=True)
class Part:
    """One track of a recording."""

    recording: Recording
    track: Track
    audio: Spool
    phrases: Phrases

    @classmethod
    def of(cls, recording: Recording, track: Track) -> "Part":
        audio = at_mel_rate(recording, track)
        return cls(recording, track, audio, Phrases.find(audio))

    @functools.cached_property
    def mel(self) -> Spool:
        return Spool.from_blocks(spectra.mel_blocks(self.phrases.audio), (mels.BANDS,))

    def render(self, made: Spool) -> Spool:
        """Vocoded phrases at the recording's rate, times and loudness."""
        phrases, rate_hz = self.phrases, self.recording.rate_hz
        if not len(phrases):
            return Spool()
        made = Spool.from_blocks(level.without_rumble(made))
        made_db = level.frame_levels_db(made) - phrases.gains_db
        gains = gain.follow_levels(made_db, wanted_db=phrases.recorded_db)
        gains *= level.amplitude(-phrases.gains_db) * phrases.faded_edges()
        levelled = Spool.from_blocks(gain.apply(made, gains, hop=mels.HOP_SAMPLES))
        placed = phrases.restore(levelled, frames=mels.frame_count(len(self.audio)) + 1)
        body = Spool.from_blocks(resample_blocks(placed, mels.RATE_HZ, rate_hz))
        if rate_hz <= mels.RATE_HZ:
            return body
        air = gain.apply(
            self.air(), self._air_gains(levelled), hop=mels.HOP_SAMPLES * rate_hz / mels.RATE_HZ
        )
        return Spool.from_blocks(body.added_to(air))

    def air(self) -> Spool:
        """What the recording holds above the mel's range: mostly the hiss of consonants."""
        blocks = resample_blocks(
            self.audio.blocks(_BLOCK_SAMPLES), mels.RATE_HZ, self.recording.rate_hz
        )
        lows = Spool.from_blocks(-block for block in blocks)
        return Spool.from_blocks(lows.added_to(mono_blocks(self.recording, self.track)))

    def _air_gains(self, levelled: Spool) -> Float[np.ndarray, " frames"]:
        phrases = self.phrases
        ratio = air_gains(
            spectra.mel_blocks(levelled), self.mel.blocks(_BLOCK_FRAMES), phrases.gains_db
        )
        gains = np.zeros(mels.frame_count(len(self.audio)))
        inside = (phrases.places >= 0) & (phrases.places < len(gains))
        gains[phrases.places[inside]] = (ratio * phrases.faded_edges())[inside]
        return gains


def find_parts(recording: Recording, channels: ChannelMode) -> list[Part]:
    return [Part.of(recording, track) for track in plan_channels(recording, channels)]


def _top_band_sums(
    mel: Iterable[Float[np.ndarray, "_frames bands"]],
) -> Float[np.ndarray, " frames"]:
    sums = np.concatenate([np.exp(block[:, _TOP_BANDS]).sum(1) for block in mel])
    return ndimage.uniform_filter1d(sums, 3)


def air_gains(
    made: Iterable[Float[np.ndarray, "_frames bands"]],
    source: Iterable[Float[np.ndarray, "_frames bands"]],
    gains_db: Float[np.ndarray, " frames"],
) -> Float[np.ndarray, " frames"]:
    """The air rises and falls as the bands just under it did. `source` has had `gains_db`."""
    ratio = _top_band_sums(made) / _top_band_sums(source) * level.amplitude(gains_db)
    return np.minimum(ratio, _MOST_AIR_GAIN)


@dataclasses.dataclass(frozen=True)
class Rendered:
    """A result with its source's rate, length and channels, and a shift for each track."""

    source: Recording
    samples: Spool
    semitones: tuple[float, ...]

    @classmethod
    def mix(
        cls,
        source: Recording,
        tracks: Sequence[tuple[Track, Spool, float]],
        *,
        length: int | None = None,
    ) -> "Rendered":
        """`length` is for a result whose timing is new."""
        mixed, length = Spool((source.channels,)), length or len(source.samples)
        upmix = np.stack([track.upmix for track, _, _ in tracks])
        for start in range(0, length, _BLOCK_SAMPLES):
            stop = min(start + _BLOCK_SAMPLES, length)
            mixed.append(
                np.dot(np.stack([mono.read(start, stop) for _, mono, _ in tracks], 1), upmix)
            )
        return cls(source, mixed, tuple(shift for _, _, shift in tracks))

    def blocks(self, *, as_floats: bool) -> Iterator[Float[np.ndarray, "samples channels"]]:
        ceiling = gain.PEAK_CEILING
        if self.source.subtype in ("FLOAT", "DOUBLE") and as_floats:
            # A float stem may rightly go past full scale.
            peak = peak_of(self.source.samples)
            ceiling = peak if peak > 1 else ceiling
        return gain.limit_peaks(self.samples, rate_hz=self.source.rate_hz, ceiling=ceiling)

    def array(self) -> Float[np.ndarray, "samples channels"]:
        return np.concatenate(list(self.blocks(as_floats=True)))

    def write(self, path: Path) -> None:
        write_audio(
            path,
            self.blocks(as_floats=holds_floats(path)),
            rate_hz=self.source.rate_hz,
            channels=self.source.channels,
            subtype=self.source.subtype,
            comment=synthetic_comment(self.semitones),
        )
