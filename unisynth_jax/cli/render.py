"""`unisynth render`."""

import argparse
from typing import Any

SUMMARY = "play a score through the model"


def add_arguments(command: argparse.ArgumentParser) -> None: ...


def run(options: dict[str, Any]) -> None:
    raise NotImplementedError
