"""The user's names for things, which are text and never paths."""

import contextlib
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from unisynth_jax.errors import UnisynthError

# Control characters, and those that would reverse the text around a name.
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def tidy(name: str) -> str:
    return " ".join(_UNSHOWABLE.sub(" ", unicodedata.normalize("NFC", name)).split())


def reworded(message: str, names: Mapping[Path, str]) -> str:
    """A pipeline's message, with the user's names in place of the studio's own paths."""
    by_text = {str(path): name for path, name in names.items()}
    pattern = "|".join(map(re.escape, sorted(by_text, key=len, reverse=True)))
    return re.sub(pattern, lambda match: by_text[match[0]], message) if names else message


@contextlib.contextmanager
def calling(names: Mapping[Path, str]) -> Iterator[None]:
    """Rewords the errors raised inside it."""
    try:
        yield
    except UnisynthError as error:
        raise UnisynthError(reworded(str(error), names)) from error
