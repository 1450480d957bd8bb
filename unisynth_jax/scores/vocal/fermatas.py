"""Fermatas, as changes of tempo that hold for all parts."""

import bisect
import collections
import itertools
from collections.abc import Iterator, Sequence

from unisynth_jax.scores.parts import Bar, Unplayed, Written
from unisynth_jax.scores.timeline import DECIMALS, Timeline


def _holds(bars: Sequence[Bar]) -> Iterator[tuple[float, float]]:
    """What is held in one bar of all parts: the end of each fermata, from where all have arrived.

    Of fermatas that overlap only the first to end counts, since a long rest with one waits for
    whoever is playing.
    """
    written: list[Written | Unplayed] = [note for bar in bars for note in bar.notes]
    written += [each for bar in bars for each in bar.unplayed]
    spans = sorted(
        (round(each.start + each.length, DECIMALS), round(each.start, DECIMALS))
        for each in written
        if each.length and each.element.find("notations/fermata") is not None
    )
    onsets = sorted(round(note.start, DECIMALS) for bar in bars for note in bar.notes if spans)
    held_until = 0.0
    for end, group in itertools.groupby(spans, lambda span: span[0]):
        if (start := max(span[1] for span in group)) >= held_until:
            arrived = bisect.bisect_left(onsets, end)
            yield max([start, *onsets[max(arrived - 1, 0) : arrived]]), end
            held_until = end


def with_fermatas(
    tempos: Sequence[tuple[float, float]], timeline: Timeline, stretch: float
) -> list[tuple[float, float]]:
    by_index = collections.defaultdict[int, list[Bar]](list)
    for index, bar in itertools.chain.from_iterable(map(enumerate, timeline.parts)):
        by_index[index].append(bar)
    holds = {index: list(_holds(bars)) for index, bars in by_index.items()}
    edges = [
        round(start + at, DECIMALS)
        for start, index in timeline.route
        for at in itertools.chain(*holds[index])
    ]
    changes = [time for time, _ in tempos]
    return [
        (
            time,
            tempos[bisect.bisect(changes, time) - 1][1]
            / stretch ** (bisect.bisect(edges, time) % 2),
        )
        for time in sorted({*changes, *edges})
    ]
