"""A song from a score's file, checked at the door."""

import collections
import os
from collections.abc import Sequence
from pathlib import Path

from unisynth_jax.audio.reading import MAX_HOURS
from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.reading import is_midi, read_limited
from unisynth_jax.scores.songs import Song
from unisynth_jax.scores.timeline import playing
from unisynth_jax.scores.vocal.borrowing import with_borrowed_words
from unisynth_jax.scores.vocal.csd import is_csd, read_csd
from unisynth_jax.scores.vocal.drafts import MAX_LINES, Draft, Singer, finish
from unisynth_jax.scores.vocal.karaoke import read_karaoke
from unisynth_jax.scores.vocal.roles import made_unique, ranges_in
from unisynth_jax.scores.vocal.sheet import read_sheet
from unisynth_jax.scores.vocal.ust import read_ust
from unisynth_jax.scores.vocal.verses import check_verse
from unisynth_jax.scores.xml_files import MAX_XML_BYTES

SLOWEST_TEMPO, FASTEST_TEMPO = 5, 1000
# As MuseScore 4 plays one. MusicXML does not say how long it is.
USUAL_FERMATA, LONGEST_FERMATA = 2.0, 10


def _check_options(name: str, tempo: float | None, fermata: float) -> None:
    if tempo is not None and not SLOWEST_TEMPO <= tempo <= FASTEST_TEMPO:
        raise UnisynthError(
            f"{name}: the tempo must be from {SLOWEST_TEMPO} to {FASTEST_TEMPO} "
            f"quarter notes a minute, not {tempo:g}"
        )
    if not 1 <= fermata <= LONGEST_FERMATA:
        raise UnisynthError(
            f"{name}: a fermata must last 1 to {LONGEST_FERMATA} times its note, not {fermata:g}"
        )


def _draft(
    path: Path, name: str, *, verse: str | int | None, tempo: float | None, fermata: float
) -> Draft:
    content, suffix = read_limited(name, MAX_XML_BYTES), path.suffix.lower()
    if is_midi(name, content) and not is_csd(path):
        draft = read_karaoke(content, name, tempo=tempo)
    elif is_csd(path):
        draft = read_csd(path, tempo=tempo)
    elif suffix == ".ust":
        draft = read_ust(content, name, tempo=tempo)
    else:
        return read_sheet(content, name, verse=verse, tempo=tempo, fermata=fermata)
    check_verse(verse, [1], name)
    return draft


def _told_apart(singers: Sequence[Singer]) -> list[Singer]:
    """The lines of a divided section, such as the altos, are numbered and share its singers."""
    sections = collections.Counter((each.part, each.name) for each in singers)
    names = made_unique([each.name for each in singers])
    return [
        each._replace(name=own, share=1 / sections[each.part, each.name])
        if len(ranges_in(each.name)) == 1
        else each._replace(name=own)
        for each, own in zip(singers, names, strict=True)
    ]


def _listing(draft: Draft, singers: Sequence[Singer]) -> str:
    entries = []
    for part, name in enumerate(draft.parts[:MAX_LINES]):
        lines = [singer.name for singer in singers if singer.part == part]
        note = "" if lines == [name] else f" ({', '.join(lines) or 'no words'})"
        entries.append(f"{part + 1} {name}{note}")
    return "; ".join(entries)


def _chosen(
    draft: Draft, singers: Sequence[Singer], parts: Sequence[str], name: str
) -> Sequence[Singer]:
    """By the name of a line, or by the name or number of a part. They stay in the score's order."""
    chosen = set[str]()
    for wanted in parts:
        key = " ".join(str(wanted).split()).casefold()
        places = {p for p, own in enumerate(draft.parts) if key in (str(p + 1), own.casefold())}
        lines = {each.name for each in singers if each.name.casefold() == key}
        if not (lines := lines or {each.name for each in singers if each.part in places}):
            cause = "has no words in part" if places else "has no part"
            raise UnisynthError(
                f"{name}: {cause} {str(wanted)[:60]!r}; its parts are {_listing(draft, singers)}"
            )
        chosen |= lines
    return [singer for singer in singers if singer.name in chosen or not parts]


def read_song(
    path: str | os.PathLike[str],
    *,
    parts: str | Sequence[str] = (),
    verse: str | int | None = None,
    tempo: float | None = None,
    fermata: float = USUAL_FERMATA,
) -> Song:
    """Reads MusicXML, MIDI, UST or CSD, or raises a `UnisynthError` that says why it cannot.

    `tempo` is in quarter notes a minute at the start, and later changes scale with it. `fermata`
    is how many times its written length one lasts: with 1, the times are those of `read_notes`.
    """
    name = str(path)
    _check_options(name, tempo, fermata)
    with playing(name):
        draft = _draft(Path(path), name, verse=verse, tempo=tempo, fermata=fermata)
    if not draft.seconds <= MAX_HOURS * 3600:
        raise UnisynthError(f"{name}: is longer than the limit of {MAX_HOURS} hours; split it")
    if len(draft.singers) > MAX_LINES:
        raise UnisynthError(f"{name}: has more than the limit of {MAX_LINES} vocal lines")
    singers = [s for s in with_borrowed_words(draft.singers) if any(t.syllables for t in s.tones)]
    if not singers:
        raise UnisynthError(f"{name}: has no words to sing; add lyrics to a part")
    singers = _told_apart(singers)
    wanted = [parts] if isinstance(parts, str) else parts
    lines, remarks = zip(*map(finish, _chosen(draft, singers, wanted, name)), strict=True)
    once = dict.fromkeys(each for own in (draft.remarks, *remarks) for each in own)
    return Song(lines, draft.accompaniment, draft.seconds, tuple(once))
