"""MusicXML, plain or zipped, played as its marks say."""

import bisect
import collections
import io
import itertools
import operator
import zipfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.keyboard import Keyboard
from unisynth_jax.scores.notes import USUAL_VELOCITY, Notes
from unisynth_jax.scores.parts import Bar, read_part
from unisynth_jax.scores.repeats import playing_order

# Both count repeats, which can make a small file play for ever.
MAX_BARS = 50_000
MAX_EVENTS = 1_000_000

_USUAL_TEMPO = 120
_GRACE_S = 0.06
# Times in quarter notes are rounded to this many decimals, so that triplets add up.
_DECIMALS = 6
_time_of = operator.itemgetter(0)

# Bars as they are played, each with its start in quarter notes.
_Played = Sequence[tuple[float, Bar]]


def _unzipped(content: bytes, name: str, most_bytes: int) -> bytes:
    def member(path: str) -> bytes:
        # Only deflate is unpacked piece by piece, and a zip's stated sizes may be false.
        if archive.getinfo(path).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is not compressed with deflate")
        with archive.open(path) as file:
            if len(unpacked := file.read(most_bytes + 1)) > most_bytes:
                raise ValueError(f"it unpacks to more than the limit of {most_bytes >> 20} MB")
        return unpacked

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            container = ElementTree.fromstring(member("META-INF/container.xml"))
            return member(container.findall(".//{*}rootfile")[0].attrib["full-path"])
    except Exception as error:  # A damaged archive fails in every way.
        raise UnisynthError(f"{name}: not a readable .mxl file ({error})") from error


def _marks(played: _Played, kind: str) -> list[tuple[float, Any]]:
    marks = (
        (round(start + time, _DECIMALS), value)
        for start, bar in played
        for time, value in getattr(bar, kind)
    )
    return sorted(marks, key=_time_of)


def _clock(tempos: Sequence[tuple[float, float]]) -> Callable[[float], float]:
    """From quarter notes to seconds."""
    starts, rates = zip((0.0, _USUAL_TEMPO), *tempos, strict=True)
    starts_s = np.cumsum([0, *(np.diff(starts) * 60 / rates[:-1])]).tolist()

    def seconds(time: float) -> float:
        latest = bisect.bisect_right(starts, time) - 1
        return starts_s[latest] + (time - starts[latest]) * 60 / rates[latest]

    return seconds


def _tied(played: _Played) -> list[list[Any]]:
    """The start, end and first written note of each note that is struck."""
    struck: list[list[Any]] = []
    ending: dict[tuple[float, int], list[Any]] = {}
    for bar_start, bar in played:
        for note in sorted(bar.notes, key=_time_of):
            start = round(bar_start + note.start, _DECIMALS)
            end = round(bar_start + note.start + note.length, _DECIMALS)
            if not (note.is_tied_back and (held := ending.pop((start, note.pitch), None))):
                struck.append(held := [start, end, note])
            held[1] = end
            if not note.grace:
                ending[end, note.pitch] = held
    return struck


def _perform(played: _Played, seconds: Callable[[float], float], end_s: float) -> Iterator[Notes]:
    dynamics = [(0.0, USUAL_VELOCITY), *_marks(played, "dynamics")]
    # Two voices on one key at once strike it once, and the longer holds it.
    strokes = {}
    for start, end, note in sorted(_tied(played), key=operator.itemgetter(1)):
        onset_s = max(seconds(start) - note.grace * _GRACE_S, 0)
        length_s = _GRACE_S if note.grace else (seconds(end) - onset_s) / (1 + note.is_short)
        velocity = dynamics[bisect.bisect_right(dynamics, start, key=_time_of) - 1][1]
        offset_s = seconds(end) if not (note.grace or note.is_short) else onset_s + length_s
        if 0 <= note.pitch < 128 and offset_s > onset_s:
            sound = note.program, note.is_drum
            strokes[sound, onset_s, note.pitch] = offset_s, note.velocity or velocity
    # At one time, keys rise, then the pedal moves, then keys fall.
    events = collections.defaultdict(list)
    for (sound, onset_s, pitch), (offset_s, velocity) in strokes.items():
        events[sound].append((offset_s, 0, Keyboard.release, (pitch,)))
        events[sound].append((onset_s, 2, Keyboard.press, (pitch, velocity, sound[1])))
    pedals = [(seconds(at), 1, Keyboard.pedal, (down,)) for at, down in _marks(played, "pedals")]
    for (program, _), own in events.items():
        keyboard = Keyboard()
        keyboard.program = program
        for now_s, _, act, values in sorted([*own, *pedals], key=operator.itemgetter(0, 1)):
            act(keyboard, now_s, *values)
        yield keyboard.notes(end_s)


def _play(root: ElementTree.Element) -> Notes:
    listed = {each.get("id"): each for each in root.iterfind("part-list/score-part")}
    if not (elements := root.findall("part[measure]")):
        return Notes.from_rows()
    unlisted = ElementTree.Element("score-part")
    parts = [read_part(part, listed.get(part.get("id"), unlisted)) for part in elements]
    measures = [part.findall("measure") for part in elements]
    order = list(itertools.islice(playing_order(measures), MAX_BARS + 1))
    lengths, sizes = np.zeros((2, max(map(len, parts))))
    for index, bar in itertools.chain.from_iterable(map(enumerate, parts)):
        lengths[index] = max(lengths[index], bar.length)
        sizes[index] += sum(map(len, (bar.notes, bar.tempos, bar.dynamics, bar.pedals)))
    if len(order) > MAX_BARS or max(sizes[order].sum(), len(order) * len(parts)) > MAX_EVENTS:
        raise ValueError(f"it plays more than {MAX_BARS:,} bars, or {MAX_EVENTS:,} notes and marks")
    starts = np.cumsum([0, *lengths[order]]).tolist()
    played = [
        [(start, bars[i]) for start, i in zip(starts, order, strict=False) if i < len(bars)]
        for bars in parts
    ]
    seconds = _clock(_marks([each for part in played for each in part], "tempos"))
    end_s = seconds(starts[-1])
    return Notes.join(notes for part in played for notes in _perform(part, seconds, end_s))


def parse_musicxml(content: bytes, name: str, *, most_bytes: int) -> Notes:
    if content.startswith(b"PK"):
        content = _unzipped(content, name, most_bytes)
    try:
        # Expat fetches no DTD, and stops entities that expand out of proportion.
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UnisynthError(f"{name}: is neither MIDI nor readable MusicXML ({error})") from error
    if root.tag != "score-partwise":
        raise UnisynthError(f"{name}: holds <{root.tag}>, not MusicXML's <score-partwise>")
    try:
        return _play(root)
    except (ValueError, ArithmeticError) as error:
        raise UnisynthError(f"{name}: cannot be played: {error}") from error
