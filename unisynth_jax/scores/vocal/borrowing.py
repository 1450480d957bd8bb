"""Words that are printed under one singer, for the others who sing them."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from operator import attrgetter

from unisynth_jax.scores.vocal.drafts import Singer, Tone, follows, is_held_over

# Notes that begin this close together begin together, as in a MIDI file that was played in.
TOGETHER_S = 0.03
# Fewer syllables than this, straight after a singer's own, are more likely sung as a melisma.
_FEWEST_SYLLABLES = 3
# Two singers who begin a syllable this close together are singing the same words.
_SAME_WORD_S = 1.0
_onset_of = attrgetter("onset_s")


def _between(tones: Sequence[Tone], start_s: float, end_s: float) -> Sequence[Tone]:
    first, last = (bisect.bisect(tones, at - TOGETHER_S, key=_onset_of) for at in (start_s, end_s))
    return tones[first:last]


def count_shared_onsets(
    tones: Sequence[Tone], others: Sequence[Tone], within_s: float = TOGETHER_S
) -> int:
    """How many of `tones` begin with one of `others`."""
    return sum(
        bisect.bisect(others, tone.onset_s - within_s, key=_onset_of)
        < bisect.bisect(others, tone.onset_s + within_s, key=_onset_of)
        for tone in tones
    )


def _is_shared(own: Tone, lenders: Sequence[Sequence[Tone]]) -> bool:
    near = (_between(each, own.onset_s - _SAME_WORD_S, own.offset_s) for each in lenders)
    return any(tone.syllables == own.syllables for tone in itertools.chain(*near))


def _melisma_length(tones: Sequence[Tone]) -> int:
    """A file does not say where an extender ends: with its slur, or at a repeated note."""
    for place, (before, tone) in enumerate(itertools.pairwise(tones)):
        is_over = (place and before.ends_slur) or before.pitches == tone.pitches
        if is_over and not is_held_over(before, tone):
            return place
    return len(tones) - 1


def _gaps(
    tones: Sequence[Tone], lenders: Sequence[Sequence[Tone]]
) -> Iterator[tuple[int, int, int]]:
    """Each stretch with no words: its slice, and how many syllables it must match to take any."""
    own, start = None, 0
    for index, tone in enumerate(tones):
        if tone.syllables:
            own, start = tone, index + 1
            continue
        after = tones[index + 1] if index + 1 < len(tones) else None
        if after and not after.syllables and follows(tone, after) and after.voice == tone.voice:
            continue
        if own is None or own.voice != tone.voice:
            yield start, index + 1, 0
        elif own.syllables[-1].ends_word:
            if tones[start - 1] is not own or not follows(own, tones[start]):
                yield start, index + 1, 0
            elif not own.is_extended:
                yield start, index + 1, _FEWEST_SYLLABLES
            elif _is_shared(own, lenders):
                start += _melisma_length(tones[start - 1 : index + 1])
                if start <= index:
                    yield start, index + 1, _FEWEST_SYLLABLES
        start = index + 1


def fit_words(tones: Sequence[Tone], words: Sequence[Tone]) -> list[Tone]:
    """A syllable goes to the nearest free note between its neighbours, or else splits a note."""
    fitted, taken = list[Tone](), 0
    ends_s = [*map(_onset_of, words[1:]), tones[-1].offset_s]
    for word, end_s in zip(words, ends_s, strict=False):
        stop = bisect.bisect(tones, end_s - TOGETHER_S, key=_onset_of)
        distances = {
            index: abs(tones[index].onset_s - word.onset_s) for index in range(taken, stop)
        }
        if distances:
            nearest = min(distances, key=distances.__getitem__)
            fitted += [*tones[taken:nearest], tones[nearest]._replace(syllables=word.syllables)]
            taken = nearest + 1
        elif fitted and fitted[-1].onset_s < word.onset_s < fitted[-1].offset_s:
            held = fitted.pop()
            fitted.append(held._replace(offset_s=word.onset_s, breathes=False))
            fitted.append(held._replace(onset_s=word.onset_s, syllables=word.syllables))
    return [*fitted, *tones[taken:]]


def _filled(gap: Sequence[Tone], lenders: Sequence[Sequence[Tone]], fewest: int) -> Sequence[Tone]:
    start_s, end_s = gap[0].onset_s, gap[-1].offset_s
    lender = max(lenders, key=lambda each: count_shared_onsets(_between(each, start_s, end_s), gap))
    words = _between(lender, start_s, end_s)
    if count_shared_onsets(words, gap) < fewest:
        return gap
    # One who comes in late joins the syllable that is being sung.
    latest = bisect.bisect(lender, start_s + TOGETHER_S, key=_onset_of) - 1
    if not fewest and latest >= 0:
        held = lender[latest]
        if held.onset_s < start_s - TOGETHER_S and held.offset_s > start_s + TOGETHER_S:
            words = [held._replace(onset_s=start_s), *words] if not gap[0].tied else words
    # The words may move to another singer before the gap ends.
    others = [each for each in lenders if each is not lender]
    return _with_gaps_filled(fit_words(gap, words), others if words else (), _FEWEST_SYLLABLES)


def _with_gaps_filled(
    tones: Sequence[Tone], lenders: Sequence[Sequence[Tone]], least: int = 0
) -> list[Tone]:
    pieces, copied = list[Sequence[Tone]](), 0
    for start, stop, fewest in _gaps(tones, lenders) if lenders else ():
        if stop - start >= least:
            pieces += tones[copied:start], _filled(tones[start:stop], lenders, max(fewest, least))
            copied = stop
    return [*itertools.chain(*pieces), *tones[copied:]]


def with_borrowed_words(singers: Sequence[Singer]) -> list[Singer]:
    """Each gap takes the words of the singer whose rhythm fits it best, or else the nearest."""
    worded = [[tone for tone in singer.tones if tone.syllables] for singer in singers]
    done = []
    for place, singer in enumerate(singers):
        nearest = sorted((abs(other - place), other) for other in range(len(singers)))[1:]
        lenders = [worded[other] for _, other in nearest if worded[other]]
        done.append(singer._replace(tones=_with_gaps_filled(singer.tones, lenders)))
    return done
