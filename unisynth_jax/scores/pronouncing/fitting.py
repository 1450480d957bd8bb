"""Shares a word's phones among its written syllables, whose number may not be that of speech."""

import itertools
import re
from collections.abc import Sequence

from unisynth_jax.scores.pronouncing.english import vowel_groups, with_sounded_ed
from unisynth_jax.scores.pronouncing.syllables import Phones, replaced, syllable_count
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
    phones = min(readings, key=lambda reading: abs(syllable_count(reading) - wanted))
    spoken = syllable_count(phones)
    if spoken < wanted:
        phones = _nearer(with_sounded_ed(phones) if texts[-1].endswith("ed") else phones, wanted)
    elif any(share > room for share, room in zip(_shares(spoken, texts), notes, strict=True)):
        shortest = _nearer(phones, wanted)
        phones = shortest if syllable_count(shortest) == wanted else phones
    # A singer does not hold the r of "a-round": it begins the next syllable.
    return replaced(phones, rf"ER0(?= {_V})", "AH0 R")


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


def _nearer(phones: Phones, wanted: int) -> Phones:
    for pattern, replacement in _EXPANSIONS if syllable_count(phones) < wanted else _CONTRACTIONS:
        if syllable_count(phones) != wanted:
            phones = replaced(phones, pattern, replacement, count=1)
    return phones


def _shares(spoken: int, texts: Sequence[str]) -> list[int]:
    """How many spoken syllables each written one gets, going by its vowel letters."""
    shares = [1] * len(texts)
    groups = [vowel_groups(text) for text in texts]
    letters = [len(re.findall("[aeiouyäöü]", re.sub("(?<=[^aeiou])e$", "", t))) for t in texts]
    for _ in range(spoken - len(texts)):
        spare = [(g - s, n - s) for g, n, s in zip(groups, letters, shares, strict=True)]
        shares[spare.index(max(spare))] += 1
    # The first always sounds. Echoes give way first (A-a-men), then those with no vowel (lo-ve).
    echoes = [False, *(last[-1:] == text[:1] for last, text in itertools.pairwise(texts))]
    echoes = [echo and text[:1] in "aeiouy" for echo, text in zip(echoes, texts, strict=True)]
    silent = sorted(range(len(texts)), key=lambda i: (i == 0, not echoes[i], letters[i] > 0, -i))
    for index in silent[: max(len(texts) - spoken, 0)]:
        shares[index] = 0
    return shares
