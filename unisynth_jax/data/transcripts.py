"""The words of clips, from a file each or from a table. What is in doubt is reported, not used."""

import collections
import csv
import json
import re
import unicodedata
from typing import cast

from etils import epath

_CLIP_LIMIT_MB = 1
_TABLE_LIMIT_MB = 64
# A LibriSpeech or LJSpeech clip name, then the separator.
_ROW = re.compile(r'"?(\d+-\d+-\d+|LJ\d+-\d+)\b"?[^\S\t]*([|,;\t]?)')


class Transcripts:
    """Reads the label files below `root`, and keeps a line in `problems` for each it cannot use."""

    def __init__(self, root: epath.Path) -> None:
        self.problems: list[str] = []
        self._root = root
        self._tables: dict[str, dict[str, str]] = {}

    def of_file(self, path: str) -> str:
        return _tidy(self.lines_of(path))

    def lines_of(self, path: str, limit_mb: int = _CLIP_LIMIT_MB) -> str:
        return self._read(path, limit_mb) or ""

    def of_row(self, path: str, name: str) -> str:
        if path not in self._tables:
            self._tables[path] = self._table(path)
        table = self._tables[path]
        if table and name not in table:
            self._report(path, f"has no row for {name}")
        return table.get(name, "")

    def _report(self, path: str, cause: str) -> None:
        self.problems.append(" ".join(f"{path}: {cause}".splitlines()))

    def _read(self, path: str, limit_mb: int) -> str | None:
        try:
            with (self._root / path).open("rb") as file:
                data = cast(bytes, file.read(limit_mb * 2**20 + 1))
            if len(data) > limit_mb * 2**20:
                self._report(path, f"is over {limit_mb} MB, too large for a transcript")
                return None
            # Unicode only: on one sentence, a guess at a legacy code page gives wrong letters.
            if "\0" not in (text := data.decode(json.detect_encoding(data))):
                return text
            self._report(path, "is not a text file")
        except OSError as error:
            self._report(path, f"cannot be read ({error.strerror or error})")
        except UnicodeError:
            self._report(path, "is neither UTF-8 nor UTF-16; save it as UTF-8")
        return None

    def _table(self, path: str) -> dict[str, str]:
        if (content := self._read(path, _TABLE_LIMIT_MB)) is None:
            return {}
        rows, cut = [], set()
        for number, line in enumerate(map(str.strip, content.splitlines()), 1):
            if match := _ROW.match(line):
                rows.append((number, match[1], match[2], line))
            elif rows and any(map(str.isalnum, line)):  # Above the rows, it is a title.
                self._report(path, f"line {number} does not start with a clip's name")
                if rows[-1][0] == number - 1:  # It may be the rest of the row above.
                    cut.add(rows[-1][1])
        if not rows:
            self._report(path, "has no row that starts with a clip's name")
            return {}
        if any(mark == "|" and line.endswith((",,", ";;")) for _, _, mark, line in rows):
            self._report(path, "a spreadsheet has cut its sentences into columns; use the original")
            return {}
        # As published, quotes are part of the text. Spreadsheets wrap cells and double the quotes.
        quoted = any(line[0] == '"' or re.search(r'"""|\w""|""\w', line) for *_, line in rows)
        cells = [_cells(line, mark, quoted=quoted) for _, _, mark, line in rows]
        width = collections.Counter(map(len, cells)).most_common(1)[0][0]
        triples = [row for row in cells if len(row) == 3]
        if len({row[2] for row in triples}) == 1 < len({row[1] for row in triples}):
            self._report(path, "the third column is the same in every row, so it is not the text")
            return {}
        table: dict[str, str] = {}
        for (number, name, _, _), row in zip(rows, cells, strict=True):
            text = _tidy(row[-1]) if len(row) == width and width in (2, 3) else ""
            if not text:
                self._report(path, f"line {number} is not NAME|TEXT|NORMALISED TEXT or NAME TEXT")
            if table.setdefault(name, text) != text:
                self._report(path, f"line {number} gives {name} a second text")
                table[name] = ""
        return table | dict.fromkeys(cut, "")


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _cells(line: str, mark: str, *, quoted: bool) -> list[str]:
    if not mark:  # `LJ001-0001.wav|...` has no mark either, and is no such row.
        return [] if "|" in line else line.split(maxsplit=1)
    line = line.rstrip(mark)
    if not quoted and mark in "|\t":
        return line.split(mark)
    try:
        return next(csv.reader([line], delimiter=mark, skipinitialspace=True, strict=True))
    except csv.Error:
        return []
