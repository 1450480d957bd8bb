"""The table of conversions to score, as `prepare`, an editor or a spreadsheet saves it."""

import csv
import dataclasses
import json
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from unisynth_jax.errors import UnisynthError

_REQUIRED = ("name", "source", "voice")
_COLUMNS = (*_REQUIRED, "check", "target", "text", "performer")
_SEPARATORS = ("\t", ";", ",", "|")
_LIMIT_MB = 64
_MOST_TITLE_LINES = 50


@dataclasses.dataclass(frozen=True)
class Pair:
    """One conversion.

    Attributes:
        name: Each system's output is `NAME.wav`.
        source: The recording that was converted.
        voice: The reference that the systems were given: a file, a folder or a saved voice.
        check: More of that performer, which the systems were not given.
        target: That performer saying or singing what the source does.
        text: The source's words.
        performer: That performer's name.
        labels: The cells of any other columns, by heading.
    """

    name: str
    source: Path
    voice: Path
    check: Path | None = None
    target: Path | None = None
    text: str = ""
    performer: str = ""
    labels: dict[str, str] = dataclasses.field(default_factory=dict, compare=False)


def folded(name: str) -> str:
    """What a name is to file systems that ignore letter case and how accents are composed."""
    return unicodedata.normalize("NFC", name).casefold()


def _lines(table: Path) -> list[str]:
    try:
        with table.open("rb") as file:
            data = file.read(_LIMIT_MB * 2**20 + 1)
        if len(data) > _LIMIT_MB * 2**20:
            raise UnisynthError(f"{table}: is over the limit of {_LIMIT_MB} MB")
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise UnisynthError(f"{table}: cannot be read ({error.strerror})") from error
    except UnicodeError as error:
        raise UnisynthError(f"{table}: is not text in UTF-8 or UTF-16; save it as UTF-8") from error
    if "\0" in text:
        raise UnisynthError(f"{table}: is not a text file")
    return text.splitlines()


def _cells(line: str, separator: str) -> list[str]:
    """A quote that a sentence leaves open is only text: it must swallow no cell and no row."""
    cells = next(csv.reader([line + "\n"], delimiter=separator, skipinitialspace=True), [])
    if cells and cells[-1].endswith("\n"):
        cells[-1:] = cells[-1].split(separator)
    return [cell.strip() for cell in cells]


def _header(table: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """Its line number, its separator and its headings."""
    candidates = [
        (number, separator, [folded(cell).lstrip("# ") for cell in _cells(line, separator)])
        for number, line in enumerate(lines[:_MOST_TITLE_LINES], 1)
        for separator in _SEPARATORS
    ]
    number, separator, headings = max(
        candidates, key=lambda each: len(set(_REQUIRED) & set(each[2])), default=(0, "", [])
    )
    if missing := [each for each in _REQUIRED if each not in headings]:
        raise UnisynthError(
            f"{table}: has no column headed {' or '.join(missing)}; separate columns by tabs"
        )
    if twice := [each for each in _COLUMNS if headings.count(each) > 1]:
        raise UnisynthError(f"{table}: line {number}: two columns are headed {twice[0]}")
    return number, separator, headings


def _rows(lines: list[str], separator: str, *, number: int) -> Iterator[tuple[int, str]]:
    """Each with its line number. A quoted cell, such as a verse, may run on over lines.

    A later line with a separator before any closing quote is a row, and ends that.
    """
    mark = re.escape(separator)
    running_on = rf'(?<={mark})"(?:[^"\n]|"")*(?:\n(?:[^"\n{mark}]|"")*)+"(?={mark}|\n|$)'
    joined = re.sub(running_on, lambda cell: cell[0].replace("\n", "\0"), "\n".join(lines))
    for row in joined.split("\n"):
        yield number, row.replace("\0", " ")
        number += 1 + row.count("\0")


def _located(table: Path, cell: str) -> Path:
    """A table from Windows has backslashes, and one from macOS may compose accents otherwise."""
    slashed = os.path.expanduser(cell).replace("\\", "/")
    forms = [cell, slashed, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    paths = [table.parent / form for form in forms]
    return next(filter(os.path.exists, paths), paths[0])


def _pairs(table: Path) -> list[Pair]:
    lines = _lines(table)
    first, separator, headings = _header(table, lines)
    width = max(place for place, heading in enumerate(headings) if heading) + 1
    pairs, line_of = [], dict[str, int]()
    for number, line in _rows(lines[first:], separator, number=first + 1):
        cells, where = _cells(line, separator), f"{table}: line {number}"
        is_comment = line.startswith(("#", "```")) and not any(cells[1:])
        if not any(cells) or is_comment or list(map(folded, cells)) == headings:
            continue
        if any(cells[width:]):
            raise UnisynthError(
                f"{where}: has more cells than headings; quote any text that holds {separator!r}"
            )
        row = dict.fromkeys(_COLUMNS, "") | dict(zip(headings, cells, strict=False))
        if empty := [each for each in _REQUIRED if not row[each]]:
            raise UnisynthError(f"{where}: has no {empty[0]}")
        if (earlier := line_of.setdefault(folded(row["name"]), number)) != number:
            raise UnisynthError(f"{where}: the name {row['name']!r} is on line {earlier} too")
        paths = {}
        for column in filter(row.get, ("source", "voice", "check", "target")):
            paths[column] = _located(table, row[column])
            if not os.path.exists(paths[column]):
                raise UnisynthError(f"{where}: there is no {column} at {paths[column]}")
        labels = {key: cell for key, cell in row.items() if key and key not in _COLUMNS}
        pairs.append(
            Pair(row["name"], text=row["text"], performer=row["performer"], labels=labels, **paths)
        )
    return pairs


def read_pairs(table: str | os.PathLike[str]) -> list[Pair]:
    """The rows in order. Paths start at the table's folder, and each must exist."""
    try:
        pairs = _pairs(Path(table))
    except csv.Error as error:
        raise UnisynthError(f"{table}: is not a table ({error})") from error
    if not pairs:
        raise UnisynthError(f"{table}: has no rows under its headings")
    return pairs
