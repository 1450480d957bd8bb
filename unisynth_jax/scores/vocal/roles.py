"""What a part's name says about who sings it."""

import collections
import re
from collections.abc import Sequence

_RANGES = {
    "Soprano": r"sopran\w*|sop|s|treble|descant|cantus",
    "Mezzo-soprano": r"mezzo(?:[- ]?sopran\w*)?|mez",
    "Alto": r"(?:contr)?alt(?:os?|i|us)?|a|counter[- ]?tenors?",
    "Tenor": r"t[eé]nor(?:s|e|es|i)?|ten|t",
    "Baritone": r"bar[iy]ton\w*|bar",
    "Bass": r"bass(?:es?|o|i|us)?|baß|bajo|b",
}
_RANGE = re.compile("|".join(rf"\b({each})(?![^\W\d])" for each in _RANGES.values()), re.IGNORECASE)
_INITIALS = "(?=[SATB]{2})S*A*T*B*"
_CHOIR = re.compile(rf"\b(choir|chor(us|ale?)?|ch(oe|œ)ur|coro|(wo)?men|(?-i:{_INITIALS}))\b", re.I)
_SOLO = re.compile(r"\b(vocals?|voices?|vox|voix|voce|canto|gesang|singstimme|singer)\b", re.I)
_FILLERS = re.compile(r"\b(i+|iv|and|or|und|et|solo|tutti|div|st|nd|part|lead)\b|[\W\d_]", re.I)
_FOUR_PARTS = ("Soprano", "Alto", "Tenor", "Bass")
_HALVES = {"women": "SA", "men": "TB"}
# No man's part has its middle note as high as this G.
_TOO_HIGH_FOR_MEN = 67


def tidy_name(text: str) -> str:
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())[:60]


def ranges_in(name: str) -> list[str]:
    name = _HALVES.get(name.lower(), name)
    spelled = " ".join(name) if re.fullmatch(_INITIALS, name) else name
    return [list(_RANGES)[(each.lastindex or 1) - 1] for each in _RANGE.finditer(spelled)]


def names_a_voice(name: str) -> bool:
    """True of "Alto II", but not of "Alto Saxophone"."""
    if _CHOIR.search(name) or _SOLO.search(name):
        return True
    return bool(ranges_in(name)) and not _FILLERS.sub("", _RANGE.sub("", name))


def names_a_choir(name: str) -> bool:
    return bool(_CHOIR.search(name))


def is_an_octave_high(name: str, middle_pitch: float) -> bool:
    """Men read the treble clef an octave down, whether or not it has its 8."""
    is_male = names_a_voice(name) and {*ranges_in(name)} <= {"Tenor", "Baritone", "Bass"}
    return is_male and bool(ranges_in(name)) and middle_pitch >= _TOO_HIGH_FOR_MEN


def line_names(name: str, lines_by_staff: Sequence[int]) -> list[str]:
    """For the lines of one part, from the top. They may still be alike."""
    count, ranges = sum(lines_by_staff), ranges_in(name)
    if count > 1 and len(ranges) == count:
        return ranges
    if list(lines_by_staff) == [2, 2] and not ranges:
        return list(_FOUR_PARTS)
    return [name] * count


def made_unique(names: Sequence[str]) -> list[str]:
    """Those that are alike in any letter case are numbered."""
    counts = collections.Counter(name.casefold() for name in names)
    taken, unique = set(counts), []
    for name in names:
        number, own = 0, name
        while counts[name.casefold()] > 1 and own.casefold() in taken:
            number += 1
            own = f"{name}{'.' if name[-1:].isdigit() else ' '}{number}"
        taken.add(own.casefold())
        unique.append(own)
    return unique


def is_a_bass_instrument(name: str, program: int) -> bool:
    """A band's "Bass" gives itself away by its General MIDI program."""
    return ranges_in(name) == ["Bass"] and program in (*range(32, 40), 43)


def is_nameless(name: str) -> bool:
    return bool(re.fullmatch(r"(?i)(musicxml )?(part|staff|track|instrument|p)?[\W\d]*", name))
