"""`unisynth cover`."""

import argparse
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show, show_notices
from unisynth_jax.cli.options import (
    add_channels,
    add_model,
    add_output,
    add_sampling,
    add_synthesis,
    add_voice,
)

SUMMARY = "sing a song again in another voice"


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("song", nargs="?", metavar="SONG", help="a mix, for Demucs to separate")
    command.add_argument("--vocals", metavar="FILE", help="in place of SONG: its vocal stem")
    command.add_argument("--accompaniment", metavar="FILE", help="and the rest, of the same length")
    add_voice(command)
    add_output(command, metavar="OUT", meaning="the new mix")
    command.add_argument(
        "--stems", metavar="FOLDER", help="also write vocals.wav and accompaniment.wav there"
    )
    command.add_argument(
        "--transpose",
        default="octave",
        metavar="octave|range|SEMITONES",
        help="all but whole octaves moves the accompaniment too (default: octave)",
    )
    command.add_argument("--demucs", metavar="NAME|FOLDER", help="for SONG (default: htdemucs)")
    add_channels(
        command,
        "convert the vocal's channels as one or each alone (auto: alone where voices differ)",
    )
    add_model(command)
    add_synthesis(command)
    add_sampling(command)


def run(options: dict[str, Any]) -> None:
    show_notices()
    with progress_bar("Working") as advance:
        made = unisynth_jax.cover(**options, progress=advance)
    band = made.accompaniment_semitones
    show(
        f"{made.output}: transposed by {made.semitones:+.2f} semitones"
        + (f", and the accompaniment by {band:+.2f}" if band else "")
    )
    for path in made.stems:
        show(str(path))
