"""Phones in time, from HTS labels and the TextGrids of the Montreal Forced Aligner."""

import itertools
import math
import re
from collections.abc import Iterable

import numpy as np
from etils import epath
from jaxtyping import Int
from praatio import textgrid

from unisynth_jax.audio import mel as mels
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.aligned import Segment
from unisynth_jax.scores import phones
from unisynth_jax.scores.pronouncing import phones_of_label
from unisynth_jax.scores.tokens import SILENCE, VOWELS
from unisynth_jax.store.locations import readable

Interval = tuple[float, float, str]

_TIME = r"([0-9]+(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?)"
_HTS_ROW = re.compile(rf"\s*{_TIME}\s+{_TIME}\s+([^\s\d]\S*)\s*")
_HTS_CENTRE = re.compile(r"[^-]*-([^+]+)\+")
# The kind `v` is a phone that a note is held on: a vowel, or a syllabic nasal.
_SINSY_NOTE = re.compile(r"(\w)@.*?/E:([A-G])([b#]?)([0-8])\]")


def _tiers(path: epath.Path) -> tuple[list[Interval], list[Interval]]:
    """The phones, and the words if it has them."""
    with readable(path) as file:
        try:
            grid = textgrid.openTextgrid(str(file), True, reportingMode="silence")
        except Exception as error:  # Its parser fails in every way on what is not a TextGrid.
            raise UnisynthError(f"{file}: not a readable TextGrid") from error
    # The Montreal Forced Aligner writes `SPEAKER - phones` too.
    spoken, words = (
        [tier for tier in grid.tiers if tier.name.lower().split(" - ")[-1] == name]
        for name in ("phones", "words")
    )
    if len(spoken) != 1 or spoken[0].tierType != "IntervalTier":
        raise UnisynthError(f"{path}: needs one tier of intervals named `phones`")
    intervals = list(spoken[0].entries)
    if not intervals or intervals[-1][1] < spoken[0].maxTimestamp - 0.02:
        raise UnisynthError(
            f"{path}: its phones stop early; it is cut short, or lacks a last newline"
        )
    has_words = len(words) == 1 and words[0].tierType == "IntervalTier"
    return intervals, list(words[0].entries) if has_words else []


def _mostly_unknown(classes: list[int]) -> bool:
    return classes.count(phones.UNLABELLED) > (len(classes) - classes.count(SILENCE)) / 3


def phone_labels(path: epath.Path, frames: int) -> Int[np.ndarray, " frames"]:
    """From the `phones` tier of a TextGrid in ARPAbet."""
    intervals, _ = _tiers(path)
    classes = [phones.phone_class(label) for *_, label in intervals]
    if _mostly_unknown(classes):
        raise UnisynthError(f"{path}: its phones are not ARPAbet")
    labels = np.full(frames, phones.UNLABELLED, np.int8)
    for (start_s, end_s, _), phone in zip(intervals, classes, strict=True):
        labels[mels.frames_in(start_s) : mels.frames_in(end_s)] = phone
    return labels


def _phones_of(label: str, language: str) -> tuple[str, ...] | None:
    try:
        return phones_of_label(label, language)
    except UnisynthError:
        return None


def _spelt_out(path: epath.Path, labels: list[str], language: str | None) -> list[tuple[str, ...]]:
    """Each label's phones. With no `language`, it is the one that knows more of the labels."""
    choices = [language] if language else ["english", "japanese"]
    readings = [{label: _phones_of(label, each) for label in set(labels)} for each in choices]
    # Only Japanese labels spell all their vowels with one small letter.
    order = -1 if {"a", "i", "u", "e", "o"} & set(labels) else 1
    known = min(readings[::order], key=lambda reading: list(reading.values()).count(None))
    unknown = [label for label in labels if known[label] is None]
    if len(unknown) > len(labels) / 3:
        kinds = f"phones of {language.title()}" if language else "English or Japanese phones"
        raise UnisynthError(f"{path}: its labels, such as {unknown[0]!r}, are not {kinds}")
    # A Japanese `cl` is the closure of the consonant after it, and no pause.
    return [
        (known[after] or ())[:1] if label == "cl" else known[label] or ()
        for label, after in itertools.pairwise([*labels, labels[-1]])
    ]


