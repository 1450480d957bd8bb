"""`unisynth listen`."""

import argparse
from typing import Any

SUMMARY = "build, serve and report listening tests"


def add_arguments(command: argparse.ArgumentParser) -> None: ...


def run(options: dict[str, Any]) -> None:
    raise NotImplementedError
