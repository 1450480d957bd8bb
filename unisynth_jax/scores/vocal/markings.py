"""The markings of a MusicXML score that a singer would heed, and that are not performed."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from unisynth_jax.scores.songs import Remark
from unisynth_jax.scores.timeline import USUAL_TEMPO, Timeline
from unisynth_jax.scores.vocal.roles import tidy_name

# Sung, or no more than a part of another sign.
_NOT_LISTED = {
    "staccato", "staccatissimo", "breath-mark", "caesura", "tenuto", "wavy-line", "accidental-mark",
}  # fmt: skip
_NAMES = {"trill-mark": "trill", "strong-accent": "accent"}
_TEMPO_WORDS = re.compile(
    r"\b(rit|rite?n|rall|accel|string|allarg|slent|smorz)(\b|[ae]n?[nrd]\w+|uto)"
    r"|\b(mosso|animato|lento|largo|adagio|andant\w+|allegr\w+|presto|vivace|moderato|slower"
    r"|faster|rubato|ad lib|a piacere)\b",
    re.IGNORECASE,
)
_JUMP_WORDS = re.compile(r"\b(D\. ?[CS]\b|(?i:da capo|dal segno))")


def on_note(note: Element) -> Iterator[str]:
    signs = [*note.iterfind("notations/ornaments/*"), *note.iterfind("notations/articulations/*")]
    signs += [each for each in note.iterfind("notations/*[@type='start']") if _is_slide(each)]
    for tag in (each.tag for each in signs if each.tag not in _NOT_LISTED):
        yield f"the {_NAMES.get(tag, tag[:30].replace('-', ' '))} is ignored"
    if note.findtext("notehead", "").strip() in ("x", "cross") or note.find("pitch") is None:
        yield "spoken notes are sung"


def _is_slide(notation: Element) -> bool:
    return notation.tag in ("glissando", "slide")


def words_of(direction: Element) -> str:
    return tidy_name("".join(each.text or "" for each in direction.iterfind("*/words")))


def on_score(timeline: Timeline, *, has_tempo: bool) -> Iterator[Remark]:
    """`has_tempo` says that the user gave one."""
    bars = [(index, bar) for part in timeline.parts for index, bar in enumerate(part)]
    timed = {index for index, bar in bars if bar.tempos}
    if not (timed or has_tempo):
        yield Remark("", "", f"no tempo is marked, so it is {USUAL_TEMPO} quarter notes a minute")
    sounds = (
        (i, s) for i, bar in bars for each in bar.unplayed for s in each.element.iter("sound")
    )
    jumping = {index for index, sound in sounds if {"dacapo", "dalsegno"} & {*sound.attrib}}
    for index, bar in sorted(bars, key=lambda each: each[0]):
        for words in (words_of(each.element) for each in bar.unplayed):
            if _TEMPO_WORDS.search(words) and index not in timed and (index or not has_tempo):
                yield Remark("", bar.number, f"{words!r} is ignored: it sets no tempo")
            if _JUMP_WORDS.search(words) and index not in jumping:
                yield Remark("", bar.number, f"{words!r} is ignored: it is text, not a jump")
