"""Lyrics as people type them, to syllables."""

import re
from collections.abc import Iterable

from unisynth_jax.scores.songs import Syllable

MAX_LYRIC_CHARACTERS = 200

_DASHES = "-‐‑–－"  # noqa: RUF001
# Spaces, ties, and the ties of music fonts.
_ELISIONS = r"\s_~‿⁀\u035c\ue550-\ue552"
_TOKENS = re.compile(rf"(?:\[[^\[\]]*\]|[^{_ELISIONS}{_DASHES}])+|[{_DASHES}]")
_VERSE_NUMBERS = re.compile(r"^\s*(\(?\d+\s*[.):][\s,&-]*)+")
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\ufeff\ue000-\ue54f\ue553-\uf8ff]")
# Alone on a note, the long vowel mark of kana is a melisma.
_SOUND = re.compile(r"[^\W_ー]")


def split_lyric(text: str, *, ends_word: bool = True) -> tuple[Syllable, ...]:
    """The syllables on one note. Phones in square brackets stay as they are."""
    if len(text) > MAX_LYRIC_CHARACTERS:
        raise ValueError(f"a lyric is longer than the limit of {MAX_LYRIC_CHARACTERS} characters")
    syllables, opening = list[Syllable](), ""
    for token in _TOKENS.findall(_VERSE_NUMBERS.sub("", _INVISIBLE.sub("", text))):
        if _SOUND.search(token):
            syllables.append(Syllable(opening + token))
            opening = ""
        elif token in _DASHES:
            syllables[-1:] = [each._replace(ends_word=False) for each in syllables[-1:]]
        elif syllables:
            syllables[-1] = Syllable(syllables[-1].text + token)
        else:
            opening += token
    if syllables and not ends_word:
        syllables[-1] = syllables[-1]._replace(ends_word=False)
    return tuple(syllables)


def closed(syllable: Syllable, following: Syllable | None) -> Syllable:
    """A hyphen is a slip after punctuation, before a capital, or at the end of the song."""
    if following is None or syllable.ends_clause:
        return syllable._replace(ends_word=True)
    if syllable.text.islower() and following.text.istitle() and len(following.text) > 1:
        return syllable._replace(ends_word=True)
    return syllable


def text_of(syllables: Iterable[Syllable]) -> str:
    return "".join(each.text + " " * each.ends_word for each in syllables).strip()
