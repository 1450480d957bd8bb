"""Reads a spelling from left to right by a table of rules."""

import re
from collections.abc import Sequence

from unisynth_jax.scores.pronouncing.syllables import Phones, vowel_places


class Rules:
    """At each place, the first pattern that matches gives its phones and uses up its letters."""

    def __init__(self, rules: Sequence[tuple[str, str]]) -> None:
        self._pattern = re.compile("|".join(f"({pattern})" for pattern, _ in rules))
        self._phones = [phones.split() for _, phones in rules]

    def read(self, word: str) -> Phones:
        matches = self._pattern.finditer(word)
        return tuple(phone for m in matches for phone in self._phones[(m.lastindex or 0) - 1])


def stress(phones: Phones, syllable: int) -> Phones:
    places = vowel_places(phones)
    return tuple(
        phone + "01"[place == places[syllable]] if place in places else phone
        for place, phone in enumerate(phones)
    )


def join_syllables(texts: Sequence[str]) -> str:
    """A hyphen stays between two vowels, where it says that they are not one sound."""
    return re.sub("(?<![aeiouyäöü])-|-(?![aeiouyäöü])", "", "-".join(texts).replace("'", ""))
