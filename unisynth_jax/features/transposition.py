"""Pitch range adaptation (the voice conversion paper, section 3.3), in semitones."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from jaxtyping import Bool, Float

from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.pitch import semitones
from unisynth_jax.features.singing import might_be_sung

Transpose = Literal["auto", "range", "octave"] | float
MOST_SEMITONES = 36
# People sing about a fourth above where they speak.
_SINGING_OVER_SPEECH_SEMITONES = 5.0


@dataclasses.dataclass(frozen=True)
class Register:
    """The mean pitch, as a MIDI note, of some number of active voiced frames."""

    mean: float
    frames: int
    sung: bool

    @classmethod
    def of(cls, f0_hz: Float[np.ndarray, " frames"], active: Bool[np.ndarray, " frames"]) -> Self:
        f0_hz = np.where(active, f0_hz, 0)
        notes = semitones(f0_hz[f0_hz > 0])
        return cls(float(notes.mean()) if len(notes) else 0.0, len(notes), might_be_sung(f0_hz))


def parse_transpose(value: str | float) -> Transpose:
    word = str(value).strip().lower()
    for mode in ("auto", "range", "octave"):
        if word == mode:
            return mode
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if not abs(number) <= MOST_SEMITONES:
        raise UnisynthError(
            f"transpose: expected auto, range, octave or -{MOST_SEMITONES} to {MOST_SEMITONES} "
            f"semitones, not {value!r}"
        )
    return number


def choose_shift(
    source: Register, *, target: Register, transpose: Transpose, together: Sequence[Register]
) -> float:
    """`together` are all the sources of one call. The sung ones share a shift, to stay in tune."""
    if not isinstance(transpose, str):
        return transpose

    def by_octaves(register: Register) -> bool:
        return transpose == "octave" or (transpose == "auto" and register.sung)

    if not by_octaves(source):
        return target.mean - source.mean if source.frames else 0.0
    shared = [each for each in together if by_octaves(each) and each.frames]
    if not shared:
        return 0.0
    mean = np.average([each.mean for each in shared], weights=[each.frames for each in shared])
    sings_for_a_talker = any(each.sung for each in shared) and not target.sung
    return 12.0 * round(
        (target.mean + _SINGING_OVER_SPEECH_SEMITONES * sings_for_a_talker - mean) / 12
    )


def choose_song_shift(
    voices: Sequence[Register], *, target: Register, transpose: Transpose
) -> float:
    """One shift for all the voices of a song. Over an accompaniment even rap must stay in key."""
    if not isinstance(transpose, str):
        return transpose
    if not (frames := sum(each.frames for each in voices)):
        return 0.0
    mean = sum(each.mean * each.frames for each in voices) / frames
    if transpose == "range":
        return float(round(target.mean - mean))
    song = Register(mean, frames, sung=any(each.sung for each in voices))
    return choose_shift(song, target=target, transpose="octave", together=[song])


def accompaniment_shift(vocal_semitones: float) -> float:
    """The smallest interval that leads to the vocal's new key."""
    return math.remainder(vocal_semitones, 12) or 0.0
