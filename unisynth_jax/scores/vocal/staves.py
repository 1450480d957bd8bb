"""The chords and voices of one staff, shared out among its singers."""

import bisect
import collections
import itertools
from collections.abc import Iterator, Sequence

from unisynth_jax.scores.vocal.drafts import TOUCH_S, Tone, without_overlaps
from unisynth_jax.scores.vocal.voices import ALTERNATIVES

MAX_LINES_ON_A_STAFF = 4


def _moments(tones: Sequence[Tone]) -> Iterator[tuple[float, list[Tone]]]:
    """At each onset, what each voice is doing, from the top. Small notes are for a soloist."""
    sounding = dict[int, Tone]()
    full = (tone for tone in tones if not tone.is_small or tone.syllables)
    for onset_s, begun in itertools.groupby(full, lambda tone: tone.onset_s):
        sounding = {v: tone for v, tone in sounding.items() if tone.offset_s > onset_s + TOUCH_S}
        sounding |= {tone.voice: tone for tone in begun}
        yield onset_s, [sounding[voice] for voice in sorted(sounding)]


def thicknesses(tones: Sequence[Tone]) -> list[int]:
    """How many notes of full size sound at each onset, where any does."""
    counts = (sum(len(t.pitches) for t in now if not t.is_small) for _, now in _moments(tones))
    return [count for count in counts if count]


def divided_share(tones: Sequence[Tone]) -> float:
    """Of its onsets, those at which more than one note sounds."""
    counts = thicknesses(tones)
    return sum(count > 1 for count in counts) / max(len(counts), 1)


def divide(tones: Sequence[Tone], count: int) -> list[list[Tone]]:
    """Where there are fewer notes than singers they double, but a printed rest is kept."""
    lines = [list[Tone]() for _ in range(count)]
    for onset_s, now in _moments(tones):
        # A rest stands for one singer, as an empty tuple of pitches.
        heads = [
            (tone, tone.pitches[place : place + 1])
            for tone in now
            for place in range(len(tone.pitches) or 1)
        ]
        if len(heads) > count:
            heads = [head for head in heads if head[1]] or heads
        for place, line in enumerate(lines):
            tone, pitches = heads[round(place * (len(heads) - 1) / max(count - 1, 1))]
            if pitches and tone.onset_s == onset_s:
                tone = tone.remarked(ALTERNATIVES) if len(heads) > count else tone
                line.append(tone._replace(pitches=pitches))
    return list(map(without_overlaps, lines))


def remark_under(line: Sequence[Tone], unsung: Sequence[Tone]) -> list[Tone]:
    """Notes of the line during which others begin say so."""
    marked, onsets_s = list(line), [tone.onset_s for tone in line]
    places = (bisect.bisect(onsets_s, tone.onset_s + TOUCH_S) - 1 for tone in unsung)
    for place in {max(place, 0) for place in places} if line else ():
        marked[place] = marked[place].remarked(ALTERNATIVES)
    return marked


def solo(tones: Sequence[Tone]) -> list[Tone]:
    """The top notes of the voice with the most words. Other voices add the words that it lacks."""
    notes = [tone for tone in tones if tone.pitches]
    weights = collections.Counter[int]()
    for tone in notes:
        weights[tone.voice] += 1 + 10 * bool(tone.syllables)
    main = min(weights, key=lambda voice: (-weights[voice], voice), default=1)
    line, unsung = list[Tone](), list[Tone]()
    for _, group in itertools.groupby(notes, lambda tone: tone.bar):
        bar = list(group)
        own = [tone for tone in bar if tone.voice == main]
        words = {tone.syllables for tone in own}
        for _, begun in itertools.groupby(bar, lambda tone: tone.onset_s):
            best, *others = sorted(
                begun, key=lambda tone: (not tone.syllables, tone.voice != main, tone.is_small)
            )
            if best.voice != main and best.syllables in words:
                best, *others = sorted([best, *others], key=lambda tone: tone.voice != main)
            is_new = bool(best.syllables) and best.syllables not in words
            goes_on = not own and bool(line) and line[-1].voice == best.voice
            if best.voice == main or is_new or goes_on:
                line.append(best._replace(pitches=best.pitches[:1]))
            else:
                others.append(best)
            unsung += [*others, *[best] * (len(best.pitches) > 1)]
    return remark_under(without_overlaps(line), unsung)
