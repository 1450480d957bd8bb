"""The command line. It imports nothing heavy, so `--help` is instant."""

import argparse
from typing import NoReturn


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _add_output(command: argparse.ArgumentParser, *, metavar: str, meaning: str) -> None:
    command.add_argument("-o", "--output", required=True, metavar=metavar, help=meaning)
    command.add_argument("--overwrite", action="store_true", help="replace an existing output")
    command.add_argument("--model", help="a saved model's folder (default: the starter)")


def _add_audio_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("sources", nargs="+", metavar="SOURCE", help="audio files or folders")
    _add_output(command, metavar="OUT", meaning="a file; for several sources, a folder of NAME.wav")
    command.add_argument(
        "--channels",
        type=str.lower,
        choices=("auto", "mix", "separate"),
        default="auto",
        help="convert channels as one or each alone (auto: alone where their voices differ)",
    )
    command.add_argument("--vocoder", help="embedded (default: the model's own)")
    command.add_argument("--seed", type=int, default=0, help="(default: 0)")


def build_parser() -> Parser:
    parser = Parser(prog="unisynth", description="Speak and sing in a chosen voice.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")

    convert = add("convert", "convert recordings to another voice, with its owner's consent")
    convert.add_argument(
        "--voice",
        action="append",
        required=True,
        metavar="REF",
        help="3 s or more of the target: a file, a folder or a saved voice; may be repeated",
    )
    _add_audio_options(convert)
    convert.add_argument(
        "--transpose",
        default="auto",
        metavar="auto|range|octave|SEMITONES",
        help="auto moves speech to the voice's range, and singing by whole octaves only",
    )
    convert.add_argument("--steps", type=int, help="sampler steps (default: the model's own)")
    convert.add_argument(
        "--guidance", type=float, help="pull toward the voice; 1 is none (default: the model's own)"
    )

    voice = add("voice", "analyse a reference once, and save it")
    voice.add_argument(
        "references", nargs="+", metavar="REF", help="audio files, folders or voices"
    )
    _add_output(voice, metavar="NAME.voice", meaning="the saved voice")

    _add_audio_options(add("resynth", "go to the mel and back, to hear the vocoder's ceiling"))
    return parser
