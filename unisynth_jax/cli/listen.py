"""`unisynth listen build|serve|report`."""

import argparse
import shlex
import sys
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show
from unisynth_jax.cli.options import add_model, add_output, add_synthesis

SUMMARY = "build, serve and report listening tests"


def _add_build(command: argparse.ArgumentParser) -> None:
    command.add_argument("pairs", metavar="PAIRS.tsv", help="name, source, voice and perhaps check")
    command.add_argument("systems", nargs="+", metavar="OUT_DIR", help="each system's NAME.wav")
    add_output(command, metavar="TEST", meaning="the test's folder; ratings are never replaced")
    command.add_argument(
        "--kind",
        type=str.lower,
        choices=("mushra", "similarity", "mos", "ab", "technique"),
        default="mushra",
        help="(default: mushra)",
    )
    command.add_argument(
        "--include",
        action="append",
        type=str.lower,
        choices=("source", "vocoded"),
        help="add the unconverted recording as a system; may be repeated",
    )
    command.add_argument("--clips", type=int, metavar="N", help="draw N of the rows (default: all)")
    command.add_argument(
        "--clips-per-listener", type=int, metavar="N", help="draw N of those for each listener"
    )
    kinds = command.add_argument_group("for one kind")
    kinds.add_argument(
        "--reference", metavar="DIR", help="mushra: the references (default: the vocoded sources)"
    )
    kinds.add_argument(
        "--anchor", metavar="DIR", help="mushra: the low anchor (default: a 3.5 kHz low-pass)"
    )
    kinds.add_argument(
        "--against",
        metavar="source|vocoded|OUT_DIR",
        help="ab: compare each system with this one alone (default: every pair)",
    )
    kinds.add_argument(
        "--ask",
        action="append",
        type=str.lower,
        choices=("naturalness", "intelligibility", "quality", "similarity"),
        help="mos and ab: what is judged; may be repeated (default: naturalness)",
    )
    kinds.add_argument(
        "--technique",
        dest="techniques",
        action="append",
        metavar="NAME",
        help="technique: one to choose among; repeat it (default: the paper's six)",
    )
    add_model(command, "a saved model whose vocoder makes the vocoded sources")
    add_synthesis(command)


def _add_serve(command: argparse.ArgumentParser) -> None:
    command.add_argument("test", metavar="TEST", help="what `listen build` wrote")
    command.add_argument(
        "--host", default="127.0.0.1", help="0.0.0.0 lets other machines in (default: 127.0.0.1)"
    )
    command.add_argument(
        "--port", type=int, default=argparse.SUPPRESS, help="0 takes a free one (default: 8750)"
    )
    command.add_argument(
        "--allow-host",
        dest="allow_hosts",
        action="append",
        metavar="NAME",
        help="another name that listeners reach this machine by; may be repeated",
    )


def _add_report(command: argparse.ArgumentParser) -> None:
    command.add_argument("test", metavar="TEST", help="a test's folder, even while it is served")
    command.add_argument("-o", "--output", "--report", metavar="DIR", help="(default: TEST/report)")
    command.add_argument("--overwrite", action="store_true", help="replace an earlier report")
    command.add_argument(
        "--by",
        action="append",
        metavar="COLUMN",
        help="also give means for each value of this column of PAIRS.tsv; may be repeated",
    )
    command.add_argument(
        "--exclude",
        action="append",
        type=int,
        metavar="LISTENER",
        help="a listener's number, such as that of your own trial run; may be repeated",
    )
    command.add_argument(
        "--finished-only", action="store_true", help="count only those who reached the end"
    )


def _build(options: dict[str, Any]) -> None:
    with progress_bar("Building") as advance:
        design = unisynth_jax.listen_build(**options, progress=advance)
    for line in design.left_out:
        print("unisynth: left out", line, file=sys.stderr)
    show(f"{options['output']}: {design.kind} test of {', '.join(design.systems)}")
    show(f"Clips: {len(design.clips)}. Pages for each listener: {design.pages_per_listener}.")
    show(f"Next: unisynth listen serve {shlex.quote(options['output'])}")


def _serve(options: dict[str, Any]) -> None:
    unisynth_jax.listen_serve(**options, ready=lambda url: show(f"Open {url} (Ctrl-C stops)"))


def _report(options: dict[str, Any]) -> None:
    from unisynth_jax.pipelines.listen import report_folder

    results = unisynth_jax.listen_report(**options)
    verdicts = [each["verdict"] for each in results["listeners"]]
    show(f"Listeners: {len(verdicts)} started, {verdicts.count('counted')} counted")
    for aspect, result in results["aspects"].items():
        for system, summary in result["systems"].items():
            margin = "" if summary["margin_95"] is None else f" +/- {summary['margin_95']:.2f}"
            show(f"{aspect}, {system}: {summary['mean']:.2f}{margin}")
    show(str(report_folder(options["test"], options["output"]) / "index.html"))


_STEPS = {
    "build": ("make a blind test from the systems' outputs", _add_build, _build),
    "serve": ("play a test to listeners in their browsers", _add_serve, _serve),
    "report": ("screen the listeners, and write tables and plots", _add_report, _report),
}


def add_arguments(command: argparse.ArgumentParser) -> None:
    steps = command.add_subparsers(dest="step", required=True, metavar="build|serve|report")
    for name, (summary, add, _) in _STEPS.items():
        add(steps.add_parser(name, help=summary, description=f"{summary.capitalize()}."))


def run(options: dict[str, Any]) -> None:
    _STEPS[options.pop("step")][2](options)
