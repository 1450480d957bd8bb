"""Seeded pieces: chords, a texture for each player, and a performance's unevenness."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.data.music import harmony, instruments
from unisynth_jax.data.music.harmony import Chord
from unisynth_jax.data.music.instruments import Player
from unisynth_jax.data.music.textures import ROLES, Manner
from unisynth_jax.features.pitch import semitones
from unisynth_jax.scores.notes import Notes

_SHORTEST_S = 0.04
# A key cannot be struck again sooner.
_REPEAT_S = 0.06
_LOUDER = {"right hand": 6, "melody": 6, "bass": 4, "pad": -8, "inner voice": -6}


def playable(notes: Notes) -> Notes:
    """An instrument's key sounds one note at a time, so a new stroke ends the one before."""
    rows, latest = [], dict[tuple[float, ...], list[float]]()
    for row in notes.select(notes.in_range).rows.tolist():
        row[1] = max(row[1], row[0] + _SHORTEST_S)
        if before := latest.get(key := (row[2], row[4], row[5])):
            if row[0] < before[0] + _REPEAT_S:
                before[1] = max(before[1], row[1])
                continue
            before[1] = min(before[1], row[0])
        rows.append(row)
        latest[key] = row
    return Notes.from_rows(rows)


def _part(
    rng: np.random.Generator,
    player: Player,
    chords: Sequence[Chord],
    pedalled: Sequence[bool],
    beat_s: float,
) -> Iterator[tuple[float, float, int, float]]:
    """Each note's start and end in beats, its pitch, and its velocity over the piece's."""
    textures, shares = zip(*ROLES[player.role].items(), strict=True)
    now, bars_left = 0, 0
    for chord, is_pedalled in zip(chords, pedalled, strict=True):
        if not bars_left:
            texture = textures[rng.choice(len(textures), p=np.divide(shares, sum(shares)))]
            manner = Manner.draw(rng, player.low, player.high, beat_s=beat_s)
            held_share = rng.choice([0.35, 0.6, 0.85, 0.97, 1.04], p=[0.1, 0.15, 0.25, 0.35, 0.15])
            louder = _LOUDER.get(player.role, 0) + rng.normal(0, 6)
            bars_left = int(rng.integers(1, 6))
        for start, length, pitch in texture(manner, chord):
            end = max(start + length * held_share, chord.beats * is_pedalled)
            if pitch <= player.high:
                yield now + start, now + end, pitch, louder + 5 * (start % 1 == 0)
        now, bars_left = now + chord.beats, bars_left - 1


