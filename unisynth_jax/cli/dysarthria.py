"""`unisynth dysarthria simulate|cluster|evaluate`."""

import argparse
import os
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show, show_notices
from unisynth_jax.cli.options import add_output

SUMMARY = "simulate dysarthria, cluster its kinds, and score the ways to clarify it"


def _add_corpus(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "corpus",
        metavar="CORPUS",
        help="Saarbrücken, UASpeech or TORGO; or a folder for each speaker, and speakers.csv",
    )
    command.add_argument(
        "--per-speaker", type=int, metavar="N", help="use N clips of each speaker (default: all)"
    )


def _add_simulate(command: argparse.ArgumentParser) -> None:
    command.add_argument("sources", nargs="+", metavar="SOURCE", help="healthy speech")
    add_output(command, metavar="OUT", meaning="a file; for several sources, a folder of NAME.wav")
    command.add_argument(
        "--severity",
        type=str.lower,
        choices=("mild", "moderate", "severe"),
        default="moderate",
        help="(default: moderate)",
    )


def _add_cluster(command: argparse.ArgumentParser) -> None:
    _add_corpus(command)
    command.add_argument("--model", required=True, help="the exported run that gets the clusters")
    command.add_argument("--overwrite", action="store_true", help="replace its clusters")


def _add_evaluate(command: argparse.ArgumentParser) -> None:
    _add_corpus(command)
    command.add_argument(
        "--report", required=True, metavar="DIR", help="for the tables, the plot and the audio"
    )
    command.add_argument("--overwrite", action="store_true", help="replace an existing report")
    command.add_argument(
        "--system",
        dest="systems",
        action="append",
        type=str.lower,
        metavar="NAME",
        help="repair, stretch, duta, fuzzy, duta-no-speaker or fuzzy-no-speaker; may be repeated "
        "(default: all that have weights)",
    )
    command.add_argument("--repairer", metavar="MODEL", help="(default: the shipped one)")
    command.add_argument("--duta-vc", metavar="MODEL", help="for duta, fuzzy and the plot")


def _simulate(options: dict[str, Any]) -> None:
    with progress_bar("Simulating") as advance:

        def report(done: float, written: "unisynth_jax.Written | None") -> None:
            advance(done)
            if written:
                show(str(written.output))

        unisynth_jax.simulate_dysarthria(**options, progress=report)


def _cluster(options: dict[str, Any]) -> None:
    with progress_bar("Clustering", logged=True) as advance:
        shares = unisynth_jax.cluster_dysarthria(**options, progress=advance)
    for group, share in shares.items():
        show(f"{group}: {share:.0%} of the clips are in the normal cluster")


def _evaluate(options: dict[str, Any]) -> None:
    with progress_bar("Scoring", logged=True) as advance:
        systems = unisynth_jax.evaluate_dysarthria(**options, progress=advance)

    def columns(figures: dict[str, Any]) -> dict[str, float | None]:
        groups = {f"wer: {name}": each.get("wer") for name, each in figures["groups"].items()}
        return {**groups, "wer": figures.get("wer"), "similarity": figures["similarity"]}

    table = {system: columns(figures) for system, figures in systems.items()}
    first = max(map(len, table["source"]))
    show(" " * first + "".join(f"{system:>{len(system) + 3}}" for system in table))
    for row in table["source"]:
        cells = {
            name: "-" if own[row] is None else f"{own[row]:.3f}" for name, own in table.items()
        }
        show(f"{row:{first}}" + "".join(f"{cell:>{len(name) + 3}}" for name, cell in cells.items()))
    show(os.path.join(options["report"], "metrics.json"))


_STEPS = {
    "simulate": ("give healthy speech the symptoms of dysarthria", _add_simulate, _simulate),
    "cluster": ("fit the fuzzy clusters of the paper's model", _add_cluster, _cluster),
    "evaluate": ("score each method by speaker and severity", _add_evaluate, _evaluate),
}


def add_arguments(command: argparse.ArgumentParser) -> None:
    steps = command.add_subparsers(dest="step", required=True, metavar="|".join(_STEPS))
    for name, (summary, add, _) in _STEPS.items():
        step = steps.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        add(step)
        step.add_argument("--seed", type=int, default=0, help="(default: 0)")


def run(options: dict[str, Any]) -> None:
    show_notices()
    _STEPS[options.pop("step")][2](options)
