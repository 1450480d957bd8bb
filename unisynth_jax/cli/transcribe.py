"""`unisynth transcribe`."""

import argparse
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show
from unisynth_jax.cli.options import add_output

SUMMARY = "write the notes of a recording as MIDI"


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("source", metavar="SOURCE", help="an audio file")
    add_output(command, metavar="OUT.mid", meaning="a track for each family of instruments")
    command.add_argument("--model", help="a saved transcriber's folder (default: the shipped one)")
    command.add_argument(
        "--threshold",
        type=float,
        help="how sure an onset must be, between 0 and 1; lower finds more notes (default: 0.4)",
    )


def run(options: dict[str, Any]) -> None:
    with progress_bar("Transcribing") as advance:
        notes = unisynth_jax.transcribe(**options, progress=advance)
    hits = int(notes.is_drum.sum())
    show(f"{options['output']}: {len(notes) - hits} notes, {hits} drum hits")