def _perform(
    rng: np.random.Generator,
    players: Sequence[Player],
    chords: Sequence[Chord],
    beats_s: Float[np.ndarray, " beats"],
) -> Notes:
    beats, beat_s = np.arange(len(beats_s)), float(np.diff(beats_s).mean())
    is_pianist = players[0].role == "right hand"
    pedalled = (rng.random(len(chords)) < rng.choice([0, 0.3, 0.9]) * is_pianist).tolist()
    swells = rng.uniform(50, 98) + rng.uniform(3, 14) * rng.normal(size=len(beats) // 6 + 2)
    jitter_s, unevenness = rng.uniform(0.001, 0.012), rng.uniform(2, 9)
    parts = []
    for player in players:
        played = np.reshape(list(_part(rng, player, chords, pedalled, beat_s)), (-1, 4))
        start, end, pitch, louder = played.T
        velocity = louder + np.interp(start / 6, np.arange(len(swells)), swells)
        # In a band, a very soft note is simply not heard.
        velocity += rng.normal(0 if is_pianist else 8, unevenness, len(start))
        velocity = np.clip(velocity, 22 if is_pianist else 45, 127)
        onset_s = np.maximum(
            np.interp(start, beats, beats_s) + rng.normal(0, jitter_s, len(end)), 0
        )
        offset_s = np.interp(end, beats, beats_s)
        program, is_drum = (
            np.full(len(end), each) for each in (player.program, player.role == "drums")
        )
        parts.append(Notes(onset_s, offset_s, pitch, velocity, program, is_drum))
    return playable(Notes.join(parts))


def _beat_s(rng: np.random.Generator) -> float:
    return 60 / float(np.exp(rng.uniform(np.log(52), np.log(170))))


def _at_least_a_note(
    rng: np.random.Generator,
    players: Sequence[Player],
    chords: Sequence[Chord],
    beats_s: np.ndarray,
) -> Notes:
    while (notes := _perform(rng, players, chords, beats_s)).is_drum.all():
        continue
    return notes


def compose(rng: np.random.Generator, players: Sequence[Player], seconds: float) -> Notes:
    """A piece of about this length."""
    beat_s, progression = _beat_s(rng), harmony.random_chords(rng)
    first = next(progression)
    chords = [
        first,
        *itertools.islice(progression, max(round(seconds / beat_s / first.beats) - 1, 0)),
    ]
    count = len(chords) * first.beats
    bends = rng.choice([0, 0.04, 0.12]) * rng.normal(size=count // 4 + 2)
    lengths_s = beat_s * np.exp(np.interp(np.arange(count) / 4, np.arange(len(bends)), bends))
    return _at_least_a_note(rng, players, chords, np.cumsum([rng.uniform(0.05, 0.4), *lengths_s]))


def tuning_semitones(f0_hz: Float[np.ndarray, " frames"]) -> float:
    """How far a singer's notes lie above those of A = 440 Hz, from -0.5 to 0.5."""
    return float(np.angle(np.exp(2j * np.pi * semitones(f0_hz[f0_hz > 0])).sum()) / (2 * np.pi))


def accompany(
    rng: np.random.Generator, players: Sequence[Player], f0_hz: Float[np.ndarray, " frames"]
) -> Notes:
    """Chords that fit the sung notes, for as long as the recording. The beat is its own."""
    seconds, beats = len(f0_hz) / mels.FRAME_RATE_HZ, int(rng.choice([2, 2, 3, 4]))
    count = max(round(seconds / _beat_s(rng) / beats), 1)
    (voiced,) = np.nonzero(f0_hz)
    classes = np.rint(semitones(f0_hz[voiced]) - tuning_semitones(f0_hz)).astype(int) % 12
    sung = np.zeros((count, 12))
    np.add.at(sung, (voiced * count // len(f0_hz), classes), 1)
    chords = harmony.chords_under(rng, sung, beats=beats)
    return _at_least_a_note(rng, players, chords, np.linspace(0.05, seconds, count * beats + 1))


def arrange(
    rng: np.random.Generator, score: Notes, *, piano: int | None, most_seconds: float | None
) -> Notes:
    """A score in another key, tempo and touch: on one `piano`, or else on instruments that fit."""
    notes = score.retimed(stretch=np.exp(rng.uniform(-0.2, 0.2)))
    notes = notes.select(notes.in_range & ~(notes.is_drum & (piano is not None)))
    if not len(notes):
        return notes
    first_s = notes.onset_s[0]
    if most_seconds:
        first_s = rng.choice(
            notes.onset_s[notes.onset_s <= max(notes.seconds - most_seconds, first_s)]
        )
        notes = notes.select((notes.onset_s >= first_s) & (notes.onset_s < first_s + most_seconds))
        notes = notes.replace(offset_s=np.minimum(notes.offset_s, first_s + most_seconds + 1))
    notes = notes.transposed(int(rng.integers(-3, 4))).retimed(delay_s=0.2 - first_s)
    pitch, program = notes.pitch.copy(), notes.program.copy()
    program[notes.is_drum] = 0
    # FluidSynth has 15 pitched channels, so further parts share an instrument.
    parts = np.unique(notes.program, return_inverse=True)[1] % 15
    for part in np.unique(parts[~notes.is_drum]):
        own = (parts == part) & ~notes.is_drum
        if piano is None:
            is_chordal = (np.diff(notes.onset_s[own]) < _REPEAT_S).sum() > own.sum() / 10
            player = instruments.best_fit(rng, pitch[own], is_chordal=is_chordal)
        else:
            player = Player("right hand", piano, *instruments.RANGES[piano])
        octaves = np.maximum(player.low - pitch[own] + 11, 0) // 12
        octaves -= np.maximum(pitch[own] - player.high + 11, 0) // 12
        pitch[own], program[own] = pitch[own] + 12 * octaves, player.program
    velocity = 0.7 * notes.velocity + rng.uniform(15, 40) + rng.normal(0, 5, len(notes))
    onset_s = notes.onset_s + rng.uniform(-0.008, 0.008, len(notes))
    return playable(
        notes.replace(
            onset_s=onset_s, pitch=pitch, velocity=velocity.clip(25, 127), program=program
        )
    )
