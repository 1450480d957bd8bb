"""What a vocoder needs to know of notes, and whether a recording holds several at once."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Bool, Float, Int

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.scores import roll as rolls
from unisynth_jax.scores.notes import DRUM_CLASS, KEYS, Notes

_BLOCK_FRAMES = 2048
_RELEASE_FRAMES = 8.0
_ATTACK_FRAMES = 2.0
_DRUM_FRAMES = 10.0
_MEMORY_FRAMES = mels.frames_in(2)
_FADING_S = 0.6
_LEAST_CHORD_SHARE = 0.3
# A transcriber may hear two notes in one voice's vibrato, or in its harmonics.
_ONE_VOICE_SEMITONES = (0, 1, 2, 11, 12, 13, 18, 19, 20, 23, 24, 25, 28, 31)


def _held(roll: Float[np.ndarray, "frames packed"]) -> Bool[np.ndarray, "frames keys"]:
    return rolls.sustains(roll) % (1 << DRUM_CLASS) > 0


def _ringing(struck: Float[np.ndarray, "frames keys"], fall_frames: float) -> np.ndarray:
    # A mel shows a sound a frame before it begins.
    struck = np.maximum(struck, 0.3 * np.pad(struck[1:], ((0, 1), (0, 0))))
    ramp = np.arange(len(struck))[:, None] / fall_frames
    ringing = np.maximum.accumulate(np.log(struck + 1e-12) + ramp) - ramp
    return np.exp(ringing) * (ringing > -12)


def key_strengths(notes: Notes, places: Int[np.ndarray, " frames"]) -> Spool:
    """Each key's likely amplitude in these frames, and last, how noisy each frame may be."""

    def blocks() -> Iterator[np.ndarray]:
        for start in range(0, len(places), _BLOCK_FRAMES):
            first = max(start - _MEMORY_FRAMES, 0)
            roll = rolls.piano_roll(notes, places[first : start + _BLOCK_FRAMES])
            fading = 0.4 + 0.6 * np.exp(-rolls.ages_s(roll) / _FADING_S)
            struck = _held(roll) * rolls.velocities(roll) * fading
            onsets = rolls.onsets(roll).max(1, keepdims=True)
            noisy = np.maximum(
                _ringing(0.5 * (onsets > 0), _ATTACK_FRAMES),
                _ringing(onsets >> DRUM_CLASS, _DRUM_FRAMES),
            )
            yield np.hstack([_ringing(struck, _RELEASE_FRAMES), noisy])[start - first :]

    return Spool.from_blocks(blocks(), (KEYS + 1,))


def lately_played(notes: Notes, frames: int, tail_s: float) -> Float[np.ndarray, " frames"]:
    """Gains that fall to 0 within `tail_s` of the last note's end, so that rests are silent."""
    starts, stops = rolls.frame_spans(notes)
    latest_stop = np.full(frames, -np.inf)
    np.maximum.at(latest_stop, np.maximum(starts - 2, 0), stops)
    since_s = (np.arange(frames) - np.maximum.accumulate(latest_stop)) / mels.FRAME_RATE_HZ
    return np.clip(2 - 2 * since_s / tail_s, 0, 1) ** 2


def has_chords(notes: Notes, sounding: Bool[np.ndarray, " frames"]) -> bool:
    """Whether, for much of the time, the notes are more than one voice could sing."""
    held = _held(rolls.piano_roll(notes, np.flatnonzero(sounding))).astype(np.float32)
    apart = ~np.isin(np.abs(np.arange(KEYS) - np.c_[:KEYS]), _ONE_VOICE_SEMITONES)
    return bool((held @ apart * held).any(1).sum() > _LEAST_CHORD_SHARE * len(held))
