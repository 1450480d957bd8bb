"""The piano roll (the paper's section 3.1), packed into four planes of 88 keys.

In `onsets` and `sustains`, bit `c` is instrument class `c`. `velocities` and `ages_s` describe the
latest pitched note on each key, also after its end, since a key rings on.
"""

import weakref
from typing import TypeVar

import numpy as np
from jaxtyping import Array, Float, Float32, Int

from unisynth_jax.audio import mel as mels
from unisynth_jax.scores.notes import DRUM_CLASS, KEYS, LOWEST_PITCH, Notes

PACKED_CHANNELS = 4 * KEYS
OLDEST_S = 8.0
ANY_PITCHED_CLASS = DRUM_CLASS + 1

Rows = TypeVar("Rows", Array, np.ndarray)

_CLASS_MASKS = np.array([*(1 << np.arange(ANY_PITCHED_CLASS)), (1 << DRUM_CLASS) - 1], np.int32)
# A key times this, plus a frame, sorts by key and then by time.
_KEY_STRIDE = 1 << 40


def frame_spans(notes: Notes) -> tuple[Int[np.ndarray, " notes"], Int[np.ndarray, " notes"]]:
    """Each note's onset frame, the one with the nearest centre, and the frame after its last."""
    starts = np.floor(notes.onset_s * mels.FRAME_RATE_HZ).astype(np.int64)
    stops = np.rint(notes.offset_s * mels.FRAME_RATE_HZ).astype(np.int64)
    return starts, np.maximum(stops, starts + 1)


class _Index:
    """Finds a window's notes by bisection, so that its cost does not grow with the score."""

    def __init__(self, notes: Notes) -> None:
        notes = notes.select(notes.in_range)
        self._starts, self._stops = frame_spans(notes)
        self._reach = np.maximum.accumulate(self._stops)
        self._keys = notes.pitch.astype(np.int64) - LOWEST_PITCH
        self._bits = 1 << notes.classes
        (pitched,) = np.nonzero(~notes.is_drum)
        # Each key begins with a silent note from long ago.
        places = np.append(
            self._keys[pitched] * _KEY_STRIDE + self._starts[pitched],
            np.arange(KEYS) * _KEY_STRIDE - _KEY_STRIDE // 2,
        )
        order = np.argsort(places, kind="stable")
        self._places = places[order]
        self._velocities = np.append(notes.velocity[pitched] / 127, np.zeros(KEYS))[order]
        self._onsets_s = np.append(notes.onset_s[pitched], np.full(KEYS, -np.inf))[order]

    def planes(self, frames: Int[np.ndarray, " frames"]) -> Float32[np.ndarray, "frames 4 keys"]:
        """`frames` must rise."""
        near = slice(
            np.searchsorted(self._reach, frames[0], "right"),
            np.searchsorted(self._starts, frames[-1], "right"),
        )
        starts = self._starts[near]
        bounds = np.searchsorted(frames, [starts, starts + 1, self._stops[near]])
        masks = np.zeros((2, KEYS, len(frames)), np.int32)
        for key, bit, first, second, stop in zip(
            self._keys[near].tolist(), self._bits[near].tolist(), *bounds.tolist(), strict=True
        ):
            masks[0, key, first:second] |= bit
            masks[1, key, first:stop] |= bit
        wanted = np.arange(KEYS, dtype=np.int64)[:, None] * _KEY_STRIDE + frames
        latest = np.searchsorted(self._places, wanted, "right") - 1
        ages_s = np.clip(mels.centres_s(frames) - self._onsets_s[latest], 0, OLDEST_S)
        planes = np.stack([*masks, self._velocities[latest], ages_s], dtype=np.float32)
        return planes.transpose(2, 0, 1)


_indices: weakref.WeakKeyDictionary[Notes, _Index] = weakref.WeakKeyDictionary()


def piano_roll(
    notes: Notes, frame_numbers: Int[np.ndarray, " frames"]
) -> Float32[np.ndarray, "frames packed"]:
    """A row for each mel frame, in any order. Notes beyond the 88 keys are left out."""
    if not len(frame_numbers):
        return np.zeros((0, PACKED_CHANNELS), np.float32)
    if notes not in _indices:
        _indices[notes] = _Index(notes)
    frames, rows = np.unique(np.asarray(frame_numbers, np.int64), return_inverse=True)
    return _indices[notes].planes(frames)[rows].reshape(len(rows), PACKED_CHANNELS)


def empty_roll(*shape: int) -> Float32[np.ndarray, "*shape packed"]:
    """That of no notes, which is not all zeros."""
    roll = np.zeros((*shape, PACKED_CHANNELS), np.float32)
    ages_s(roll)[:] = OLDEST_S
    return roll


def notes_behind(notes: Notes, first_frame: int, last_frame: int) -> Notes:
    """Only the notes that the roll of these frames and those between depends on."""
    starts, stops = frame_spans(notes)
    kept = (starts <= last_frame) & (stops > first_frame)
    earlier = np.flatnonzero((starts < first_frame) & ~notes.is_drum)[::-1]
    kept[earlier[np.unique(notes.pitch[earlier], return_index=True)[1]]] = True
    return notes.select(kept)


def onsets(roll: Rows) -> Rows:
    """Bit masks of the classes that begin a note on each key."""
    return roll[..., :KEYS].astype(np.int32)


def sustains(roll: Rows) -> Rows:
    """Bit masks of the classes that hold each key, in its onset frame too."""
    return roll[..., KEYS : 2 * KEYS].astype(np.int32)


def velocities(roll: Rows) -> Rows:
    """From 0, where a key has had no note, to 1."""
    return roll[..., 2 * KEYS : 3 * KEYS]


def ages_s(roll: Rows) -> Rows:
    """The time since the onset, up to `OLDEST_S`."""
    return roll[..., 3 * KEYS :]


def unpack(roll: Float[Rows, "*frames packed"]) -> Float[Rows, "*frames 2 classes keys"]:
    """The paper's channels, 0 or 1: onsets, then sustains, of 17 classes and any pitched one."""
    masks = roll[..., : 2 * KEYS].astype(np.int32).reshape(*roll.shape[:-1], 2, 1, KEYS)
    return (masks & _CLASS_MASKS[:, None] > 0).astype(np.float32)
