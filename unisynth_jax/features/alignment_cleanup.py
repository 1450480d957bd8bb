"""Brings an alignment nearer to sheet music, as in Westerbeck's "Making an AI Opera" (2022).

Each function takes and gives segments that follow one another with no gap.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from unisynth_jax.audio import mel as mels
from unisynth_jax.features.aligned import Segment
from unisynth_jax.scores import phones
from unisynth_jax.scores.tokens import SILENCE

# A vowel stretched over a longer pause would teach a model that vowels are silent.
_LONGEST_GAP_FRAMES = mels.frames_in(0.5)
_DEFAULT_FRAMES = mels.frames_in(0.06)
_LONGEST_FRAMES = mels.frames_in(3)


def _move_edge(segments: list[Segment], number: int, frame: int) -> None:
    """That before segment `number`."""
    segments[number - 1] = segments[number - 1]._replace(stop=frame)
    segments[number] = segments[number]._replace(start=frame)


def close_gaps(segments: Sequence[Segment]) -> list[Segment]:
    """A pause with a pitch is one that the score lacks. Its neighbours grow in proportion."""
    closed = list(segments[:1])
    for this, after in itertools.pairwise([*segments[1:], None]):
        assert this
        before = closed[-1]
        if this.phone != SILENCE:
            closed.append(this)
            if before.stop < this.start:
                share = before.frames / max(before.frames + this.frames, 1)
                _move_edge(closed, -1, before.stop + round(share * (this.start - before.stop)))
        elif not (
            this.pitch
            and this.frames <= _LONGEST_GAP_FRAMES
            and after
            and min(before.phone, after.phone) > SILENCE
        ):
            closed.append(this)
    return [each._replace(pitch=0) if each.phone == SILENCE else each for each in closed]


def lengthen_missed(segments: Sequence[Segment], missed: Sequence[bool]) -> list[Segment]:
    """Missed phones get a default length, around their middle. Neighbours give up to half."""
    mended = list(segments)
    for is_missed, run in itertools.groupby(range(len(mended)), missed.__getitem__):
        numbers = list(run)
        first, last = numbers[0], numbers[-1]
        start, stop = mended[first].start, mended[last].stop
        if not is_missed or (wanted := _DEFAULT_FRAMES * len(numbers) - (stop - start)) <= 0:
            continue
        if first > 0:
            start -= min(wanted // 2, mended[first - 1].frames // 2)
            _move_edge(mended, first, start)
        if last + 1 < len(mended):
            stop += min(wanted - wanted // 2, mended[last + 1].frames // 2)
            _move_edge(mended, last + 1, stop)
        for number in numbers[1:]:
            _move_edge(mended, number, start + (stop - start) * (number - first) // len(numbers))
    return mended


def split_long(segments: Sequence[Segment]) -> list[Segment]:
    """Into equal parts. Those of a note are notes too, as in a melisma."""
    parts = []
    for whole in segments:
        count = -(-whole.frames // _LONGEST_FRAMES)
        edges = np.linspace(whole.start, whole.stop, count + 1, dtype=int).tolist()
        for start, stop in itertools.pairwise(edges):
            marks = whole.marks if start == whole.start else whole.marks & ~phones.WORD_START
            parts.append(whole._replace(start=start, stop=stop, marks=marks))
    return parts
