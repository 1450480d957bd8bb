"""Means, intervals and tests of significance. What the data cannot give is None."""

import collections
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import stats

from unisynth_jax.evaluation.listening.design import Design
from unisynth_jax.evaluation.listening.questions import LIKERT_LABELS
from unisynth_jax.evaluation.listening.scores import Score

Results = dict[str, Any]


def _by_listener(
    listeners: Sequence[int], values: Float[np.ndarray, " scores"]
) -> tuple[Float[np.ndarray, " listeners"], Float[np.ndarray, " listeners"]]:
    """Each listener's sum and count."""
    places = np.unique(listeners, return_inverse=True)[1]
    return np.bincount(places, values), np.bincount(places)


def summarise(scores: Sequence[Score]) -> Results:
    """One listener's scores are not independent, so the 95% interval is clustered by listener.

    Where all gave as many scores, that is Student's interval for the mean of their means.
    """
    values = np.array([each.value for each in scores], float)
    sums, counts = _by_listener([each.listener for each in scores], values)
    mean, listeners, margin = float(values.mean()), len(sums), None
    # One listener, or several who agree exactly, say nothing of the spread.
    if not np.allclose(sums, mean * counts):
        squares = np.square(sums - mean * counts).sum() * listeners / (listeners - 1)
        margin = float(stats.t.ppf(0.975, listeners - 1) * np.sqrt(squares) / len(values))
    return {
        "count": len(values),
        "listeners": listeners,
        "mean": mean,
        "margin_95": margin,
        "deviation": float(values.std(ddof=1)) if len(values) > 1 else None,
        "median": float(np.median(values)),
    }


def wilcoxon_p(differences: Float[np.ndarray, " pairs"]) -> float:
    """Two-sided, without the zeros. Rounded, since 1 - 1/3 must tie with 2/3."""
    rounded = differences.round(9)
    return float(stats.wilcoxon(rounded).pvalue) if np.count_nonzero(rounded) > 1 else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()


def _compare(first: str, second: str, by_system: dict[str, list[Score]]) -> Results | None:
    """Pairs the scores that one listener gave to the two systems on one clip."""
    ours, theirs = (
        {(each.listener, each.clip): each.value for each in by_system[own] if each.rival in rivals}
        for own, rivals in ((first, (None, second)), (second, (None, first)))
    )
    if not (shared := [key for key in ours if key in theirs]):
        return None
    differences = np.array([ours[key] - theirs[key] for key in shared], float)
    sums, counts = _by_listener([listener for listener, _ in shared], differences)
    wins = int((differences > 0).sum())
    is_vote = by_system[first][0].rival is not None
    return {
        "first": first,
        "second": second,
        "pairs": len(shared),
        "difference": float(differences.mean()),
        "first_preferred": wins / len(shared),
        # With votes every rank ties, and Wilcoxon's test is the sign test, which is exact.
        "p": float(stats.binomtest(wins, len(shared)).pvalue)
        if is_vote
        else wilcoxon_p(differences),
        "p_by_listener": wilcoxon_p(sums / counts),
    }


def _grouped(scores: Sequence[Score], field: str) -> dict[str, list[Score]]:
    groups = collections.defaultdict(list)
    for score in scores:
        groups[getattr(score, field)].append(score)
    return dict(groups)


def _by_label(scores: Sequence[Score], labels: Mapping[str, str]) -> dict[str, Results]:
    groups = collections.defaultdict(list)
    for score in scores:
        groups[labels.get(score.clip, "(empty)")].append(score)
    return {label: summarise(groups[label]) for label in sorted(groups)}


def analyse(
    design: Design, scores: Sequence[Score], groupings: Mapping[str, Mapping[str, str]]
) -> dict[str, Results]:
    """By aspect, each system's summary and each pair's comparison.

    `groupings` give, under each heading, the label of each clip.
    """
    by_aspect, results = _grouped(scores, "aspect"), dict[str, Results]()
    for aspect in (each for each in design.aspects if each in by_aspect):
        by_system = _grouped(by_aspect[aspect], "system")
        systems = {name: summarise(by_system[name]) for name in design.systems if name in by_system}
        for name, summary in systems.items():
            own = by_system[name]
            if design.kind in ("similarity", "mos"):
                counts = collections.Counter(each.value for each in own)
                summary["histogram"] = [counts[1 + n] for n in range(len(LIKERT_LABELS[aspect]))]
            if design.kind == "technique":
                summary["chance"] = float(np.mean([each.chance or 0 for each in own]))
            summary["by"] = {heading: _by_label(own, each) for heading, each in groupings.items()}
        pairs = (_compare(*pair, by_system) for pair in itertools.combinations(systems, 2))
        comparisons = [each for each in pairs if each]
        for each, adjusted in zip(comparisons, holm([c["p"] for c in comparisons]), strict=True):
            each["p_holm"] = adjusted
        results[aspect] = {"systems": systems, "comparisons": comparisons}
    return results
