"""English words: the dictionary, then poets' spellings, affixes and compounds, then analogy."""

import functools
import re
from collections.abc import Iterator

from unisynth_jax.scores.pronouncing import analogy, dictionary
from unisynth_jax.scores.pronouncing.english_words import HOMOGRAPHS, SUNG
from unisynth_jax.scores.pronouncing.syllables import Phones, replaced, syllable_count, vowel_places

_SIBILANTS = ("S", "Z", "SH", "ZH", "CH", "JH")
_VOICELESS = ("P", "T", "K", "F", "TH", "S", "SH", "CH")
_INFLECTIONS = {
    **{"'s": "Z", "s'": "Z", "s": "Z", "es": "Z", "ed": "D", "'d": "D", "'ll": "L"},
    **{"eth": "IH0 TH", "est": "IH0 S T", "'st": "S T", "ing": "IH0 NG"},
}
# Analogy does better with the affixes that are not here.
_SUFFIXES = {
    **_INFLECTIONS,
    **{"ly": "L IY0", "ness": "N AH0 S", "less": "L AH0 S", "ful": "F AH0 L"},
    **{"ment": "M AH0 N T", "st": "S T"},
}
_PREFIXES = {
    **{"o'er": "AO2 R", "th'": "DH", "t'": "T", "d'": "D", "'t": "T", "a'": "AH0"},
    **{"un": "AH0 N", "in": "IH0 N", "dis": "D IH0 S", "mis": "M IH0 S"},
}
_NOT_BEFORE = {"s": "s$", "st": "[aeiou]$"}
_WITHOUT_V = {"e'er": ("ever", "V ER0", "R"), "o'er": ("over", r"OW(\d) V ER\d", r"AO\1 R")}
_BRITISH = (("our", "or"), (r"re(s?)$", r"er\1"), (r"is(e|ing)", r"iz\1"), ("ence", "ense"))
# Shorter entries are mostly names and abbreviations, which would explain any word.
_SHORTEST_STEM, _SHORTEST_HALF = 3, 4
_SHORT_STEMS = ("be", "do", "go")
_MOST_AFFIXES = 2


def listed(word: str) -> list[Phones]:
    """The readings of a word as it is spelt, the most usual in songs first."""
    own = list(HOMOGRAPHS[word][:2]) if word in HOMOGRAPHS else SUNG.get(word, "").split(",")
    readings = [tuple(text.split()) for text in own if text] + dictionary.look_up(word)
    return list(dict.fromkeys(readings))


def in_context(readings: list[Phones], word: str, before: str, after: str) -> list[Phones]:
    """Puts first the reading that the neighbouring words call for."""
    homograph = HOMOGRAPHS.get(word)
    if homograph and (before in homograph.after.split() or after in homograph.before.split()):
        return list(dict.fromkeys([tuple(homograph.other.split()), *readings]))
    return readings


@functools.lru_cache(10_000)
def read(word: str) -> tuple[list[Phones], bool]:
    """The readings of a word in a to z and apostrophes, and whether they are a guess."""
    unquoted = word.strip("'")
    if found := _known(word) or _known(unquoted):
        return found, False
    for spelling in _unstretched(unquoted):
        if found := _known(spelling):
            return found, spelling not in SUNG
    if found := _derived(word, _MOST_AFFIXES) or _derived(unquoted, _MOST_AFFIXES):
        return found, not _is_inflection(unquoted)
    return _compound(unquoted) or [analogy.guess(unquoted.replace("'", ""))], True


def with_sounded_ed(phones: Phones) -> Phones:
    """The ending as a syllable of its own, as in bless-ed."""
    is_mute = phones[-1] in ("T", "D") and phones[-2:-1] not in (("IH0",), ("AH0",))
    return (*phones[:-1], "IH0", "D") if is_mute else phones


def vowel_groups(text: str) -> int:
    """About how many syllables a spelling has."""
    return len(re.findall("[aeiouyäöü]+", re.sub(r"(?<=[aeiouy][^aeiouy])e[sd]?$", "", text)))


def _known(word: str) -> list[Phones]:
    if found := listed(word):
        return found
    if word.endswith("in'") and (found := _known_or_derived(word[:-1] + "g")):
        return [(*phones[:-1], "N") for phones in found]
    if word.endswith("n'") and (found := listed(word[:-1] + "d")):
        return [phones[:-1] for phones in found]
    for short, (full, spoken, sung) in _WITHOUT_V.items():
        if short in word and (found := _known(word.replace(short, full))):
            return [replaced(phones, spoken, sung, count=1) for phones in found]
    for british, american in _BRITISH:
        if len(word) > 5 and (found := listed(re.sub(british, american, word))):
            return found
    return _elided(word)


