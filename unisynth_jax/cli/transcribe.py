"""`unisynth transcribe`."""

import argparse
from typing import Any

SUMMARY = "write the notes of a recording as MIDI"


def add_arguments(command: argparse.ArgumentParser) -> None: ...


def run(options: dict[str, Any]) -> None:
    raise NotImplementedError
