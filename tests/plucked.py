"""Music from a formula, which no transcriber was trained on."""

import numpy as np
from signals import RATE

from unisynth_jax.scores.notes import Notes

# A scale, a key struck twice, and two chords: onset, offset and pitch.
TUNE = Notes(
    *np.transpose(
        [(0.4 * i, 0.4 * i + 0.35, pitch) for i, pitch in enumerate([60, 62, 64, 65, 67, 67])]
        + [(2.5, 3.3, pitch) for pitch in (53, 60, 69)]
        + [(3.4, 4.2, pitch) for pitch in (48, 64, 67)]
    ),
    velocity=80,
    program=0,
    is_drum=False,
)


def pluck(notes):
    audio = np.zeros(round((notes.seconds + 0.3) * RATE))
    for onset_s, offset_s, pitch, velocity in notes.rows[:, :4]:
        times_s, partials = np.arange(round((offset_s - onset_s) * RATE)) / RATE, np.c_[1:9]
        waves = np.sin(2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * partials * times_s)
        tone = (waves * np.exp(-(1 + partials) * times_s) / partials**1.5).sum(0)
        tone *= np.minimum(np.minimum(times_s / 0.003, times_s[::-1] / 0.03), 1)
        audio[round(onset_s * RATE) :][: len(tone)] += 0.3 * (velocity / 127) ** 2 * tone
    return audio.astype(np.float32)
