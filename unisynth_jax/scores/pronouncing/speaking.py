"""Gives written words their sounds, in any of the languages."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.phones import PHONES, SILENCE
from unisynth_jax.scores.pronouncing import english, german, japanese, latin, numbers
from unisynth_jax.scores.pronouncing.english_words import HOMOGRAPHS
from unisynth_jax.scores.pronouncing.syllables import (
    Phones,
    bare,
    bracketed,
    is_vowel,
    syllable_count,
)

MOST_LETTERS = 200
_LIGATURES = str.maketrans({"æ": "ae", "ǽ": "ae", "œ": "oe", "ø": "o", "ß": "ss", "ł": "l"})
_OWN_LETTERS = {"german": "äöüß", "latin": "ë"}
_AND = {"english": "and", "german": "und", "latin": "et"}
_BY_RULE = {"german": german, "latin": latin}


class Readings(NamedTuple):
    """The likeliest comes first. `doubt` says why the user should check it."""

    phones: list[Phones]
    doubt: str = ""


def onsets(language: str) -> frozenset[Phones]:
    return _BY_RULE[language].ONSETS if language in _BY_RULE else frozenset()


def read_word(texts: Sequence[str], language: str, before: str = "", after: str = "") -> Readings:
    """A word in Latin letters, from its written syllables and its neighbours."""
    word = "".join(texts)
    if len(word) > MOST_LETTERS:
        raise UnisynthError(f'"{word[:20]}..." is a word of more than {MOST_LETTERS} letters')
    letters = [plain_letters(text, language) for text in texts]
    spelling = "".join(letters)
    if re.search(f"[^a-z0-9'{_OWN_LETTERS.get(language, '')}]", spelling):
        raise UnisynthError(
            f'"{word}" cannot be pronounced: write it in Latin letters or kana, '
            "or type its phones, as in [l aa]"
        )
    if re.search("[0-9]", spelling):
        spelt = numbers.NUMBER.sub(
            lambda m: f" {' '.join(numbers.spell_out(*m.groups()))} ", spelling
        )
        parts = [plain_letters(part, "english") for part in spelt.split() if part.strip("'")]
        phones = sum((english.read(part)[0][0] for part in parts), ())
        return Readings([phones], "is read out in English")
    if language in _BY_RULE:
        return Readings([_BY_RULE[language].read(letters)])
    return _read_english(spelling, word, before, after)


def plain_letters(text: str, language: str) -> str:
    """Without the accents that the language's rules do not know."""
    own = _OWN_LETTERS.get(language, "")
    return "".join(
        letter if letter in own else unicodedata.normalize("NFD", letter.translate(_LIGATURES))
        for letter in text.replace("&", _AND[language])
    ).translate(dict.fromkeys(range(0x300, 0x370)))


def typed_phones(typed: str) -> Phones:
    """With no stress digits at all, the first vowel that is not AH or ER is stressed."""
    if typed in ("[", "]"):
        raise UnisynthError(f"a {typed} has no partner: phones are typed as in [r eh d]")
    phones = tuple(typed.upper().replace(",", " ").split())
    if not phones:
        raise UnisynthError("there are no phones between [ and ]")
    for phone in phones:
        if bare(phone) not in PHONES or len(phone) - len(bare(phone)) > is_vowel(phone):
            known = " ".join(name.lower() for name in PHONES if name != SILENCE)
            raise UnisynthError(f'"{phone.lower()}" in [{typed}] is not one of the phones {known}')
    full = [i for i, phone in enumerate(phones) if is_vowel(phone) and phone not in ("AH", "ER")]
    if not full or phones != tuple(map(bare, phones)):
        return phones
    return (*phones[: full[0]], phones[full[0]] + "1", *phones[full[0] + 1 :])


def is_japanese(texts: Sequence[str], language: str) -> bool:
    """Kana is, whatever the language. Latin letters are if they are romaji and it was asked for."""
    if language != "japanese" and not any(map(japanese.has_kana, texts)):
        return False
    return all(japanese.read(text) is not None for text in texts)


def _read_english(spelling: str, word: str, before: str, after: str) -> Readings:
    readings, is_guess = english.read(spelling)
    spelling = spelling.strip("'")
    if re.search("[èé]d$", word) and syllable_count(readings[0]) < len(
        re.findall("[aeiouy]+", spelling)
    ):
        readings = [(*readings[0][:-1], "IH0", "D"), *readings]
    if spelling == "the" and _begins_with_vowel(after):
        readings = list(dict.fromkeys([("DH", "IY0"), *readings]))
    if spelling in HOMOGRAPHS:
        readings = english.in_context(readings, spelling, before, after)
        return Readings(readings, f"can also be {bracketed(readings[1])}")
    return Readings(readings, "is not in the dictionary" if is_guess else "")


def _begins_with_vowel(word: str) -> bool:
    spelling = plain_letters(word, "english")
    if not re.fullmatch(f"'?[a-z][a-z']{{0,{MOST_LETTERS}}}", spelling):
        return False
    return any(map(is_vowel, english.read(spelling)[0][0][:1]))
