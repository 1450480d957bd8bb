"""Which line of words is sung at each note."""

import collections
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.songs import Syllable
from unisynth_jax.scores.vocal.languages import SCRIPTS, language_of
from unisynth_jax.scores.vocal.syllables import split_lyric, text_of

# So many syllables in a row that a verse lacks are a refrain, and not its melisma.
_SHORTEST_REFRAIN = 3
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


class Lyric(NamedTuple):
    syllables: tuple[Syllable, ...]
    is_extended: bool = False
    language: str = ""


Lyrics = Mapping[int, Lyric]


class Place(NamedTuple):
    """A note as it is played: its words by verse, the verse that is due, and its bar's step.

    `shift` is how far that bar lies from its step, so it changes at each repeat and jump.
    """

    lyrics: Lyrics
    verse: int
    step: int
    shift: int

    def runs_into(self, other: "Place | None") -> bool:
        return other is not None and (self.verse, self.shift) == (other.verse, other.shift)


def read_lyrics(note: Element) -> dict[int, Lyric]:
    lyrics = dict[int, Lyric]()
    for place, lyric in enumerate(note.iterfind("lyric"), 1):
        text, language, ends_word = "", "", True
        # A lone `syllabic` is about the whole lyric, and not about its first syllable.
        is_itemised = len(lyric.findall("syllabic")) > 1
        for each in lyric:
            if each.tag == "text":
                text, language = text + (each.text or ""), each.get(_XML_LANG, language)
            elif each.tag == "elision":
                text += "-" if is_itemised and not ends_word else " "
                ends_word |= is_itemised
            elif each.tag == "syllabic":
                ends_word = (each.text or "").strip() not in ("begin", "middle")
            elif each.tag == "humming":
                text += "[m]"
        if syllables := split_lyric(text, ends_word=ends_word):
            # Sibelius writes `part1verse2`.
            number = (re.findall(r"\d{1,4}", lyric.get("number", "")) or [place])[-1]
            is_extended = lyric.find("extend") is not None
            lyrics.setdefault(int(number), Lyric(syllables, is_extended, language[:2].lower()))
    return lyrics


def check_verse(verse: str | int | None, printed: Sequence[int], name: str) -> int | None:
    if verse is None:
        return None
    if (number := {str(each): each for each in printed}.get(str(verse).strip())) is None:
        listed = ", ".join(map(str, printed[:20]))
        raise UnisynthError(f"{name}: has no verse {str(verse)[:20]!r}; its verses are {listed}")
    return number


def by_language(printed: Iterable[Lyrics]) -> list[list[int]]:
    """The verses of each language. An unclear one goes with the first, if their script is one."""
    verses = collections.defaultdict[int, list[Lyric]](list)
    for number, lyric in itertools.chain.from_iterable(each.items() for each in printed):
        verses[number].append(lyric)
    stated = {number: verses[number][0].language or None for number in sorted(verses)}
    # Editors also stamp every verse with the language of the document.
    if len({*stated.values()} - {None}) < 2:
        for number, lyrics in verses.items():
            stated[number] = language_of(text_of(s for each in lyrics for s in each.syllables))
    groups = collections.defaultdict[str | None, list[int]](list)
    first = next(filter(None, stated.values()), None)
    for number, language in stated.items():
        groups[language or (None if first in SCRIPTS else first)].append(number)
    return list(groups.values())


def verses_in_turn(languages: Sequence[Sequence[int]], chosen: int | None) -> Sequence[int]:
    """A chosen verse is sung every time, but a translation's first is followed by its others."""
    if chosen is None:
        return languages[0]
    return next((verses for verses in languages[1:] if verses[0] == chosen), [chosen])


def turns(order: Iterable[int], in_endings: set[int]) -> list[int]:
    """How often each step's bar has been played before. An ending counts as the bar before it."""
    visits, counts = collections.Counter[int](), list[int]()
    for index in order:
        counts.append(counts[-1] if index in in_endings and counts else visits[index])
        visits[index] += 1
    return counts


def _stand_ins(
    run: Sequence[Place], before: Place | None, after: Place | None, usual: Sequence[int]
) -> list[Lyric | None]:
    """The words for notes that have some, but none of the verse that is due."""
    lyrics = [each.lyrics[min(each.lyrics, key=lambda n: (n not in usual, n))] for each in run]
    # The pickup to the next verse is often printed on that verse's line.
    is_pickup = after and after.verse != run[-1].verse and len(run) < _SHORTEST_REFRAIN
    if after and is_pickup and all(after.verse in each.lyrics for each in run):
        return [each.lyrics[after.verse] for each in run]
    skipped, is_apart = 0, after is None or after.step != run[-1].step
    # What was sung before a jump, such as into a last ending, does not hold these notes.
    if before and before.runs_into(run[0]):
        own = before.lyrics[before.verse]
        if not own.syllables[-1].ends_word:
            # Unless the verse finishes its word, here or in its ending, it shares these words.
            ends_later = after and after.shift > before.shift and len(run) < _SHORTEST_REFRAIN
            return [None] * len(run) if ends_later or before.runs_into(after) else [*lyrics]
        is_apart &= before.step != run[0].step and not own.is_extended
        # A refrain does not begin in the middle of a word.
        leading = before.lyrics.get(min(run[0].lyrics), own)
        for lyric in [leading, *lyrics[:-1]]:
            if lyric.syllables[-1].ends_word:
                break
            skipped += 1
    is_usual = all(any(number in usual for number in each.lyrics) for each in run)
    if len(run) - skipped >= _SHORTEST_REFRAIN or (is_apart and is_usual):
        return [*[None] * skipped, *lyrics[skipped:]]
    return [None] * len(run)


def sung_lyrics(places: Sequence[Place], usual: Sequence[int]) -> list[Lyric | None]:
    """For the notes of one voice. `usual` are the verses in the language that is sung."""
    sung = [each.lyrics.get(each.verse) for each in places]
    worded = [index for index, each in enumerate(places) if each.lyrics]
    ranks = range(len(worded))
    for is_missing, group in itertools.groupby(ranks, lambda rank: sung[worded[rank]] is None):
        if is_missing:
            run = list(group)
            before, after = (
                places[worded[rank]] if rank in ranks else None
                for rank in (run[0] - 1, run[-1] + 1)
            )
            lyrics = _stand_ins([places[worded[rank]] for rank in run], before, after, usual)
            for rank, lyric in zip(run, lyrics, strict=True):
                sung[worded[rank]] = lyric
    return sung
