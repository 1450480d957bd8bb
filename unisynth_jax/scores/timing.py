"""When each phone is sung: vowels land on the beat, and consonants come before it."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy import special

from unisynth_jax.audio import mel as mels
from unisynth_jax.scores import phones
from unisynth_jax.scores.songs import BREATH_S, Sounds, SungNote
from unisynth_jax.scores.tokens import SILENCE, Tokens, on_beat, owners, shares_done

# A shorter rest is sung through; before consonants it is they that fill it.
_SHORTEST_REST_S, _SHORTEST_REST_BEFORE_CONSONANTS_S = 0.05, 0.2
_SHORTEST_BREATHING_NOTE_S = 0.8
_MOST_OF_A_NOTE, _MOST_OF_A_REST = 0.6, 0.9
_OPENING_CONSONANT_S = 0.05
_LEAST_REST_FRAMES = 8
# Singers hold a diphthong's first sound, and glide only as they leave it.
_DIPHTHONGS = [phones.PHONES.index(name) for name in ("AW", "AY", "EY", "OW", "OY")]
_HELD_AT, _DIPHTHONG_HELD_AT, _HELD_SPREAD = 0.5, 0.36, 0.05


@dataclasses.dataclass
class _Span:
    """A syllable's notes. Consonants may take time only from the last, which begins at `last_s`."""

    sounds: Sounds
    pitch: int
    onset_s: float
    last_s: float
    offset_s: float
    breathes: bool = False


def _spans(notes: Sequence[SungNote], sounds: Sequence[Sequence[Sounds]]) -> list[_Span]:
    spans: list[_Span] = []
    for note, syllables in zip(notes, sounds, strict=True):
        if syllables:
            shares = np.cumsum([0, *(1 + each.stressed for each in syllables)])
            edges = np.interp(shares, [0, shares[-1]], [note.onset_s, note.offset_s])
            for each, (start, stop) in zip(syllables, itertools.pairwise(edges), strict=True):
                spans.append(_Span(each, note.pitch, start, start, stop))
            spans[-1].breathes = any(each.ends_clause for each in note.syllables[-1:])
        elif not spans:
            continue
        elif note.onset_s - (held := spans[-1]).offset_s < _SHORTEST_REST_S:
            held.last_s, held.offset_s = note.onset_s, note.offset_s
        else:
            rest = Sounds((), held.sounds.vowel, held.sounds.coda, held.sounds.stressed)
            spans.append(
                _Span(rest, note.pitch, note.onset_s, note.onset_s, note.offset_s, held.breathes)
            )
            held.sounds, held.breathes = held.sounds._replace(coda=()), False
    for span, following in itertools.pairwise(spans):
        if span.breathes and span.offset_s - span.last_s >= _SHORTEST_BREATHING_NOTE_S:
            span.offset_s = min(span.offset_s, following.onset_s - BREATH_S)
        shortest = (
            _SHORTEST_REST_BEFORE_CONSONANTS_S if following.sounds.onset else _SHORTEST_REST_S
        )
        if following.onset_s - span.offset_s < shortest:
            span.offset_s = following.onset_s
    return spans


@dataclasses.dataclass(frozen=True)
class Layout:
    """`room_frames` is how much of each beat its consonants may take."""

    tokens: Tokens
    room_frames: Float[np.ndarray, " beats"]

    @classmethod
    def of(
        cls, notes: Sequence[SungNote], sounds: Sequence[Sequence[Sounds]], *, frames: int
    ) -> "Layout":
        """`sounds` has the syllables that begin on each note. The beats fill `frames` exactly."""
        spans = _spans(notes, sounds)
        rows, beats = [(SILENCE, 0)], [(0.0, 0.0, 0)]
        for span, following in itertools.zip_longest(spans, spans[1:]):
            onset, vowel, coda, stressed, starts_word = span.sounds
            marks = [0] * len(onset) + [phones.NOTE_START | phones.STRESSED * stressed]
            marks[0] |= phones.WORD_START * starts_word
            classes = map(phones.PHONES.index, (*onset, vowel, *coda))
            rows += itertools.zip_longest(classes, marks, fillvalue=0)
            # Nothing can come before the score's start, so there the vowel gives way.
            earliest = min(_OPENING_CONSONANT_S * len(onset), (span.offset_s - span.onset_s) / 3)
            beats.append((max(span.onset_s, earliest), span.last_s, span.pitch))
            if following is None or following.onset_s > span.offset_s:
                rows.append((SILENCE, 0))
                beats.append((span.offset_s, span.offset_s, 0))
        (phone, marked), (starts_s, lasts_s, pitch) = np.array(rows).T, np.array(beats).T
        starts, lasts = np.rint(np.stack([starts_s, lasts_s]) * mels.FRAME_RATE_HZ).astype(int)
        edges = np.maximum.accumulate(np.minimum([*starts, frames], frames))
        room = np.maximum(edges[1:] - np.maximum(lasts, edges[:-1]), 0)
        beat = np.cumsum(on_beat(phone, marked)) - 1
        tokens = Tokens(phone, marked, pitch[beat], np.diff(edges)[beat])
        return cls(tokens, room * np.where(pitch > 0, _MOST_OF_A_NOTE, _MOST_OF_A_REST))

    def guided(self, predicted: Float[np.ndarray, " tokens"]) -> Int[np.ndarray, " tokens"]:
        """Syllable guidance: consonants keep their lengths if they fit. Vowels fill the beats."""
        leads = on_beat(self.tokens.phone, self.tokens.marks)
        beat = np.cumsum(leads) - 1
        wanted = np.where(leads, 0, np.maximum(predicted, 2))
        totals = np.bincount(beat, wanted)
        lengths = wanted * np.minimum(self.room_frames / np.maximum(totals, 1), 1)[beat]
        lengths[leads] = self.tokens.beat_frames[leads] - np.bincount(beat, lengths)
        return np.diff(np.rint(np.cumsum(lengths)).astype(int), prepend=0)


def held(
    phone: Int[np.ndarray, " tokens"], lengths: Int[np.ndarray, " tokens"], *, longest: int
) -> tuple[Int[np.ndarray, " tokens"], Float[np.ndarray, " frames"]]:
    """Lengths of at most `longest` frames to decode, and each sung frame's place among those.

    A longer phone is entered and left at the decoded speed, and lingers in between.
    """
    decoded = np.minimum(
        np.where(phone == SILENCE, np.maximum(lengths, _LEAST_REST_FRAMES), lengths), longest
    )
    starts, own = np.cumsum(decoded) - decoded, owners(lengths)
    shares, ends = shares_done(lengths), np.cumsum(lengths)
    grid = np.linspace(0, 1, 65)
    for i in np.flatnonzero(lengths > decoded):
        centre = _DIPHTHONG_HELD_AT if phone[i] in _DIPHTHONGS else _HELD_AT
        lingered = special.ndtr((grid - centre) / _HELD_SPREAD) * (lengths[i] - decoded[i])
        rows = np.s_[ends[i] - lengths[i] : ends[i]]
        shares[rows] = np.interp(shares[rows] * lengths[i], grid * decoded[i] + lingered, grid)
    return decoded, np.maximum(starts[own] + shares * decoded[own] - 0.5, 0)
