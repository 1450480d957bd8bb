"""The arguments of `unisynth render`, and what it shows."""

import argparse
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show
from unisynth_jax.cli.options import add_output, add_sampling, add_synthesis

SUMMARY = "play a score through the model, in the sound of a recording if one is given"


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("score", metavar="SCORE", help="a MIDI or MusicXML file")
    add_output(command, metavar="OUT", meaning="the audio file to write")
    command.add_argument(
        "--like", metavar="RECORDING", help="instrumental music whose tone, decay and room to take"
    )
    command.add_argument("--transpose", default=0, metavar="SEMITONES", help="(default: 0)")
    command.add_argument("--model", help="a T5-All model's folder (default: the shipped t5-all)")
    add_synthesis(command)
    add_sampling(command, toward="--like")


def run(options: dict[str, Any]) -> None:
    with progress_bar("Playing") as advance:
        seconds = unisynth_jax.render(**options, progress=advance)
    show(f"{options['output']}: {seconds:.1f} s")
