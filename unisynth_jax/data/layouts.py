"""The clips of a corpus, in folders of performers or as a published archive unpacks."""

import collections
import dataclasses
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from etils import epath

from unisynth_jax.audio.reading import AUDIO_SUFFIXES
from unisynth_jax.data import disordered_speech, published_music, published_singing
from unisynth_jax.data.transcripts import Transcripts
from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.reading import SCORE_SUFFIXES
from unisynth_jax.store.locations import is_remote

_Kind = Literal["speech", "singing", "instrumental"]
_KINDS: dict[str, _Kind] = {
    **dict.fromkeys(disordered_speech.LAYOUTS, "speech"),
    "LibriSpeech": "speech",
    "LJSpeech": "speech",
    "VCTK": "speech",
    "VocalSet": "singing",
    "CSD": "singing",
    published_singing.MEDLEYDB: "singing",
    **dict.fromkeys(published_music.LAYOUTS, "instrumental"),
}
_OLDER_LAYOUTS = ("LibriSpeech", "LJSpeech", "VCTK", "VocalSet")
_SONG_SUFFIXES = (".musicxml", ".mxl", ".ust", ".mid", ".midi")
_HTS_SUFFIXES = (".full.lab", ".lab")
# Only its name tells `wavs/PERFORMER/clip` from `PERFORMER/ALBUM/clip`.
_WRAPPER = re.compile(
    r"audios?|clips|data|dataset|flac|mp3|raw|recordings|wavs?|train|dev|val|valid|test", re.I
)
_LIBRISPEECH = re.compile(r"/(\d+)/(\d+)/\1-\2-\d{4}$")
_LJSPEECH = re.compile(r"([^/]*)/wavs/(LJ\d{3})-\d{4}$")
_VCTK = re.compile(r"/(p[23]\d\d|s5)/(\1_\d{3})(?:_mic([12]))?$")
_CSD = re.compile(r"/(?:english|korean)/wav/(((?:en|kr)\d{3})[ab])$")
_VOCALSET = re.compile(
    r"(/FULL)?/((?:fe)?male\d+)/((?:arpeggios|excerpts|long_tones|scales)/([^/]+)/[^/]+)$"
)
_VOCALSET_COPY = re.compile(r"/data_by_(technique|vowel)/([^/]+)/([^/]+)$")
_TECHNIQUE = re.compile(
    r"(?<=_)(belt|breathy|(fast_|slow_)?(forte|piano)|inhaled|lip_trill|messa|pp|spoken|straight"
    r"|trillo?|vibrato|vocal_fry)"
)


@dataclasses.dataclass(frozen=True)
class Clip:
    """Paths are relative to the root. Clips that share a `recording` are held out together.

    `scores` play together, and `split` is the one that the corpus's makers chose.
    `songs` may hold the words and notes that were sung, and `hts` their labels; the best is first.
    """

    path: str
    performer: str
    recording: str
    text: str = ""
    technique: str = ""
    alignment: str = ""
    # A prepared corpus is recognised by its clips' text, which these must not change for vocals.
    scores: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    split: str = dataclasses.field(default="", repr=False)
    songs: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    hts: tuple[str, ...] = dataclasses.field(default=(), repr=False)


@dataclasses.dataclass(frozen=True)
class Listing:
    """Clips sorted by path, and a line in `problems` for each label that could not be used."""

    layout: str
    kind: _Kind | None
    clips: tuple[Clip, ...]
    problems: tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class _Place:
    """What a clip's path says. Among the clips with one `copy_of`, the lowest `rank` stays."""

    layout: str
    performer: str
    recording: str
    technique: str = ""
    text: str = ""
    table: str = ""
    text_file: str = ""
    copy_of: str = ""
    rank: int = 0
    scores: tuple[str, ...] = ()
    split: str = ""
    songs: tuple[str, ...] = ()


