"""The report's figures. Systems run down the page, so that long names have room."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unisynth_jax.evaluation.listening.design import Aspect, Design, Kind
from unisynth_jax.evaluation.listening.questions import LIKERT_LABELS
from unisynth_jax.evaluation.listening.scores import Score
from unisynth_jax.evaluation.listening.statistics import Results
from unisynth_jax.evaluation.page import plain_label

_DARK, _LIGHT, _MARK = "#1f5fa8", "#b9d1ec", "#c77700"
_LONGEST_LABEL = 40
# Past this, the table is easier to read than a figure.
_MOST_BARS = 60
_SCALES: dict[Kind, tuple[int, int]] = {
    "mushra": (0, 100),
    "similarity": (1, 5),
    "mos": (1, 5),
    "ab": (0, 1),
    "technique": (0, 1),
}


def _label(name: str) -> str:
    return plain_label(name if len(name) <= _LONGEST_LABEL else f"…{name[-_LONGEST_LABEL:]}")


def _rows(
    names: Sequence[str], *, limits: tuple[float, float], unit: str, inches: float = 0.5
) -> tuple[Figure, Axes]:
    figure = Figure((8, 0.9 + inches * len(names)), layout="constrained")
    axes = figure.add_subplot(xlim=limits, xlabel=unit, ylim=(len(names) - 0.4, -0.6))
    axes.set_yticks(range(len(names)), [_label(name) for name in names])
    axes.grid(axis="x", alpha=0.3)
    axes.set_axisbelow(True)
    return figure, axes


def _boxes_and_violins(values: Mapping[str, list[float]], *, scale: tuple[int, int]) -> Figure:
    margin = (scale[1] - scale[0]) / 30
    figure, axes = _rows(list(values), limits=(scale[0] - margin, scale[1] + margin), unit="Rating")
    axes.set_xticks(np.linspace(*scale, 6 if scale[1] == 100 else 5))
    for row, own in enumerate(values.values()):
        if np.ptp(own):  # A density needs some spread.
            violin = axes.violinplot([own], [row], orientation="horizontal", widths=0.85)
            for name, part in violin.items():
                for shape in part if isinstance(part, list) else [part]:
                    shape.set(facecolor=_LIGHT, alpha=1, visible=name == "bodies")
    axes.boxplot(
        list(values.values()),
        positions=range(len(values)),
        orientation="horizontal",
        widths=0.25,
        manage_ticks=False,
        showmeans=True,
        medianprops={"color": _DARK, "linewidth": 2.5},
        meanprops={"marker": "D", "markerfacecolor": _MARK, "markeredgecolor": _MARK},
        flierprops={"markersize": 3},
    )
    return figure


def _histograms(systems: Mapping[str, Results], labels: Sequence[str]) -> Figure:
    figure = Figure((8, 0.8 + 1.05 * len(systems)), layout="constrained")
    panels = figure.subplots(len(systems), sharex=True, sharey=True, squeeze=False)[:, 0]
    points = range(1, len(labels) + 1)
    for axes, (name, summary) in zip(panels, systems.items(), strict=True):
        axes.bar_label(axes.bar(points, summary["histogram"], color=_LIGHT))
        axes.plot(summary["mean"], 0, "D", color=_MARK, clip_on=False, zorder=3)
        axes.set_title(_label(name), loc="left", fontsize=10)
        axes.set_yticks([])
        axes.margins(y=0.3)
    ticks = [f"{n}\n" + label.replace(" person", "\nperson") for n, label in enumerate(labels, 1)]
    panels[-1].set_xticks(points, ticks)
    return figure


def _means(rows: Sequence[tuple[str, Results]], *, kind: Kind, chance: float | None) -> Figure:
    unit = {"ab": "Share of votes", "technique": "S"}.get(kind, "Mean rating")
    figure, axes = _rows([name for name, _ in rows], limits=_SCALES[kind], unit=unit, inches=0.35)
    means, margins = ([each[key] or 0 for _, each in rows] for key in ("mean", "margin_95"))
    axes.barh(range(len(rows)), means, 0.6, xerr=margins, color=_LIGHT, ecolor=_DARK, capsize=4)
    if chance is not None:
        axes.axvline(chance, color=_MARK, linestyle="--")
    return figure


def figures_for(
    design: Design, aspect: Aspect, systems: Mapping[str, Results], scores: Sequence[Score]
) -> dict[str, Figure]:
    """By caption."""
    kind, figures, first = design.kind, {}, next(iter(systems.values()))
    chance = 0.5 if kind == "ab" else first.get("chance")
    key = "with 95% intervals." + ("" if chance is None else " The dashed line is chance.")
    if chance is not None:
        figures[f"By system, {key}"] = _means(list(systems.items()), kind=kind, chance=chance)
    else:
        values = {
            name: [each.value for each in scores if (each.aspect, each.system) == (aspect, name)]
            for name in systems
        }
        caption = "Box and violin plots. The bar is the median, and the diamond the mean."
        figures[caption] = _boxes_and_violins(values, scale=_SCALES[kind])
    if "histogram" in first:
        caption = "How often each rating was given. The diamond is the mean."
        figures[caption] = _histograms(systems, LIKERT_LABELS[aspect])
    for heading in first["by"]:
        rows = [
            (f"{name}: {label}", summary)
            for name, each in systems.items()
            for label, summary in each["by"][heading].items()
        ]
        if len(rows) <= _MOST_BARS:
            figures[f"By {heading}, {key}"] = _means(rows, kind=kind, chance=chance)
    return figures
