"""What was sung, drawn over the pitches of its score."""

import threading
import warnings
from pathlib import Path

import numpy as np
from jaxtyping import Int
from matplotlib.figure import Figure

from unisynth_jax.audio import mel as mels
from unisynth_jax.features.melody_fit import MelodyFit

# Matplotlib shares its fonts among threads.
_drawing = threading.Lock()


def draw_fit(path: Path, fit: MelodyFit, places: Int[np.ndarray, " frames"], *, title: str) -> None:
    """`places` has each frame's number in the recording."""
    times_s = mels.centres_s(places)
    written = np.where(np.isnan(fit.sung), np.nan, fit.written)
    with _drawing, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(14, 5), layout="constrained")
        axes = figure.subplots()
        axes.plot(times_s, written, "_", color="0.75", markersize=4, label="score, as written")
        if fit.semitones:
            label = f"score, {fit.semitones:+d} semitones"
            axes.plot(times_s, written + fit.semitones, "_", color="C1", markersize=4, label=label)
        axes.plot(times_s, fit.sung, color="C0", linewidth=1.2, label="sung")
        axes.set_title(title.encode(errors="replace").decode(), parse_math=False)
        axes.set(xlabel="Time (s)", ylabel="MIDI pitch")
        figure.legend(loc="outside lower center", ncols=3)
        figure.savefig(path, dpi=90)