def list_corpus(
    root: epath.Path,
    *,
    skip: Sequence[epath.Path] = (),
    music_layouts: bool = True,
    newer_layouts: bool = True,
) -> Listing:
    """Lists the audio below `root`, apart from hidden names and the folders in `skip`.

    Each clip is read by the layout that its own path fits, so a stray file spoils nothing.
    Unless all fit the same published layout, the whole is called "folders" and has no kind.
    Without `music_layouts`, the published corpora of music are folders too, and without
    `newer_layouts`, those that came with format 3.
    """
    if not root.is_dir():
        raise UnisynthError(f"{root}: {'is not a folder' if root.exists() else 'no such folder'}")
    # A bucket's path is absolute already, and `resolve` would garble it.
    top = root if is_remote(root) else root.resolve()
    files = {path: posixpath.splitext(path) for path in sorted(_walk(root, skip))}
    prefix, name = top.as_posix(), top.name
    stems = {
        path: stem for path, (stem, suffix) in files.items() if suffix.lower() in AUDIO_SUFFIXES
    }
    homes = _homes_of_performers(stems.values())
    archives, places = published_music.Archives(top), dict[str, _Place]()
    multitracks, transcripts = published_singing.Multitracks(top), Transcripts(top)
    clinics = disordered_speech.Archives(top, transcripts)
    for path, stem in stems.items():
        if said := clinics.place(stem) if newer_layouts else None:
            if said.copy_of:
                places[path] = _Place(
                    *said[:3], text=said.text, copy_of=said.copy_of, rank=said.rank
                )
        elif singer := multitracks.singer(stem) if music_layouts and newer_layouts else None:
            if singer.name:
                places[path] = _Place(published_singing.MEDLEYDB, *singer)
        elif not (music := archives.place(stem) if music_layouts else None):
            known = _published(f"{prefix}/{stem}", stem)
            if not known or not (newer_layouts or known.layout in _OLDER_LAYOUTS):
                known = _in_folders(stem, homes, name, techniques=newer_layouts)
            places[path] = known
        elif music.split != published_music.LEFT_OUT:
            places[path] = _Place(
                music.layout, music.version, stem, scores=music.scores, split=music.split
            )
    if not places:
        cause = "has no audio files" if not stems else "has none of the tracks that are used"
        raise UnisynthError([*multitracks.problems, f"{root}: the folder {cause}"][0])
    by_rank = sorted(places.values(), key=lambda place: -place.rank)
    best = {place.copy_of: place.rank for place in by_rank}
    beside = {stem + suffix.lower(): path for path, (stem, suffix) in files.items()}
    clips = []
    for path, place in places.items():
        if place.rank > best[place.copy_of]:
            continue
        stem, text = files[path][0], place.text
        if own := beside.get(f"{stem}.normalized.txt") or beside.get(f"{stem}.txt"):
            text = transcripts.of_file(own)
        elif place.table:
            table = beside.get(place.table, place.table)
            text = transcripts.of_row(table, posixpath.basename(stem))
        elif place.text_file and (place.text_file in files or (top / place.text_file).exists()):
            text = transcripts.of_file(place.text_file)
        alignment = beside.get(f"{stem}.textgrid", "")
        found = (beside[stem + suffix] for suffix in SCORE_SUFFIXES if stem + suffix in beside)
        labels = text, place.technique, alignment, place.scores or tuple(found)[:1], place.split
        songs, hts = (
            tuple(beside[stem + suffix] for suffix in suffixes if stem + suffix in beside)
            for suffixes in (_SONG_SUFFIXES, _HTS_SUFFIXES)
        )
        clips.append(
            Clip(path, place.performer, place.recording, *labels, place.songs or songs, hts)
        )
    layouts = {place.layout for place in places.values()}
    layout = layouts.pop() if len(layouts) == 1 else "folders"
    problems = tuple(dict.fromkeys(transcripts.problems + archives.problems + multitracks.problems))
    return Listing(layout, _KINDS.get(layout), tuple(clips), problems)


