"""`unisynth make-corpus`."""

import argparse
import sys
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show
from unisynth_jax.cli.options import add_output

SUMMARY = "play scores with FluidSynth, as audio to train on"


def add_arguments(command: argparse.ArgumentParser) -> None:
    add_output(command, metavar="FOLDER", meaning="the corpus; other seeds and styles add to it")
    add = command.add_argument
    add(
        "--soundfont",
        action="append",
        required=True,
        metavar="FILE",
        help="a General MIDI .sf2 or .sf3; may be repeated",
    )
    add("--style", choices=("piano", "ensemble"), default="ensemble", help="(default: ensemble)")
    add("--minutes", type=float, default=0, help="how much music to generate")
    add("--scores", nargs="+", default=(), metavar="SCORE", help="MIDI or MusicXML, or folders")
    add("--vocals", metavar="FOLDER", help="unaccompanied singing, to make mixes and stems of")
    add("--plays", type=int, default=1, help="versions of each score or vocal (default: 1)")
    add("--excerpt", type=float, metavar="SECONDS", help="play only this much of each score")
    add("--seed", type=int, default=0, help="(default: 0)")


def run(options: dict[str, Any]) -> None:
    with progress_bar("Playing", logged=True) as advance:
        made = unisynth_jax.make_corpus(**options, progress=advance)
    for line in made.skipped:
        print("unisynth: skipped", line, file=sys.stderr)
    kind = f"mix --stems {made.stems}" if made.stems else "instrumental"
    minutes = made.seconds / 60
    show(f"{made.folder}: {made.pieces} pieces, {minutes:.1f} minutes; prepare with --kind {kind}")
