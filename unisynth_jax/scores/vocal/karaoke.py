"""A MIDI file with lyrics: which notes carry them, and which accompany."""

import bisect
import collections
import itertools
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.midi import DRUM_CHANNEL, Event, opening_tempo, play_events, read_events
from unisynth_jax.scores.songs import Remark
from unisynth_jax.scores.vocal import roles, staves
from unisynth_jax.scores.vocal.borrowing import TOGETHER_S, count_shared_onsets, fit_words
from unisynth_jax.scores.vocal.drafts import (
    MAX_LINES,
    Draft,
    Singer,
    Tone,
    are_sung,
    check_count,
    check_parts,
    stepped_levels,
    without_overlaps,
)
from unisynth_jax.scores.vocal.dynamics import DB_A_VELOCITY
from unisynth_jax.scores.vocal.midi_lyrics import decoded, words_by_track

# Karaoke shows a syllable a little before its note.
_LYRIC_SLACK_S = 0.15
_MELODY = re.compile(r"melod|lead|vocal|voice|vox", re.IGNORECASE)


class _Part(NamedTuple):
    """One channel of one track. `struck` has the onset of the chord that each note belongs to."""

    track: int
    channel: int
    name: str
    program: int
    tones: list[Tone]
    velocities: list[int]
    struck: dict[tuple[float, int], float]


