"""Which channels to convert together, and how to put the result back.

Channels that hold one voice are never summed: the loudest stands for them all, so that opposite
polarity cannot cancel and a delay cannot comb-filter. Two channels hold different voices if their
balance swings with time (people take turns) or their harmonics differ (people sing at once).
"""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Literal

import numpy as np
from jaxtyping import Bool, Complex, Float, Float32, Int

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.decoding import BLOCK_SAMPLES
from unisynth_jax.audio.level import ACTIVE_RANGE_DB, decibels
from unisynth_jax.audio.reading import Recording
from unisynth_jax.audio.resampling import resample_blocks
from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError

ChannelMode = Literal["auto", "mix", "separate"]

_FRAMES_PER_SECOND = 10  # So a spectrum has bins of 10 Hz, fine enough for a low voice.
_LOW_BIN, _HIGH_BIN = 8, 392
_BAND_BINS = 32
_MAX_DELAY_SECONDS = 0.03
_SAMPLED_FRAMES = 192
_TINY = 1e-20

_LOUD_RANGE_DB = 12  # Frames this close to a channel's peak decide whose voice it holds.
_ABOVE_FLOOR_DB = 6
_MIN_TURN_FRAMES = 3
_RECENT_FRAMES = 3
_FADING_DB = 2
_MIN_VOICED_PEAKINESS = 0.75  # Noise has 0.52, Rayleigh's ratio of deviation to mean.
_MIN_TURN_SWING_DB = 14
_MIN_SAME_HARMONICS = 0.5
_MIN_INVERTED_CORRELATION = 0.3


@dataclasses.dataclass(frozen=True, eq=False)
class Track:
    """One mono signal to convert.

    Attributes:
        downmix: `samples @ downmix` is the signal.
        upmix: The output is the sum over tracks of `converted[:, None] * upmix`. If `converted`
            is as loud as the signal, each channel regains its own level and polarity.
    """

    downmix: Float32[np.ndarray, " channels"]
    upmix: Float32[np.ndarray, " channels"]


def plan_channels(recording: Recording, mode: ChannelMode) -> list[Track]:
    """The tracks of a recording, in channel order. There is at least one, even in silence.

    "mix" gives one track, "separate" one for each channel that is not silent, and "auto" one for
    each voice.
    """
    if mode not in ("auto", "mix", "separate"):
        raise UnisynthError(f"channels: expected auto, mix or separate, not {mode!r}")
    alone = np.eye(recording.channels, dtype=np.float32)
    if recording.channels == 1:
        return [Track(alone[0], alone[0])]
    power = _frame_power(recording)
    sounding = [int(channel) for channel in np.flatnonzero(power.any(axis=0))] or [0]
    if mode == "separate" or len(sounding) == 1:
        return [Track(alone[channel], alone[channel]) for channel in sounding]

    survey = _Survey(recording, power, sounding)
    groups = survey.group_by_voice()
    if mode == "mix":
        return [survey.track(leads=[group[0] for group in groups], members=sounding)]
    return [survey.track(leads=group[:1], members=group) for group in sorted(groups, key=min)]


def mono_blocks(recording: Recording, track: Track) -> Iterator[Float32[np.ndarray, " _samples"]]:
    """The track's signal, at the recording's rate."""
    for block in recording.samples.blocks(BLOCK_SAMPLES):
        yield np.dot(block, track.downmix)


def at_mel_rate(recording: Recording, track: Track) -> Spool:
    blocks = resample_blocks(mono_blocks(recording, track), recording.rate_hz, mels.RATE_HZ)
    audio = Spool.from_blocks(blocks)
    if not len(audio):
        audio.append(np.zeros(1))
    return audio


def whole_track(recording: Recording) -> Track:
    """Every channel counts, since an instrument may be in only one. None cancels another."""
    (track,) = plan_channels(recording, "mix")
    signs = np.sign(track.upmix)
    whole = Track(signs / np.abs(signs).sum(), track.upmix)
    # The mean of channels that differ is softer than they are.
    wanted, mean = (
        sum(float(block @ block) for block in mono_blocks(recording, each)) + _TINY
        for each in (track, whole)
    )
    return Track(whole.downmix, track.upmix * (wanted / mean) ** 0.5)


def whole_sound(recording: Recording) -> Spool:
    """Music as mono at the mel's rate."""
    return at_mel_rate(recording, whole_track(recording))


