"""A part's loudness over time, from its dynamics and hairpins."""

import bisect
import re
from collections.abc import Iterator

from unisynth_jax.scores.notes import USUAL_VELOCITY
from unisynth_jax.scores.parts import Bar
from unisynth_jax.scores.timeline import DECIMALS, Clock, Part, Route, marks_of
from unisynth_jax.scores.vocal.drafts import Levels
from unisynth_jax.scores.vocal.markings import words_of

# From pp to ff is 79 steps of velocity.
DB_A_VELOCITY = 14 / 79

# In velocity, from one dynamic to the next.
_STEP = 16
_SOFTEST, _LOUDEST = 16, 127
# In quarter notes: how far past its end a hairpin looks for its dynamic, and the same for a word.
_HAIRPIN_REACH, _WORD_LENGTH, _WORD_REACH = 1, 4, 12
_WAYS = {"crescendo": 1, "diminuendo": -1}
_WORDS = re.compile(r"\b(?:(cresc)|decresc|dim(?:in\w*)?\b)", re.IGNORECASE)
_NUDGE_S = 1e-5


def _signs(bar: Bar) -> Iterator[tuple[float, str, str]]:
    """The time, number and kind of each end of a hairpin. A word has no number."""
    for at, _, direction in bar.unplayed:
        for wedge in direction.findall("direction-type/wedge")[:2]:
            yield at, wedge.get("number") or "1", wedge.get("type", "")
        if word := _WORDS.search(words_of(direction)):
            yield at, "", "crescendo" if word[1] else "diminuendo"


def has_dynamics(bars: Part) -> bool:
    return any(bar.dynamics or any(_signs(bar)) for bar in bars)


def _swells(route: Route, bars: Part) -> Iterator[tuple[float, float, float, int]]:
    """The start, end, reach and way of each."""
    signs = [list(_signs(bar)) for bar in bars]
    begun, previous = dict[str, tuple[float, int]](), -1
    for bar_start, index in route:
        if index != previous + 1:
            yield from ((start, bar_start, 0, way) for start, way in begun.values())
            begun.clear()
        previous = index
        for at, number, kind in signs[index] if index < len(bars) else ():
            now = round(bar_start + at, DECIMALS)
            if kind != "continue" and number in begun:
                start, way = begun.pop(number)
                yield start, now, _HAIRPIN_REACH, way
            if not number:
                yield now, now + _WORD_LENGTH, _WORD_REACH, _WAYS[kind]
            elif kind in _WAYS:
                begun[number] = now, _WAYS[kind]


def _corners(route: Route, bars: Part) -> list[tuple[float, float]]:
    """Times and velocities, to be joined by straight lines."""
    marks = marks_of(route, [bars], "dynamics", USUAL_VELOCITY)
    # A hairpin may be printed on both staves, or together with its word.
    swells = sorted({each[0]: each for each in _swells(route, bars) if each[1] > each[0]}.values())
    starts = [each[0] for each in swells]
    corners, limits = list[tuple[float, float]](), [*marks[1:], (float("inf"), 0)]
    for (time, printed), (limit, goal) in zip(marks, limits, strict=True):
        corners.append((time, level := printed))
        own = swells[bisect.bisect_left(starts, time) : bisect.bisect_left(starts, limit)]
        for place, (start, end, reach, way) in enumerate(own, 1):
            corners.append((start, level))
            if place == len(own) and limit <= end + reach and way * (goal - level) > 0:
                end, level = limit if reach == _WORD_REACH else min(end, limit), goal
            else:
                # Hairpins that lead to no dynamic must not add up without end.
                end = min(end, own[place][0] if place < len(own) else limit)
                lowest, highest = printed - 1.5 * _STEP, printed + 1.5 * _STEP
                level = min(max(level + way * _STEP, lowest, _SOFTEST), highest, _LOUDEST)
            corners.append((end, level))
        if limit < float("inf"):
            corners.append((limit, level))
    return corners


def levels_of(route: Route, bars: Part, seconds: Clock) -> Levels:
    """In dB from mezzo forte."""
    corners = [(seconds(time), velocity) for time, velocity in _corners(route, bars)]
    times_s = [time_s for time_s, _ in corners]

    def level_db(now_s: float) -> float:
        after = max(bisect.bisect(times_s, now_s), 1)
        start_s, velocity = corners[after - 1]
        if after < len(corners) and (span_s := corners[after][0] - start_s):
            velocity += (corners[after][1] - velocity) * (now_s - start_s) / span_s
        return round((velocity - USUAL_VELOCITY) * DB_A_VELOCITY, 2)

    return lambda onset_s, offset_s: (level_db(onset_s + _NUDGE_S), level_db(offset_s - _NUDGE_S))
