"""`unisynth make-corpus`."""

import argparse
from typing import Any

SUMMARY = "play scores with FluidSynth, as audio to train on"


def add_arguments(command: argparse.ArgumentParser) -> None: ...


def run(options: dict[str, Any]) -> None:
    raise NotImplementedError
