"""`unisynth transcribe`."""

import argparse
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show
from unisynth_jax.cli.options import add_output

SUMMARY = "write the notes of recordings as MIDI"


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("sources", nargs="+", metavar="SOURCE", help="audio files or folders")
    add_output(
        command, metavar="OUT.mid", meaning="a file; for several sources, a folder of NAME.mid"
    )
    command.add_argument("--model", help="a saved transcriber's folder (default: the shipped one)")
    command.add_argument(
        "--threshold",
        type=float,
        help="how sure an onset must be, between 0 and 1; lower finds more notes (default: 0.45)",
    )


def run(options: dict[str, Any]) -> None:
    with progress_bar("Transcribing") as advance:

        def report(done: float, written: "unisynth_jax.Transcribed | None") -> None:
            advance(done)
            if written:
                hits = int(written.notes.is_drum.sum())
                show(f"{written.output}: {len(written.notes) - hits} notes, {hits} drum hits")

        unisynth_jax.transcribe(**options, progress=report)
