"""`unisynth evaluate`."""

import argparse
import os
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show, show_notices

SUMMARY = "score systems' outputs, and write a report"


def add_scorers(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--embedding",
        metavar="wav2vec2-early|trill|TRILL_FOLDER",
        help="for FAD (default: wav2vec2-early)",
    )
    command.add_argument(
        "--pitch",
        metavar="swift|crepe-CAPACITY|CREPE_WEIGHTS_FILE",
        help="CAPACITY is tiny, small, medium, large or full (default: swift)",
    )
    command.add_argument(
        "--ppg",
        metavar="HUB_NAME|FOLDER",
        help="a wav2vec2 CTC model (default: facebook/wav2vec2-base-960h)",
    )


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "pairs",
        metavar="PAIRS.tsv",
        help="columns name, source and voice; optionally check, target, text and performer",
    )
    command.add_argument(
        "outputs", nargs="+", metavar="OUT_DIR", help="each system's folder of NAME.wav"
    )
    command.add_argument(
        "--report", required=True, metavar="DIR", help="for index.html, metrics.json and clips.csv"
    )
    command.add_argument("--overwrite", action="store_true", help="replace an existing report")
    command.add_argument(
        "--reference", metavar="FOLDER", help="real recordings for FAD (default: the table's)"
    )
    add_scorers(command)
    command.add_argument(
        "--model",
        action="append",
        help="list the test voices that this saved model trained on; may be repeated "
        "(default: the starter)",
    )


def run(options: dict[str, Any]) -> None:
    show_notices()
    with progress_bar("Scoring", logged=True) as advance:
        metrics = unisynth_jax.evaluate(**options, progress=advance)
    show_metrics(metrics, options["report"])


def show_metrics(metrics: dict[str, dict[str, float]], report: str | os.PathLike[str]) -> None:
    widths = {name: max(len(name), 6) + 2 for scores in metrics.values() for name in scores}
    first = max(map(len, [*metrics, "system"]))
    show(f"{'system':{first}}" + "".join(f"{name:>{width}}" for name, width in widths.items()))
    for system, scores in metrics.items():
        cells = "".join(f"{value:{widths[name]}.3f}" for name, value in scores.items())
        show(f"{system:{first}}{cells or '  not scored'}")
    show(os.path.join(report, "index.html"))
