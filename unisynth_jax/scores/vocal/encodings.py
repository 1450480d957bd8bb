"""The text of MIDI and UST files, which need not say how it is encoded."""

import contextlib
import re

_KANA = re.compile("[\u3041-\u30ff]")


def encoding_of(content: bytes) -> str:
    """UTF-8 if it is valid, else Shift-JIS if that gives kana, else Western Windows."""
    with contextlib.suppress(UnicodeDecodeError):
        content.decode("utf-8")
        return "utf-8-sig"
    return "cp932" if _KANA.search(content.decode("cp932", "replace")) else "cp1252"
