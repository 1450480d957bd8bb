"""MedleyDB's raw vocals, and the techniques in the names of VocalSet's one-second excerpts."""

import posixpath
import re
from typing import NamedTuple

import yaml
from etils import epath

MEDLEYDB = "MedleyDB"

_MEDLEYDB = re.compile(
    r"/(([^/_]+)_[^/]+)/(?:\1_MIX|\1_STEMS/\1_STEM_\d+|\1_RAW/\1_RAW_(\d+)_(\d+))$"
)
_SINGERS = ("female singer", "male singer")
_MOST_METADATA_BYTES = 1 << 20
_EXCERPT = re.compile(r"[fm]\d+_([a-z-]+)_(?:arpeggios|scales)_[aeiou]_(?:high|low)")


class Singer(NamedTuple):
    """`name` is empty for a file of the archive that is not one singer alone."""

    name: str
    song: str


def excerpt_technique(stem: str) -> str:
    """`vocal_fry` for `m1_vocal-fry_scales_a_low`, and nothing for a name of another form."""
    match = _EXCERPT.fullmatch(posixpath.basename(stem))
    return match[1].replace("-", "_") if match else ""


class Multitracks:
    """`problems` gets a line for each song that is left out for want of its metadata."""

    def __init__(self, top: epath.Path) -> None:
        self.problems: list[str] = []
        self._top = top
        self._singers: dict[str, dict[tuple[int, int], str]] = {}

    def _read(self, path: epath.Path) -> dict[tuple[int, int], str]:
        """Who sings, by the numbers of the stem and of its raw track."""
        try:
            if path.stat().length > _MOST_METADATA_BYTES:
                raise ValueError
            song = yaml.load(path.read_bytes(), yaml.BaseLoader)
            return {
                (int(stem[1:]), int(raw[1:])): track["instrument"]
                for stem, tracks in song["stems"].items()
                for raw, track in tracks["raw"].items()
                if track["instrument"] in _SINGERS and song["has_bleed"] in ("no", "false")
            }
        except OSError:
            self.problems.append(f"{path}: is missing or unreadable, so its song is left out")
        except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError):
            self.problems.append(f"{path}: is not MedleyDB's metadata, so its song is left out")
        return {}

    def singer(self, stem: str) -> Singer | None:
        """None for a file that is not MedleyDB's."""
        absolute = f"{self._top.as_posix()}/{stem}"
        if not (match := _MEDLEYDB.search(absolute)):
            return None
        song, artist, *numbers = match.groups()
        if None in numbers:
            return Singer("", song)
        if song not in self._singers:
            folder = epath.Path(absolute[: match.end(1)])
            self._singers[song] = self._read(folder / f"{song}_METADATA.yaml")
        voice = self._singers[song].get((int(numbers[0]), int(numbers[1])))
        return Singer(f"{artist} {voice.split()[0]}" if voice else "", song)
