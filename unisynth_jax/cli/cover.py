"""`unisynth cover`."""

import argparse
from typing import Any

SUMMARY = "sing a song again in another voice"


def add_arguments(command: argparse.ArgumentParser) -> None: ...


def run(options: dict[str, Any]) -> None:
    raise NotImplementedError
