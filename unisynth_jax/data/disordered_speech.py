"""The published corpora of disordered speech: Saarbrücken, UASpeech and TORGO, and their groups."""

import csv
import functools
import io
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from etils import epath

from unisynth_jax.data.transcripts import Transcripts

LAYOUTS = ("Saarbrücken", "UASpeech", "TORGO")
CONTROL = "control"
GROUPS_NAME = "speakers.csv"

_CONTROL_NAMES = (CONTROL, "controls", "healthy", "normal", "hc")
_SAARBRUECKEN = re.compile(r"/(\d+)-(phrase|iau|[aiu]_(?:n|l|h|lhl))(-egg)?$")
_SAARBRUECKEN_TABLES = ("voice_data.csv", "overview.csv")
_SAARBRUECKEN_PHRASE = "Guten Morgen, wie geht es Ihnen?"
_UASPEECH = re.compile(r"/((C?[FM]\d\d)_B[123]_[A-Z]+\d*)_M([1-8])$")
_UASPEECH_LABEL = re.compile(r'^"(?:.*/)?(\w+)_M\d\.lab"[ \t]*\n(?![."])(.+)', re.M)
_UASPEECH_VERSIONS = ("noisereduce", "normalized")
# The array's middle first. The first channel holds only the prompts' beeps.
_UASPEECH_MICROPHONES = "56473821"
_TORGO = re.compile(r"/(([FM]C?\d\d)/Session[^/]*)/wav_(head|array)Mic/(\d{4})$")
_SEVERITIES = {
    "UASpeech": {
        "very low intelligibility": ("M04", "F03", "M12", "M01"),
        "low intelligibility": ("M07", "F02", "M16"),
        "mid intelligibility": ("M05", "M11", "F04"),
        "high intelligibility": ("M09", "M14", "M10", "M08", "F05"),
    },
    "TORGO": {
        "severe": ("F01", "M01", "M02", "M04"),
        "moderate to severe": ("M05",),
        "moderate": ("F03",),
        "mild": ("F04", "M03"),
    },
}
_FOLDERS_UP = 5
_TABLE_LIMIT_MB = 16


class Placed(NamedTuple):
    """Among the clips with one `copy_of`, the lowest `rank` stays. Without one, it is no speech."""

    layout: str
    speaker: str
    recording: str
    text: str
    group: str
    copy_of: str
    rank: int


def _severity(layout: str, speaker: str) -> str:
    named = (name for name, speakers in _SEVERITIES[layout].items() if speaker in speakers)
    return CONTROL if "C" in speaker else next(named, "unrated")


def _rows(text: str, columns: tuple[str, ...]) -> Iterator[list[str]]:
    """These columns, wherever their headings are. It raises `ValueError` if there are none."""
    for mark in ",;\t":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)
        for row in rows:
            if set(columns) <= set(headings := [cell.strip().casefold() for cell in row]):
                places = [headings.index(name) for name in columns]
                filled = (each + [""] * len(headings) for each in rows if any(map(str.strip, each)))
                return ([each[place].strip() for place in places] for each in filled)
    raise ValueError


