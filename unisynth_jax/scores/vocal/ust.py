"""UTAU's project files."""

import math
import re
from collections.abc import Iterator

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.songs import Remark
from unisynth_jax.scores.timeline import USUAL_TEMPO
from unisynth_jax.scores.vocal.drafts import (
    Draft,
    Singer,
    Tone,
    check_count,
    stepped_levels,
    without_overlaps,
)
from unisynth_jax.scores.vocal.encodings import encoding_of
from unisynth_jax.scores.vocal.syllables import split_lyric

_TICKS_A_QUARTER = 480
_LEVELS_DB = (-12, 6)
_SECTION = re.compile(r"\[#(\w+)\]")
# Rests and breaths, perhaps after the vowel that they end.
_REST = re.compile(r"([aiueonN] )?([Rr]|pau|sil|br\d*|[息吸].*|)|[aiueonN] -")
# A CVVC bank's step from a vowel to the next consonant.
_LINK = re.compile(r"[aiueonN] (?!n$)[b-df-hj-np-tv-z]{1,2}")
_LEAD_IN = re.compile(r"^[-*aiueonN] +(?=\S)")
_KANA = re.compile("[\u3041-\u3096\u3099-\u309c\u30a1-\u30fa\u30fc]+")
_PHONES = re.compile(r"\[.*\]")


def _sections(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    pieces = _SECTION.split(text)
    check_count(len(pieces) // 2)
    for title, body in zip(pieces[1::2], pieces[2::2], strict=True):
        pairs = (line.partition("=") for line in body.splitlines())
        yield title.upper(), {key.strip().lower(): value.strip() for key, _, value in pairs}


def _number(title: str, fields: dict[str, str], key: str, default: float | None = None) -> float:
    if not (text := fields.get(key.lower(), "")) and default is not None:
        return default
    # UTAU writes decimals as the system's language does.
    if not re.fullmatch(r"\d{1,9}([.,]\d{1,20})?", text):
        raise ValueError(f"[#{title:.20}] has {key}={text:.20}, where a number is needed")
    return float(text.replace(",", "."))


def _sung_text(alias: str) -> str:
    """Without the sound before it, and without a voice bank's prefix or suffix."""
    if alias.startswith("+"):
        return ""
    text = _LEAD_IN.sub("", alias)
    return found[0] if (found := _PHONES.search(text) or _KANA.search(text)) else text


def _tone(title: str, fields: dict[str, str], timed: Tone, before: Tone | None) -> Tone | None:
    if "lyric" not in fields:
        raise ValueError(f"[#{title:.20}] has no Lyric")
    if _REST.fullmatch(alias := " ".join(fields["lyric"].split())):
        return None
    if _LINK.fullmatch(alias):
        return before and timed._replace(pitches=before.pitches, tied=frozenset(before.pitches))
    if (pitch := round(_number(title, fields, "NoteNum"))) > 127:
        raise ValueError(f"[#{title:.20}] has NoteNum={pitch}, above MIDI's 127")
    return timed._replace(pitches=(pitch,), syllables=split_lyric(_sung_text(alias)))


def _level_db(title: str, fields: dict[str, str]) -> float:
    level_db = 20 * math.log10(max(_number(title, fields, "Intensity", 100), 1) / 100)
    return min(max(level_db, _LEVELS_DB[0]), _LEVELS_DB[1])


def read_ust(content: bytes, name: str, *, tempo: float | None) -> Draft:
    tones, levels_db, remarks = list[Tone](), list[float](), list[Remark]()
    rate, scale = float(USUAL_TEMPO), 0.0
    tick = now_s = last_tick = 0.0
    for title, fields in _sections(content.decode(encoding_of(content), "replace")):
        is_note = title.isdecimal() or title == "INSERT"
        if (is_note or title == "SETTING") and not (rate := _number(title, fields, "Tempo", rate)):
            raise ValueError(f"[#{title:.20}] has a tempo of 0")
        if not is_note:
            continue
        scale = scale or (tempo or rate) / rate
        tick_s = 60 / (rate * scale * _TICKS_A_QUARTER)
        length = _number(title, fields, "Length")
        # Version 2.0 has no rests, but counts from the start of one note to the next.
        if fields.get("delta") and fields.get("duration"):
            wait = last_tick + _number(title, fields, "Delta") - tick
            tick, now_s, length = (
                tick + wait,
                now_s + wait * tick_s,
                _number(title, fields, "Duration"),
            )
        bar = str(int(tick) // (4 * _TICKS_A_QUARTER) + 1)
        timed = Tone(now_s, now_s + length * tick_s, (), bar=bar)
        if tone := _tone(title, fields, timed, tones[-1] if tones else None):
            tones.append(tone)
            levels_db.append(_level_db(title, fields))
            if not remarks and any(map(fields.get, ("pby", "vbr", "pitchbend", "piches"))):
                remarks.append(Remark("", bar, "pitch bends and vibrato are ignored, from here on"))
        last_tick, tick, now_s = tick, tick + length, timed.offset_s
    if not scale:
        raise UnisynthError(
            f"{name}: not a UST file with notes (it has no section such as [#0000])"
        )
    levels = stepped_levels([tone.onset_s for tone in tones], levels_db)
    singer = Singer("Voice", 0, without_overlaps(tones), levels)
    return Draft([singer.name], [singer], Notes.from_rows(), now_s, remarks)
