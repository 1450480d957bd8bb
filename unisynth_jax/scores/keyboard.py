"""Keys and a sustain pedal, which turn presses and releases into notes."""

import collections
from collections.abc import Iterable
from typing import Any

from unisynth_jax.scores.notes import Notes


class Keyboard:
    """Its events must come in order of time."""

    def __init__(self) -> None:
        self.program = 0
        # Rows of `Notes`, whose offset stays None while they sound.
        self._rows: list[list[Any]] = []
        self._pedal_is_down = False
        self._pressed = collections.defaultdict[int, collections.deque](collections.deque)
        self._pedalled = collections.defaultdict[int, list](list)

    def _damp(self, now_s: float, pitches: Iterable[int]) -> None:
        for pitch in pitches:
            for row in self._pedalled.pop(pitch, ()):
                row[1] = now_s

    def press(self, now_s: float, pitch: int, velocity: int, is_drum: bool) -> None:
        self._damp(now_s, [pitch])
        self._rows.append([now_s, None, pitch, velocity, self.program, is_drum])
        self._pressed[pitch].append(self._rows[-1])

    def release(self, now_s: float, pitch: int) -> None:
        """Of overlapping notes on one key, the first to begin is the first to end."""
        if self._pressed[pitch]:
            self._pedalled[pitch].append(self._pressed[pitch].popleft())
        if not self._pedal_is_down:
            self._damp(now_s, [pitch])

    def release_all(self, now_s: float) -> None:
        for pitch, rows in self._pressed.items():
            while rows:
                self.release(now_s, pitch)
        self._pressed.clear()

    def pedal(self, now_s: float, is_down: bool) -> None:
        self._pedal_is_down = is_down
        if not is_down:
            self._damp(now_s, list(self._pedalled))

    def notes(self, end_s: float) -> Notes:
        """What still sounds ends at `end_s`, but a drum ends as it begins."""
        for row in self._rows:
            if row[1] is None:
                row[1] = row[0] if row[5] else end_s
        return Notes.from_rows(self._rows)
