"""MusicXML, played as its marks say."""

import bisect
import collections
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.keyboard import Keyboard
from unisynth_jax.scores.notes import USUAL_VELOCITY, Notes
from unisynth_jax.scores.parts import Bar, read_part
from unisynth_jax.scores.repeats import playing_order
from unisynth_jax.scores.xml_files import read_tree

# It counts repeats, which can make a small file play for ever.
MAX_EVENTS = 1_000_000

_USUAL_TEMPO = 120
_GRACE_S = 0.06
# Times in quarter notes are rounded to this many decimals, so that triplets add up.
_DECIMALS = 6
_time_of = operator.itemgetter(0)

# The index of each bar as it is played, with its start in quarter notes.
_Route = Sequence[tuple[float, int]]
_Part = Sequence[Bar]


def _marks(route: _Route, parts: Sequence[_Part], kind: str, first: Any) -> list[tuple[float, Any]]:
    """In order of time. Going back to a bar restores what held there, as after a ritardando."""
    marks, held_at, previous = [(0.0, first)], dict[int, Any](), -1
    for start, index in route:
        if index <= previous and index in held_at:
            marks.append((round(start, _DECIMALS), held_at[index]))
        held_at.setdefault(previous := index, marks[-1][1])
        own = (mark for bars in parts if index < len(bars) for mark in getattr(bars[index], kind))
        marks += [(round(start + at, _DECIMALS), value) for at, value in sorted(own, key=_time_of)]
    return marks


def _clock(tempos: Sequence[tuple[float, float]]) -> Callable[[float], float]:
    """From quarter notes to seconds."""
    starts, rates = zip(*tempos, strict=True)
    starts_s = np.cumsum([0, *(np.diff(starts) * 60 / rates[:-1])]).tolist()

    def seconds(time: float) -> float:
        latest = bisect.bisect_right(starts, time) - 1
        return starts_s[latest] + (time - starts[latest]) * 60 / rates[latest]

    return seconds


def _tied(route: _Route, bars: _Part) -> list[list[Any]]:
    """The start, end and first written note of each note that is struck."""
    struck: list[list[Any]] = []
    ending: dict[tuple[float, int], list[Any]] = {}
    for bar_start, index in route:
        for note in sorted(bars[index].notes if index < len(bars) else (), key=_time_of):
            start = round(bar_start + note.start, _DECIMALS)
            end = round(bar_start + note.start + note.length, _DECIMALS)
            if not (note.is_tied_back and (held := ending.pop((start, note.pitch), None))):
                struck.append(held := [start, end, note])
            held[1] = end
            if not note.grace:
                ending[end, note.pitch] = held
    return struck


def _perform(
    route: _Route, bars: _Part, seconds: Callable[[float], float], end_s: float
) -> Iterator[Notes]:
    dynamics = _marks(route, [bars], "dynamics", USUAL_VELOCITY)
    # Two voices on one key at once strike it once, and the longer holds it.
    strokes = {}
    for start, end, note in sorted(_tied(route, bars), key=operator.itemgetter(1)):
        onset_s = max(seconds(start) - note.grace * _GRACE_S, 0)
        length_s = _GRACE_S if note.grace else (seconds(end) - onset_s) / (1 + note.is_short)
        velocity = dynamics[bisect.bisect_right(dynamics, start, key=_time_of) - 1][1]
        offset_s = seconds(end) if not (note.grace or note.is_short) else onset_s + length_s
        if 0 <= note.pitch < 128 and offset_s > onset_s:
            sound = note.program, note.is_drum
            strokes[sound, onset_s, note.pitch] = offset_s, note.velocity or velocity
    # At one time, keys rise, then the pedal moves, then keys fall.
    events = collections.defaultdict[tuple[int, bool], list[tuple]](list)
    for (sound, onset_s, pitch), (offset_s, velocity) in strokes.items():
        events[sound].append((offset_s, 0, Keyboard.release, (pitch,)))
        events[sound].append((onset_s, 2, Keyboard.press, (pitch, velocity, sound[1])))
    moves = _marks(route, [bars], "pedals", False)
    pedals = [(seconds(at), 1, Keyboard.pedal, (down,)) for at, down in moves]
    for (program, _), own in events.items():
        keyboard = Keyboard()
        keyboard.program = program
        for now_s, _, act, values in sorted([*own, *pedals], key=operator.itemgetter(0, 1)):
            act(keyboard, now_s, *values)
        yield keyboard.notes(end_s)


def _check_size(parts: Sequence[_Part], order: Sequence[int]) -> None:
    turns, events = collections.Counter(order), len(order) * len(parts)
    for bars in parts:
        # Each instrument of a part follows all of its pedalling.
        sounds = len({(note.program, note.is_drum) for bar in bars for note in bar.notes}) or 1
        for index, bar in enumerate(bars):
            marks = len(bar.tempos) + len(bar.dynamics) + sounds * len(bar.pedals)
            events += turns[index] * (len(bar.notes) + marks)
    if events > MAX_EVENTS:
        raise ValueError(f"it has more than the limit of {MAX_EVENTS:,} notes, marks and bars")


def _play(root: ElementTree.Element) -> Notes:
    listed = {each.get("id"): each for each in root.iterfind("part-list/score-part")}
    if not (elements := root.findall("part[measure]")):
        return Notes.from_rows()
    unlisted = ElementTree.Element("score-part")
    order = playing_order([part.findall("measure") for part in elements])
    parts = [read_part(part, listed.get(part.get("id"), unlisted)) for part in elements]
    _check_size(parts, order)
    lengths = np.zeros(max(map(len, parts)))
    for index, bar in itertools.chain.from_iterable(map(enumerate, parts)):
        lengths[index] = max(lengths[index], bar.length)
    *starts, end = np.cumsum([0, *lengths[order]]).tolist()
    route = list(zip(starts, order, strict=True))
    seconds = _clock(_marks(route, parts, "tempos", _USUAL_TEMPO))
    played = (_perform(route, bars, seconds, seconds(end)) for bars in parts)
    return Notes.join(itertools.chain.from_iterable(played))


def parse_musicxml(content: bytes, name: str) -> Notes:
    root = read_tree(content, name)
    try:
        with np.errstate(over="raise", invalid="raise"):
            return _play(root)
    except (ValueError, ArithmeticError) as error:
        raise UnisynthError(f"{name}: cannot be played: {error}") from error
