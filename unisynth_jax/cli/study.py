"""`unisynth study`."""

import argparse
import contextlib
import shlex
from collections.abc import Callable
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show, show_notices
from unisynth_jax.cli.evaluate import add_scorers, show_metrics

SUMMARY = "train the paper's systems on one budget, score them, and build listening tests"


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "-o", "--output", required=True, metavar="STUDY", help="a new folder, or one to resume"
    )
    command.add_argument("--speech", metavar="CORPUS", help="one performer in each subfolder")
    command.add_argument("--singing", metavar="CORPUS", help="likewise")
    command.add_argument(
        "--data-dir", metavar="DIR", help="what `prepare` wrote (default: STUDY/data)"
    )
    command.add_argument(
        "--pairs",
        action="append",
        metavar="PAIRS.tsv",
        help="conversions to test on; may be repeated (default: each corpus's held-out voices)",
    )
    command.add_argument(
        "--systems",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="of t5_voc, pad_voc, mac_voc, mac_voc_performer, t5_all, starter and shipped "
        "(default: all that the data allows)",
    )
    command.add_argument(
        "--size",
        type=str.lower,
        choices=("laptop", "paper"),
        default="laptop",
        help="of the networks and the budget; paper needs accelerators (default: laptop)",
    )
    command.add_argument(
        "--gin_file", action="append", metavar="FILE", help="follows each system's own file"
    )
    command.add_argument(
        "--gin_bindings",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an override for every system, also written --gin.NAME=VALUE",
    )
    command.add_argument(
        "--listening-clips",
        type=int,
        default=10,
        metavar="N",
        help="the most clips in a listening test; 0 builds none (default: 10)",
    )
    add_scorers(command)


def run(options: dict[str, Any]) -> None:
    show_notices()
    with contextlib.ExitStack() as stack:
        bars: dict[str, Callable[[float], None]] = {}

        def report(stage: str, done: float) -> None:
            if stage not in bars:
                stack.close()
                bars[stage] = stack.enter_context(progress_bar(stage, logged=True))
            bars[stage](done)

        findings = unisynth_jax.study(**options, progress=report)
    for name, found in findings.items():
        show(f"\n{name}")
        show_metrics(found.metrics, found.report)
        for test in found.tests:
            show(f"For listeners: unisynth listen serve {shlex.quote(str(test))}")
