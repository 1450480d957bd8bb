"""Word errors: the fewest substitutions, deletions and insertions that turn one text to another."""

import itertools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")


def words_of(text: str) -> list[str]:
    """In capitals, without accents or punctuation, as the recogniser spells."""
    letters = unicodedata.normalize("NFKD", text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    return _WORD.findall("".join(c for c in letters if not unicodedata.combining(c)).upper())


def can_be_spelled(words: Sequence[str]) -> bool:
    """Whether the recogniser's alphabet holds most of these words."""
    return 2 * sum(word.isascii() and not word.isdigit() for word in words) > len(words)


def recognised_words(
    posteriors: Float[np.ndarray, "frames letters"], *, letters: Sequence[str], blank: int
) -> list[str]:
    """CTC's best path. The bar between words is punctuation, and tokens like `<unk>` go."""
    path = (column for column, _ in itertools.groupby(posteriors.argmax(1)) if column != blank)
    return words_of("".join(letters[column] for column in path if len(letters[column]) == 1))


def word_errors(wanted: Sequence[str], heard: Sequence[str]) -> int:
    heard_words, places = np.array(heard, str), np.arange(len(heard) + 1)
    errors = places
    for word in wanted:
        substituted = errors[:-1] + (heard_words != word)
        errors = np.append(errors[0] + 1, np.minimum(errors[1:] + 1, substituted))
        errors = np.minimum.accumulate(errors - places) + places  # Insertions.
    return int(errors[-1])