class _Survey:
    """The level of every frame, and the spectra of a bounded sample of the loud ones."""

    def __init__(
        self, recording: Recording, power: Float[np.ndarray, "frames channels"], sounding: list[int]
    ) -> None:
        self.power = power
        level_db = _decibels(power)
        # The third loudest frame, so that one click does not set the scale.
        rank = np.clip(np.count_nonzero(power, axis=0) // 3, 1, 3)
        peak_db = np.sort(level_db, axis=0)[-rank, np.arange(recording.channels)]
        floor_db = np.quantile(level_db, 0.1, axis=0)
        gate_db = np.minimum(floor_db + _ABOVE_FLOOR_DB, peak_db - _ABOVE_FLOOR_DB)
        self.active = level_db >= np.maximum(peak_db - ACTIVE_RANGE_DB, gate_db)
        loud = level_db >= np.maximum(peak_db - _LOUD_RANGE_DB, gate_db)

        frames = _sample_frames(level_db, loud, sounding)
        self.loud = loud[frames]
        before = np.maximum(frames[:, None] - np.arange(_RECENT_FRAMES + 1), 0)
        self.fading = level_db[frames] < level_db[before].max(axis=1) - _FADING_DB
        self.spectra = np.stack([_spectrum(recording, frame) for frame in frames], axis=1)

        # Room noise is steady, and it is either without harmonics or, like hum, faint.
        voiced = np.stack([_is_voiced(np.abs(spectra)) for spectra in self.spectra], axis=1)
        self.voiced = voiced & self.loud
        is_steady = peak_db < floor_db + _ABOVE_FLOOR_DB
        is_faint = peak_db < peak_db.max() - _LOUD_RANGE_DB
        self.is_noise = is_steady & (is_faint | (self.voiced.sum(0) < self.loud.sum(0) / 2))
        self.by_rank = sorted(sounding, key=lambda c: (bool(self.is_noise[c]), -peak_db[c]))

    def group_by_voice(self) -> list[list[int]]:
        """Lists of channels, each led by its loudest. Noise joins the loudest voice."""
        groups: list[list[int]] = []
        for channel in self.by_rank:
            for group in groups:
                if self.is_noise[channel] or self._same_voice(group[0], channel):
                    group.append(channel)
                    break
            else:
                groups.append([channel])
        return groups

    def track(self, *, leads: list[int], members: list[int]) -> Track:
        """A track that averages the `leads` and returns to all the `members`."""
        signs = np.zeros(self.power.shape[1])
        signs[members] = [self._polarity(leads[0], channel) for channel in members]
        downmix = np.zeros_like(signs)
        downmix[leads] = signs[leads] / len(leads)

        rms = np.sqrt(self.power[self.active[:, leads].any(axis=1)].mean(axis=0, dtype=float))
        spectra = self.spectra[leads].reshape(len(leads), -1)
        spectra = spectra / (np.linalg.norm(spectra, axis=1, keepdims=True) + _TINY)
        correlation = (spectra @ spectra.conj().T).real
        np.fill_diagonal(correlation, 1)
        parts = (downmix * rms)[leads]
        upmix = signs * rms / np.sqrt(parts @ correlation @ parts)
        return Track(downmix.astype(np.float32), upmix.astype(np.float32))

    def _same_voice(self, a: int, b: int) -> bool:
        # A knock or a breath on one microphone is not a second voice.
        if not (self.voiced[:, a].any() and self.voiced[:, b].any()):
            return True
        frames = self.voiced[:, a] | self.voiced[:, b]
        first, second = np.abs(self.spectra[[a, b]][:, frames])
        balance_db = _balance_db(first, second)
        # A channel that leads only as it fades holds reverb, not a turn.
        lead_a = _sustained_peak(balance_db[~self.fading[frames, a]])
        lead_b = _sustained_peak(-balance_db[~self.fading[frames, b]])
        return (
            lead_a + lead_b < _MIN_TURN_SWING_DB
            and _harmonic_similarity(first, second) > _MIN_SAME_HARMONICS
        )

    def _polarity(self, a: int, b: int) -> float:
        """-1 if `b` is an inverted and perhaps delayed copy of `a`, else 1."""
        first, second = self.spectra[[a, b]][:, self.loud[:, a]]
        cross = (first * second.conj()).sum(axis=0)
        # Half-whitening sharpens the peak, which would otherwise repeat with the pitch.
        scale = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0) + _TINY
        weighted = np.pad(cross / np.sqrt(scale), (_LOW_BIN, 0))
        lags = 4096
        correlation = np.fft.irfft(weighted, lags) * lags / 2 / np.sqrt(scale).sum()
        reach = round(_MAX_DELAY_SECONDS * _FRAMES_PER_SECOND * lags)
        near = correlation[np.arange(-reach, reach + 1)]
        return -1.0 if -near.min() > max(near.max(), _MIN_INVERTED_CORRELATION) else 1.0


_decibels = functools.partial(decibels, floor_db=-200)


