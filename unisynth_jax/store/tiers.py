"""Labelled intervals, written as a Praat TextGrid."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from praatio import textgrid

from unisynth_jax.atomic import replacing


def write_tiers(
    path: Path, tiers: Mapping[str, Sequence[tuple[float, float, str]]], seconds: float
) -> None:
    """The gaps between intervals are left blank."""
    grid = textgrid.Textgrid()
    for name, intervals in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, list(intervals), 0, seconds))
    with replacing(path) as file:
        grid.save(str(file), "long_textgrid", includeBlankSpaces=True)
