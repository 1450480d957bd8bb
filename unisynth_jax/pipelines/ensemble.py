"""Who sings a song's lines and how: voices, octaves, styles, and places in a choir."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from jaxtyping import Float

from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.transposition import Register
from unisynth_jax.models.saved_singer import Style
from unisynth_jax.scores.contour import Expression
from unisynth_jax.scores.songs import Line, Remark

_Value = TypeVar("_Value")

# The middle of a singing voice lies this far over its speech, and it reaches so far each way.
_CENTRE_OVER_SPEECH_SEMITONES, _REACH_SEMITONES = 7, 14
# Singers keep the written octave unless the tune lies further than this from their middle.
_MOST_STRAIN_SEMITONES = 8
_STYLE_SCATTER, _VIBRATO_SCATTER = 0.25, 0.09
_WIDEST_PAN = 0.85
_SINGABLE = range(29, 97)


def _centre(register: Register) -> float:
    return register.mean + _CENTRE_OVER_SPEECH_SEMITONES * (not register.sung)


def choose_octave(lines: Sequence[Line], register: Register) -> int:
    """A soloist may move by an octave. Several lines stay, or their chords would turn over."""
    if len(lines) > 1:
        return 0
    notes = lines[0].notes
    lengths_s = [note.offset_s - note.onset_s for note in notes]
    strain = np.average([note.pitch for note in notes], weights=lengths_s) - _centre(register)
    return -12 * int(np.sign(strain)) * int(abs(strain) > _MOST_STRAIN_SEMITONES)


def transposed(line: Line, semitones: int) -> tuple[Line, list[Remark]]:
    """A note that no vocoder could make moves by octaves until one can."""
    notes, bars = [], dict[str, None]()
    for note in line.notes:
        pitch = wanted = note.pitch + semitones
        while pitch not in _SINGABLE:
            pitch += 12 if pitch < _SINGABLE.start else -12
        notes.append(note._replace(pitch=pitch))
        bars |= {note.bar: None} if pitch != wanted else {}
    text = "has notes outside F1 to C7, which are sung in another octave"
    remarks = [Remark(line.name, ", ".join(filter(None, bars)), text)] if bars else []
    return line._replace(notes=tuple(notes)), remarks


def out_of_range(line: Line, register: Register) -> list[Remark]:
    """One remark for the bars above the voice, and one for those below."""
    remarks = []
    for sign, side in ((1, "above"), (-1, "below")):
        far = [n for n in line.notes if sign * (n.pitch - _centre(register)) > _REACH_SEMITONES]
        if far:
            bars = ", ".join(dict.fromkeys(note.bar for note in far if note.bar))
            remarks.append(Remark(line.name, bars, f"has notes {side} the voice's likely range"))
    return remarks


def by_line(lines: Sequence[Line], by_part: Mapping[str, _Value]) -> list[_Value | None]:
    """A key is a line's number, its name, or the first words of several lines' names."""
    names = [line.name.casefold().split() for line in lines]
    chosen: list[_Value | None] = [None] * len(lines)
    # The longer of two names that fit a line is the more exact.
    for part in sorted(by_part, key=lambda part: (str(part).isdecimal(), len(str(part)))):
        words = str(part).casefold().split()
        found = [
            i
            for i, name in enumerate(names)
            if words and words in (name[: len(words)], [str(i + 1)])
        ]
        if not found:
            known = ", ".join(line.name for line in lines)
            raise UnisynthError(f"part-voice: {part!r} is none of the lines that are sung: {known}")
        for i in found:
            chosen[i] = by_part[part]
    return chosen


def parse_style(style: str | Iterable[float] | None, tokens: int) -> Style:
    """Weights that sum to 1, and equal ones by default."""
    if style is None:
        return np.full(tokens, 1 / tokens, np.float32)
    try:
        weights = np.array(
            style.replace(",", " ").split() if isinstance(style, str) else list(style), float
        )
    except (TypeError, ValueError):
        weights = np.zeros(0)
    if weights.shape != (tokens,) or not (0 < weights.sum() < math.inf and weights.min() >= 0):
        example = ",".join("1" + "0" * (tokens - 1))
        raise UnisynthError(
            f"style: expected {tokens} weights of 0 or more, such as {example}, not {style!r}"
        )
    return (weights / weights.sum()).astype(np.float32)


class Member(NamedTuple):
    """One singer. `gains` has one for each output channel."""

    style: Style
    expression: Expression
    gains: Float[np.ndarray, " channels"]
    seed: int


def members(
    style: Style, expression: Expression, lines: Sequence[Line], *, line: int, choir: int, seed: int
) -> list[Member]:
    """A line's singers. Sections stand side by side, and together are as loud as a soloist."""
    rng = np.random.default_rng([seed, line])
    seeds = rng.integers(2**31, size=choir).tolist()
    power = lines[line].share / sum(each.share for each in lines) / choir
    if choir == 1:
        return [Member(style, expression, np.full(1, power**0.5), seeds[0])]
    found = []
    for number, own_seed in enumerate(seeds, line * choir):
        angle = np.pi / 4 * (1 + _WIDEST_PAN * (2 * number / (len(lines) * choir - 1) - 1))
        gains = np.array([np.cos(angle), np.sin(angle)]) * (2 * power) ** 0.5
        mixed = (1 - _STYLE_SCATTER) * style + _STYLE_SCATTER * rng.dirichlet(np.ones(len(style)))
        rate_hz = expression.vibrato_hz * (1 + _VIBRATO_SCATTER * rng.uniform(-1, 1))
        own = dataclasses.replace(expression, vibrato_hz=rate_hz)
        found.append(Member(mixed.astype(np.float32), own, gains, own_seed))
    return found
