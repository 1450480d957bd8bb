"""The dysarthria paper's results: word errors by speaker and severity, and its t-SNE plots."""

import csv
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib import colormaps
from matplotlib.figure import Figure

from unisynth_jax.atomic import replacing
from unisynth_jax.evaluation.bootstrap import estimate_mean
from unisynth_jax.evaluation.spreadsheet import as_text

FORMAT_VERSION = 1
FILE_NAMES = ("metrics.json", "clips.csv", "tsne.png")
SOURCE = "source"

_MOST_POINTS = 2000
_LEAST_POINTS = 4


@dataclasses.dataclass(frozen=True)
class Scored:
    """One system on one clip. `words` is 0 without a text, and `similarity` is to the source."""

    system: str
    clip: str
    speaker: str
    group: str
    words: int
    errors: int
    heard: str
    similarity: float
    seconds: float
    rounds: int


def _figures(clips: Sequence[Scored]) -> dict[str, Any]:
    figures: dict[str, Any] = {"clips": len(clips), "words": sum(each.words for each in clips)}
    if worded := [each for each in clips if each.words]:
        wer = estimate_mean([c.errors / c.words for c in worded], [c.words for c in worded])
        figures |= {"wer": wer.value, "wer_interval": wer.interval}
    means = ("similarity", "seconds", "rounds")
    return figures | {name: float(np.mean([getattr(c, name) for c in clips])) for name in means}


def _split(clips: Sequence[Scored], field: str) -> dict[str, list[Scored]]:
    parts: dict[str, list[Scored]] = {}
    for clip in clips:
        parts.setdefault(getattr(clip, field), []).append(clip)
    return parts


def summarise(clips: Sequence[Scored]) -> dict[str, Any]:
    """Each system's figures: in all, and under `groups` and `speakers`."""
    return {
        system: _figures(own)
        | {
            f"{field}s": {name: _figures(each) for name, each in _split(own, field).items()}
            for field in ("group", "speaker")
        }
        for system, own in _split(clips, "system").items()
    }


def _tsne_figure(clips: Sequence[Scored], summaries: Float[np.ndarray, "clips channels"]) -> Figure:
    """Sources by group, in two and in three dimensions; and where each system moved them."""
    from sklearn.manifold import TSNE  # Slow to load.

    figure = Figure((16, 5), layout="constrained")
    groups, systems = (np.array([getattr(c, name) for c in clips]) for name in ("group", "system"))
    scaled = (summaries - summaries.mean(0)) / (summaries.std(0) + 1e-6)
    (sources,) = np.nonzero(systems == SOURCE)
    panels = [
        ("Sources, in two dimensions", 2, sources, groups),
        ("Sources, in three dimensions", 3, sources, groups),
        (
            "Sources and outputs",
            2,
            np.arange(len(clips)),
            np.where(systems == SOURCE, groups, systems),
        ),
    ]
    # The paper has 15 groups. Dark shades come first.
    palette = colormaps["tab20"](np.arange(20)).reshape(10, 2, 4).swapaxes(0, 1)
    names = dict.fromkeys([*groups, *systems[systems != SOURCE]])
    colours = dict(zip(names, np.resize(palette, (len(names), 4)), strict=True))
    for number, (title, dimensions, chosen, labels) in enumerate(panels, 1):
        axes = figure.add_subplot(1, 3, number, projection="3d" if dimensions == 3 else None)
        axes.set_title(title if len(chosen) >= _LEAST_POINTS else "Too few clips")
        if len(chosen) < _LEAST_POINTS:
            continue
        chosen = np.sort(np.random.default_rng(0).permutation(chosen)[:_MOST_POINTS])
        perplexity = min(30, (len(chosen) - 1) / 3)
        embedder = TSNE(dimensions, perplexity=perplexity, init="random", random_state=0)
        points, shown = embedder.fit_transform(scaled[chosen]), labels[chosen]
        drawn = {
            name: axes.scatter(*points[shown == name].T, color=colours[name], marker=marker)
            for name in dict.fromkeys(shown)
            for marker in ["o" if name in groups else "+"]
        }
        for text in axes.legend(drawn.values(), drawn, fontsize="small").get_texts():
            text.set_parse_math(False)
    return figure


def write_report(
    folder: Path, clips: Sequence[Scored], summaries: Float[np.ndarray, "clips channels"]
) -> None:
    """Summaries of no channels give no plot, and an earlier report's must not pass for one."""
    metrics, table, plot = (folder / name for name in FILE_NAMES)
    if summaries.size:
        with replacing(plot) as file:
            _tsne_figure(clips, summaries).savefig(file, dpi=100)
    else:
        plot.unlink(missing_ok=True)
    with replacing(table) as file, file.open("w", encoding="utf-8-sig", newline="") as text:
        rows = [[as_text(c) if isinstance(c, str) else c for c in vars(e).values()] for e in clips]
        csv.writer(text).writerows([list(vars(clips[0])), *rows])
    with replacing(metrics) as file:
        written = {"format_version": FORMAT_VERSION, "systems": summarise(clips)}
        file.write_text(json.dumps(written, indent=1))
