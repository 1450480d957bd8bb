"""The order in which a MusicXML score's bars are played."""

import bisect
import dataclasses
import itertools
import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

# It counts repeats, and the endings that they pass over.
MAX_BARS = 50_000

_JUMPS = ("dacapo", "dalsegno", "segno", "tocoda", "coda", "fine")


@dataclasses.dataclass
class _Signs:
    """`times` is 0 without a closing repeat, and `endings` is empty outside a bracket."""

    opens: bool = False
    times: int = 0
    endings: frozenset[int] = frozenset()
    in_last_ending: bool = True
    jumps: dict[str, str] = dataclasses.field(default_factory=dict)


def _signs(parts: Sequence[Sequence[Element]]) -> list[_Signs]:
    """A sign in any part holds for all."""
    bars = [_Signs() for _ in range(max(map(len, parts)))]
    for measures in parts:
        endings = frozenset[int]()
        for bar, measure in zip(bars, measures, strict=False):
            for repeat in measure.iterfind("barline/repeat"):
                if repeat.get("direction") == "forward":
                    bar.opens = True
                else:
                    bar.times = int(repeat.get("times", 2))
            brackets = {each.get("type"): each for each in measure.iterfind("barline/ending")}
            if "start" in brackets:
                numbers = re.findall(r"\d+", brackets["start"].get("number", ""))
                endings = frozenset(map(int, numbers))
            bar.endings = bar.endings or endings
            if brackets.keys() - {"start"} or bar.times:
                endings = frozenset()
            for sound in measure.iter("sound"):
                bar.jumps |= {k: v for k, v in sound.items() if k in _JUMPS and v != "no"}
    for _, group in itertools.groupby(bars, lambda bar: bar.endings):
        bracket = list(group)
        for bar in bracket:
            bar.in_last_ending = not bracket[-1].times
    return bars


class _Targets:
    """A jump's sign goes by name, or else by place: MuseScore jumps by `coda` to `codab`."""

    def __init__(self, bars: Sequence[_Signs]) -> None:
        self._named = {sign: index for index, bar in enumerate(bars) for sign in bar.jumps.items()}
        self._segnos = [0, *(index for index, bar in enumerate(bars) if "segno" in bar.jumps)]
        self._codas = [index for index, bar in enumerate(bars) if "coda" in bar.jumps]

    def back(self, index: int, bar: _Signs) -> int:
        if "dalsegno" not in bar.jumps:
            return 0
        latest = self._segnos[bisect.bisect_right(self._segnos, index) - 1]
        return self._named.get(("segno", bar.jumps["dalsegno"]), latest)

    def coda(self, index: int, bar: _Signs) -> int | None:
        later = bisect.bisect_right(self._codas, index)
        if "tocoda" not in bar.jumps or later == len(self._codas):
            return None
        named = self._named.get(("coda", bar.jumps["tocoda"]), 0)
        return named if named > index else self._codas[later]


def bars_in_endings(parts: Sequence[Sequence[Element]]) -> set[int]:
    return {index for index, bar in enumerate(_signs(parts)) if bar.endings}


def playing_order(parts: Sequence[Sequence[Element]]) -> list[int]:
    """Bar indices, from each part's `measure` elements. After D.C. or D.S. nothing is repeated."""
    bars, order = _signs(parts), list[int]()
    targets = _Targets(bars)
    index, start, turn, has_jumped, taken = 0, 0, 1, False, set[int]()
    for _ in range(MAX_BARS + 1):
        if index == len(bars):
            return order
        bar = bars[index]
        follows_endings = index and bars[index - 1].endings and not bar.endings
        if index != start and (bar.opens or follows_endings):
            start, turn = index, 1
        if bar.endings and not (bar.in_last_ending if has_jumped else turn in bar.endings):
            index += 1
            continue
        order.append(index)
        if bar.times and not has_jumped and (bar.endings or turn < bar.times):
            index, turn = start, turn + 1
        elif has_jumped and "fine" in bar.jumps:
            return order
        elif has_jumped and (coda := targets.coda(index, bar)):
            index, start, turn, has_jumped = coda, coda, 1, False
        elif bar.jumps.keys() & {"dacapo", "dalsegno"} and index not in taken:
            taken.add(index)
            index, has_jumped = targets.back(index, bar), True
        else:
            index += 1
            if bar.times:
                start, turn = index, 1
    raise ValueError(f"it has more than the limit of {MAX_BARS:,} bars, counting repeats")
