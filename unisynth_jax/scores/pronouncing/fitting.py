"""Shares a word's phones among its written syllables, whose number may not be that of speech."""

import re
from collections.abc import Callable, Iterator, Sequence

from unisynth_jax.scores.pronouncing.english import vowel_groups
from unisynth_jax.scores.pronouncing.syllables import Phones, is_vowel, syllable_count
from unisynth_jax.scores.songs import Sounds

_C = r"\b[B-DF-HJ-NP-TV-Z][A-Z]?\b"
_V = r"\b[AEIOU][A-Z]\d"
# Each takes a syllable from an English word, or adds one. The most natural come first.
_CONTRACTIONS = (
    (rf"ER0(?= {_V})", "R"),  # wand'ring
    (r"(?<=\d )ER0", "R"),  # flow'r
    (rf"(?<=[A-Z] )IY0(?= {_V})", "Y"),  # glor-ious
    (r"(?<=\d) (AH|IH)0(?! NG)", ""),  # cruel
    (rf"(?<=[A-Z] )(UW|OW)0(?= {_V})", "W"),  # foll'wing
    (rf"([12](?: {_C})+) (?:AH|IH)0(?= [LMNR]\b)", r"\1"),  # heav'n
)
_EXPANSIONS = (
    (r"((?:AY|AW|OY)\d) R\b", r"\1 ER0"),  # fi-re
    (rf"(\d(?: {_C})+) Y(?= [A-Z]+0)", r"\1 IY0"),  # Sav-i-our
    (r"\b(SH|ZH|CH|JH)(?= AH0 [NS]\b)", r"\1 IY0"),  # sal-va-ti-on
    (rf"(\d(?: {_C})+) R(?= [A-Z]+0)", r"\1 ER0"),  # mem-o-ry
    (rf"(\d(?: {_C})+)(?= [LN] [A-Z]+0)", r"\1 AH0"),  # e-ven-ing
)


def fitting_reading(readings: list[Phones], texts: Sequence[str], notes: Sequence[int]) -> Phones:
    """The English reading for these written syllables, each of which has so many notes."""
    wanted = len(texts)
    closest = min(readings, key=lambda phones: abs(syllable_count(phones) - wanted))
    spoken = syllable_count(closest)
    if spoken < wanted:
        if re.search("[^aeiou]?[eè]d$", texts[-1]) and re.search(
            r"[A-Z] [TD]$|\d D$", " ".join(closest)
        ):
            closest = (*closest[:-1], "IH0", "D")
        return [closest, *_changed(closest, _EXPANSIONS, lambda count: count < wanted)][-1]
    if all(share <= room for share, room in zip(_shares(spoken, texts), notes, strict=True)):
        return closest
    shortest = [closest, *_changed(closest, _CONTRACTIONS, lambda count: count > wanted)][-1]
    return shortest if syllable_count(shortest) == wanted else closest


def share_out(sounds: tuple[Sounds, ...], texts: Sequence[str]) -> list[tuple[Sounds, ...]]:
    """The spoken syllables of each written one."""
    remaining = iter(sounds)
    return [tuple(next(remaining) for _ in range(n)) for n in _shares(len(sounds), texts)]


def spread(sounds: tuple[Sounds, ...], notes: int) -> list[tuple[Sounds, ...]]:
    """A written syllable over its notes. A weak ending waits for the last, as singers have it."""
    if len(sounds) >= notes:
        return [*((sound,) for sound in sounds[: notes - 1]), sounds[notes - 1 :]]
    placed: list[tuple[Sounds, ...]] = [(sound,) for sound in sounds]
    held = len(sounds) - (len(sounds) > 1 and not sounds[-1].stressed)
    return placed[:held] + [()] * (notes - len(sounds)) + placed[held:]


def _changed(
    phones: Phones, rules: Sequence[tuple[str, str]], goes_on: Callable[[int], bool]
) -> Iterator[Phones]:
    for pattern, replacement in rules:
        if goes_on(sum(map(is_vowel, phones))):
            phones = tuple(re.sub(pattern, replacement, " ".join(phones), count=1).split())
            yield phones


def _shares(spoken: int, texts: Sequence[str]) -> list[int]:
    """How many spoken syllables each written one gets, going by its vowel letters."""
    shares = [1] * len(texts)
    groups = [vowel_groups(text) for text in texts]
    letters = [len(re.findall("[aeiouyäöü]", re.sub("(?<=[^aeiou])e$", "", t))) for t in texts]
    for _ in range(spoken - len(texts)):
        spare = [(g - s, n - s) for g, n, s in zip(groups, letters, shares, strict=True)]
        shares[spare.index(max(spare))] += 1
    # The first syllable always sounds. Of the others, the last with the fewest vowels give way.
    silent = sorted(range(len(texts)), key=lambda i: (i == 0, letters[i] > 0, -i))
    for index in silent[: max(len(texts) - spoken, 0)]:
        shares[index] = 0
    return shares
