"""MAESTRO, MusicNet and Slakh as they unpack: each clip's version, notes and split."""

import csv
import io
import os
import posixpath
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from etils import epath

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores import reading
from unisynth_jax.scores.notes import USUAL_VELOCITY, Notes
from unisynth_jax.store.locations import readable

LAYOUTS = ("MAESTRO", "MusicNet", "Slakh")
# A file of the archive that is no clip.
LEFT_OUT = "left out"

_MAESTRO = re.compile(r"/(20\d\d)/((?:MIDI-Unprocessed|ORIG-MIDI)[^/]*)$")
_MUSICNET = re.compile(r"/(train|test)_data/(\d{4})$")
_SLAKH = re.compile(r"([^/]*)/(Track\d{5})/(mix|stems/.+)$")
_SLAKH_SCORE = re.compile(r"/Track\d{5}/MIDI/S\d+\.mid$")
_BASS_CLASS = 4
_MUSICNET_RATE_HZ = 44100
_MUSICNET_COLUMNS = ("start_time", "end_time", "note", "instrument")
_MOST_TABLE_BYTES = 32 << 20
_SPLITS = ("train", "validation", "test")


class Placed(NamedTuple):
    """With no `scores`, the file beside the clip is its score. `split` is empty if unknown."""

    layout: str
    version: str
    split: str
    scores: tuple[str, ...] = ()


class Archives:
    """`problems` gets a line for each table of splits that cannot be read."""

    def __init__(self, top: epath.Path) -> None:
        self.problems: list[str] = []
        self._top = top
        self._tables: dict[str, dict[str, str]] = {}

    def _maestro_splits(self, folder: str) -> dict[str, str]:
        """By each recording's name."""
        if folder not in self._tables:
            self._tables[folder] = {}
            for table in sorted((self._top / folder).glob("maestro-v*.csv"))[-1:]:
                try:
                    text = io.StringIO(table.read_bytes().decode("utf-8-sig"), newline="")
                    self._tables[folder] = {
                        epath.Path(row["audio_filename"]).stem: _SPLITS[_SPLITS.index(row["split"])]
                        for row in csv.DictReader(text)
                    }
                except (OSError, ValueError, KeyError, TypeError, csv.Error):
                    cause = "not MAESTRO's table of `split` and `audio_filename`, so not used"
                    self.problems.append(f"{table}: {cause}")
        return self._tables[folder]

    def _slakh_scores(self, track: str) -> tuple[str, ...]:
        """Those of the stems that were rendered: all, if the stems were deleted."""
        scores = sorted(path.stem for path in (self._top / track / "MIDI").glob("S*.mid"))
        stems = {path.stem for path in (self._top / track / "stems").glob("S*")}
        rendered = (name for name in scores if name in stems or not stems)
        return tuple(posixpath.join(track, "MIDI", f"{name}.mid") for name in rendered)

    def place(self, stem: str) -> Placed | None:
        """`stem` is a clip's path from the top, without its suffix."""
        absolute, folder = f"{self._top.as_posix()}/{stem}", posixpath.dirname(stem)
        above = posixpath.dirname(folder) if folder else ".."
        if match := _MAESTRO.search(absolute):
            # Each year's competition had its own piano and hall.
            return Placed("MAESTRO", match[1], self._maestro_splits(above).get(match[2], ""))
        if match := _MUSICNET.search(absolute):
            labels = posixpath.join(above, f"{match[1]}_labels", f"{match[2]}.csv")
            return Placed("MusicNet", match[2], match[1], (labels,) * (self._top / labels).exists())
        if match := _SLAKH.search(absolute):
            # The omitted tracks repeat the songs of others.
            if match[3] != "mix" or match[1] == "omitted":
                return Placed("Slakh", match[2], LEFT_OUT)
            split = match[1] if match[1] in _SPLITS else ""
            return Placed("Slakh", match[2], split, self._slakh_scores(folder))
        return None


def _musicnet_notes(path: Path) -> Notes:
    """Its times count samples, its programs count from 1, and it has no velocities."""
    content = reading.read_limited(path, _MOST_TABLE_BYTES)
    try:
        table = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""))
        rows = [[int(row[name]) for name in _MUSICNET_COLUMNS] for row in table]
        start, end, pitch, instrument = np.array(rows, np.int32).reshape(-1, 4).T
    except (ValueError, KeyError, TypeError, OverflowError, csv.Error) as error:
        raise UnisynthError(
            f"{path}: not MusicNet's labels, with whole numbers under a first row that names "
            f"{', '.join(_MUSICNET_COLUMNS)}"
        ) from error
    if (start < 0).any() or (end < start).any():
        raise UnisynthError(f"{path}: has a note that starts before 0, or ends before it starts")
    times_s, program = np.array([start, end]) / _MUSICNET_RATE_HZ, np.clip(instrument - 1, 0, 127)
    notes = Notes(times_s[0], times_s[1], pitch, np.array(USUAL_VELOCITY), program, np.array(False))
    return reading.checked(notes, str(path))


def read_score(root: epath.Path, path: str) -> Notes:
    """One of a clip's `scores`, as it sounds."""
    with readable(root / path) as file:
        notes = _musicnet_notes(file) if file.suffix == ".csv" else reading.read_notes(file)
    if not _SLAKH_SCORE.search(Path(os.path.abspath(root / path)).as_posix()):
        return notes
    # Slakh's basses are written an octave above what they play.
    return notes.replace(pitch=notes.pitch - 12 * (notes.classes == _BASS_CLASS))
