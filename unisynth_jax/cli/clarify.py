"""`unisynth clarify`."""

import argparse
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import progress_bar, show, show_notices
from unisynth_jax.cli.options import add_channels, add_output
from unisynth_jax.errors import UnisynthError

SUMMARY = "make slow, slurred speech clearer, in the same voice (experimental; no medical device)"

_FOR_ADAPTING = ("sources", "output", "language", "model", "seed", "overwrite", "trust_text")


def add_arguments(command: argparse.ArgumentParser) -> None:
    unset: dict[str, Any] = {"default": argparse.SUPPRESS}
    command.add_argument("sources", nargs="+", metavar="SOURCE", help="audio files or folders")
    add_output(command, metavar="OUT", meaning="a file; for several sources, a folder of NAME.wav")
    words = command.add_argument_group("known words")
    words.add_argument("--text", metavar="WORDS", help="what the one source says", **unset)
    words.add_argument(
        "--text-files", action="store_true", help="read each source's from NAME.txt", **unset
    )
    words.add_argument(
        "--trust-text", action="store_true", help="even if the speech is unlike them", **unset
    )
    words.add_argument("--language", help="that of the words (default: english)")
    speaker = command.add_argument_group("one speaker")
    speaker.add_argument(
        "--adapt",
        action="store_true",
        help="learn the speaker from the sources and their NAME.txt, and save that as OUT",
    )
    speaker.add_argument("--speaker", metavar="FILE", help="what --adapt saved", **unset)
    command.add_argument(
        "--strength", type=float, help="of every correction, from 0 to 2 (default: 1)", **unset
    )
    command.add_argument(
        "--keep-timing", action="store_true", help="leave the rate and the pauses", **unset
    )
    command.add_argument(
        "--always", action="store_true", help="repair speech that measures as healthy too", **unset
    )
    command.add_argument(
        "--method",
        type=str.lower,
        choices=("repair", "stretch", "duta", "fuzzy"),
        help="fuzzy is the paper's model, and duta and stretch are baselines (default: repair)",
        **unset,
    )
    command.add_argument("--model", help="the method's saved network; duta and fuzzy need one")
    command.add_argument(
        "--steps", type=int, help="sampler steps of duta and fuzzy (default: the model's)", **unset
    )
    command.add_argument(
        "--vocoder", help="embedded, bigvgan, a hub name or a folder (default: embedded)", **unset
    )
    command.add_argument("--seed", type=int, default=0, help="(default: 0)")
    add_channels(command, "clarify channels as one or each alone (auto: alone where voices differ)")


def _adapt(options: dict[str, Any]) -> None:
    if options.pop("channels") == "separate":
        raise UnisynthError("channels: --adapt hears one speaker, in the mix of all channels")
    options.pop("text_files", None)
    if extra := options.keys() - _FOR_ADAPTING:
        raise UnisynthError(f"--{min(extra).replace('_', '-')}: does not go with --adapt")
    with progress_bar("Adapting") as advance:
        seconds = unisynth_jax.adapt_speaker(options.pop("sources"), **options, progress=advance)
    show(f"{options['output']}: adapted to {seconds:.0f} s of speech")


def run(options: dict[str, Any]) -> None:
    show_notices()
    if options.pop("adapt"):
        _adapt(options)
        return
    would_help = options.get("method", "repair") == "repair" and options.get("strength") != 0
    hint = "; --always changes clear speech too" * (would_help and "always" not in options)
    with progress_bar("Clarifying") as advance:

        def report(done: float, made: "unisynth_jax.Clarified | None") -> None:
            advance(done)
            if made and made.rounds:
                rounds = f", in {made.rounds} rounds" * (made.rounds > 1)
                lengths = f"{made.source_seconds:.1f} s became {made.seconds:.1f} s"
                show(f"{made.output}: {lengths}{rounds}")
            elif made:
                show(f"{made.output}: left as it was{hint}")

        unisynth_jax.clarify(**options, progress=report)
