"""One MusicXML part as written: each bar's notes and marks, timed in quarter notes."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

VOICE_PROGRAM = 53
VOICE_PROGRAMS = (52, 53, 54)

_STEPS = dict(zip("CDEFGAB", (0, 2, 4, 5, 7, 9, 11), strict=True))
_QUARTERS = {"whole": 4, "half": 2, "quarter": 1, "eighth": 0.5, "16th": 0.25}
_VELOCITIES = {"ppp": 16, "pp": 33, "p": 49, "mp": 64, "mf": 80, "f": 96, "ff": 112, "fff": 126}
# The second of each pair is a line without its hook.
_PEDALS = {
    "start": (True,), "resume": (True,), "stop": (False,), "discontinue": (False,),
    "change": (False, True),
}  # fmt: skip
# MusicXML counts loudness in percent of this velocity.
_FORTE = 90
_SNARE = 38
# For a part that states no program. The first word that its names contain decides.
_PROGRAMS_BY_NAME = {
    "harpsichord": 6, "piano": 0, "organ": 19, "accordion": 21, "guitar": 24, "violoncello": 42,
    "cello": 42, "violin": 40, "viola": 41, "contrabass": 43, "double bass": 43, "harp": 46,
    "timpani": 47, "trumpet": 56, "trombone": 57, "tuba": 58, "english horn": 69, "horn": 60,
    "sax": 65, "oboe": 68, "bassoon": 70, "clarinet": 71, "piccolo": 72, "flute": 73,
    "recorder": 74, "strings": 48, "voice": VOICE_PROGRAM,
}  # fmt: skip


class Sound(NamedTuple):
    program: int
    drum: int | None


class Written(NamedTuple):
    """`pitch` is as it sounds. `grace` counts back from the main note, whose own is 0."""

    start: float
    length: float
    pitch: int
    program: int
    is_drum: bool
    velocity: int | None
    is_tied_back: bool
    is_short: bool
    grace: int
    joins_chord: bool
    element: Element


class Unplayed(NamedTuple):
    """A rest, a cue note or a direction."""

    start: float
    length: float
    element: Element


@dataclasses.dataclass
class Bar:
    """Marks are pairs of a time and a value: quarters a minute, a velocity, or pedal down."""

    number: str
    length: float = 0
    notes: list[Written] = dataclasses.field(default_factory=list)
    unplayed: list[Unplayed] = dataclasses.field(default_factory=list)
    tempos: list[tuple[float, float]] = dataclasses.field(default_factory=list)
    dynamics: list[tuple[float, int]] = dataclasses.field(default_factory=list)
    pedals: list[tuple[float, bool]] = dataclasses.field(default_factory=list)
    fortepianos: set[float] = dataclasses.field(default_factory=set)


def _number(element: Element, path: str, default: float = 0) -> float:
    return float((element.findtext(path) or "").strip() or default)


def _velocity(percent: str) -> int:
    return min(max(round(float(percent) * _FORTE / 100), 1), 127)


def _sounds(part: Element, listed: Element) -> dict[str | None, Sound]:
    """By instrument id; None is the part's first. Editors often play a singer as an oboe."""
    families = [each.text or "" for each in listed.iter("instrument-sound")]
    names = " ".join([*families, listed.findtext("part-name", "")]).lower()
    named = next((program for word, program in _PROGRAMS_BY_NAME.items() if word in names), 0)
    has_words = 5 * len(part.findall("measure/note[lyric]")) > len(part.findall("*/note/pitch"))
    is_sung = has_words or any(family.startswith("voice") for family in families)
    sounds: dict[str | None, Sound] = {}
    for midi in listed.findall("midi-instrument") or [Element("midi-instrument")]:
        program = min(max(int(_number(midi, "midi-program", named + 1)) - 1, 0), 127)
        drum = int(_number(midi, "midi-unpitched")) - 1
        if is_sung and drum < 0 and program not in VOICE_PROGRAMS:
            program = VOICE_PROGRAM
        sounds[midi.get("id")] = Sound(program, drum if drum >= 0 else None)
    return sounds | {None: next(iter(sounds.values()))}


def _add_marks(bar: Bar, direction: Element, now: float) -> None:
    """What `sound` says to play comes before what is printed."""
    played = {name: value for sound in direction.iter("sound") for name, value in sound.items()}
    printed = re.search(r"\d+(\.\d+)?", direction.findtext("*/metronome/per-minute", ""))
    if float(played.get("tempo", 0)) > 0:
        bar.tempos.append((now, float(played["tempo"])))
    elif printed and float(printed[0]):
        unit = _QUARTERS.get(direction.findtext("*/metronome/beat-unit", "").strip(), 1)
        dots = len(direction.findall("*/metronome/beat-unit-dot"))
        bar.tempos.append((now, float(printed[0]) * unit * (2 - 0.5**dots)))
    signs = [sign.tag for sign in direction.iterfind("*/dynamics/*")]
    # An accent such as sfz does not last, but the p of fp does.
    if signs and (soft := re.fullmatch("s?fz?(pp?)", signs[0])):
        bar.dynamics.append((now, _VELOCITIES[soft[1]]))
        bar.fortepianos.add(now)
    elif "dynamics" in played and not any(re.search("z|[sr]f", sign) for sign in signs):
        bar.dynamics.append((now, _velocity(played["dynamics"])))
    elif signs and signs[0] in _VELOCITIES:
        bar.dynamics.append((now, _VELOCITIES[signs[0]]))
    for pedal in direction.iterfind("direction-type/pedal"):
        bar.pedals += [(now, is_down) for is_down in _PEDALS.get(pedal.get("type", ""), ())]


