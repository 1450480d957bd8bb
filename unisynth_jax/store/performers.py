"""Whom a model was trained on. Names are kept as digests, which can only confirm a guess."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

FILE_NAME = "performers.txt"


def digest(name: str) -> str:
    return hashlib.sha256(name.casefold().encode(errors="replace")).hexdigest()[:12]


def read_digests(folder: Path) -> frozenset[str]:
    """Empty for a model that does not say."""
    file = folder / FILE_NAME
    return frozenset(file.read_text("ascii", "replace").split() if file.is_file() else ())


def trained_on(folder: Path, names: Iterable[str]) -> set[str] | None:
    """Those of `names` that the saved model's corpora had as performers; None if it cannot say."""
    digests = read_digests(folder)
    return {name for name in names if digest(name) in digests} if digests else None
