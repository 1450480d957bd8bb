"""Measures singing with Praat, and classifies it. It uses none of the project's code."""

import itertools

import numpy as np
import parselmouth
import scipy.signal
import soxr
from parselmouth.praat import call
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

RATE_HZ = 16000
STEP_S = 0.01
WINDOW = 50
_RATES_HZ = np.arange(4, 8.01, 0.05)
_EDGES_HZ = (50, 700, 1500, 2500, 4000, 7500)


def _solvers():
    times = (np.arange(WINDOW) - WINDOW / 2) * STEP_S
    angles = 2 * np.pi * _RATES_HZ[:, None] * times
    bases = np.stack(np.broadcast_arrays(np.sin(angles), np.cos(angles), 1, times), -1)
    return bases, np.linalg.pinv(bases)


_BASES, _SOLVERS = _solvers()


class Measured:
    """`cents` is NaN where unvoiced. Each half-second is fitted with a sinusoid on a line."""

    def __init__(self, audio, rate_hz):
        self.audio = soxr.resample(audio.astype(float), rate_hz, RATE_HZ)
        self.sound = parselmouth.Sound(self.audio, RATE_HZ)
        self.pitch = self.sound.to_pitch(STEP_S, 70, 1100)
        f0_hz = self.pitch.selected_array["frequency"]
        self.cents = 1200 * np.log2(np.where(f0_hz > 0, f0_hz, np.nan) / 440)
        self.windows = np.lib.stride_tricks.sliding_window_view(self.cents, WINDOW)[::5]
        fits = _SOLVERS @ self.windows.T
        errors = (_BASES @ fits - self.windows.T).std(1)
        best, each = np.nan_to_num(errors).argmin(0), np.arange(len(self.windows))
        self.rate_hz, self.error = _RATES_HZ[best], errors[best, each]
        self.extent = np.hypot(fits[best, 0, each], fits[best, 1, each])
        # One note: the fit holds, and its line is near level.
        self.on_a_note = (self.error < 25) & (np.abs(fits[best, 3, each]) < 150)
        self.has_vibrato = self.on_a_note & (self.extent > 30) & (self.error < 0.35 * self.extent)

    def hnr_db(self):
        values = self.sound.to_harmonicity_ac(0.02, 70, 0.1, 4.5).values[0]
        return values[values > -20].mean()

    def traits(self):
        voiced = self.cents[np.isfinite(self.cents)]
        f0_hz = 440 * 2 ** (np.median(voiced) / 1200) if len(voiced) else 70
        speeds = np.abs(np.diff(voiced)) if len(voiced) > 2 else np.zeros(2)
        pulses = call([self.sound, self.pitch], "To PointProcess (cc)")
        limits = 0, 0, 0.0001, 0.02, 1.3
        jitter = call(pulses, "Get jitter (rap)", *limits)
        shimmer = call([self.sound, pulses], "Get shimmer (apq3)", *limits, 1.6)
        hz, _, power = scipy.signal.spectrogram(self.audio, RATE_HZ, "hann", 640, detrend=False)
        power /= power.sum(0) + 1e-20
        bands = list(itertools.pairwise(_EDGES_HZ))
        bands += [(0.75 * f0_hz, 1.4 * f0_hz), (1.6 * f0_hz, 2.4 * f0_hz)]
        levels = [np.log(power[(hz >= a) & (hz < b)].sum(0) + 1e-7).mean() for a, b in bands]
        spectrum = np.log(power + 1e-10)
        flatness = [
            (spectrum[rows].mean(0) - np.log(np.exp(spectrum[rows]).mean(0))).mean()
            for rows in ((hz >= a) & (hz < b) for a, b in ((50, 1500), (1500, 4000)))
        ]
        small = np.nan_to_num([jitter, shimmer], nan=0.1)
        motion = [
            np.median(speeds) + 1,
            np.percentile(speeds, 25) + 1,
            (speeds > 150).mean() + 0.01,
        ]
        motion += [np.median(np.nan_to_num(self.extent)) + 10]
        share = len(voiced) / len(self.cents)
        return [*np.log([f0_hz, *small, *motion]), share, self.hnr_db(), *levels, *flatness]


def fit_classifier(traits, techniques):
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.5)).fit(traits, techniques)


def fit_forest(traits, techniques):
    """A second opinion, which gains nothing from a trait that is overdone."""
    return ExtraTreesClassifier(150, min_samples_leaf=2, random_state=0).fit(traits, techniques)
