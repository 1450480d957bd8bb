"""A MusicXML score: which of its staves are sung, and by how many."""

import collections
import dataclasses
import itertools
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.musicxml import perform
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.parts import VOICE_PROGRAM, VOICE_PROGRAMS, Written
from unisynth_jax.scores.repeats import bars_in_endings
from unisynth_jax.scores.songs import Remark
from unisynth_jax.scores.timeline import Clock, Timeline, clock, lay_out, measures_of
from unisynth_jax.scores.vocal import markings, roles, staves, verses, voices
from unisynth_jax.scores.vocal.borrowing import count_shared_onsets
from unisynth_jax.scores.vocal.drafts import Draft, Singer, Tone, check_count, check_parts
from unisynth_jax.scores.vocal.dynamics import has_dynamics, levels_of
from unisynth_jax.scores.vocal.fermatas import with_fermatas
from unisynth_jax.scores.xml_files import read_tree

# A staff that is divided at this share of its onsets has two singers, even outside a choir.
_DUET_SHARE = 0.25
# A staff that does not say whose it is, is sung if it has a note for this share of the syllables.
_HYMN_SHARE = 0.8
# It must also have few notes besides, and few at a time.
_HYMN_ONSETS_A_SYLLABLE, _HYMN_THICKNESS = 1.7, 2.2
_OSSIA_SHARE = 0.25
_HUMAN_RANGE = range(36, 85)
_LONGEST_UNMARKED_MELISMA = 6


class _Staff(NamedTuple):
    part: int
    number: int
    tones: Sequence[Tone]

    @property
    def notes(self) -> list[Tone]:
        return [tone for tone in self.tones if tone.pitches]

    @property
    def words(self) -> list[Tone]:
        return [tone for tone in self.tones if tone.syllables]


def _name(listed: Element) -> str:
    names = (listed.findtext(path, "") for path in ("part-name", "*/instrument-name"))
    return next(filter(None, map(roles.tidy_name, names)), "")


def _is_vocal(listed: Element) -> bool | None:
    """None if it does not say. A name outweighs a program: editors play voices as oboes."""
    name, family = _name(listed), listed.findtext("*/instrument-sound", "").split(".")[0]
    stated = listed.findtext("*/midi-program", "").strip()
    program = int(stated) - 1 if stated.isdecimal() else 0
    if family == "voice" or program in VOICE_PROGRAMS:
        return True
    if roles.names_a_voice(name):
        return not roles.is_a_bass_instrument(name, program) and family not in ("pluck", "strings")
    return None if roles.is_nameless(name) and not (family or program) else False


def _tempos(timeline: Timeline, tempo: float | None) -> Sequence[tuple[float, float]]:
    marks = timeline.tempos
    if tempo is None:
        return marks
    opening = [rate for time, rate in marks if not time][-1]
    return [(time, rate * tempo / opening) for time, rate in marks]


def _check_size(timeline: Timeline, parts: Sequence[int]) -> None:
    visits = collections.Counter(index for _, index in timeline.route)
    bars = itertools.chain.from_iterable(enumerate(timeline.parts[part]) for part in parts)
    check_count(sum(visits[i] * (len(bar.notes) + len(bar.unplayed)) for i, bar in bars))


def _fits_words(staff: _Staff, words: Sequence[Tone]) -> bool:
    """As the lower staff of a hymn does, and a pianist's left hand does not."""
    notes = staff.notes
    is_singable = all(pitch in _HUMAN_RANGE for tone in notes for pitch in tone.pitches)
    if not is_singable or statistics.fmean(staves.thicknesses(notes) or [1]) > _HYMN_THICKNESS:
        return False
    onsets, shared = len({tone.onset_s for tone in notes}), count_shared_onsets(words, notes)
    return shared >= _HYMN_SHARE * len(words) and onsets <= _HYMN_ONSETS_A_SYLLABLE * shared


def _is_ossia(staff: _Staff, main: _Staff) -> bool:
    bars, main_bars = ({tone.bar for tone in each.notes} for each in (staff, main))
    return bars <= main_bars and len(bars) <= _OSSIA_SHARE * len(main_bars)


