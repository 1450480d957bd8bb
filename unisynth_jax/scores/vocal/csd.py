"""The English songs of the Children's Song Dataset (Choi et al., 2020), and tables like them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.midi import opening_tempo, parse_midi, read_events
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.phones import PHONES, VOWELS
from unisynth_jax.scores.reading import MAX_MIDI_BYTES, read_limited
from unisynth_jax.scores.songs import Syllable
from unisynth_jax.scores.vocal.drafts import Draft, Singer, Tone, check_count, without_overlaps

_FOLDERS = {"csv": ".csv", "mid": ".mid", "txt": ".txt", "lyric": ".txt"}
_COLUMNS = ("start", "end", "pitch", "syllable")
_ARPABET = {each.lower(): each.lower() for each in PHONES[1:] if each not in VOWELS} | {
    "h": "hh", "j": "jh", "a": "aa", "ae": "ae", "ai": "ay", "ao": "ah", "au": "aw", "e": "eh",
    "ei": "ey", "eo": "ah", "er": "er", "i": "ih", "ii": "iy", "oi": "oy", "oo": "ao", "ou": "ow",
    "u": "uh", "uu": "uw",
}  # fmt: skip
# Its notes were timed by ear, so those of a melisma do not quite touch.
_LEGATO_S = 0.03
_MOST_TEXT_BYTES = 4 << 20

# Where it is written, its start, end, pitch and syllable.
_Row = tuple[str, float, float, int, str]


def _beside(path: Path, folder: str) -> Path:
    return path.absolute().parent.parent / folder / (path.stem + _FOLDERS[folder])


def is_csd(path: Path) -> bool:
    """A table, or a file in the layout whose song has its phones."""
    is_inside = _FOLDERS.get(path.absolute().parent.name) == path.suffix
    has_phones = is_inside and any(_beside(path, each).is_file() for each in ("csv", "txt"))
    return has_phones or path.suffix.lower() in (".csv", ".tsv")


def _text(path: Path) -> str:
    try:
        return read_limited(path, _MOST_TEXT_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UnisynthError(f"{path}: is not UTF-8 text; save it as that") from error


def _number(where: str, column: str, text: str) -> float:
    if not re.fullmatch(r"\+?(\d{1,9}([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?", text):
        raise UnisynthError(f"{where}: the {column} is {text[:20]!r}, not a number from 0 up")
    return float(text.replace(",", "."))


def _table_rows(path: Path) -> Iterator[_Row]:
    text = _text(path)
    heading = re.search(
        r"(?im)(?:start|end|pitch|syllable)\"? *([,;\t|])[ \"]*(?:start|end|pitch|syll)", text
    )
    table = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=heading[1] if heading else ",",
        skipinitialspace=True,
    )
    places = None
    try:
        for row in table:
            cells, where = [cell.strip().lower() for cell in row], f"{path}: line {table.line_num}"
            if {*_COLUMNS} <= {*cells}:
                places, width = [cells.index(column) for column in _COLUMNS], len(cells)
            elif places and any(cells):
                if len(cells) <= max(places) or any(cells[width:]):
                    raise UnisynthError(f"{where}: has {len(cells)} values for {width} columns")
                *numbers, syllable = (cells[place] for place in places)
                start_s, end_s, pitch = map(_number, [where] * 3, _COLUMNS, numbers)
                yield where, start_s, end_s, round(pitch), syllable
    except csv.Error as error:
        raise UnisynthError(f"{path}: line {table.line_num}: {error}") from error
    if not places:
        raise UnisynthError(f"{path}: has no header with the columns {', '.join(_COLUMNS)}")


def _midi_rows(midi: Path, phones: Path) -> Iterator[_Row]:
    notes = parse_midi(read_limited(midi, MAX_MIDI_BYTES), str(midi))
    if len(syllables := _text(phones).lower().split()) != len(notes):
        raise UnisynthError(
            f"{phones}: has {len(syllables)} syllables, but {midi.name} has {len(notes)} notes"
        )
    for number, (row, syllable) in enumerate(zip(notes.rows.tolist(), syllables, strict=True), 1):
        yield f"{phones}: syllable {number}", row[0], row[1], int(row[2]), syllable


def _phones(where: str, syllable: str) -> list[str]:
    written = [each for each in syllable.split("_") if each not in ("", "-")]
    if unknown := [each for each in written if each not in _ARPABET]:
        raise UnisynthError(
            f"{where}: {unknown[0][:20]!r} is not one of CSD's English phones, as in t_w_i_ng"
        )
    return [_ARPABET[each] for each in written]


def _tones(rows: Sequence[_Row], stretch: float) -> Iterator[Tone]:
    held, last_end_s = list[str](), 0.0
    for where, start_s, end_s, pitch, syllable in sorted(rows, key=lambda row: row[1]):
        if end_s <= start_s or pitch > 127:
            cause = "ends before it starts" if end_s <= start_s else "has a pitch above MIDI's 127"
            raise UnisynthError(f"{where}: the note {cause}")
        phones = _phones(where, syllable)
        # A melisma is written as its vowel again.
        goes_on = phones == held[-1:] and start_s - last_end_s < _LEGATO_S
        syllables = () if goes_on or not phones else (Syllable(f"[{' '.join(phones)}]"),)
        yield Tone(start_s * stretch, end_s * stretch, (pitch,), syllables)
        held, last_end_s = phones or held, end_s


def read_csd(path: Path, *, tempo: float | None) -> Draft:
    """From the song's table, or else from its MIDI file and its phones."""
    table = path if path.suffix.lower() in (".csv", ".tsv") else _beside(path, "csv")
    midi, stretch = _beside(path, "mid"), 1.0
    if re.fullmatch(r"kr\d{3}[ab]", path.stem):
        raise UnisynthError(f"{path}: is one of CSD's Korean songs; only the English are read")
    rows = list(_table_rows(table) if table.is_file() else _midi_rows(midi, _beside(path, "txt")))
    check_count(len(rows))
    if tempo is not None:
        if not midi.is_file():
            raise UnisynthError(f"{path}: has no tempo to change without ../mid/{midi.name}")
        events, _ = read_events(read_limited(midi, MAX_MIDI_BYTES), str(midi))
        stretch = opening_tempo(events) / tempo
    tones = without_overlaps(_tones(rows, stretch))
    seconds = tones[-1].offset_s if tones else 0
    return Draft(["Voice"], [Singer("Voice", 0, tones)], Notes.from_rows(), seconds)
