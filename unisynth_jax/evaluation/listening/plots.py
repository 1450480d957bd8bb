"""The report's figures. Systems run down the page, so that long names have room."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unisynth_jax.evaluation.listening.design import Aspect, Design
from unisynth_jax.evaluation.listening.questions import LIKERT_LABELS
from unisynth_jax.evaluation.listening.scores import Score
from unisynth_jax.evaluation.listening.statistics import Results
from unisynth_jax.evaluation.page import plain_label

_DARK, _LIGHT, _MARK = "#1f5fa8", "#b9d1ec", "#c77700"
_LONGEST_LABEL = 40


def _label(name: str) -> str:
    return plain_label(name if len(name) <= _LONGEST_LABEL else f"…{name[-_LONGEST_LABEL:]}")


def _rows(names: Sequence[str], *, limits: tuple[float, float], unit: str) -> tuple[Figure, Axes]:
    figure = Figure((8, 0.9 + 0.5 * len(names)), layout="constrained")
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
        axes.axvline(summary["mean"], color=_MARK)
        axes.set_title(_label(name), loc="left", fontsize=10)
        axes.set_yticks([])
        axes.margins(y=0.3)
    ticks = [f"{n}\n" + label.replace(" person", "\nperson") for n, label in enumerate(labels, 1)]
    panels[-1].set_xticks(points, ticks)
    return figure


def _bars(rows: Mapping[str, Results], *, unit: str, chance: float) -> Figure:
    figure, axes = _rows(list(rows), limits=(0, 1), unit=unit)
    means, margins = ([each[key] or 0 for each in rows.values()] for key in ("mean", "margin_95"))
    axes.barh(range(len(rows)), means, 0.6, xerr=margins, color=_LIGHT, ecolor=_DARK, capsize=4)
    axes.axvline(chance, color=_MARK, linestyle="--")
    return figure


def figures_for(
    design: Design, aspect: Aspect, systems: Mapping[str, Results], scores: Sequence[Score]
) -> dict[str, Figure]:
    """By caption."""
    key = "with 95% intervals. The dashed line is chance."
    if design.kind == "ab":
        return {f"Share of votes won, {key}": _bars(systems, unit="Share of votes", chance=0.5)}
    if design.kind == "technique":
        chance = float(np.mean([each["chance"] for each in systems.values()]))
        by_target = {
            f"{name}: {target}": summary
            for name, each in systems.items()
            for target, summary in each["techniques"].items()
        }
        return {
            f"S by system, {key}": _bars(systems, unit="S", chance=chance),
            f"S by target technique, {key}": _bars(by_target, unit="S", chance=chance),
        }
    values = {
        name: [each.value for each in scores if (each.aspect, each.system) == (aspect, name)]
        for name in systems
    }
    figures = {
        "Box and violin plots. The bar is the median, and the diamond the mean.": (
            _boxes_and_violins(values, scale=(0, 100) if design.kind == "mushra" else (1, 5))
        )
    }
    if design.kind != "mushra":
        caption = "How often each rating was given. The line is the mean."
        figures[caption] = _histograms(systems, LIKERT_LABELS[aspect])
    return figures
