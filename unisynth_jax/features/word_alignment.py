"""Forced alignment of a text: its likeliest timing, given a phonetic posteriorgram."""

import itertools
from collections.abc import Sequence

import numpy as np

from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.aligned import Segment
from unisynth_jax.features.phone_graph import LEAST_PROBABILITY, PhoneGraph, Ppg, check_fit
from unisynth_jax.scores.pronouncing import pronounce_text
from unisynth_jax.scores.songs import Sounds

_PAUSE_COST = 2.0
_LEAST_HEARD = 0.5


def align_words(
    ppg: Ppg, words: Sequence[Sequence[Sequence[Sounds]]], spellings: Sequence[str] = ()
) -> list[Segment]:
    """Each word has one or more pronunciations, and a pause may follow it."""
    graph = PhoneGraph()
    after = graph.start
    for number, (ways, spelling) in enumerate(itertools.zip_longest(words, spellings)):
        before, after = graph.add_pause(after, _PAUSE_COST) if number else after, []
        for first, *rest in ways:
            end = graph.add_syllable(before, first._replace(starts_word=True), word=spelling or "")
            for sounds in rest:
                end = graph.add_syllable(end, sounds)
            after += end
    units = graph.finish(after)
    classes = np.array([unit.phone for unit in graph.units])[units]
    heard = np.log(ppg.astype(np.float32) + LEAST_PROBABILITY)
    return graph.segments(lambda frames, states: heard[frames, classes[states]], len(ppg))


def align_text(
    ppg: Ppg, text: str, language: str | None = None, *, checked: bool = True
) -> list[Segment]:
    """The phones of `text` and its pauses, on the frames of `System.posteriors`.

    Raises:
        UnisynthError: If the text cannot be pronounced.
        MisfitError: If the audio is too short for it; or, if `checked`, has other words.
    """
    if not (words := pronounce_text(text, language)):
        raise UnisynthError("the text has no word that can be pronounced")
    # A number is several words, and a dash is none.
    counts = {token: len(pronounce_text(token, language)) for token in set(text.split())}
    spelt = [token * (place == 0) for token in text.split() for place in range(counts[token])]
    segments = align_words(ppg, words, spelt if len(spelt) == len(words) else ())
    if checked:
        check_fit(ppg, segments, least_heard=_LEAST_HEARD)
    return segments