def _walk(root: epath.Path, skip: Sequence[epath.Path]) -> Iterator[str]:
    """The relative path of each file. A folder with several names is read once."""
    # epath neither walks through links nor resolves them. To `realpath`, a bucket has no links.
    seen = {os.path.realpath(folder) for folder in skip} - {os.path.realpath(root)}
    queue = collections.deque([(root, "", os.path.realpath(root))])
    while queue:
        folder, prefix, real = queue.popleft()
        if real in seen:
            continue
        seen.add(real)
        try:
            entries = sorted((path.name, path) for path in folder.iterdir())
        except OSError as error:
            raise UnisynthError(f"{folder}: cannot be read ({error.strerror or error})") from error
        for name, path in entries:
            if name.startswith(".") or name in ("__MACOSX", "lost+found"):
                continue
            if not path.is_dir():
                yield prefix + name
            elif (target := os.path.realpath(path)) == os.path.join(real, name):
                queue.appendleft((path, f"{prefix}{name}/", target))
            elif not real.startswith(os.path.join(target, "")):  # A link upwards is a cycle.
                queue.append((path, f"{prefix}{name}/", target))  # Last, so that real names win.


def _homes_of_performers(stems: Iterable[str]) -> set[tuple[str, ...]]:
    """Folders with a subfolder that is no wrapper. Beside Ana, Val and Dev are people too."""
    homes = set()
    for folders in {tuple(stem.split("/")[:-1]) for stem in stems}:
        homes |= {folders[:i] for i, name in enumerate(folders) if not _WRAPPER.fullmatch(name)}
    return homes


def _in_folders(
    stem: str, homes: set[tuple[str, ...]], root_name: str, *, techniques: bool
) -> _Place:
    folders = tuple(stem.split("/")[:-1])
    performers = (name for i, name in enumerate(folders) if folders[:i] in homes)
    technique = published_singing.excerpt_technique(stem) if techniques else ""
    return _Place("folders", next(performers, root_name), stem, technique)


def _published(absolute: str, stem: str) -> _Place | None:
    """Goes by the absolute path, as the root may be anywhere inside the archive."""

    def near(path: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(stem), path))

    if match := _LIBRISPEECH.search(absolute):
        chapter = f"{match[1]}-{match[2]}"
        return _Place("LibriSpeech", match[1], chapter, table=near(f"{chapter}.trans.txt"))
    if match := _LJSPEECH.search(absolute):
        return _Place("LJSpeech", match[1], match[2], table=near("../metadata.csv"))
    if match := _VCTK.search(absolute):
        speaker, name, microphone = match.groups("0")
        text = near(f"../../txt/{speaker}/{name}.txt")
        return _Place("VCTK", speaker, name, text_file=text, copy_of=name, rank=int(microphone))
    if match := _CSD.search(absolute):
        # One woman sings each song in two keys, `a` and `b`.
        words, notes = near(f"../lyric/{match[1]}.txt"), near(f"../csv/{match[1]}.csv")
        return _Place("CSD", "CSD", match[2], text_file=words, songs=(notes,))
    if match := _VOCALSET.search(absolute):
        # The folders are trusted, since some files are named after the wrong singer, or none.
        full, singer, take, technique = match.groups()
        rank = 1 if full else 0
    elif match := _VOCALSET_COPY.search(absolute):
        view, folder, take = match.groups()
        named, sung = re.search(r"(?<![a-z])([fm])(\d+)_", take), _TECHNIQUE.search(take)
        singer = {"f": "female", "m": "male"}[named[1]] + named[2] if named else "unknown"
        technique, rank = (folder, 2) if view == "technique" else (sung[0] if sung else "", 3)
    else:
        return None
    technique = technique.replace("vibrado", "vibrato")  # One folder is misspelt.
    return _Place("VocalSet", singer, f"{singer}/{take}", technique, copy_of="VocalSet", rank=rank)
