"""The arguments of `unisynth sing`, and what it shows."""

import argparse
import sys
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show
from unisynth_jax.cli.options import (
    add_language,
    add_model,
    add_output,
    add_sampling,
    add_synthesis,
    add_voice,
)
from unisynth_jax.errors import UnisynthError

SUMMARY = "sing a score with lyrics, in a chosen voice"

_EXPRESSION = (
    ("--glide", "SECONDS", "from one pitch to the next (default: 0.08)"),
    ("--overshoot", "CENTS", "past the new pitch after a leap (default: 30)"),
    ("--vibrato", "CENTS", "to each side on long notes (default: 35)"),
    ("--vibrato-rate", "HZ", "(default: 5.5)"),
)


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("score", metavar="SCORE", help="MusicXML, MIDI with lyrics, UST or CSD")
    add_voice(command)
    add_output(command, metavar="OUT", meaning="the audio file to write")
    add_language(command)

    what = command.add_argument_group("what is sung").add_argument
    repeated: dict[str, Any] = {"action": "append", "default": []}
    what(
        "--part",
        dest="parts",
        metavar="NAME|NUMBER",
        help="may be repeated (default: all with words)",
        **repeated,
    )
    what("--verse", metavar="NUMBER", help="(default: the next on each repeat)")
    what("--tempo", type=float, metavar="BPM", help="quarter notes a minute (default: the score's)")
    what(
        "--fermata",
        type=float,
        default=2.0,
        metavar="FACTOR",
        help="on its note's length (default: 2)",
    )
    what(
        "--transpose",
        default="auto",
        metavar="auto|SEMITONES",
        help="auto may move a soloist by an octave",
    )
    what("--with-accompaniment", action="store_true", help="also play the parts that have no words")

    how = command.add_argument_group("how it is sung").add_argument
    how(
        "--part-voice",
        dest="part_voices",
        metavar="PART=REF",
        help="a line's own voice; may be repeated",
        **repeated,
    )
    how("--choir", type=int, default=1, metavar="N", help="singers on each line, spread in stereo")
    how("--style", metavar="WEIGHTS", help="one for each style token, such as 1,0,0,0")
    for flag, unit, meaning in _EXPRESSION:
        how(flag, type=float, default=argparse.SUPPRESS, metavar=unit, help=meaning)

    files = command.add_argument_group("more files").add_argument
    files("--stems", metavar="FOLDER", help="also write each line alone there")
    files("--export", metavar="FOLDER", help="write each line's pitch curve and phone timings")
    files("--edits", metavar="FOLDER", help="sing the curves and timings that are there")

    command.add_argument(
        "--singer", metavar="FOLDER", help="a saved singer (default: the shipped one)"
    )
    command.add_argument(
        "--route",
        type=str.lower,
        choices=("conditions", "mel"),
        default="conditions",
        help="whether the voice model makes the mel (default), or the singer itself",
    )
    add_model(command, "a saved voice model's folder")
    add_synthesis(command)
    add_sampling(command)


def _part_voices(pairs: list[str]) -> dict[str, list[str]]:
    voices: dict[str, list[str]] = {}
    for pair in pairs:
        part, _, reference = pair.partition("=")
        if not (part.strip() and reference):
            raise UnisynthError(
                f"part-voice: expected PART=REF, such as alto=anna.wav, not {pair!r}"
            )
        voices.setdefault(part.strip().casefold(), []).append(reference)
    return voices


def run(options: dict[str, Any]) -> None:
    options["part_voices"] = _part_voices(options["part_voices"])
    with progress_bar("Singing") as advance:
        sung = unisynth_jax.sing(**options, progress=advance)
    for line in sung.remark_lines:
        print(line, file=sys.stderr)
    moved = f", transposed by {sung.semitones:+d} semitones" if sung.semitones else ""
    show(f"{sung.output}: {sung.seconds:.1f} s of {', '.join(sung.lines)}{moved}")
    for path in sung.files:
        show(str(path))
