"""The report's pictures and sounds, as data URIs."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.writing import write_audio
from unisynth_jax.evaluation.metrics import METRICS
from unisynth_jax.evaluation.page import data_uri, figure_uri, plain_label
from unisynth_jax.evaluation.scoring import SHOWN_S, Clip, WorstClip
from unisynth_jax.evaluation.sound import read_sound
from unisynth_jax.evaluation.summary import SystemSummary
from unisynth_jax.features.spectra import mel_of

_ACCENT, _GREY, _ORANGE = "#1f5fa8", "#9aa4b2", "#d9730d"
_COLUMNS = 3
_LABEL_LETTERS = 24
_MOST_DOTS = 300
_MEL_RANGE = (-10.0, 0.5)
_TICKS_KHZ = (0.5, 2, 8)


def metrics_figure(
    summaries: Mapping[str, SystemSummary], clips: Mapping[str, Sequence[Clip]]
) -> str:
    """A panel for each metric: each system's figure and interval, over a dot for each clip."""
    metrics = list(next(iter(summaries.values())).estimates)
    rows = -(-len(metrics) // _COLUMNS)
    figure = Figure((11, rows * (0.8 + 0.35 * len(summaries))), layout="constrained")
    panels = figure.subplots(rows, _COLUMNS, sharey=True).ravel()
    for panel, metric in zip(panels, metrics, strict=False):
        for place, (system, summary) in enumerate(summaries.items()):
            dots = [clip.scores[metric] for clip in clips[system] if metric in clip.scores]
            dots = dots[:: len(dots) // _MOST_DOTS + 1]
            jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(dots))
            panel.plot(dots, place + jitter, ".", color=_GREY, markersize=4)
            estimate = summary.estimates[metric]
            if estimate.interval:
                panel.plot(estimate.interval, [place, place], color=_ACCENT, linewidth=2.5)
            panel.plot(estimate.value, place, "o", color=_ACCENT)
        better = "higher" if METRICS[metric].higher_is_better else "lower"
        panel.set_title(f"{metric} ({better} is better)", fontsize=10)
    for panel in panels[len(metrics) :]:
        panel.remove()
    labels = [s if len(s) <= _LABEL_LETTERS else f"...{s[3 - _LABEL_LETTERS :]}" for s in summaries]
    panels[0].set_yticks(range(len(labels)), map(plain_label, labels))
    panels[0].set_ylim(len(labels) - 0.5, -0.5)
    return figure_uri(figure)


def _excerpt(file: Path) -> np.ndarray:
    audio = read_sound(file).audio
    return audio.read(0, min(len(audio), SHOWN_S * mels.RATE_HZ))


def player(file: Path) -> str:
    """The start of a recording at the standard level, in MP3 since every browser plays that."""
    samples = _excerpt(file)[:, None]
    with tempfile.TemporaryDirectory() as folder:
        path, blocks = Path(folder, "a.mp3"), [samples / max(np.abs(samples).max(), 1)]
        write_audio(path, blocks, rate_hz=mels.RATE_HZ, channels=1, subtype=None, comment="")
        return data_uri(path.read_bytes(), "audio/mpeg")


def clip_figure(worst: WorstClip) -> str:
    """The spectrograms of a source and its output, and the pitch that was wanted and made."""
    figure = Figure((11, 4.4))
    figure.subplots_adjust(left=0.07, right=0.99, bottom=0.1, top=0.99, hspace=0.1)
    *pictures, pitch = figure.subplots(3, sharex=True)
    files, longest_s = {"source": worst.clip.pair.source, "output": worst.clip.output}, 0.0
    for panel, (label, file) in zip(pictures, files.items(), strict=True):
        mel = mel_of(Spool.of(_excerpt(file)))
        seconds = len(mel) / mels.FRAME_RATE_HZ
        extent, longest_s = (0, seconds, 0, mels.BANDS), max(longest_s, seconds)
        panel.imshow(mel.T, "magma", aspect="auto", origin="lower", extent=extent, clim=_MEL_RANGE)
        bands = np.searchsorted(mels.BAND_HZ / 1000, _TICKS_KHZ)
        panel.set_yticks(bands, map(str, _TICKS_KHZ))
        panel.set_ylabel(f"{label}, kHz")
    wanted_hz = worst.source_hz * 2 ** (worst.clip.shift / 12)
    times_s = mels.centres_s(np.arange(len(wanted_hz)))
    for f0_hz, label, colour, width in (
        (wanted_hz, "shifted source", _ORANGE, 3),
        (worst.output_hz, "output", _ACCENT, 1.2),
    ):
        pitch.plot(times_s, np.where(f0_hz > 0, f0_hz, np.nan), c=colour, lw=width, label=label)
    pitch.set(xlim=(0, longest_s), xlabel="seconds", ylabel="pitch, Hz")
    pitch.legend(loc="upper right", ncols=2, fontsize=8)
    return figure_uri(figure, image_format="jpeg", dpi=100)
