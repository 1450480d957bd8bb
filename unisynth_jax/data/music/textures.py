"""What one player does during one chord."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from unisynth_jax.data.music.harmony import Chord

# A start and a length in beats, and a pitch.
Strokes = Iterator[tuple[float, float, int]]

_KICKS, _SNARES, _CYMBALS = (35, 36), (37, 38, 38, 39, 40), (42, 42, 44, 46, 51, 54, 69, 70)
_TOMS, _CRASHES = (41, 43, 45, 47, 48, 50), (49, 52, 55, 57)


@dataclasses.dataclass
class Manner:
    """It holds for a few bars. Notes lie on `pulses` to the beat, and `busy` of those are used."""

    rng: np.random.Generator
    low: int
    high: int
    pulses: int
    busy: float
    voices: int
    doubling: int
    habit: int
    last_pitch: int

    @classmethod
    def draw(cls, rng: np.random.Generator, low: int, high: int, *, beat_s: float) -> Self:
        """In a part of the range from `low` to `high`."""
        span = min(int(rng.integers(14, 30)), high - low)
        # Drawn past the ends and pushed back, so that the outer keys are heard too.
        low = int(np.clip(rng.integers(low - 4, high - span + 5), low, high - span))
        pulses = int(
            rng.choice([each for each in (1, 2, 2, 2, 3, 4, 4, 6) if beat_s / each > 0.07])
        )
        doubling = int(rng.choice([0, 2, 5, 7], p=[0.72, 0.08, 0.06, 0.14]))
        voices, habit = int(rng.integers(2, 6)), int(rng.integers(2**30))
        busy = rng.uniform(0.25, 1)
        return cls(rng, low, low + span, pulses, busy, voices, doubling, habit, low + span // 2)

    def keys(self, classes: np.ndarray) -> np.ndarray:
        pitches = np.arange(self.low, self.high + 1)
        return pitches[(pitches[:, None] % 12 == classes).any(1)]

    def rhythm(self, chord: Chord, *, repeats: bool = False) -> list[tuple[float, float]]:
        """Starts and lengths that fill the chord. With `repeats`, the same in every bar."""
        rng = np.random.default_rng(self.habit) if repeats else self.rng
        pulses = np.arange(chord.beats * self.pulses)
        chances = np.where(pulses % self.pulses, self.busy**1.5, self.busy**0.6)
        chances[0] = 0.92
        starts = pulses[rng.random(len(pulses)) < chances] / self.pulses
        return list(zip(starts, np.diff(starts, append=chord.beats), strict=True))


def line(manner: Manner, chord: Chord) -> Strokes:
    """Mostly steps, with leaps, repeated notes, rests and notes outside the key."""
    rng, keys, tones = manner.rng, manner.keys(chord.scale), manner.keys(chord.tones)
    for start, length in manner.rhythm(chord):
        step = rng.choice([-7, -4, -3, -2, -1, -1, -1, 0, 0, 1, 1, 1, 2, 3, 4, 7])
        place = abs(np.abs(keys - manner.last_pitch).argmin() + step)
        place = max(min(place, 2 * (len(keys) - 1) - place), 0)
        pitch = keys[place] + (rng.random() < 0.05)
        if start % 1 == 0 and rng.random() < 0.6:
            pitch = tones[np.abs(tones - pitch).argmin()]
        manner.last_pitch = pitch
        if rng.random() < 0.92:
            yield start, length, pitch


def doubled_line(manner: Manner, chord: Chord) -> Strokes:
    """Perhaps in thirds, sixths or octaves."""
    keys = manner.keys(chord.scale)
    for start, length, pitch in line(manner, chord):
        yield start, length, pitch
        if manner.doubling and (below := np.searchsorted(keys, pitch) - manner.doubling) >= 0:
            yield start, length, keys[below]


def run(manner: Manner, chord: Chord) -> Strokes:
    """Scales up and down, or a trill."""
    keys = manner.keys(np.arange(12) if manner.habit % 5 == 0 else chord.scale)
    place, turn = np.abs(keys - manner.last_pitch).argmin(), manner.rng.choice([-1, 1])
    for pulse in range(chord.beats * manner.pulses):
        if not 0 <= place + turn < len(keys) or (pulse and manner.habit % 7 == 0):
            turn = -turn
        place = np.clip(place + turn, 0, len(keys) - 1)
        manner.last_pitch = keys[place]
        yield pulse / manner.pulses, 1 / manner.pulses, keys[place]


def _voicing(manner: Manner, chord: Chord) -> np.ndarray:
    keys = manner.keys(chord.tones)
    # Low chords are spread, and high ones close.
    if manner.low < 45 or manner.habit % 3 == 0:
        return np.sort(manner.rng.permutation(keys)[: manner.voices - (manner.voices > 2)])
    return keys[manner.rng.integers(max(len(keys) - manner.voices, 0) + 1) :][: manner.voices]


def held(manner: Manner, chord: Chord) -> Strokes:
    roll_beats = 0.06 * (manner.habit % 4 == 0)
    for number, pitch in enumerate(_voicing(manner, chord)):
        yield number * roll_beats, chord.beats - number * roll_beats, pitch


def struck(manner: Manner, chord: Chord) -> Strokes:
    pitches = _voicing(manner, chord)
    manner.pulses = manner.pulses if manner.pulses < 4 else 2
    for start, length in manner.rhythm(chord, repeats=True):
        yield from ((start, length, pitch) for pitch in pitches)


def broken(manner: Manner, chord: Chord) -> Strokes:
    keys, count = manner.keys(chord.tones), chord.beats * manner.pulses
    there_and_back = np.concatenate([keys, keys[-2:0:-1]])
    figure = np.random.default_rng(manner.habit).choice(keys, 2 * manner.pulses)
    for pulse, pitch in enumerate(np.resize(figure if manner.habit % 2 else there_and_back, count)):
        yield pulse / manner.pulses, 1 / manner.pulses, pitch


def bass(manner: Manner, chord: Chord) -> Strokes:
    root, keys = manner.keys(chord.tones[:1])[0], manner.keys(chord.tones)
    manner.pulses = manner.pulses if manner.pulses < 4 else 2
    for start, length in manner.rhythm(chord, repeats=True):
        yield start, length, manner.rng.choice(keys) if start and manner.habit % 3 else root


def stride(manner: Manner, chord: Chord) -> Strokes:
    """A root, perhaps in octaves, and then chords above it."""
    root, above = manner.keys(chord.tones[:1])[0], manner.keys(chord.tones)[-3:]
    for beat in range(chord.beats):
        is_strong = beat == 0 or (beat == 2 and chord.beats == 4)
        for pitch in [root, root + 12][: 1 + manner.habit % 2] if is_strong else above:
            yield beat, 1, pitch


def scattered(manner: Manner, chord: Chord) -> Strokes:
    """In no key and on no beat, so that a model cannot lean on harmony alone."""
    rng = manner.rng
    for start in rng.uniform(0, chord.beats, 1 + rng.poisson(2 * manner.busy * chord.beats)):
        for pitch in rng.integers(manner.low, manner.high + 1, rng.choice([1, 1, 1, 2, 3])):
            yield start, 0.15 + rng.exponential(0.7), pitch


def drums(manner: Manner, chord: Chord) -> Strokes:
    rng, habit = manner.rng, np.random.default_rng(manner.habit)
    kick, snare, cymbal, colour = map(habit.choice, (_KICKS, _SNARES, _CYMBALS, range(56, 82)))
    pulses, fills = min(manner.pulses, 4), rng.random() < 0.2
    if rng.random() < 0.12:
        yield 0, 0.2, rng.choice(_CRASHES)
    for pulse in range(chord.beats * pulses):
        beat, part = divmod(pulse, pulses)
        chances = {
            kick: 0.15 if part else 0.2 if beat % 2 else 0.95,
            snare: 0.9 if beat % 2 and not part else 0.05,
            cymbal: 0.3 + manner.busy,
            colour: 0.3 * (manner.habit % 3 == 0),
        }
        if fills and beat == chord.beats - 1:
            chances = {rng.choice(_TOMS): 1}
        for drum, chance in chances.items():
            if habit.random() < chance:
                yield pulse / pulses, 0.2, drum


def rest(manner: Manner, chord: Chord) -> Strokes:
    yield from ()


Texture = Callable[[Manner, Chord], Strokes]

# How often each role takes each texture.
ROLES: dict[str, dict[Texture, float]] = {
    "right hand": {doubled_line: 9, struck: 3, broken: 2, run: 2, held: 2, scattered: 2, rest: 0.5},
    "left hand": {
        broken: 5,
        bass: 3,
        stride: 3,
        held: 3,
        struck: 2,
        line: 2,
        scattered: 1,
        rest: 1,
    },
    "inner voice": {held: 2, line: 2, struck: 1, scattered: 1, rest: 9},
    "melody": {line: 12, run: 1.5, broken: 1, scattered: 0.7, rest: 2},
    "chords": {struck: 5, broken: 4, held: 3, stride: 1, doubled_line: 1, scattered: 0.5, rest: 1},
    "pad": {held: 8, struck: 1, rest: 2},
    "bass": {bass: 8, line: 3, rest: 1},
    "drums": {drums: 7, rest: 1},
}