def _segments(
    path: epath.Path,
    intervals: list[Interval],
    language: str | None,
    notes: Iterable[tuple[int, int]] = (),
) -> list[Segment]:
    """From frame 0, with no gap. `notes` has each label's marks and pitch."""
    spelt, segments = _spelt_out(path, [each[2] for each in intervals], language), list[Segment]()
    padded = itertools.chain(notes, itertools.repeat((0, 0)))
    for (start_s, end_s, label), names, (marks, pitch) in zip(
        intervals, spelt, padded, strict=False
    ):
        reached = segments[-1].stop if segments else 0
        if reached < mels.frames_in(start_s):
            segments.append(Segment(reached, mels.frames_in(start_s), phones.UNLABELLED))
        classes = [phones.PHONES.index(name) for name in names] or [phones.UNLABELLED]
        edges = map(mels.frames_in, np.linspace(start_s, end_s, len(classes) + 1).tolist())
        for (start, stop), phone in zip(itertools.pairwise(edges), classes, strict=True):
            if phone == SILENCE and segments and segments[-1].phone == SILENCE:
                segments[-1] = segments[-1]._replace(
                    stop=stop, pitch=min(pitch, segments[-1].pitch)
                )
                continue
            stressed = phone in VOWELS and re.search("[12]$|[\u02c8\u02cc]", label) is not None
            own = marks | phones.STRESSED * stressed
            segments.append(Segment(max(start, reached), stop, phone, own, pitch))
    return segments


def read_textgrid(path: epath.Path, language: str | None) -> list[Segment]:
    """In ARPAbet or IPA. A tier of `words` marks where they start."""
    intervals, words = _tiers(path)
    starts = {mels.frames_in(start_s) for start_s, _, word in words if word}
    return [
        each._replace(marks=each.marks | phones.WORD_START)
        if each.start in starts and each.phone != SILENCE
        else each
        for each in _segments(path, intervals, language)
    ]


def is_hts(content: str) -> bool:
    """The Montreal Forced Aligner keeps plain transcripts under the same suffix."""
    return any(map(_HTS_ROW.fullmatch, content.splitlines()))


def _hts_rows(path: epath.Path, content: str) -> list[Interval]:
    rows: list[Interval] = []
    for number, line in enumerate(content.splitlines(), 1):
        if not line.strip():
            continue
        if not (row := _HTS_ROW.fullmatch(line)):
            raise UnisynthError(f"{path}: line {number} is not START END PHONE")
        start, end, label = float(row[1]), float(row[2]), row[3]
        if not (rows[-1][1] if rows else 0) <= start <= end < math.inf:
            raise UnisynthError(f"{path}: line {number} goes back in time")
        if re.search(r"\[[3-9]\]$", label) and rows:  # A later state of the same phone.
            start = rows.pop()[0]
        rows.append((start, end, re.sub(r"\[\d\]$", "", label)))
    # No recording is as short as this many units, or as long as this many seconds.
    unit_s = 1 if rows[-1][1] < 1e5 else 1e-7
    return [(start * unit_s, end * unit_s, label) for start, end, label in rows]


def read_hts(path: epath.Path, content: str, language: str | None) -> list[Segment]:
    """Mono or full-context labels. Sinsy's also give each phone the pitch of its note."""
    intervals, notes = [], []
    for start_s, end_s, label in _hts_rows(path, content):
        name = centre[1] if (centre := _HTS_CENTRE.match(label)) else label
        intervals.append((start_s, end_s, name))
        notes.append((0, 0))
        if note := _SINSY_NOTE.match(label):
            kind, letter, accidental, octave = note.groups()
            step = "C D EF G A B".index(letter) + {"b": -1, "#": 1, "": 0}[accidental]
            notes[-1] = phones.NOTE_START * (kind == "v"), 12 * (int(octave) + 1) + step
    return _segments(path, intervals, language, notes)