def _frame_power(recording: Recording) -> Float32[np.ndarray, "frames channels"]:
    """The variance of each frame, which leaves out any DC offset."""
    size = recording.rate_hz // _FRAMES_PER_SECOND
    # Aliasing keeps power, so a fraction of the samples will do.
    stride = recording.rate_hz // 8_000 | 1
    per_block = max(8 * BLOCK_SAMPLES // (size * recording.channels), 1)
    powers = []
    for block in recording.samples.blocks(per_block * size):
        if len(block) % size:
            block = np.pad(block, ((0, -len(block) % size), (0, 0)), mode="edge")
        frames = block.reshape(-1, size, recording.channels)[:, ::stride]
        powers.append(np.ascontiguousarray(frames.transpose(0, 2, 1)).var(axis=2))
    return np.concatenate(powers)


def _sample_frames(
    level_db: Float[np.ndarray, "frames channels"],
    loud: Bool[np.ndarray, "frames channels"],
    sounding: list[int],
) -> Int[np.ndarray, " sampled"]:
    """A spread of each channel's loud frames, and those where it stands out most."""
    count = max(_SAMPLED_FRAMES // len(sounding), 8)
    prominence_db = level_db - level_db[:, sounding].mean(axis=1, keepdims=True)
    chosen = []
    for channel in sounding:
        frames = np.flatnonzero(loud[:, channel])
        frames = frames[np.argsort(-prominence_db[frames, channel], kind="stable")]
        # The first of these catch someone who says only a few words.
        chosen += [frames[: count // 8], frames[np.linspace(0, len(frames) - 1, count, dtype=int)]]
    return np.unique(np.concatenate(chosen))


def _spectrum(recording: Recording, frame: int) -> Complex[np.ndarray, "channels bins"]:
    size = recording.rate_hz // _FRAMES_PER_SECOND
    samples = recording.samples.read(frame * size, (frame + 1) * size).T
    spectrum = np.fft.rfft(samples * np.hanning(size).astype(np.float32), norm="forward")
    return spectrum[:, _LOW_BIN:_HIGH_BIN].astype(np.complex64)


def _bands(
    magnitude: Float[np.ndarray, "frames bins"],
) -> Float[np.ndarray, "frames bands band_bins"]:
    return magnitude.reshape(len(magnitude), -1, _BAND_BINS)


def _is_voiced(magnitude: Float[np.ndarray, "frames bins"]) -> Bool[np.ndarray, " frames"]:
    bands = _bands(magnitude)
    return bands.std(axis=2).sum(axis=1) > _MIN_VOICED_PEAKINESS * bands.mean(axis=2).sum(axis=1)


def _balance_db(
    first: Float[np.ndarray, "frames bins"], second: Float[np.ndarray, "frames bins"]
) -> Float[np.ndarray, " frames"]:
    """How much louder the first channel is in each frame, apart from any fixed gain and EQ."""
    a, b = (np.square(_bands(magnitude)).sum(axis=2) for magnitude in (first, second))
    balance_db = _decibels(a) - _decibels(b)
    weight = (a / (a.sum() + _TINY) + b / (b.sum() + _TINY)) ** 0.25 + _TINY
    # Fit the balance as a level for each frame plus a gain for each band.
    frame_db = np.zeros(len(a))
    for _ in range(4):
        band_db = np.average(balance_db - frame_db[:, None], axis=0, weights=weight)
        frame_db = np.average(balance_db - band_db, axis=1, weights=weight)
    return frame_db


def _sustained_peak(values: Float[np.ndarray, " frames"]) -> float:
    """The highest value, leaving out any too brief to be a turn."""
    return float(np.sort(values)[-_MIN_TURN_FRAMES]) if len(values) >= _MIN_TURN_FRAMES else -np.inf


def _harmonic_similarity(
    first: Float[np.ndarray, "frames bins"], second: Float[np.ndarray, "frames bins"]
) -> float:
    """The median correlation of two spectra's peaks, apart from any fixed gain and EQ."""
    a, b = (bands - bands.mean(axis=2, keepdims=True) for bands in map(_bands, (first, second)))
    gain_a, gain_b = (np.sqrt(np.square(x).mean(axis=(0, 2)))[:, None] + _TINY for x in (a, b))
    # Both get the same, flattened long-term spectrum, so that the upper harmonics count too.
    shared = gain_a**0.25 * gain_b**0.25
    a, b = a * (shared / gain_a), b * (shared / gain_b)
    scale = np.linalg.norm(a, axis=(1, 2)) * np.linalg.norm(b, axis=(1, 2)) + _TINY
    return float(np.median((a * b).sum(axis=(1, 2)) / scale))
