"""The voices on the staves of a MusicXML part, as tones with the words that are sung."""

import collections
import itertools
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from unisynth_jax.scores.parts import Unplayed, Written
from unisynth_jax.scores.timeline import DECIMALS, Clock, Part, Route
from unisynth_jax.scores.vocal.drafts import Tone, follows
from unisynth_jax.scores.vocal.markings import on_note
from unisynth_jax.scores.vocal.verses import Lyrics, Place, read_lyrics, sung_lyrics

ALTERNATIVES = "alternative notes are not sung"

_MAX_VOICES = 32
_GRACE_S, _WORDED_GRACE_S = 0.08, 0.14
_OCCASIONAL_SHARE = 0.2


class Chord(NamedTuple):
    """As written. Its tone has no time or words yet."""

    start: float
    length: float
    staff: int
    tone: Tone
    lyrics: Lyrics


def _whole(element: Element, tag: str) -> int:
    text = element.findtext(tag, "").strip()
    return int(text) if text.isdecimal() else 1


def staff_of(note: Element) -> int:
    return _whole(note, "staff")


def _is_small(note: Element) -> bool:
    return note.find("type[@size='cue']") is not None


def _chord(heads: Sequence[Written], bar: str, speaking_pitch: int) -> Chord:
    first, elements = heads[0], [each.element for each in heads]
    full = [each for each in heads if not _is_small(each.element)]
    signs = {sign.tag for each in elements for sign in each.iterfind("notations/articulations/*")}
    remarks = [text for each in elements for text in on_note(each)]
    pitches = {speaking_pitch if each.is_drum else each.pitch for each in full or heads}
    if not all(0 <= pitch < 128 for pitch in pitches):
        raise ValueError(f"bar {bar} has a pitch outside MIDI's range")
    slurs = {slur.get("type") for each in elements for slur in each.iterfind("notations/slur")}
    tone = Tone(
        0,
        0,
        tuple(sorted(pitches, reverse=True)),
        bar=bar,
        voice=_whole(first.element, "voice"),
        tied=frozenset(each.pitch for each in heads if each.is_tied_back),
        ends_slur="stop" in slurs,
        is_small=not full and not first.grace,
        is_staccato=bool(signs & {"staccato", "staccatissimo"}),
        breathes=bool(signs & {"breath-mark", "caesura"}),
        remarks=(*remarks, *[ALTERNATIVES] * (0 < len(full) < len(heads))),
    )
    lyrics = {n: lyric for each in reversed(elements) for n, lyric in read_lyrics(each).items()}
    length = 0 if first.grace else first.length
    return Chord(first.start, length, staff_of(first.element), tone, lyrics)


def _rest(rest: Unplayed, bar: str) -> Chord:
    tone = Tone(0, 0, (), bar=bar, voice=_whole(rest.element, "voice"))
    return Chord(rest.start, rest.length, staff_of(rest.element), tone, {})


def read_chords(bars: Part) -> list[list[Chord]]:
    """Each bar's chords and printed rests, in order."""
    pitched = [note.pitch for bar in bars for note in bar.notes if not note.is_drum]
    speaking_pitch, read = statistics.median_low(pitched or [60]), []
    for bar in bars:
        stems = list[list[Written]]()
        for note in bar.notes:
            if not (note.joins_chord and stems and stems[-1][0].start == note.start):
                stems.append([])
            stems[-1].append(note)
        chords = [_chord(heads, bar.number, speaking_pitch) for heads in stems]
        for each in bar.unplayed:
            is_printed = each.element.get("print-object") != "no"
            if each.length and is_printed and each.element.find("rest") is not None:
                chords.append(_rest(each, bar.number))
        read.append(
            sorted(chords, key=lambda chord: (round(chord.start, DECIMALS), chord.length > 0))
        )
    return read


def _spread(graces: Sequence[Tone], start_s: float, end_s: float) -> Iterator[Tone]:
    edges = [start_s + (end_s - start_s) * place / len(graces) for place in range(len(graces))]
    for grace, (onset_s, offset_s) in zip(graces, itertools.pairwise([*edges, end_s]), strict=True):
        yield grace._replace(onset_s=onset_s, offset_s=offset_s, is_staccato=False)


def _add_before(tones: list[Tone], graces: Sequence[Tone]) -> None:
    """They end where they are written, and take at most half of the note before."""
    end_s = graces[0].onset_s
    start_s = max(end_s - sum(_WORDED_GRACE_S if g.syllables else _GRACE_S for g in graces), 0)
    if tones:
        start_s = max(start_s, (tones[-1].onset_s + tones[-1].offset_s) / 2)
        tones[-1] = tones[-1]._replace(offset_s=min(tones[-1].offset_s, start_s))
    if start_s < end_s:
        tones += _spread(graces, start_s, end_s)


