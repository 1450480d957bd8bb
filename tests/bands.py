"""A stereo accompaniment for tests. It uses none of the project's own code."""

import numpy as np
from signals import RATE


def band(seconds, rate=RATE, rms=0.06):
    """Plucked chords that change twice a second, each note at its own place in the image."""
    rng, times = np.random.default_rng(0), np.arange(rate // 2) / rate
    bars = []
    for root in rng.integers(48, 62, int(2 * seconds) + 1):
        bar = 0.01 * rng.standard_normal((len(times), 2))
        for step, pan in ((0, 0.2), (4, 0.5), (7, 0.9)):
            hz = 440 * 2 ** ((root + step - 69) / 12)
            note = sum(np.sin(2 * np.pi * k * hz * times) / k for k in range(1, 7))
            bar += np.outer(note * np.exp(-3 * times), [1 - pan, pan])
        bars.append(bar)
    audio = np.concatenate(bars)[: round(seconds * rate)]
    return (audio * rms / audio.std()).astype(np.float32)
