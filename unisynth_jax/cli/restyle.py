"""`unisynth restyle`."""

import argparse
import re
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show
from unisynth_jax.cli.options import add_channels, add_synthesis
from unisynth_jax.errors import UnisynthError

SUMMARY = "change how a singer sings: vibrato, straight, breathy, belt or vocal fry"

_FOR_DETECTING = ("sources", "channels", "model")


def seconds(text: str) -> float:
    """`83.5` or `1:23.5`."""
    if match := re.fullmatch(r"(\d+):([0-5]\d(?:\.\d*)?)", text.strip()):
        return 60 * int(match[1]) + float(match[2])
    return float(text)


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("sources", nargs="+", metavar="SOURCE", help="audio files or folders")
    asked = command.add_mutually_exclusive_group(required=True)
    asked.add_argument(
        "--technique", metavar="NAME", help="vibrato, straight, breathy, belt or vocal-fry"
    )
    asked.add_argument("--like", metavar="CLIP", help="a recording that is sung as wanted")
    asked.add_argument("--detect", action="store_true", help="print the techniques heard over time")
    command.add_argument(
        "-o", "--output", metavar="OUT", help="a file; for several sources, a folder of NAME.wav"
    )
    command.add_argument("--overwrite", action="store_true", help="replace an existing output")
    command.add_argument("--strength", type=float, help="from 0 (no change) to 2 (default: 1)")
    for name in ("start", "end"):
        command.add_argument(
            f"--{name}", type=seconds, metavar="TIME", help=f"the range's {name}, as 83.5 or 1:23.5"
        )
    command.add_argument("--vibrato-rate", type=float, metavar="HZ", help="3 to 9 (default: 6)")
    command.add_argument(
        "--vibrato-extent", type=float, metavar="CENTS", help="each way, up to 200 (default: 60)"
    )
    command.add_argument(
        "--keep-vibrato", action="store_true", help="change the tone, and leave the pitch alone"
    )
    command.add_argument(
        "--method",
        type=str.lower,
        choices=("signal", "starter"),
        help="whether the new tone is a signal edit or learned (default: signal)",
    )
    command.add_argument("--model", help="a saved AutoSTC, technique encoder or technique adapter")
    command.add_argument(
        "--guidance", type=float, help="scales the starter's change (default: 1.5)"
    )
    add_channels(command, "restyle channels as one or each alone (auto: alone where voices differ)")
    add_synthesis(command)


def _show_spans(found: "unisynth_jax.Detected") -> None:
    show(f"{found.source}:{'' if found.spans else ' no held note'}")
    for span in found.spans:
        voice = f"voice {span.voice}" if found.spans[-1].voice > 1 else ""
        times = f"{span.start_s:8.2f} to {span.end_s:7.2f} s"
        swing = "  vibrato {:.1f} Hz, {:.0f} cents".format(*span.vibrato) if span.vibrato else ""
        show(f"{voice}{times}  {span.technique:9} {span.share:4.0%}{swing}")


def run(options: dict[str, Any]) -> None:
    detect = options.pop("detect")
    given = {name: each for name, each in options.items() if each is not None}
    if detect:
        # Only the seed has a default, so any other 0 was typed.
        typed = [n for n, each in given.items() if each is not False and (n, each) != ("seed", 0)]
        if unused := [name for name in typed if name not in _FOR_DETECTING]:
            raise UnisynthError(
                f"{unused[0].replace('_', '-')}: is not for --detect, which only prints"
            )
    elif "output" not in given:
        raise UnisynthError("output: name it with -o")
    with progress_bar("Listening" if detect else "Restyling") as advance:

        def report(done: float, result: Any) -> None:
            advance(done)
            if result and detect:
                _show_spans(result)
            elif result:
                show(str(result.output))

        if detect:
            unisynth_jax.detect_techniques(
                **{n: options[n] for n in _FOR_DETECTING}, progress=report
            )
        else:
            unisynth_jax.restyle(**given, progress=report)
