"""Phones with their notes, as a singer's network reads them in training and in use."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from unisynth_jax.audio import mel as mels
from unisynth_jax.scores import phones

SILENCE = phones.PHONES.index(phones.SILENCE)
VOWELS = [phones.PHONES.index(name) for name in phones.VOWELS]
TOKEN_CHANNELS = len(phones.PHONES) + 6
PLACE_CHANNELS = 8

# Consonants take no longer on a note that is longer than this.
_LONGEST_NOTE_FRAMES = mels.frames_in(0.7)


class Tokens(NamedTuple):
    """A beat begins at each vowel and each rest, and lasts until the next one does.

    So it holds a syllable's coda and the next syllable's onset. `pitch` is the beat's MIDI note,
    or 0 in a rest, and `beat_frames` its length. `marks` has the bits of `scores.phones`.
    """

    phone: Int[np.ndarray, " tokens"]
    marks: Int[np.ndarray, " tokens"]
    pitch: Float[np.ndarray, " tokens"]
    beat_frames: Int[np.ndarray, " tokens"]

    @classmethod
    def timed(
        cls,
        phone: Int[np.ndarray, " tokens"],
        marks: Int[np.ndarray, " tokens"],
        pitch: Float[np.ndarray, " tokens"],
        lengths: Int[np.ndarray, " tokens"],
    ) -> "Tokens":
        """From phones whose lengths are known. A beat has the pitch of its first phone."""
        first = np.maximum.accumulate(np.arange(len(phone)) * on_beat(phone, marks))
        return cls(
            phone, marks, (pitch * (phone != SILENCE))[first], np.bincount(first, lengths)[first]
        )

    def channels(self) -> Float[np.ndarray, "tokens channels"]:
        length = np.log(np.clip(self.beat_frames, 3, _LONGEST_NOTE_FRAMES) / 20)
        facts = [
            self.marks & phones.WORD_START > 0,
            self.marks & phones.STRESSED > 0,
            on_beat(self.phone, self.marks),
            self.pitch > 0,
            np.where(self.pitch > 0, np.tanh((self.pitch - 57) / 10) / 2, 0),
            length / 2,
        ]
        named = 2 * np.eye(len(phones.PHONES))[self.phone]
        return 3 * np.hstack([named, np.stack(facts, 1)], dtype=np.float32)


def on_beat(
    phone: Int[np.ndarray, " tokens"], marks: Int[np.ndarray, " tokens"]
) -> Bool[np.ndarray, " tokens"]:
    return np.isin(phone, [SILENCE, *VOWELS]) | (marks & phones.NOTE_START > 0)


def owners(lengths: Int[np.ndarray, " tokens"]) -> Int[np.ndarray, " frames"]:
    """Each frame's token: FastSpeech's length regulator."""
    return np.arange(len(lengths)).repeat(lengths)


def shares_done(lengths: Int[np.ndarray, " tokens"]) -> Float[np.ndarray, " frames"]:
    """How far through its phone the middle of each frame is."""
    own = owners(lengths)
    return (np.arange(len(own)) + 0.5 - (np.cumsum(lengths) - lengths)[own]) / lengths[own]


def place_channels(lengths: Int[np.ndarray, " tokens"]) -> Float[np.ndarray, "frames channels"]:
    """Where each frame lies in its phone, in place of FastSpeech's absolute positions."""
    share, length = shares_done(lengths), lengths.repeat(lengths)
    edges = [np.exp(-each * length / scale) for each in (share, 1 - share) for scale in (1.5, 5)]
    turns = [np.cos(np.pi * share * count) for count in (1, 2, 3)]
    return 3 * np.stack([*edges, *turns, np.tanh(np.log(length / 8))], 1).astype(np.float32)
