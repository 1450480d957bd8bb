"""A MusicXML score's bars in the order that they are played, and the time of each."""

import bisect
import collections
import contextlib
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.parts import Bar, read_part
from unisynth_jax.scores.repeats import playing_order

# It counts repeats, which can make a small file play for ever.
MAX_EVENTS = 1_000_000
USUAL_TEMPO = 120
# Times in quarter notes are rounded to this many decimals, so that triplets add up.
DECIMALS = 6

_time_of = operator.itemgetter(0)

# The index of each bar as it is played, with its start in quarter notes.
Route = Sequence[tuple[float, int]]
Part = Sequence[Bar]
Clock = Callable[[float], float]


class Timeline(NamedTuple):
    """`listed` has each part's `score-part`, and `end` is in quarter notes."""

    parts: Sequence[Part]
    listed: Sequence[Element]
    route: Route
    end: float

    @property
    def tempos(self) -> list[tuple[float, float]]:
        """The opening tempo is often marked only after a pickup, or after the first bar's rests."""
        second, third = [*(start for start, _ in self.route[1:3]), self.end, self.end][:2]
        marks = marks_of(self.route, self.parts, "tempos", USUAL_TEMPO)
        time, rate = marks[:2][-1]
        if time < second or (time == second and second < third - second):
            return marks_of(self.route, self.parts, "tempos", rate)
        return marks


def marks_of(route: Route, parts: Sequence[Part], kind: str, first: Any) -> list[tuple[float, Any]]:
    """In order of time. Going back to a bar restores what held there, as after a ritardando."""
    marks, held_at, previous = [(0.0, first)], dict[int, Any](), -1
    for start, index in route:
        if index <= previous and index in held_at:
            marks.append((round(start, DECIMALS), held_at[index]))
        held_at.setdefault(previous := index, marks[-1][1])
        own = (mark for bars in parts if index < len(bars) for mark in getattr(bars[index], kind))
        marks += [(round(start + at, DECIMALS), value) for at, value in sorted(own, key=_time_of)]
    return marks


def clock(tempos: Sequence[tuple[float, float]]) -> Clock:
    """From quarter notes to seconds."""
    starts, rates = zip(*tempos, strict=True)
    starts_s = np.cumsum([0, *(np.diff(starts) * 60 / rates[:-1])]).tolist()

    def seconds(time: float) -> float:
        latest = bisect.bisect_right(starts, time) - 1
        return starts_s[latest] + (time - starts[latest]) * 60 / rates[latest]

    return seconds


def _check_size(parts: Sequence[Part], order: Sequence[int]) -> None:
    turns, events = collections.Counter(order), len(order) * len(parts)
    for bars in parts:
        # Each instrument of a part follows all of its pedalling.
        sounds = len({(note.program, note.is_drum) for bar in bars for note in bar.notes}) or 1
        for index, bar in enumerate(bars):
            marks = len(bar.tempos) + len(bar.dynamics) + sounds * len(bar.pedals)
            events += turns[index] * (len(bar.notes) + marks)
    if events > MAX_EVENTS:
        raise ValueError(f"it has more than the limit of {MAX_EVENTS:,} notes, marks and bars")


def measures_of(root: Element) -> list[list[Element]]:
    return [part.findall("measure") for part in root.iterfind("part[measure]")]


def lay_out(root: Element) -> Timeline:
    if not (elements := root.findall("part[measure]")):
        return Timeline((), (), (), 0)
    by_id = {each.get("id"): each for each in root.iterfind("part-list/score-part")}
    listed = [by_id.get(part.get("id"), Element("score-part")) for part in elements]
    order = playing_order(measures_of(root))
    parts = list(map(read_part, elements, listed))
    _check_size(parts, order)
    lengths = np.zeros(max(map(len, parts)))
    for index, bar in itertools.chain.from_iterable(map(enumerate, parts)):
        lengths[index] = max(lengths[index], bar.length)
    *starts, end = np.cumsum([0, *lengths[order]]).tolist()
    return Timeline(parts, listed, list(zip(starts, order, strict=True)), end)


@contextlib.contextmanager
def playing(name: str) -> Iterator[None]:
    """Blames the file for values that make no sense."""
    try:
        with np.errstate(over="raise", invalid="raise"):
            yield
    except (ValueError, ArithmeticError) as error:
        raise UnisynthError(f"{name}: cannot be played: {error}") from error
