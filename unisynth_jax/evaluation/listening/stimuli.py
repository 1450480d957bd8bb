"""Makes recordings alike in all but how they sound: loudness, length, rate and channels."""

import math
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyloudnorm
from jaxtyping import Float
from scipy import signal

from unisynth_jax.audio.decoding import open_decoder
from unisynth_jax.audio.level import amplitude
from unisynth_jax.audio.reading import Recording, read_recording
from unisynth_jax.audio.resampling import resample
from unisynth_jax.errors import UnisynthError

LOUDNESS_LUFS = -23.0
# The margin is for the peaks between samples, which the browser's resampling brings out.
PEAK_DB = -2.0
LONGEST_S = 120
ANCHOR_CUTOFF_HZ = 3500
EXCERPTS = 3

_HIGHEST_RATE_HZ = 48_000
_SILENT_PEAK_DB = -80.0
_LOUDNESS_BLOCK_S = 0.4
# A cut moves by up to a second to find a pause, so excerpts stay within the paper's 12 s.
_EXCERPT_S, _CUT_REACH_S = (3, 10), 1.0


class Stimulus(NamedTuple):
    samples: Float[np.ndarray, "samples channels"]
    rate_hz: int

    @property
    def is_silent(self) -> bool:
        return bool(np.ptp(self.samples, axis=0).max() < 2 * amplitude(_SILENT_PEAK_DB))


def _part(recording: Recording, start: int, stop: int) -> Stimulus:
    samples = recording.samples.read(start, stop)
    # Of more than two channels, nothing says which is left and which is right.
    mixed = samples if recording.channels <= 2 else samples.mean(1, keepdims=True)
    return Stimulus(mixed, recording.rate_hz)


def read_stimulus(path: Path) -> Stimulus:
    with open_decoder(path) as decoder:
        seconds = decoder.stated_seconds or 0
    if seconds > LONGEST_S or (recording := read_recording(path)).seconds > LONGEST_S:
        raise UnisynthError(f"{path}: is longer than a stimulus may be, {LONGEST_S} s; cut it")
    return _part(recording, 0, len(recording.samples))


def _pause_near(recording: Recording, place: int, reach: int) -> int:
    hop = recording.rate_hz // 20
    hops = 2 * (reach // hop)
    if not hops or place in (0, len(recording.samples)):
        return place
    start = place - hops // 2 * hop
    powers = recording.samples.read(start, start + hops * hop).reshape(hops, -1).var(1)
    return start + int(powers.argmin()) * hop + hop // 2


def draw_excerpts(
    files: Sequence[Path], rng: random.Random, read: Callable[[Path], Recording] = read_recording
) -> list[Stimulus]:
    """Up to three: from as many files if there are, and cut at pauses if not, or if long."""
    excerpts: list[Stimulus] = []
    for number, path in enumerate(rng.sample(files, len(files))):
        if not (wanted := math.ceil((EXCERPTS - len(excerpts)) / (len(files) - number))):
            break
        recording = read(path)
        shortest_s, longest_s = _EXCERPT_S
        count = max(
            math.ceil(recording.seconds / longest_s),
            min(wanted, int(recording.seconds / shortest_s)),
        )
        edges = np.linspace(0, len(recording.samples), count + 1).astype(int)
        reach = int(min(_CUT_REACH_S * recording.rate_hz, edges[1] / 5))
        for piece in rng.sample(range(count), count):
            start, stop = (_pause_near(recording, each, reach) for each in edges[piece : piece + 2])
            if wanted and not (part := _part(recording, start, stop)).is_silent:
                taper = signal.windows.tukey(stop - start, 0.02 * part.rate_hz / (stop - start))
                excerpts.append(Stimulus(part.samples * taper[:, None], part.rate_hz))
                wanted -= 1
    return excerpts


def low_passed(stimulus: Stimulus) -> Stimulus:
    """ITU-R BS.1534's low anchor: flat to 3.5 kHz, and over 50 dB down from 4 kHz. No delay."""
    width_hz = 500
    taps, beta = signal.kaiserord(60, width_hz / (stimulus.rate_hz / 2))
    kernel = signal.firwin(
        taps | 1, ANCHOR_CUTOFF_HZ + width_hz / 2, window=("kaiser", beta), fs=stimulus.rate_hz
    )
    samples = signal.oaconvolve(stimulus.samples, kernel[:, None], "same", axes=0)
    return Stimulus(samples, stimulus.rate_hz)


def _at_loudness(stimulus: Stimulus, *, rate_hz: int, channels: int) -> Stimulus:
    samples = resample(stimulus.samples, stimulus.rate_hz, rate_hz)
    samples = np.broadcast_to(samples - samples.mean(0), (len(samples), channels))
    # The meter passes over what is under -70 LUFS, and needs one whole block.
    samples = samples / (np.abs(samples).max(initial=0) + 1e-12)
    missing = max(math.ceil(_LOUDNESS_BLOCK_S * rate_hz) + 1 - len(samples), 0)
    samples = np.pad(samples, ((0, missing), (0, 0)))
    lufs = pyloudnorm.Meter(rate_hz).integrated_loudness(samples.astype(np.float64))
    gain_db = LOUDNESS_LUFS - lufs if np.isfinite(lufs) else 0
    return Stimulus(samples * np.float32(amplitude(gain_db)), rate_hz)


def matched(stimuli: Sequence[Stimulus]) -> list[Stimulus]:
    """One rate, channel count and BS.1770 loudness. If one would clip, all are turned down."""
    rate_hz = min(max(each.rate_hz for each in stimuli), _HIGHEST_RATE_HZ)
    channels = max(each.samples.shape[1] for each in stimuli)
    level = [_at_loudness(each, rate_hz=rate_hz, channels=channels) for each in stimuli]
    peak = max(np.abs(each.samples).max() for each in level)
    gain = amplitude(PEAK_DB) / max(peak, amplitude(PEAK_DB))
    return [Stimulus(each.samples * gain, rate_hz) for each in level]


def equally_long(stimuli: Sequence[Stimulus]) -> list[Stimulus]:
    longest = max((len(each.samples) for each in stimuli), default=0)
    return [
        Stimulus(np.pad(samples, ((0, longest - len(samples)), (0, 0))), rate_hz)
        for samples, rate_hz in stimuli
    ]
