"""Signals and measurements that several tests share. None of them uses the project's own code."""

from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import soxr

EXAMPLES = Path(__file__).parent.parent / "examples"
SOURCE = EXAMPLES / "source.flac"
VOICE = EXAMPLES / "voice.flac"
RATE = 22050


def load(path, rate=RATE):
    audio, own_rate = soundfile.read(path, dtype="float32")
    return soxr.resample(audio, own_rate, rate)


def vowel(f0_hz, seconds=1.0, rate=RATE, rms=0.06):
    """A sung "ah". `f0_hz` is one pitch, or points spread evenly over the time."""
    points = np.atleast_1d(f0_hz)
    curve = np.interp(
        np.linspace(0, len(points) - 1, round(seconds * rate)), range(len(points)), points
    )
    phase = 2 * np.pi * np.cumsum(curve) / rate
    audio = np.zeros(len(curve))
    for k in range(1, int(min(rate / 2, 9000) / curve.max())):
        formants = sum(1 / (1 + ((k * curve - hz) / 120) ** 2) for hz in (750, 1200, 2700))
        audio += (0.3 + formants) / k * np.sin(k * phase)
    return (audio * rms / audio.std()).astype(np.float32)


def melody(notes_hz, note_s=0.5, rate=RATE):
    return vowel(np.repeat(notes_hz, 20), len(notes_hz) * note_s, rate)


def noise(seconds, db, rate=RATE, seed=0):
    samples = np.random.default_rng(seed).standard_normal(round(seconds * rate), np.float32)
    return samples * np.float32(10 ** (db / 20))


def rms_db(audio):
    return 10 * np.log10(np.mean(np.square(audio, dtype=float), axis=0) + 1e-30)


def band_db(audio, low_hz, high_hz, rate):
    hz, power = scipy.signal.welch(audio, rate, nperseg=1024)
    return 10 * np.log10(power[(hz >= low_hz) & (hz < high_hz)].sum() + 1e-30)


def autocorrelation(audio):
    lags = scipy.signal.correlate(audio, audio)[len(audio) - 1 :]
    return lags / lags[0]


def cents(hz, reference_hz):
    return 1200 * np.log2(hz / reference_hz)
