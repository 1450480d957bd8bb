"""Notes from a score's file, checked at the door."""

import os
from collections.abc import Iterable
from pathlib import Path

from unisynth_jax.audio.reading import MAX_HOURS
from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.midi import parse_midi
from unisynth_jax.scores.musicxml import parse_musicxml
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.xml_files import MAX_XML_BYTES

# What is looked for beside a clip or in a folder, best first. `.xml` is read only by name,
# since much else is called that.
SCORE_SUFFIXES = (".mid", ".midi", ".musicxml", ".mxl")
MAX_MIDI_BYTES = 4 << 20

_MIDI_SUFFIXES = (".mid", ".midi", ".kar")


def read_limited(path: str | os.PathLike[str], most_bytes: int) -> bytes:
    if os.path.exists(path) and not os.path.isfile(path):
        raise UnisynthError(f"{path}: is a folder or a device, not a score")
    try:
        with open(path, "rb") as file:
            content = file.read(most_bytes + 1)
    except FileNotFoundError as error:
        raise UnisynthError(f"{path}: no such file") from error
    except OSError as error:
        raise UnisynthError(f"{path}: cannot be read ({error.strerror})") from error
    if not content:
        raise UnisynthError(f"{path}: is empty")
    _check_size(path, content, most_bytes)
    return content


def _check_size(path: str | os.PathLike[str], content: bytes, most_bytes: int) -> None:
    if len(content) > most_bytes:
        raise UnisynthError(f"{path}: is larger than the limit of {most_bytes >> 20} MB")


def checked(notes: Notes, name: str) -> Notes:
    if not len(notes):
        raise UnisynthError(f"{name}: has no notes")
    if not notes.in_range.any():
        raise UnisynthError(f"{name}: has no notes in range, from A0 to C8 (MIDI 21 to 108)")
    if not notes.seconds <= MAX_HOURS * 3600:
        raise UnisynthError(f"{name}: is longer than the limit of {MAX_HOURS} hours; split it")
    return notes


def is_midi(path: str | os.PathLike[str], content: bytes) -> bool:
    """Refuses one that is too large."""
    if found := content.startswith(b"MThd") or Path(path).suffix.lower() in _MIDI_SUFFIXES:
        _check_size(path, content, MAX_MIDI_BYTES)
    return found


def read_notes(path: str | os.PathLike[str]) -> Notes:
    """Reads MIDI or MusicXML, or raises a `UnisynthError` that says why it cannot.

    At least one of the notes lies on the 88 keys; `in_range` tells which.
    """
    content, name = read_limited(path, MAX_XML_BYTES), str(path)
    if is_midi(path, content):
        return checked(parse_midi(content, name), name)
    return checked(parse_musicxml(content, name), name)


def find_scores(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Expands each folder to the scores below it, sorted, and keeps other paths as they are."""
    found = []
    for path in map(Path, paths):
        below = (each for each in path.rglob("[!.]*") if each.suffix.lower() in SCORE_SUFFIXES)
        if not (files := sorted(below) if path.is_dir() else [path]):
            raise UnisynthError(f"{path}: the folder has no MIDI or MusicXML files")
        found += files
    return found
