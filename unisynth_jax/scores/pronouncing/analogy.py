"""Pronounces an unknown English word like the known words that share runs of its letters.

Nothing is trained or stored: the few known words that are needed are aligned when they are found.
"""

import collections
import functools
import math
import re
from collections.abc import Mapping

from unisynth_jax.scores.pronouncing import dictionary
from unisynth_jax.scores.pronouncing.syllables import Phones, bare, is_vowel, vowel_places

_LONGEST_RUN = 8
_EXAMPLES_PER_RUN = 30
_BEAM = 12
# What is added to the share of a run's examples that agree, so that no one run has a veto.
_FLOOR = 0.003

_VOWEL_SOUNDS = "AA AE AH AO AW AY EH EY IH IY OW OY UH UW"
# What each letter may stand for, besides nothing. ER belongs to the r.
_SOUNDS = {
    letter: {tuple(sound.split("+")) for sound in sounds.split()}
    for letter, sounds in {
        "a": _VOWEL_SOUNDS,
        "b": "B",
        "c": "K S CH SH T+S",
        "d": "D T JH",
        "e": f"{_VOWEL_SOUNDS} Y Y+UW",
        "f": "F V",
        "g": "G JH ZH F K",
        "h": "HH",
        "i": f"{_VOWEL_SOUNDS} Y AY+AH",
        "j": "JH Y HH ZH",
        "k": "K",
        "l": "L AH+L Y",
        "m": "M AH+M M+AH",
        "n": "N NG N+Y",
        "o": f"{_VOWEL_SOUNDS} W W+AH W+AA",
        "p": "P F",
        "q": "K",
        "r": "R ER",
        "s": "S Z SH ZH IH+Z",
        "t": "T TH DH SH CH",
        "u": f"{_VOWEL_SOUNDS} W Y+UW Y+AH Y+UH Y AH+W Y+AH+W",
        "v": "V F",
        "w": "W V F",
        "x": "K+S G+Z Z K+SH",
        "y": "IY IH AY AH Y",
        "z": "Z S ZH T+S",
    }.items()
}


def align(word: str, phones: Phones) -> tuple[Phones, ...] | None:
    """The phones of each letter, as early as they can come. None if the two do not match."""
    plain = tuple(map(bare, phones))

    @functools.cache
    def rest(letter: int, phone: int) -> tuple[Phones, ...] | None:
        if letter == len(word):
            return () if phone == len(phones) else None
        for length in (1, 2, 3, 0):
            end = phone + length
            fits = end <= len(phones) and (not length or plain[phone:end] in _SOUNDS[word[letter]])
            if fits and (others := rest(letter + 1, end)) is not None:
                return (phones[phone:end], *others)
        return None

    return rest(0, 0)


class Analogy:
    def __init__(self, entries: Mapping[str, str]) -> None:
        self._entries = entries
        self._words = " " + " ".join(w for w in entries if w.isalpha() and w.isascii()) + " "
        self._aligned = functools.lru_cache(50_000)(self._align)
        self._shares = functools.lru_cache(50_000)(self._count)

    def guess(self, word: str) -> Phones:
        """The reading on which the examples of all runs agree best. `word` is in a to z."""
        padded = f" {word} "
        beam: list[tuple[float, tuple[Phones, ...]]] = [(0.0, ((),))]
        for end in range(2, len(padded) + 1):
            runs = []
            for length in range(2, min(end, _LONGEST_RUN) + 1):
                if not (shares := self._shares(padded[end - length : end])):
                    break
                runs.append((length, shares))
            options = {reading[-1] for _, shares in runs for reading in shares}
            options = options or {reading[0] for reading in self._shares(padded[end - 1])}
            grown = [(score, (*read, last)) for score, read in beam for last in options or {()}]
            scored = [(score + _agreement(read, runs), read) for score, read in grown]
            beam = sorted(scored, reverse=True)[:_BEAM]
        readings = [(score, sum(read, ())) for score, read in beam]
        return _with_stress(max(readings, key=lambda r: (any(map(is_vowel, r[1])), r[0]))[1])

    def _align(self, word: str) -> tuple[Phones, ...] | None:
        phones = dictionary.phones_of_entry(self._entries[word])
        letters = align(word, tuple(phone.replace("2", "1") for phone in phones))
        return letters and ((), *letters, ())

    def _count(self, run: str) -> dict[tuple[Phones, ...], float]:
        """How known words read a run of letters, in which a space is the edge of a word."""
        places = [match.start() for match in re.finditer(run, self._words)]
        counts: collections.Counter[tuple[Phones, ...]] = collections.Counter()
        for place in places[:: math.ceil(len(places) / _EXAMPLES_PER_RUN) or 1]:
            start = self._words.rfind(" ", 0, place + 1)
            word = self._words[start + 1 : self._words.find(" ", start + 1)]
            if word and (letters := self._aligned(word)):
                counts[letters[place - start : place - start + len(run)]] += 1
        return {reading: count / (counts.total() + 1) for reading, count in counts.items()}


def _agreement(
    read: tuple[Phones, ...], runs: list[tuple[int, dict[tuple[Phones, ...], float]]]
) -> float:
    """A run counts as much as it is long."""
    return sum(n * math.log(_FLOOR + shares.get(read[-n:], 0.0)) for n, shares in runs)


def _with_stress(phones: Phones) -> Phones:
    vowels = vowel_places(phones)
    if not vowels or any(phones[place].endswith("1") for place in vowels):
        return phones
    return (*phones[: vowels[0]], bare(phones[vowels[0]]) + "1", *phones[vowels[0] + 1 :])


@functools.cache
def _from_dictionary() -> Analogy:
    return Analogy(dictionary.entries())


def guess(word: str) -> Phones:
    return _from_dictionary().guess(word)