def _sung_staves(found: Sequence[_Staff], kinds: Sequence[bool | None]) -> list[_Staff]:
    most_words = max((staff.words for staff in found), key=len, default=[])
    if not most_words:
        return []
    worded = {staff.part for staff in found if staff.words}
    has_voice = any(kinds[part] is not False for part in worded)
    sung = []
    for staff in found:
        if kinds[staff.part] is False and has_voice:
            # A few words in an instrument's part are its cues.
            is_sung = 5 * len(staff.words) > len(staff.notes)
        else:
            is_sung = bool(kinds[staff.part] or staff.words) or _fits_words(staff, most_words)
        sung += [staff] * is_sung
    return sung


def _is_polyphonic(staff: _Staff) -> bool:
    return staves.divided_share(staff.tones) >= _DUET_SHARE


def _lines(staff: _Staff, *, is_choir: bool) -> list[list[Tone]]:
    count = max(staves.thicknesses(staff.tones), default=1)
    if count > 1 and (is_choir or _is_polyphonic(staff)):
        return staves.divide(staff.tones, min(count, staves.MAX_LINES_ON_A_STAFF))
    return [staves.solo(staff.tones)]


def _is_right_hand(timeline: Timeline, sung: Sequence[_Staff]) -> bool:
    """Whether the words are over a piano arrangement, whose top notes are the tune."""
    if len(sung) != 1 or (is_vocal := _is_vocal(timeline.listed[sung[0].part])):
        return False
    notes = (note for bar in timeline.parts[sung[0].part] for note in bar.notes)
    counts = collections.Counter(voices.staff_of(note.element) for note in notes)
    if is_vocal is None:
        # A nameless part may also be a voice over an ossia, or over both of a pianist's hands.
        return len(counts) == 2 and min(counts.values()) >= len(sung[0].words)
    return len(counts) > 1


def _without_interludes(tones: Sequence[Tone]) -> Iterator[Tone]:
    """A long run of notes after a finished word, with no extender, is the pianist's alone."""
    starts = [index for index, tone in enumerate(tones) if tone.syllables]
    for start, stop in itertools.pairwise([*starts, len(tones)]):
        first, *others = tones[start:stop]
        notes = [tone for tone in others if tone.pitches]
        last = first.syllables[-1]
        is_marked = first.is_extended or not (last.ends_word or last.ends_clause)
        if len(notes) > _LONGEST_UNMARKED_MELISMA and not is_marked:
            others = list(itertools.takewhile(lambda tone: tone.tied, others))
        yield from (first, *others)


def _top_notes(staff: _Staff) -> _Staff:
    voice = staff.words[0].voice
    tops = [tone._replace(pitches=tone.pitches[:1]) for tone in staff.tones if tone.voice == voice]
    return staff._replace(tones=list(_without_interludes(tops)))


def _an_octave_down(tones: Sequence[Tone]) -> list[Tone]:
    first, *others = (
        tone._replace(pitches=(tone.pitches[0] - 12,), tied=frozenset(p - 12 for p in tone.tied))
        for tone in tones
    )
    return [first.remarked("the part is sung an octave below where it is written"), *others]


def _named_lines(
    name: str, by_staff: Sequence[Sequence[Sequence[Tone]]]
) -> Iterator[tuple[str, Sequence[Tone]]]:
    """Where a line goes down an octave, so do those under it on its staff."""
    names = iter(roles.line_names(name, list(map(len, by_staff))))
    for lines in by_staff:
        is_high = False
        for tones, own in zip(lines, names, strict=False):
            if tones:
                middle = statistics.median(tone.pitches[0] for tone in tones)
                is_high |= roles.is_an_octave_high(own, middle)
                yield own, _an_octave_down(tones) if is_high else tones


def _cues(timeline: Timeline, part: int) -> Iterator[Remark]:
    for bar in timeline.parts[part]:
        if any(each.element.find("pitch") is not None for each in bar.unplayed):
            yield Remark("", bar.number, "cue notes are not sung")