def _written(note: Element, start: float, length: float, sound: Sound, shift: int) -> Written:
    if (pitch := note.find("pitch")) is None:
        key = _SNARE if sound.drum is None else sound.drum
    else:
        key = _STEPS[pitch.findtext("step", "").strip().upper()] + round(_number(pitch, "alter"))
        key += 12 * (int(pitch.findtext("octave", "")) + 1) + shift
    ties = (*note.iterfind("tie"), *note.iterfind("notations/tied"))
    return Written(
        start,
        length,
        key,
        sound.program,
        is_drum=pitch is None,
        velocity=_velocity(note.attrib["dynamics"]) if "dynamics" in note.attrib else None,
        is_tied_back=any(tie.get("type") == "stop" for tie in ties),
        is_short=note.find("notations/articulations/staccato") is not None,
        grace=0 if note.find("grace") is None else 1,
        joins_chord=note.find("chord") is not None,
        element=note,
    )


def _count_graces(notes: list[Written]) -> None:
    for index in reversed(range(len(notes) - 1)):
        note, following = notes[index : index + 2]
        if note.grace and following.start == note.start:
            notes[index] = note._replace(grace=following.grace + (not following.joins_chord))


def _share_staccato(notes: list[Written]) -> None:
    """A chord's dot is written on its first note."""
    for index in range(1, len(notes)):
        if notes[index].joins_chord and notes[index - 1].is_short:
            notes[index] = notes[index]._replace(is_short=True)


def _strike_fortepianos(bar: Bar) -> None:
    for index, note in enumerate(bar.notes):
        if note.start in bar.fortepianos:
            bar.notes[index] = note._replace(velocity=note.velocity or _VELOCITIES["f"])


def _bar_numbers(measures: Iterable[Element]) -> Iterator[str]:
    """MuseScore calls an uncounted bar X1, which is printed nowhere. After bar 9 it is 9+1."""
    counted, counted_at = "0", 1
    for place, measure in enumerate(measures, 1):
        number = " ".join(measure.get("number", str(place)).split())[:20]
        if not re.fullmatch(r"X\d*", number):
            counted, counted_at = number, place
        yield f"{counted}+{place - counted_at}" if place > counted_at else counted


def read_part(part: Element, listed: Element) -> list[Bar]:
    """`listed` is its `score-part`. A value that makes no sense raises a `ValueError`."""
    sounds, bars = _sounds(part, listed), list[Bar]()
    divisions, shift, metre = 1.0, 0, 4.0
    measures = part.findall("measure")
    for measure, number in zip(measures, _bar_numbers(measures), strict=True):
        bars.append(bar := Bar(number))
        now = start = 0.0
        try:
            for each in measure:
                length = _number(each, "duration") / divisions
                if not 0 <= length < float("inf"):
                    raise ValueError(f"a duration of {length}")
                if each.tag == "attributes":
                    divisions = _number(each, "divisions", divisions)
                    if (transpose := each.find("transpose")) is not None:
                        octaves = _number(transpose, "octave-change")
                        shift = round(_number(transpose, "chromatic") + 12 * octaves)
                    if beats := re.findall(r"\d+", each.findtext("time/beats", "")):
                        metre = 4 * sum(map(int, beats)) / _number(each, "time/beat-type", 4)
                elif each.tag in ("backup", "forward"):
                    now = max(now + (length if each.tag == "forward" else -length), 0)
                elif each.tag in ("direction", "sound"):
                    _add_marks(bar, each, now)
                    bar.unplayed.append(Unplayed(now, 0, each))
                elif each.tag == "note":
                    tags = {child.tag: child for child in each}
                    if "chord" not in tags:
                        start, now = now, now + length
                    if "cue" not in tags and ("pitch" in tags or "unpitched" in tags):
                        named = tags.get("instrument", each).get("id")
                        sound = sounds.get(named, sounds[None])
                        bar.notes.append(_written(each, start, length, sound, shift))
                    else:
                        bar.unplayed.append(Unplayed(start, length, each))
                bar.length = max(bar.length, now)
        except (ValueError, KeyError, ArithmeticError) as error:
            raise ValueError(f"bar {bar.number} has a bad value: {error!s:.80}") from error
        bar.length = bar.length or metre
        _count_graces(bar.notes)
        _share_staccato(bar.notes)
        _strike_fortepianos(bar)
    return bars
