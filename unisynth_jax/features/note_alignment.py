"""Forced alignment of a sung line, guided by the pitch and the timing of its score.

Each phone gets the pitch of the note that it is sung on, moved to where it was sung. A pause has
none if the score has a rest there, and else that of the note before it.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from unisynth_jax.features.aligned import Aligned, Segment
from unisynth_jax.features.melody_fit import MelodyFit
from unisynth_jax.features.phone_graph import (
    LEAST_PROBABILITY,
    MisfitError,
    PhoneGraph,
    Ppg,
    check_fit,
)
from unisynth_jax.scores import phones
from unisynth_jax.scores.pronouncing import pronounce_line
from unisynth_jax.scores.songs import Line, Sounds
from unisynth_jax.scores.tokens import SILENCE, VOWELS

# A PPG that learnt from speech tells these groups apart in song, but hardly their members.
_KIN = (
    phones.VOWELS,
    ("M", "N", "NG"),
    ("L", "R", "W", "Y", "D"),
    ("B", "D", "G", "V", "DH"),
    ("P", "T", "K", "CH", "F", "TH", "HH"),
    ("S", "SH", "Z", "ZH", "CH", "JH"),
)
_PPG_DOUBT, _LABEL_DOUBT = 0.6, 0.01
# Log likelihoods for each frame, beside at most 1 for a vowel on a wrong pitch.
_CONSONANT_COST, _SILENCE_COST, _UNVOICED_VOWEL_COST = 2.3, 0.3, 0.7
_COST_PER_SECOND_AWAY = 4.0
_UNWRITTEN_PAUSE_COST = 4.0
_SHORTEST_REST_S = 0.01
_LEAST_HEARD = 0.4


def _held_over(sounds: Sequence[Sequence[Sounds]]) -> list[list[Sounds]]:
    """A melisma's later notes repeat the vowel, and its last one gets the coda."""
    by_note: list[list[Sounds]] = []
    for own in sounds:
        if not own:
            held = by_note[-1][-1]
            by_note[-1][-1] = held._replace(coda=())
            own = [held._replace(onset=(), starts_word=False)]
        by_note.append(list(own))
    return by_note


def _log_likelihoods(ppg: Ppg, doubt: float) -> Ppg:
    """Each phone gains this share of the probability of its kin."""
    alike = np.zeros((len(phones.PHONES),) * 2, np.float32)
    for kin in _KIN:
        members = [phones.PHONES.index(name) for name in kin]
        alike[np.ix_(members, members)] = doubt
    np.fill_diagonal(alike, 1)
    return np.log(ppg @ alike + LEAST_PROBABILITY)


def _best_segments(heard: Ppg, line: Line, fit: MelodyFit, language: str | None) -> list[Segment]:
    if not fit.matches:
        raise MisfitError(fit.complaint)
    graph, notes = PhoneGraph(), line.notes
    after, spans_s = graph.start, [(0.0, 0.0)]
    for number, sounds in enumerate(_held_over(pronounce_line(line, language)[0])):
        note, (start_s, end_s) = notes[number], fit.edges_s[number : number + 2]
        pitch, printed = note.pitch + fit.semitones, " ".join(each.text for each in note.syllables)
        after = graph.add_syllable(
            after, sounds[0], pitch=pitch, marks=phones.NOTE_START, word=printed
        )
        for syllable in sounds[1:]:
            after = graph.add_syllable(after, syllable, pitch=pitch)
        # The last span is that of the pause after the note.
        spans_s += [(start_s, end_s)] * (len(graph.units) - len(spans_s)) + [(end_s, end_s)]
        for following in notes[number + 1 : number + 2]:
            is_joined = following.onset_s < note.offset_s + _SHORTEST_REST_S
            after = graph.add_pause(after, _UNWRITTEN_PAUSE_COST * is_joined, pitch * is_joined)
    units = graph.finish(after)
    classes, marks, pitches = np.array([(u.phone, u.marks, u.pitch) for u in graph.units])[units].T
    starts_s, ends_s = np.array(spans_s)[units].T
    is_held = np.isin(classes, VOWELS) | (marks & phones.NOTE_START > 0)
    plain_costs = np.where(classes == SILENCE, _SILENCE_COST, _CONSONANT_COST)

    def scores(frames: slice, states: slice) -> np.ndarray:
        at_s = fit.position_s[frames, None]
        away_s = np.maximum(np.maximum(starts_s[states] - at_s, at_s - ends_s[states]), 0)
        off = np.clip(np.abs(fit.sung[frames, None] - pitches[states]) - 0.3, 0, 1)
        held_costs = np.nan_to_num(off, nan=_UNVOICED_VOWEL_COST)
        costs = np.where(is_held[states], held_costs, plain_costs[states])
        return heard[frames, classes[states]] - costs - _COST_PER_SECOND_AWAY * away_s

    return graph.segments(scores, len(heard))


def align_line(ppg: Ppg, line: Line, fit: MelodyFit, language: str | None = None) -> list[Segment]:
    """Raises a `MisfitError` if the line's words or notes are not those that were sung."""
    segments = _best_segments(_log_likelihoods(ppg, _PPG_DOUBT), line, fit, language)
    check_fit(ppg, segments, least_heard=_LEAST_HEARD)
    return segments


def with_notes(
    labelled: Sequence[Segment], line: Line, fit: MelodyFit, language: str | None = None
) -> list[Segment]:
    """The labels keep their phones and times, but one that spans several notes is split."""
    frames = len(fit.sung)
    classes = Aligned.of(labelled, frames).phones
    # The row of an unlabelled frame, the last, says nothing.
    ppg = np.eye(len(phones.PHONES) + 1, len(phones.PHONES), dtype=np.float32)[classes]
    guided = _best_segments(_log_likelihoods(ppg, _LABEL_DOUBT), line, fit, language)
    check_fit(ppg, guided, least_heard=_LEAST_HEARD)
    pitches = Aligned.of(guided, frames).note_pitches
    owners = np.searchsorted([each.stop for each in labelled], np.arange(frames), side="right")
    guests: dict[int, list[Segment]] = {}
    for each in guided:
        if each.marks:
            own, overlaps = np.unique(owners[each.start : each.stop], return_counts=True)
            guests.setdefault(own[overlaps.argmax()], []).append(each)
    segments = []
    for number, host in enumerate(labelled):
        own_guests = guests.get(number, []) if host.phone > SILENCE else []
        notes = [
            each
            for each in own_guests
            if each.marks & phones.NOTE_START and (host.phone in VOWELS or host.phone == each.phone)
        ]
        starts_word = any(each.marks & phones.WORD_START for each in own_guests[:1])
        marks = host.marks | phones.WORD_START * starts_word
        pitch = int(pitches[min((host.start + host.stop) // 2, frames - 1)])
        if not notes:
            segments.append(host._replace(marks=marks, pitch=pitch))
            continue
        edges = [host.start, *(each.start for each in notes[1:]), host.stop]
        for note, (start, stop) in zip(notes, itertools.pairwise(edges), strict=True):
            own_marks = note.marks | marks * (start == host.start)
            segments.append(Segment(start, stop, host.phone, own_marks, note.pitch))
    return segments
