"""The four files of an evaluation: figures, facts, a row for each clip, and the page."""

import contextlib
import csv
import dataclasses
import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from etils import epath

from unisynth_jax.atomic import replacing
from unisynth_jax.evaluation.metrics import METRICS
from unisynth_jax.evaluation.page import render_page
from unisynth_jax.evaluation.references import References
from unisynth_jax.evaluation.scoring import SHOWN_S, Scorer
from unisynth_jax.evaluation.screening import Problem
from unisynth_jax.evaluation.spreadsheet import as_text
from unisynth_jax.evaluation.summary import SystemSummary
from unisynth_jax.store.notes import write_note

FILE_NAMES = ("metrics.json", "facts.json", "clips.csv", "index.html")

_CLIP_METRICS = [name for name in METRICS if not name.endswith("_fad")]
_CLIP_FIELDS = ("shift", "shift_from", "words", "words_from", "heard", "seconds", "source_seconds")


@dataclasses.dataclass(frozen=True)
class Facts:
    """What facts.json holds. docs/evaluating.md describes each field."""

    table: str
    folders: dict[str, str]
    reference: str | None
    extractors: dict[str, str]
    embedding_channels: int
    clips_listed: int
    clips_scored: int
    clips_with_text: int
    performers_from_reference: list[str]
    systems: dict[str, SystemSummary]
    not_computed: dict[str, str]
    too_few_samples: dict[str, int]
    problems: list[Problem]
    seen_voices: dict[str, list[str] | None]
    warnings: list[str]

    def metrics(self) -> dict[str, dict[str, float]]:
        """A system that was not scored has none."""
        return {system: {} for system in self.folders} | {
            system: {metric: each.value for metric, each in summary.estimates.items()}
            for system, summary in self.systems.items()
        }


def _cell(value: str | float) -> str:
    return as_text(value) if isinstance(value, str) else f"{value:.6g}"


def _rows(facts: Facts, scorer: Scorer) -> Iterator[dict[str, Any]]:
    for system, clips in scorer.clips.items():
        for clip in clips:
            fields = {name: getattr(clip, name) for name in _CLIP_FIELDS}
            yield (
                {"system": system, "name": clip.pair.name, "status": "scored"}
                | clip.scores
                | fields
            )
    for problem in facts.problems:
        yield {"system": problem.system, "name": problem.name, "status": problem.status}


def _page(facts: Facts, scorer: Scorer, references: References) -> str:
    # Matplotlib takes most of a second to load.
    from unisynth_jax.evaluation import figures

    player, shown = functools.cache(figures.player), dict[str, dict[str, Any]]()
    for system, by_metric in scorer.worst.items():
        for metric, worst in by_metric.items():
            clips, clip = shown.setdefault(system, {}), worst.clip
            if clip.pair.name not in clips:
                voice = references.check(clip.pair)[0]
                files = {"Source": clip.pair.source, "Output": clip.output, "Target voice": voice}
                clips[clip.pair.name] = {
                    "clip": clip,
                    "worst_in": [],
                    "figure": figures.clip_figure(worst),
                    "players": {label: player(file) for label, file in files.items()},
                }
            clips[clip.pair.name]["worst_in"].append(metric)
    plots = figures.metrics_figure(facts.systems, scorer.clips)
    metrics = {name: each for name, each in METRICS.items() if name not in facts.not_computed}
    best = {
        name: min((s.estimates[name].value for s in facts.systems.values()), key=metric.badness)
        for name, metric in metrics.items()
        if len(facts.systems) > 1 and name not in facts.too_few_samples
    }
    return render_page(
        "evaluation.html",
        facts=facts,
        metrics=metrics,
        best=best,
        plots=plots,
        shown=shown,
        shown_s=SHOWN_S,
    )


def write_report(folder: Path, facts: Facts, scorer: Scorer, references: References) -> None:
    """No file appears unless all are whole."""
    page = _page(facts, scorer, references)
    with contextlib.ExitStack() as renames:
        metrics, note, table, index = (
            renames.enter_context(replacing(folder / name)) for name in FILE_NAMES
        )
        metrics.write_text(json.dumps(facts.metrics(), indent=2, allow_nan=False) + "\n")
        write_note(epath.Path(note), dataclasses.asdict(facts))
        with table.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            columns = ["system", "name", "status", *_CLIP_METRICS, *_CLIP_FIELDS]
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows({k: _cell(v) for k, v in row.items()} for row in _rows(facts, scorer))
        index.write_text(page, encoding="utf-8", errors="backslashreplace")
