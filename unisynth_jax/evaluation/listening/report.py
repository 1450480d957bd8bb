"""A test's results: as a page, as JSON, and as a table of every rating."""

import csv
import dataclasses
import io
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.listening.database import Database, Rating
from unisynth_jax.evaluation.listening.design import DESIGN_NAME, Design
from unisynth_jax.evaluation.listening.plots import figures_for
from unisynth_jax.evaluation.listening.questions import TITLES
from unisynth_jax.evaluation.listening.scores import (
    LEAST_REFERENCE_RATING,
    Standing,
    is_counted,
    scores_of,
    screen,
)
from unisynth_jax.evaluation.listening.statistics import Results, analyse
from unisynth_jax.evaluation.page import figure_uri, render_page
from unisynth_jax.evaluation.pair_table import folded
from unisynth_jax.evaluation.spreadsheet import as_text

FORMAT_VERSION = 1
FILE_NAMES = ("index.html", "results.json", "ratings.csv")
_HEADINGS = "listener page clip aspect system rival target candidate value counted given_utc"


def _groupings(design: Design, by: Sequence[str], folder: Path) -> dict[str, dict[str, str]]:
    """Each clip's label, under each heading that the report groups by."""
    targets = {each.clip: each.technique for each in design.trials if each.technique}
    groupings = {"target technique": targets} if targets else {}
    known = design.labels | groupings
    for heading in map(folded, by):
        if heading not in known:
            raise UnisynthError(
                f"{folder}: its table had no column {heading!r} to group by "
                f"(there is: {', '.join(known) or 'none'})"
            )
        groupings[heading] = known[heading]
    return groupings


def _rows(
    design: Design, ratings: Sequence[Rating], standings: Mapping[int, Standing]
) -> Iterator[tuple[object, ...]]:
    for each in ratings:
        trial = design.trials[each.trial]
        rivals = [name for name in trial.stimuli if name != each.stimulus and design.kind == "ab"]
        system, candidate = (trial.system, each.stimulus) if trial.system else (each.stimulus, "")
        yield (
            *(each.listener, each.page + 1, trial.clip, each.aspect),
            *(system, "".join(rivals), trial.technique, candidate),
            *(each.value, int(is_counted(each, standings)), each.given_utc),
        )


def make_report(
    folder: Path, *, by: Sequence[str], exclude: Collection[int], finished_only: bool
) -> tuple[Results, dict[str, bytes]]:
    """The results, and the content of each of `FILE_NAMES`."""
    design = Design.read(folder)
    with Database(folder, design.id).transaction() as records:
        pages_done, ratings = records.pages_done(), records.ratings()
    asked = {(n, name) for n, trial in enumerate(design.trials) for name in trial.stimuli}
    if any((each.trial, each.stimulus) not in asked for each in ratings):
        raise UnisynthError(f"{folder / DESIGN_NAME}: was changed after ratings were given")
    if unknown := sorted(set(exclude) - set(pages_done)):
        raise UnisynthError(f"{folder}: has no listener {unknown[0]} to exclude")
    standings = screen(design, pages_done, ratings, exclude=exclude, finished_only=finished_only)
    scores = list(scores_of(design, [each for each in ratings if is_counted(each, standings)]))
    aspects = analyse(design, scores, _groupings(design, by, folder))
    results: Results = {
        "format_version": FORMAT_VERSION,
        "kind": design.kind,
        "clips": design.clips,
        "left_out": list(design.left_out),
        "pages_per_listener": design.pages_per_listener,
        "listeners": [dataclasses.asdict(each) for each in standings.values()],
        "aspects": aspects,
    }
    figures = {}
    for aspect in (each for each in design.aspects if each in aspects):
        drawn = figures_for(design, aspect, aspects[aspect]["systems"], scores)
        figures[aspect] = {caption: figure_uri(figure) for caption, figure in drawn.items()}
    page = render_page(
        "listening.html",
        title=TITLES[design.kind],
        figures=figures,
        least_reference_rating=LEAST_REFERENCE_RATING,
        **results,
    )
    table = io.StringIO()
    rows = [_HEADINGS.split(), *_rows(design, ratings, standings)]
    # Every text is quoted, for the spreadsheets that also split at semicolons.
    csv.writer(table, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    # Without its mark, Excel misreads UTF-8.
    contents = (
        page.encode(),
        json.dumps(results, indent=1, allow_nan=False).encode(),
        table.getvalue().encode("utf-8-sig"),
    )
    return results, dict(zip(FILE_NAMES, contents, strict=True))
