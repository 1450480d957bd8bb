"""Sung vowels with a known vibrato, and a measure of it that uses none of the project's code."""

import numpy as np
import scipy.signal
from signals import RATE, vowel


def swinging(f0_hz=220, seconds=2.0, *, rate_hz=5.0, cents=0.0, rate=RATE):
    times_s = np.linspace(0, seconds, round(400 * seconds))
    return vowel(f0_hz * 2 ** (cents / 1200 * np.sin(2 * np.pi * rate_hz * times_s)), seconds, rate)


def measure(audio, f0_hz=220, rate=RATE):
    """The note's offset in cents, and its vibrato's rate and extent, from the phase."""
    band = scipy.signal.butter(3, [0.7 * f0_hz, 1.4 * f0_hz], "band", fs=rate, output="sos")
    phase = np.unwrap(np.angle(scipy.signal.hilbert(scipy.signal.sosfiltfilt(band, audio))))
    step = rate // 200
    hz = np.diff(phase[::step]) * rate / step / (2 * np.pi)
    cents = 1200 * np.log2(hz[60:-60] / f0_hz)
    window = np.hanning(len(cents))
    spectrum = np.abs(np.fft.rfft((cents - cents.mean()) * window, 1 << 14)) * 2 / window.sum()
    offset = np.average(cents, weights=window)
    return offset, spectrum.argmax() * rate / step / (1 << 14), spectrum.max()


def between_harmonics_db(audio, f0_hz=220, rate=RATE):
    """The share of the power that lies away from the harmonics of a steady note."""
    hz, power = scipy.signal.welch(audio[rate // 4 : -rate // 4], rate, nperseg=4096)
    away = np.abs(hz / f0_hz - np.round(hz / f0_hz)) > 0.25
    return 10 * np.log10(power[away].sum() / power.sum())
