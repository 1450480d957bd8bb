"""Who plays: General MIDI programs, in the roles and the ranges that suit them."""

from typing import NamedTuple

import numpy as np

# Left out are effects, and programs whose pitch is not the written one: bells, fifths and drawbar
# organs. Debian's soundfonts all sound three semitones past these ranges.
_RANGES = {
    (0, 1, 2, 3): (21, 108), (4, 5): (33, 96), (6, 7): (36, 89), (8,): (60, 100),
    (10,): (60, 96), (11,): (53, 89), (12,): (48, 93), (13,): (65, 100), (15,): (48, 84),
    (19, 20): (43, 91), (21, 23): (50, 86), (22,): (58, 89),
    (24, 25, 26, 27, 29, 30): (40, 84), (28,): (40, 72),
    (32, 33, 34, 35, 36, 37, 38, 39): (28, 60),
    (40,): (55, 96), (41,): (48, 86), (42,): (36, 76), (43,): (28, 52),
    (44, 45, 48, 49, 50, 51): (36, 91), (46,): (33, 96), (52, 53, 54): (45, 81),
    (56, 59): (54, 86), (57,): (40, 72), (58,): (29, 58), (60,): (41, 77), (61, 62, 63): (43, 84),
    (64,): (56, 87), (65,): (49, 81), (66,): (44, 76), (67,): (36, 68), (68,): (58, 89),
    (69,): (52, 81), (70,): (34, 72), (71,): (50, 91), (72,): (74, 103), (73,): (60, 96),
    (74, 75, 77, 79): (60, 91), (80, 81, 82, 84, 85): (48, 93), (88, 90, 91): (43, 88),
    (104, 105, 106, 107, 108): (50, 84), (110, 111): (55, 86), (114,): (55, 84),
}  # fmt: skip
RANGES = {program: span for programs, span in _RANGES.items() for program in programs}
_PROGRAMS = {
    "melody": (
        0, 4, 8, 10, 11, 12, 13, 22, 24, 25, 26, 27, 29, 40, 40, 40, 41, 42, 42, 52, 53, 53, 54,
        56, 56, 57, 59, 60, 64, 65, 65, 66, 68, 68, 69, 70, 71, 71, 72, 73, 73, 73, 74, 75, 77,
        79, 80, 81, 82, 84, 85, 104, 106, 107, 108, 110, 111, 114,
    ),
    "chords": (
        0, 0, 0, 0, 1, 2, 4, 4, 5, 6, 7, 11, 12, 15, 19, 20, 21, 24, 24, 25, 25, 26, 27, 27,
        28, 29, 30, 45, 46, 46, 48, 61, 62, 90, 105,
    ),
    "pad": (19, 20, 21, 23, 44, 48, 48, 48, 49, 50, 51, 52, 53, 60, 61, 63, 88, 90, 91),
    "bass": (32, 32, 33, 33, 33, 34, 35, 36, 37, 38, 39, 42, 43, 43, 58, 67, 70),
}  # fmt: skip
# Standard, room, power, electronic, jazz and brush.
_KITS = (0, 0, 0, 8, 16, 24, 32, 40)
_HIGHEST_BASS = 57
_LOWEST = {"melody": 45, "chords": 40}


class Player(NamedTuple):
    role: str
    program: int
    low: int
    high: int


def pianist(rng: np.random.Generator) -> tuple[Player, ...]:
    program = int(rng.choice(4, p=[0.66, 0.16, 0.12, 0.06]))
    return (
        Player("right hand", program, 53, 108 if rng.random() < 0.35 else 93),
        Player("left hand", program, 21 if rng.random() < 0.35 else 31, 67),
        Player("inner voice", program, 43, 84),
    )


def _player(rng: np.random.Generator, role: str) -> Player:
    if role == "drums":
        return Player(role, int(rng.choice(_KITS)), 35, 81)
    program = int(rng.choice(_PROGRAMS[role]))
    low, high = RANGES[program]
    high = min(high, _HIGHEST_BASS if role == "bass" else 96 if program < 8 else high)
    return Player(role, program, max(low, _LOWEST.get(role, 0)), high)


def ensemble(rng: np.random.Generator, *, under_a_singer: bool = False) -> tuple[Player, ...]:
    """Two to six players."""
    tune = 0.15 if under_a_singer else 0.9
    chances = [("melody", tune), ("melody", tune / 3), ("chords", 0.75), ("pad", 0.35)]
    chances += [("bass", 0.8), ("drums", 0.5)]
    while len(roles := [role for role, chance in chances if rng.random() < chance]) < 2:
        continue
    return tuple(_player(rng, role) for role in roles)


def best_fit(rng: np.random.Generator, pitches: np.ndarray, *, is_chordal: bool) -> Player:
    """One of the instruments whose range holds the most of these pitches."""
    role = "chords" if is_chordal else "melody"
    programs = rng.choice(_PROGRAMS[role] + _PROGRAMS["pad" if is_chordal else "bass"], 4)
    held = [((pitches >= RANGES[p][0]) & (pitches <= RANGES[p][1])).mean() for p in programs]
    program = int(programs[np.argmax(np.round(held, 1))])
    return Player(role, program, *RANGES[program])
