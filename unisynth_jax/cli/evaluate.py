"""`unisynth evaluate`."""

import argparse
from typing import Any

SUMMARY = "score systems' outputs, and write a report"


def add_arguments(command: argparse.ArgumentParser) -> None: ...


def run(options: dict[str, Any]) -> None:
    raise NotImplementedError