def _add_graced(tones: list[Tone], graces: Sequence[Tone], main: Tone) -> None:
    """The syllable moves to the first grace note, which takes the beat."""
    first, *others = graces
    if not first.syllables:
        moved = max(len(main.syllables) - 1, 1)
        first = first._replace(syllables=main.syllables[:moved], is_extended=True)
        main = main._replace(syllables=main.syllables[moved:])
    if first.syllables and main.syllables and main.onset_s:
        _add_before(tones, [first, *others])
    else:
        onset_s = main.onset_s + min(len(graces) * _GRACE_S, (main.offset_s - main.onset_s) / 2)
        tones += _spread([first, *others], main.onset_s, onset_s)
        main = main._replace(onset_s=onset_s)
    tones.append(main)


def _with_graces_timed(played: Sequence[Tone]) -> list[Tone]:
    """Grace notes that end a slur close the note before."""
    tones, graces, closing = list[Tone](), list[Tone](), 0
    for tone in played:
        if graces and not (tone.pitches and follows(graces[-1], tone)):
            closing = len(graces)
        if closing:
            _add_before(tones, graces[:closing])
            graces, closing = graces[closing:], 0
        if tone.offset_s == tone.onset_s:
            graces.append(tone)
            closing = len(graces) * tone.ends_slur
        elif graces:
            _add_graced(tones, graces, tone)
            graces = []
        else:
            tones.append(tone)
    if graces:
        _add_before(tones, graces)
    return tones


def _occasional_voices(chords: Sequence[Sequence[Chord]]) -> set[tuple[int, int]]:
    notes = [chord for chord in itertools.chain(*chords) if chord.tone.pitches]
    by_staff = collections.Counter(chord.staff for chord in notes)
    by_voice = collections.Counter((chord.staff, chord.tone.voice) for chord in notes)
    return {key for key, count in by_voice.items() if count < _OCCASIONAL_SHARE * by_staff[key[0]]}


def play_staves(
    chords: Sequence[Sequence[Chord]],
    *,
    route: Route,
    seconds: Clock,
    verses: Sequence[int],
    usual: Sequence[int],
) -> dict[int, list[Tone]]:
    """Each staff's tones by onset. `verses` has the one that is due at each step of the route."""
    voices = collections.defaultdict[tuple[int, int], list](list)
    occasional = _occasional_voices(chords)
    for step, (bar_start, index) in enumerate(route):
        bar, due = chords[index] if index < len(chords) else (), verses[step]
        supplied = {chord.staff for chord in bar if due in chord.lyrics}
        for chord in bar:
            start = bar_start + chord.start
            span = (seconds(round(at, DECIMALS)) for at in (start, start + chord.length))
            # Notes that only another verse needs are no refrain.
            is_extra = (
                chord.staff,
                chord.tone.voice,
            ) in occasional or not chord.lyrics.keys() & usual
            is_passed = is_extra and chord.staff in supplied and due not in chord.lyrics
            place = Place({} if is_passed else chord.lyrics, due, step, index - step)
            voices[chord.staff, chord.tone.voice].append((chord, *span, place))
    if len(voices) > _MAX_VOICES:
        raise ValueError(f"a part has more than the limit of {_MAX_VOICES} voices")
    staves = collections.defaultdict[int, list[Tone]](list)
    for (staff, _), own in sorted(voices.items()):
        played, is_silent = list[Tone](), True
        verse = None
        lyrics = sung_lyrics([place for *_, place in own], usual)
        for (chord, onset_s, offset_s, place), lyric in zip(own, lyrics, strict=True):
            is_silent, verse = is_silent or place.verse != verse, place.verse
            tone = chord.tone._replace(onset_s=onset_s, offset_s=offset_s)
            if lyric:
                tone = tone._replace(syllables=lyric.syllables, is_extended=lyric.is_extended)
            # A phrase's first note, with words only in other verses, is a pickup that this lacks.
            elif chord.lyrics and (is_silent or not follows(played[-1], tone)):
                is_silent = True
                continue
            is_silent = not tone.pitches
            played.append(tone)
        staves[staff] += _with_graces_timed(played)
    return {staff: sorted(tones, key=lambda tone: tone.onset_s) for staff, tones in staves.items()}
