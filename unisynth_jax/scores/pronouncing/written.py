"""Puts printed syllables together into words, without their punctuation."""

import dataclasses
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from unisynth_jax.scores.pronouncing.japanese import KANA, has_kana
from unisynth_jax.scores.songs import SungNote

_APOSTROPHES = str.maketrans(dict.fromkeys("\u2018\u2019\u02bc\u00b4`", "'"))
# Spacing voicing marks, which NFKC would part from their kana.
_VOICING = str.maketrans("\u309b\u309c", "\u3099\u309a")
_HYPHENS = ("-", "\u2010", "\u00ad")
_VERSE_NUMBER = re.compile(r"^\(?\d{1,2}[.)]+(?!\d)")
# UTAU's joined samples are named after the vowel before them and their pitch: "a かC4".
_JOINED_SAMPLE = re.compile(f"^[-*aiueon] (?=[{KANA}])|(?<=[{KANA}])_?[a-g]#?[1-7]$")
_LETTERS = r"(?:[^\W_]|['&])+"
_TOKEN = re.compile(rf"(?P<letters>{_LETTERS})?(?:\s*\[(?P<typed>[^\[\]]*)\])?(?P<stray>[\[\]])?")


class Piece(NamedTuple):
    """A written syllable in lower case, the phones typed for it, and the index of its note."""

    text: str
    typed: str | None
    note: int


@dataclasses.dataclass
class Word:
    pieces: list[Piece]
    ends_clause: bool = False

    @property
    def texts(self) -> list[str]:
        return [piece.text for piece in self.pieces]

    @property
    def text(self) -> str:
        return "".join(self.texts)


def words_of_notes(notes: Sequence[SungNote]) -> list[Word]:
    """A syllable with no letters, such as a lone hyphen, neither sounds nor ends its word."""
    words: list[Word] = []
    is_open = False
    for index, note in enumerate(notes):
        for place, syllable in enumerate(note.syllables, 1):
            text = _JOINED_SAMPLE.sub("", _normalised(syllable.text))
            unnumbered = _VERSE_NUMBER.sub("", text)
            # A number that is all the note has is sung.
            text = unnumbered if unnumbered or place < len(note.syllables) else text
            if not (found := _words(text, index)):
                continue
            if is_open:
                found[0].pieces[:0] = words.pop().pieces
            words += found
            is_hyphenated = not syllable.ends_word or text.endswith(_HYPHENS)
            is_open = is_hyphenated and not words[-1].ends_clause
    return words


def words_of_text(text: str) -> list[Word]:
    return _words(_normalised(text), 0)


def _normalised(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.translate(_APOSTROPHES).translate(_VOICING).lower())
    text = "".join(c for c in text if unicodedata.category(c) not in ("Cf", "Mn"))
    return re.sub(r"(?<=\d),(?=\d{3})", "", text).strip()


def _words(text: str, note: int) -> list[Word]:
    words = []
    for token in _TOKEN.finditer(text):
        letters = token["letters"] or ""
        # A bracket that is not closed stays in the phones, where it is reported.
        typed = token["stray"] or token["typed"]
        if letters.strip("'") or typed is not None:
            ends_clause = not has_kana(letters) and text.startswith(tuple(",.;:!?"), token.end())
            words.append(Word([Piece(letters, typed, note)], ends_clause))
    return words
