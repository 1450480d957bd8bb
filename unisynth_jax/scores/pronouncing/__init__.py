"""Lyrics, transcripts and corpus labels to the phones of `scores.phones`.

Where `language` is None, kana is Japanese and all else is English.
"""

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.pronouncing import labels, lines
from unisynth_jax.scores.songs import Line, Remark, Sounds

_CODES = {"en": "english", "ja": "japanese", "la": "latin", "de": "german"}
LANGUAGES = tuple(_CODES.values())


def parse_language(text: str) -> str:
    """One of `LANGUAGES`, from its name or its two-letter code."""
    name = text.strip().lower()
    if (name := _CODES.get(name, name)) not in LANGUAGES:
        choices = ", ".join(f"{language} ({code})" for code, language in _CODES.items())
        raise UnisynthError(f"the language {text!r} is not one of {choices}")
    return name


def pronounce_line(
    line: Line, language: str | None
) -> tuple[list[tuple[Sounds, ...]], list[Remark]]:
    """For each note, the syllables that begin on it: none if it carries on the last vowel.

    The first note always has one. An error names the line and the bar, but not the file.
    """
    return lines.pronounce_line(line, parse_language(language or "english"))


def pronounce_text(text: str, language: str | None) -> list[list[tuple[Sounds, ...]]]:
    """For each word that has a syllable, its pronunciations, the likeliest first.

    In Japanese, each syllable counts as a word.
    """
    return lines.pronounce_text(text, parse_language(language or "english"))


def phones_of_label(label: str, language: str) -> tuple[str, ...]:
    """A corpus label's phone. A pause is `SILENCE`, and speech that was not made out is empty."""
    return labels.phones_of(label, parse_language(language) == "japanese")
