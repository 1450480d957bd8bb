"""Chord progressions: drawn at random, or fitted to a singer."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int

# Major, minor, harmonic minor, Dorian, Mixolydian and Lydian.
_SCALES = np.array(
    [
        [0, 2, 4, 5, 7, 9, 11],
        [0, 2, 3, 5, 7, 8, 10],
        [0, 2, 3, 5, 7, 8, 11],
        [0, 2, 3, 5, 7, 9, 10],
        [0, 2, 4, 5, 7, 9, 10],
        [0, 2, 4, 6, 7, 9, 11],
    ]
)
_SCALE_SHARES = (0.4, 0.22, 0.14, 0.1, 0.09, 0.05)
# In scale steps over the root: a triad, a seventh, a ninth, a suspension and a bare fifth.
_SHAPES = ((0, 2, 4), (0, 2, 4, 6), (0, 2, 4, 1), (0, 3, 4), (0, 4))
_SHAPE_SHARES = (0.58, 0.24, 0.06, 0.06, 0.06)


@dataclasses.dataclass(frozen=True)
class Chord:
    """It lasts `beats`. `tones`, root first, and `scale` are pitch classes."""

    beats: int
    tones: Int[np.ndarray, " tones"]
    scale: Int[np.ndarray, " steps"]


def _chord(rng: np.random.Generator, beats: int, scale: np.ndarray, degree: int) -> Chord:
    shape = _SHAPES[rng.choice(len(_SHAPES), p=_SHAPE_SHARES)]
    return Chord(beats, scale[(degree + np.array(shape)) % 7], scale)


def random_chords(rng: np.random.Generator) -> Iterator[Chord]:
    """Without end, in one metre, and now and then in a new key."""
    beats = int(rng.choice([2, 3, 4], p=[0.3, 0.25, 0.45]))
    while True:
        scale, degree = (rng.choice(_SCALES, p=_SCALE_SHARES) + rng.integers(12)) % 12, 0
        for _ in range(rng.integers(2, 16)):
            yield _chord(rng, beats, scale, degree)
            degree += rng.choice([3, 3, 4, 1, 1, 5, 6, 2, 0])


def chords_under(
    rng: np.random.Generator, sung: Float[np.ndarray, "chords 12"], *, beats: int
) -> list[Chord]:
    """`sung` has the time spent on each pitch class during each chord."""
    scales = (_SCALES[:3, None] + np.arange(12)[:, None]).reshape(-1, 7) % 12
    scale = scales[sung.sum(0)[scales].sum(1).argmax()]
    triads = scale[(np.arange(7)[:, None] + _SHAPES[0]) % 7]
    shares = sung / np.maximum(sung.sum(1, keepdims=True), 1e-9)
    fits = shares[:, triads].sum(2) + 0.15 * rng.random((len(sung), 7))
    return [_chord(rng, beats, scale, degree) for degree in fits.argmax(1)]
