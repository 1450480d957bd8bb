"""From a transcriber's posteriors to notes: each begins at an onset's peak and lasts while held."""

from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float
from scipy import special

from unisynth_jax.audio.spool import Spool
from unisynth_jax.features.partials import FRAME_RATE_HZ
from unisynth_jax.scores.notes import DRUM_CLASS, KEYS, LOWEST_PITCH, USUAL_VELOCITY, Notes

# The channels of the posteriors. The last are the instrument classes' logits.
ONSET, SUSTAIN, VELOCITY, DRUM, INSTRUMENTS = 0, 1, 2, 3, slice(4, None)
_CHANNELS = INSTRUMENTS.start + DRUM_CLASS
Posteriors = Float[np.ndarray, "frames keys channels"]

THRESHOLD = 0.45
_HELD = 0.45
# A peak is the highest within this many frames, and no note is shorter.
_REACH = 2
_DRUM_S = 0.035
# A key times this, plus a frame, sorts by key and then by time.
_KEY_STRIDE = 1 << 32


def _with_context(blocks: Iterable[Posteriors]) -> Iterator[tuple[int, Posteriors]]:
    """Each frame once, with `_REACH` more to each side, and the number of the first row."""
    first, rows = -_REACH, None
    for block in blocks:
        rows = np.zeros((_REACH, *block.shape[1:]), block.dtype) if rows is None else rows
        rows = np.concatenate([rows, block])
        if len(rows) > 2 * _REACH:
            yield first, rows
            first, rows = first + len(rows) - 2 * _REACH, rows[-2 * _REACH :]
    if rows is not None:
        yield first, np.pad(rows, ((0, _REACH), (0, 0), (0, 0)))


def _peaks(onset: Float[np.ndarray, "frames keys"], threshold: float) -> tuple[np.ndarray, ...]:
    """Their rows and keys, and how many frames later their centres of mass lie."""
    rows, keys = np.nonzero(onset[_REACH:-_REACH] > threshold)
    offsets = np.arange(-_REACH, _REACH + 1)
    near = onset[rows[:, None] + _REACH + offsets, keys[:, None]]
    is_peak = near.argmax(1) == _REACH
    rows, keys, near = rows[is_peak] + _REACH, keys[is_peak], near[is_peak, 1:-1]
    return rows, keys, near @ offsets[1:-1] / near.sum(1)


def _classes(logits: Float[np.ndarray, "notes classes"]) -> np.ndarray:
    """A recording has few instruments, so each note leans toward those that the others show."""
    shares = np.ones(DRUM_CLASS)
    for _ in range(8):
        shares = special.softmax(logits + np.log(shares), axis=1).sum(0) + 1e-6
    return (logits + np.log(shares)).argmax(1)


def decode_notes(
    blocks: Iterable[Posteriors], *, seconds: float, threshold: float = THRESHOLD
) -> Notes:
    """It holds one block at a time, and the notes do not depend on where the blocks are cut."""
    # Small arrays that outlive each block would scatter the heap, which would then keep growing.
    struck, hit, released = (Spool(row, np.float64) for row in ((3 + _CHANNELS,), (2,), ()))
    for first, block in _with_context(blocks):
        rows, keys, later = _peaks(block[..., ONSET], threshold)
        struck.append(np.c_[first + rows, keys, first + rows + later, block[rows, keys]])
        rows, keys, later = _peaks(block[..., DRUM], threshold)
        hit.append(np.c_[keys, first + rows + later])
        # A note may end where its key has just fallen silent, or has stayed so since an onset.
        held = block[..., SUSTAIN] > _HELD
        before = held[_REACH - 1 : -_REACH - 1] | (block[: -2 * _REACH, :, ONSET] > threshold)
        rows, keys = np.nonzero(before & ~held[_REACH:-_REACH])
        released.append(keys * _KEY_STRIDE + first + _REACH + rows)
    onsets, drum_hits, releases = (each.read(0, len(each)) for each in (struck, hit, released))
    (frames, keys, centres), found, (drums, hits) = onsets[:, :3].T, onsets[:, 3:], drum_hits.T
    places = keys * _KEY_STRIDE + frames
    # Two thirds of a frame before a peak is earlier than its centre, so notes never overlap.
    stops = np.sort(np.concatenate([releases, places, [KEYS * _KEY_STRIDE]]))
    ends = stops[np.searchsorted(stops, places + _REACH)] - keys * _KEY_STRIDE - 2 / 3
    velocity = np.clip(np.rint(127 * found[:, VELOCITY]), 1, 127)
    programs = 8 * _classes(found[:, INSTRUMENTS])
    onset_s, hit_s = centres / FRAME_RATE_HZ, hits / FRAME_RATE_HZ
    offset_s = np.minimum(ends / FRAME_RATE_HZ, np.maximum(seconds, onset_s + 1 / FRAME_RATE_HZ))
    pitched = (onset_s, offset_s, keys + LOWEST_PITCH, velocity, programs, False)
    percussion = (hit_s, hit_s + _DRUM_S, drums + LOWEST_PITCH, USUAL_VELOCITY, 0, True)
    return Notes.join(Notes(*columns) for columns in (pitched, percussion))