def _singers(
    timeline: Timeline, sung: Sequence[_Staff], names: Sequence[str], seconds: Clock
) -> Iterator[Singer]:
    mains = {s.part: s for s in sorted(sung, key=lambda staff: len(staff.notes))}
    ossias = [s for s in sung if s is not mains[s.part] and _is_ossia(s, mains[s.part])]
    named = [staff for staff in sung if "ossia" in names[staff.part].lower()]
    ossias += named if len(named) < len(sung) else []
    kept = [staff for staff in sung if not any(staff is each for each in ossias)]
    kept_parts = {staff.part for staff in kept}
    marked = [part for part in sorted(kept_parts) if has_dynamics(timeline.parts[part])]
    is_choir = len(kept) > 2 or (len(kept) == 2 and any(map(_is_polyphonic, kept)))
    for part, group in itertools.groupby(kept, lambda staff: staff.part):
        own, name = list(group), names[part]
        by_staff = [_lines(each, is_choir=is_choir or roles.names_a_choir(name)) for each in own]
        # A part that is all ossia belongs to the first singer.
        beside = (s for s in ossias if part == (s.part if s.part in kept_parts else kept[0].part))
        unsung = [tone for staff in beside for tone in staff.notes]
        by_staff[0][0] = staves.remark_under(by_staff[0][0], unsung)
        # Like the words, a choir's dynamics may be printed only once.
        leader = min(marked, key=lambda other: abs(other - part), default=part)
        levels_db = levels_of(timeline.route, timeline.parts[leader], seconds)
        for line_name, tones in _named_lines(name, by_staff):
            yield Singer(line_name, part, tones, levels_db)


def _accompaniment(timeline: Timeline, sung: Sequence[_Staff], seconds: Clock) -> Notes:
    taken, played = {staff[:2] for staff in sung}, list[Notes]()

    def left_over(part: int, notes: Sequence[Written]) -> list[Written]:
        left = (note for note in notes if (part, voices.staff_of(note.element)) not in taken)
        # Words in a pianist's part made it a voice.
        return [n._replace(program=0) if n.program == VOICE_PROGRAM else n for n in left]

    for part, bars in enumerate(timeline.parts):
        left = [dataclasses.replace(bar, notes=left_over(part, bar.notes)) for bar in bars]
        played += perform(timeline.route, left, seconds, seconds(timeline.end))
    return Notes.join(played)


def _unsung_verses(languages: Sequence[Sequence[int]], sung: set[int]) -> Iterator[Remark]:
    for place, numbers in enumerate(languages):
        reason = "it is in another language" if place else "the music is not repeated for it"
        for number in (each for each in numbers if each not in sung):
            yield Remark("", "", f"verse {number} is sung only if it is chosen: {reason}")


def read_sheet(
    content: bytes, name: str, *, verse: str | int | None, tempo: float | None, fermata: float
) -> Draft:
    root = read_tree(content, name)
    timeline = lay_out(root)
    kinds = list(map(_is_vocal, timeline.listed))
    measures = measures_of(root)
    has_words = [any(m.find("note/lyric") is not None for m in each) for each in measures]
    candidates = [p for p, kind in enumerate(kinds) if has_words[p] or kind is not False]
    _check_size(timeline, candidates)
    chords = {part: voices.read_chords(timeline.parts[part]) for part in candidates}
    written = itertools.chain.from_iterable(itertools.chain(*chords.values()))
    if not (languages := verses.by_language(chord.lyrics for chord in written)):
        raise UnisynthError(f"{name}: has no words to sing; add lyrics to a part")
    chosen = verses.check_verse(verse, sorted(itertools.chain(*languages)), name)
    in_turn = verses.verses_in_turn(languages, chosen)
    turns = verses.turns((index for _, index in timeline.route), bars_in_endings(measures))
    due = [in_turn[turn % len(in_turn)] for turn in turns]
    usual = next(each for each in languages if in_turn[0] in each)
    seconds = clock(with_fermatas(_tempos(timeline, tempo), timeline, fermata))
    found = [
        _Staff(part, number, tones)
        for part, own in chords.items()
        for number, tones in voices.play_staves(
            own, route=timeline.route, seconds=seconds, verses=due, usual=usual
        ).items()
    ]
    check_parts(len(found))
    sung = _sung_staves([staff for staff in found if staff.notes], kinds)
    names = [_name(each) or f"Part {n}" for n, each in enumerate(timeline.listed, 1)]
    remarks = [
        *(_unsung_verses(languages, set(due)) if chosen is None else ()),
        *markings.on_score(timeline, has_tempo=tempo is not None),
        *(each for part in sorted({s.part for s in sung}) for each in _cues(timeline, part)),
    ]
    is_doubled = _is_right_hand(timeline, sung)
    singers = list(
        _singers(timeline, [_top_notes(sung[0])] if is_doubled else sung, names, seconds)
    )
    accompaniment = _accompaniment(timeline, [] if is_doubled else sung, seconds)
    return Draft(names, singers, accompaniment, seconds(timeline.end), remarks)