def _known_or_derived(word: str) -> list[Phones]:
    return _known(word) or _derived(word, 1)


def _elided(word: str) -> list[Phones]:
    """An apostrophe for a vowel, as in heav'n: first without that vowel, then with it."""
    for match in re.finditer(r"(?<=[a-z]{2})'(?=[a-z])(?!s$|ll$)", word):
        start, end = word[: match.start()], word[match.end() :]
        for letter in "e" if end in ("d", "st") else "eoiau":
            if full := listed(start + letter + end):
                spelt, index = vowel_groups(word), vowel_groups(start)
                cut = [_without_vowel(p, index) if syllable_count(p) > spelt else p for p in full]
                return list(dict.fromkeys(cut + full))
    return []


def _without_vowel(phones: Phones, index: int) -> Phones:
    places = vowel_places(phones)
    if index >= len(places) or not phones[at := places[index]].endswith("0"):
        return phones
    return (*phones[:at], *(["R"] if phones[at] == "ER0" else []), *phones[at + 1 :])


def _is_inflection(word: str) -> bool:
    return any(_known(stem) for ending in _INFLECTIONS for stem in _stems(word, ending))


def _derived(word: str, affixes: int) -> list[Phones]:
    """From a known stem, with the fewest affixes that will do."""
    for depth in range(affixes):
        for suffix, sound in _SUFFIXES.items():
            for stem in _stems(word, suffix):
                if found := _derived(stem, depth) if depth else _known(stem):
                    return [_suffixed(phones, sound) for phones in found]
        for prefix, sound in _PREFIXES.items():
            stem = word.removeprefix(prefix)
            if stem != word and len(stem) >= (2 if "'" in prefix else _SHORTEST_HALF):
                found = _derived(stem, depth) if depth else _known(stem)
                if found:
                    return [(*sound.split(), *phones) for phones in found]
    return []


def _stems(word: str, suffix: str) -> list[str]:
    """How the word may be spelt without the suffix, the likeliest first."""
    stem = word.removesuffix(suffix)
    if stem == word or not stem or re.search(_NOT_BEFORE.get(suffix, "$^"), stem):
        return []
    stems = [stem]
    if suffix[0] in "ei" or suffix in ("'d", "'st"):
        # A single consonant after a single vowel would have been doubled: hoping, hopping.
        is_open = re.search(r"(?<![aeiou])[aeiouy][^aeiouwxy]$|[cguv]$|th$", stem)
        stems = [stem + "e", stem] if is_open and not stem.endswith("ng") else [stem, stem + "e"]
        if stem[-1] == stem[-2:-1]:
            stems.insert(stem[-1] in "flsz", stem[:-1])
    if stem.endswith("i"):
        stems.insert(0, stem[:-1] + "y")
    return [stem for stem in stems if len(stem) >= _SHORTEST_STEM or stem in _SHORT_STEMS]


def _suffixed(stem: Phones, sound: str) -> Phones:
    last = stem[-1]
    if sound == "Z":
        sound = "IH0 Z" if last in _SIBILANTS else "S" if last in _VOICELESS else "Z"
    elif sound == "D":
        sound = "IH0 D" if last in ("T", "D") else "T" if last in _VOICELESS else "D"
    return _joined(stem, tuple(sound.split()))


def _joined(first: Phones, second: Phones) -> Phones:
    return first + second[first[-1] == second[0] :]


def _compound(word: str) -> list[Phones]:
    cuts = range(_SHORTEST_STEM, len(word) - _SHORTEST_HALF + 1)
    for cut in sorted(cuts, key=lambda cut: abs(2 * cut - len(word))):
        if (first := _known(word[:cut])) and (second := _known_or_derived(word[cut:])):
            return [_joined(first[0], phones) for phones in second]
    return []


def _unstretched(word: str) -> Iterator[str]:
    """A letter that is drawn out, as in looove and ohh."""
    for kept in (r"\1\1", r"\1"):
        yield re.sub(r"(.)\1{2,}", kept, word)
    if len(word) <= 4 and not word.endswith("s"):
        yield re.sub(r"(.)\1+", r"\1", word)
