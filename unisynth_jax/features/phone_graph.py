"""The ways in which known words may be spoken, and the one that fits a PPG best."""

import itertools
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.aligned import Aligned, Segment
from unisynth_jax.features.viterbi import Scores, best_path
from unisynth_jax.scores import phones
from unisynth_jax.scores.songs import Sounds
from unisynth_jax.scores.tokens import SILENCE

Ppg = Float[np.ndarray, "frames phones"]
# The states that a phone may follow, each with the cost of that step.
Ways = list[tuple[int, float]]

LEAST_PROBABILITY = 1e-4
_CONSONANT_FRAMES, _VOWEL_FRAMES, _PAUSE_FRAMES = 2, 3, 3
_HEARD_PROBABILITY = 0.1
# With more of its phones heard, the PPG knows the voice well enough to doubt single words.
_CLEAR_SHARE = 0.85
_PHONES_IN_A_ROW = 12
_MOST_SURPRISE = 3.0


class MisfitError(UnisynthError):
    """The words are not those of the audio."""


class PhoneGraph:
    """Each phone is a row of states, as long as its shortest duration. The last may repeat.

    `units` are the phones as they were added, with no times. The first is the opening silence.
    """

    def __init__(self) -> None:
        self.units: list[Segment] = []
        self._unit_of_state: list[int] = []
        self._ways: list[Ways] = []
        self.start = self._add([], Segment(0, 0, SILENCE), 1)

    def _add(self, after: Ways, unit: Segment, frames: int) -> Ways:
        for _ in range(frames):
            self._ways.append(after)
            self._unit_of_state.append(len(self.units))
            after = [(len(self._ways) - 1, 0.0)]
        self._ways[-1] = self._ways[-1] + after
        self.units.append(unit)
        return after

    def add_pause(self, after: Ways, cost: float, pitch: int = 0) -> Ways:
        """One that may be left out."""
        charged = [(state, own + cost) for state, own in after]
        return after + self._add(charged, Segment(0, 0, SILENCE, pitch=pitch), _PAUSE_FRAMES)

    def add_syllable(
        self, after: Ways, sounds: Sounds, *, pitch: int = 0, marks: int = 0, word: str = ""
    ) -> Ways:
        """`marks` are its vowel's."""
        for place, name in enumerate((*sounds.onset, sounds.vowel, *sounds.coda)):
            is_vowel = place == len(sounds.onset)
            own = (marks | phones.STRESSED * sounds.stressed) * is_vowel
            own |= phones.WORD_START * (sounds.starts_word and place == 0)
            unit = Segment(0, 0, phones.PHONES.index(name), own, pitch, "" if place else word)
            after = self._add(after, unit, _VOWEL_FRAMES if is_vowel else _CONSONANT_FRAMES)
        return after

    def finish(self, after: Ways) -> Int[np.ndarray, " states"]:
        """Adds the closing silence, and gives each state's unit."""
        self._add(after, Segment(0, 0, SILENCE), 1)
        return np.array(self._unit_of_state)

    def segments(self, scores: Scores, frames: int) -> list[Segment]:
        origins = np.zeros((len(self._ways), max(map(len, self._ways))), int)
        costs = np.full(origins.shape, np.inf)
        for state, ways in enumerate(self._ways):
            origins[state, : len(ways)], costs[state, : len(ways)] = zip(*ways, strict=True)
        if (path := best_path(origins, costs, scores, frames)) is None:
            raise MisfitError("the audio ends before the words do")
        units = np.array(self._unit_of_state)[path]
        edges = [*np.flatnonzero(np.diff(units, prepend=-1)).tolist(), frames]
        return [
            self.units[units[start]]._replace(start=start, stop=stop)
            for start, stop in itertools.pairwise(edges)
        ]


def missed_phones(ppg: Ppg, segments: Sequence[Segment]) -> list[bool]:
    """Whether each is a phone that the PPG shows nowhere in its place."""
    return [
        phone != SILENCE and bool(ppg[start:stop, phone].max() < _HEARD_PROBABILITY)
        for start, stop, phone, *_ in segments
    ]


def check_fit(ppg: Ppg, segments: Sequence[Segment], *, least_heard: float) -> None:
    """Raises a `MisfitError` if the words are others, or if some were added or left out."""
    spoken = [each.phone != SILENCE for each in segments]
    heard = 1.0 - np.array(missed_phones(ppg, segments))[spoken]
    if heard.mean() < least_heard:
        raise MisfitError(f"only {heard.mean():.0%} of the words' phones are heard")
    classes = Aligned.of(segments, len(ppg)).phones
    surprise = np.log(
        np.maximum(ppg.max(1) / (ppg[np.arange(len(ppg)), classes] + LEAST_PROBABILITY), 1)
    )
    if heard.mean() < _CLEAR_SHARE:
        surprise *= classes == SILENCE
    elif ndimage.uniform_filter1d(heard, _PHONES_IN_A_ROW).min() < 1.5 / _PHONES_IN_A_ROW:
        raise MisfitError("some of the words are not heard")
    if ndimage.uniform_filter1d(surprise, mels.frames_in(1)).max() > _MOST_SURPRISE:
        raise MisfitError("other words are heard too")
