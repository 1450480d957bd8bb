"""`unisynth studio`."""

import argparse
from typing import Any

import unisynth_jax
from unisynth_jax.cli.display import show
from unisynth_jax.cli.options import add_model, add_vocoder

SUMMARY = "convert, cover, sing, restyle and clarify on a page in your browser"


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--open", dest="open_browser", action="store_true", help="also open it in your browser"
    )
    command.add_argument(
        "--port", type=int, default=argparse.SUPPRESS, help="0 takes a free one (default: 8760)"
    )
    command.add_argument(
        "--voices", metavar="FOLDER", help="the library of saved voices (default: your own)"
    )
    add_model(command)
    add_vocoder(command)
    command.add_argument(
        "--demucs", metavar="NAME|FOLDER", help="separates a whole song (default: htdemucs)"
    )


def run(options: dict[str, Any]) -> None:
    studio: Any = unisynth_jax.studio  # To a type checker it is only a package.
    studio(**options, ready=lambda url: show(f"Open {url} (Ctrl-C stops, and clears the results)"))