def _bar_numbers(events: Sequence[Event], ticks_a_beat: int) -> Callable[[float], str]:
    """From the time of an event to its bar, counted from 1."""
    ticks = {now_s: tick for now_s, tick, *_ in events}
    metres = [(0, 1, 4.0 * ticks_a_beat)]
    for _, tick, _, _, message in events:
        if message.type == "time_signature" and message.numerator:
            since, number, length = metres[-1]
            quarters = 4 * message.numerator / message.denominator
            metres.append((tick, number - int((since - tick) // length), quarters * ticks_a_beat))

    def bar(now_s: float) -> str:
        tick = ticks[now_s]
        since, number, length = metres[bisect.bisect(metres, tick, key=lambda each: each[0]) - 1]
        return str(number + int((tick - since) // length))

    return bar if ticks_a_beat > 0 else lambda _: ""


def _part(own: Sequence[Event], name: str, end: Event, bar: Callable[[float], str]) -> _Part:
    """A note that outlasts the next chord is tied into it. A shorter overlap is only legato."""
    # The pedal does not hold a voice.
    notes = play_events([*(each for each in own if not each[4].is_cc(64)), end])
    chords = list[list[list[float]]]()
    for row in notes.select(notes.offset_s > notes.onset_s).rows.tolist():
        if not chords or row[0] > chords[-1][0][0] + TOGETHER_S:
            chords.append([])
        chords[-1].append(row)
    tones, ends_s = list[Tone](), dict[int, float]()
    for rows in chords:
        onset_s, offset_s = rows[0][0], max(row[1] for row in rows)
        new = {int(row[2]): row[1] for row in rows}
        lasts_s = min(new.values()) - TOGETHER_S
        held = {
            p: end_s
            for p, end_s in ends_s.items()
            if end_s > max(lasts_s, onset_s) and p not in new
        }
        ends_s = held | new
        pitches = tuple(sorted(ends_s, reverse=True))
        tones.append(Tone(onset_s, offset_s, pitches, bar=bar(onset_s), tied=frozenset(held)))
    return _Part(
        track=own[0][2],
        channel=own[0][4].channel,
        name=name,
        program=int(notes.program[0]),
        tones=tones,
        velocities=[int(max(row[3] for row in rows)) for rows in chords],
        struck={(row[0], int(row[2])): rows[0][0] for rows in chords for row in rows},
    )


def _parts(events: Sequence[Event], ticks_a_beat: int) -> list[_Part]:
    names, channels = dict[int, str](), collections.defaultdict[tuple[int, int], list](list)
    for event in events:
        _, _, track, player, message = event
        if message.type == "track_name":
            names.setdefault(track, roles.tidy_name(decoded([message.name])[0]))
        elif player and message.channel != DRUM_CHANNEL:
            channels[track, message.channel].append(event)
    played = sorted(
        key
        for key, own in channels.items()
        if any(e[4].type == "note_on" and e[4].velocity for e in own)
    )
    check_parts(len(played))
    bar, counts = _bar_numbers(events, ticks_a_beat), collections.Counter(t for t, _ in played)
    end, parts = (*events[-1][:3], None, None), []
    for track, channel in played:
        name = names.get(track) or f"Track {track + 1}"
        is_shared = counts[track] > 1 and not roles.names_a_voice(name)
        parts.append(
            _part(
                channels[track, channel], f"Channel {channel + 1}" if is_shared else name, end, bar
            )
        )
    return parts


def _melody(parts: Sequence[_Part], track: int, words: Sequence[Tone]) -> int:
    """The part whose notes best match the syllables, in their own track if that has any."""

    def merit(place: int) -> tuple[float, float]:
        part = parts[place]
        shared = count_shared_onsets(words, part.tones, _LYRIC_SLACK_S)
        fit = shared / (len(words) + sum(len(tone.pitches) for tone in part.tones))
        fit *= shared * (1.2 if _MELODY.search(part.name) else 1)
        return fit, statistics.fmean([tone.pitches[0] for tone in part.tones] or [0])

    places = [place for place, part in enumerate(parts) if part.tones]
    return max([place for place in places if parts[place].track == track] or places, key=merit)


def _worded(parts: Sequence[_Part], words: dict[int, list[Tone]]) -> dict[int, list[Tone]]:
    """Of tracks whose words fit one part, the first verse is sung. A title is far shorter."""
    worded = dict[int, list[Tone]]()
    for track, own in sorted(words.items()):
        place = _melody(parts, track, own)
        if len(own) > 2 * len(worded.get(place, ())):
            worded[place] = own
    return worded


def _choir(parts: Sequence[_Part]) -> set[int]:
    """One track called "Bass" is a band's, and one called "Choir" holds chords on "ah"."""
    named = {
        place
        for place, part in enumerate(parts)
        if part.tones
        and roles.ranges_in(part.name)
        and roles.names_a_voice(part.name)
        and not roles.is_a_bass_instrument(part.name, part.program)
    }
    return named if any(roles.ranges_in(parts[p].name) != ["Bass"] for p in named) else set()


def _singers(part: _Part, place: int, words: Sequence[Tone], *, divides: bool) -> Iterator[Singer]:
    tones = part.tones
    if words:
        # A syllable that splits a chord must not sound together with it.
        tones = fit_words(without_overlaps(tones), words)
    count = (
        min(max(staves.thicknesses(tones), default=1), staves.MAX_LINES_ON_A_STAFF)
        if divides
        else 1
    )
    usual = statistics.median(part.velocities)
    levels = stepped_levels(
        [tone.onset_s for tone in part.tones],
        [(v - usual) * DB_A_VELOCITY for v in part.velocities],
    )
    names = roles.line_names(part.name, [count])
    for name, line in zip(names, staves.divide(tones, count), strict=True):
        yield Singer(name, place, line, levels)


def _unsung(
    events: Sequence[Event], parts: Sequence[_Part], singers: Sequence[Singer], choir: set[int]
) -> Iterator[Event]:
    sung = {
        (singer.part, tone.onset_s, tone.pitches[0])
        for singer in singers
        for tone in itertools.compress(singer.tones, are_sung(singer.tones))
    }
    places = {(part.track, part.channel): place for place, part in enumerate(parts)}
    for event in events:
        now_s, _, track, _, message = event
        is_struck = message.type == "note_on" and message.velocity
        if is_struck and (place := places.get((track, message.channel))) is not None:
            onset_s = parts[place].struck.get((now_s, message.note))
            if place in choir or (place, onset_s, message.note) in sung:
                continue
        yield event


def _check_words(words: dict[int, list[Tone]], name: str) -> None:
    if not words:
        raise UnisynthError(f"{name}: has no words to sing; it needs lyric events, one for a note")
    if len(words) > MAX_LINES:
        raise ValueError(f"it has more than the limit of {MAX_LINES} tracks with words")
    if statistics.median(len(each.syllables) for each in itertools.chain(*words.values())) > 2:
        raise UnisynthError(f"{name}: its lyrics are whole lines; give each note its own syllable")


def read_karaoke(content: bytes, name: str, *, tempo: float | None) -> Draft:
    events, ticks_a_beat = read_events(content, name)
    if tempo is not None:
        stretch = opening_tempo(events) / tempo
        events = [(event[0] * stretch, *event[1:]) for event in events]
    words = words_by_track(events, is_karaoke=name.lower().endswith(".kar"))
    _check_words(words, name)
    parts = _parts(events, ticks_a_beat)
    if not any(part.tones for part in parts):
        raise UnisynthError(f"{name}: has no notes")
    worded = _worded(parts, words)
    choir, singers, remarks = _choir(parts), list[Singer](), list[Remark]()
    check_count(sum(len(parts[place].struck) for place in {*worded, *choir}))
    for place in sorted({*worded, *choir}):
        part, own = parts[place], worded.get(place, [])
        divides = place in choir or roles.names_a_choir(part.name)
        singers += _singers(part, place, own, divides=divides)
        if (lost := len(own) - sum(bool(tone.syllables) for tone in singers[-1].tones)) > 0:
            remarks.append(Remark("", "", f"{lost} of the syllables have no note in {part.name}"))
    accompaniment = play_events(_unsung(events, parts, singers, choir))
    return Draft([part.name for part in parts], singers, accompaniment, events[-1][0], remarks)
