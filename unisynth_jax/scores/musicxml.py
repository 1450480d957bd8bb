"""MusicXML, played as its marks say."""

import bisect
import collections
import itertools
import operator
from collections.abc import Iterator
from typing import Any

from unisynth_jax.scores.keyboard import Keyboard
from unisynth_jax.scores.notes import USUAL_VELOCITY, Notes
from unisynth_jax.scores.timeline import (
    DECIMALS,
    Clock,
    Part,
    Route,
    clock,
    lay_out,
    marks_of,
    playing,
)
from unisynth_jax.scores.xml_files import read_tree

_GRACE_S = 0.06
_time_of = operator.itemgetter(0)


def _tied(route: Route, bars: Part) -> list[list[Any]]:
    """The start, end and first written note of each note that is struck."""
    struck: list[list[Any]] = []
    ending: dict[tuple[float, int], list[Any]] = {}
    for bar_start, index in route:
        for note in sorted(bars[index].notes if index < len(bars) else (), key=_time_of):
            start = round(bar_start + note.start, DECIMALS)
            end = round(bar_start + note.start + note.length, DECIMALS)
            if not (note.is_tied_back and (held := ending.pop((start, note.pitch), None))):
                struck.append(held := [start, end, note])
            held[1] = end
            if not note.grace:
                ending[end, note.pitch] = held
    return struck


def perform(route: Route, bars: Part, seconds: Clock, end_s: float) -> Iterator[Notes]:
    dynamics = marks_of(route, [bars], "dynamics", USUAL_VELOCITY)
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
    moves = marks_of(route, [bars], "pedals", False)
    pedals = [(seconds(at), 1, Keyboard.pedal, (down,)) for at, down in moves]
    for (program, _), own in events.items():
        keyboard = Keyboard()
        keyboard.program = program
        for now_s, _, act, values in sorted([*own, *pedals], key=operator.itemgetter(0, 1)):
            act(keyboard, now_s, *values)
        yield keyboard.notes(end_s)


def parse_musicxml(content: bytes, name: str) -> Notes:
    root = read_tree(content, name)
    with playing(name):
        timeline = lay_out(root)
        seconds = clock(timeline.tempos)
        end_s = seconds(timeline.end)
        played = (perform(timeline.route, bars, seconds, end_s) for bars in timeline.parts)
        return Notes.join(itertools.chain.from_iterable(played))