class Archives:
    """What cannot be read is reported to `transcripts`."""

    def __init__(self, top: epath.Path, transcripts: Transcripts) -> None:
        self._top, self._transcripts = top, transcripts
        self._exists: Callable[[str], bool] = functools.cache(lambda path: (top / path).is_file())
        self._table = functools.cache(self._read_table)
        self._words = functools.cache(self._read_words)

    def _above(self, stem: str, *names: str) -> Iterator[str]:
        """Files with these names in the folders around a clip, the nearest first."""
        for steps in range(1, _FOLDERS_UP + 1):
            paths = (posixpath.normpath(posixpath.join(stem, *[".."] * steps, n)) for n in names)
            yield from filter(self._exists, paths)

    def _read_table(self, path: str, columns: tuple[str, ...]) -> dict[str, list[str]]:
        """By the first column. A key with two different rows is left out."""
        if not (text := self._transcripts.lines_of(path, _TABLE_LIMIT_MB)):
            return {}
        try:
            rows = list(_rows(text, columns))
        except (ValueError, csv.Error):
            self._transcripts.problems.append(
                f"{path}: is no table with the columns {', '.join(columns)}"
            )
            return {}
        table = {key: rest for key, *rest in rows}
        for key in {key for key, *rest in rows if rest != table[key]}:
            self._transcripts.problems.append(f"{path}: has different rows for {key}")
            del table[key]
        return table

    def _read_words(self, path: str) -> dict[str, str]:
        """From an HTK master label file."""
        lines = self._transcripts.lines_of(path, _TABLE_LIMIT_MB).splitlines()
        return {name: word.strip() for name, word in _UASPEECH_LABEL.findall("\n".join(lines))}

    def _saarbruecken(self, stem: str, match: re.Match[str]) -> Placed | None:
        session, task, is_glottogram = match.groups()
        columns = ("aufnahmeid", "sprecherid", "aufnahmetyp", "pathologien")
        for path in self._above(stem, *_SAARBRUECKEN_TABLES):
            if row := self._table(path, columns).get(session):
                speaker, kind, pathologies = row
                group = CONTROL if kind == "n" else pathologies.split(",")[0] or "unrated"
                # The single vowels were cut from `iau`.
                copy_of = "" if is_glottogram else f"{session} {task == 'phrase'}"
                text = _SAARBRUECKEN_PHRASE * (task == "phrase")
                return Placed(LAYOUTS[0], speaker, session, text, group, copy_of, task == "iau")
        return None

    def _uaspeech(self, stem: str, match: re.Match[str]) -> Placed:
        utterance, speaker, microphone = match.groups()
        labels = next(self._above(stem, f"mlf/{speaker}/{speaker}_word.mlf"), None)
        text = self._words(labels).get(utterance, "") if labels else ""
        found = [f"/{name}/" in match.string for name in _UASPEECH_VERSIONS]
        rank = [*found, True].index(True) + 3 * _UASPEECH_MICROPHONES.index(microphone)
        group = _severity("UASpeech", speaker)
        return Placed("UASpeech", speaker, utterance, text, group, utterance, rank)

    def _torgo(self, stem: str, match: re.Match[str]) -> Placed:
        session, speaker, microphone, number = match.groups()
        prompt = posixpath.normpath(f"{stem}/../../prompts/{number}.txt")
        text = self._transcripts.of_file(prompt) if self._exists(prompt) else ""
        # Brackets hold instructions. A picture was to be described, and `xxx` is a spoilt take.
        text = " ".join(re.sub(r"\[[^\]]*\]|.*\.jpg$|^xxx$", "", text).split())
        name, group = f"{session}/{number}", _severity("TORGO", speaker)
        return Placed("TORGO", speaker, name, text, group, name, microphone == "array")

    def place(self, stem: str) -> Placed | None:
        """`stem` is a clip's path from the top, without its suffix."""
        absolute = f"{self._top.as_posix()}/{stem}"
        if match := _SAARBRUECKEN.search(absolute):
            return self._saarbruecken(stem, match)
        if match := _UASPEECH.search(absolute):
            return self._uaspeech(stem, match)
        return self._torgo(stem, match) if (match := _TORGO.search(absolute)) else None

    def group(self, path: str, speaker: str) -> str:
        """A clip's severity or diagnosis; empty if unknown. `speakers.csv` overrules a corpus."""
        if self._exists(GROUPS_NAME):
            (named,) = self._table(GROUPS_NAME, ("speaker", "group")).get(speaker, [""])
            if named:
                return CONTROL if named.casefold() in _CONTROL_NAMES else named
        placed = self.place(posixpath.splitext(path)[0])
        return placed.group if placed else ""
