"""`unisynth align`."""

import argparse
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show
from unisynth_jax.cli.options import add_language, add_model, add_output

SUMMARY = "time the phones of a text or a score in a recording"


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("source", metavar="AUDIO", help="speech, or singing alone")
    words = command.add_mutually_exclusive_group(required=True)
    words.add_argument("--text", help="what is said")
    words.add_argument("--score", help="what is sung: MusicXML, MIDI with lyrics, UST or CSD")
    add_output(command, metavar="OUT.TextGrid", meaning="for Praat, or for `prepare --align`")
    add_language(command)
    add_model(command, "a saved model whose PPG is used")


def run(options: dict[str, Any]) -> None:
    with progress_bar("Aligning"):
        tiers = unisynth_jax.align(**options)
    counts = ", ".join(f"{len(intervals)} {name}" for name, intervals in tiers.items())
    show(f"{options['output']}: {counts}")
