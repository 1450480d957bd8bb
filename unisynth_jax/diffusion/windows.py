"""The one way that long audio is cut into overlapping windows of a few fixed sizes."""

import collections
import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from unisynth_jax.audio.spool import Spool

# Two windows in flight fill the gaps that XLA leaves between its parallel operations.
_WORKERS = min(2, os.cpu_count() or 1)

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


@dataclasses.dataclass(frozen=True)
class Window:
    """Frames `start` to `stop`, which may run past either end of the signal."""

    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    def cut(self, rows: np.ndarray | Spool) -> np.ndarray:
        """This window of `rows`, with the end rows repeated outside them."""
        numbers = np.clip(np.arange(self.start, self.stop), 0, len(rows) - 1)
        if isinstance(rows, Spool):
            return rows.read(numbers[0], numbers[-1] + 1)[numbers - numbers[0]]
        return rows[numbers]


def plan(frames: int, *, sizes: Sequence[int], overlap: int, lead: int = 0) -> list[Window]:
    """Covers `frames`, and `lead` more at both ends; the last window is the smallest that fits."""
    windows = []
    start, end = -lead, frames + lead
    while end - start > max(sizes):
        windows.append(Window(start, start + max(sizes)))
        start += max(sizes) - overlap
    return [*windows, Window(start, start + min(size for size in sizes if size >= end - start))]


def _fade_in(overlap: int, fade: int) -> Float[np.ndarray, " overlap"]:
    return np.clip((np.arange(overlap) + 0.5 - overlap / 2) / fade + 0.5, 0, 1).astype(np.float32)


def in_order(work: Callable[[_Job], _Result], jobs: Iterable[_Job]) -> Iterator[_Result]:
    """Unlike a pool's `map`, it runs only a little ahead of its reader."""
    with ThreadPoolExecutor(_WORKERS) as pool:
        pending: collections.deque[Future[_Result]] = collections.deque()
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > _WORKERS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def stream(
    compute: Callable[[Window], Array | np.ndarray],
    frames: int,
    *,
    sizes: Sequence[int],
    overlap: int,
    fade: int,
    lead: int = 0,
) -> Iterator[np.ndarray]:
    """Yields `frames` rows in blocks; `compute` gives one row for each frame of a window.

    Neighbours cross-fade over the middle `fade` frames of their overlap. The rest is context.
    """
    windows = plan(frames, sizes=sizes, overlap=overlap, lead=lead)
    tail = None
    made = in_order(lambda window: np.array(compute(window)), windows)
    for window, rows in zip(windows, made, strict=True):
        if tail is not None:
            weight = _fade_in(overlap, fade).reshape(-1, *[1] * (rows.ndim - 1))
            rows[:overlap] = tail + weight * (rows[:overlap] - tail)
        if window is not windows[-1]:
            rows, tail = rows[:-overlap], rows[-overlap:]
        yield rows[max(-window.start, 0) : frames - window.start]


def stream_exact(
    compute: Callable[[Window], Array | np.ndarray], frames: int, *, least: int, reach: int
) -> Iterator[np.ndarray]:
    """`stream` with no seam, for rows that depend on only `reach` frames to each side."""
    size = max(least, 8 * reach)
    return stream(compute, frames, sizes=[size], overlap=2 * reach, fade=1, lead=reach)


def relay(
    compute: Callable[[np.ndarray, int], Array | np.ndarray],
    blocks: Iterator[np.ndarray],
    frames: int,
    *,
    size: int,
    reach: int,
) -> Iterator[np.ndarray]:
    """`stream` for rows that arrive in `blocks`, so that steps chain with nothing stored between.

    `compute` takes `size` rows and how many of them are real; zeros follow those. If each row
    that it gives depends on only `reach` rows to each side, the result is that of a single pass.
    """
    windows = plan(frames, sizes=[size], overlap=2 * reach)

    def inputs() -> Iterator[tuple[np.ndarray, int]]:
        held = next(blocks)
        for window in windows:
            real = min(size, frames - window.start)
            while len(held) < real:
                held = np.concatenate([held, next(blocks)])
            yield np.pad(held[:real], [(0, size - real)] + [(0, 0)] * (held.ndim - 1)), real
            held = held[size - 2 * reach :]

    made = in_order(lambda job: np.array(compute(*job)), inputs())
    for window, rows in zip(windows, made, strict=True):
        stop = frames - window.start if window is windows[-1] else size - reach
        yield rows[reach if window.start else 0 : stop]


def map_rows(function: Callable[..., Array], *arrays: np.ndarray) -> np.ndarray:
    """Applies a function of single frames to arrays of any length, in two compiled shapes."""
    frames = len(arrays[0])
    size = 48 if frames <= 48 else 512
    pieces = [function(*map(w.cut, arrays)) for w in plan(frames, sizes=[size], overlap=0)]
    return np.concatenate(pieces)[:frames]


def split(
    rows: Float[Array, "frames *row"], *, size: int, overlap: int
) -> Float[Array, "segments size *row"]:
    """Cuts a traced array into the segments that `merge` joins again."""
    return jnp.stack(
        [rows[w.start : w.stop] for w in plan(len(rows), sizes=[size], overlap=overlap)]
    )


def merge(
    segments: Float[Array, "segments size bands"], *, overlap: int
) -> Float[Array, "frames bands"]:
    weight = _fade_in(overlap, overlap)[:, None]
    heads = weight * segments[1:, :overlap] + (1 - weight) * segments[:-1, -overlap:]
    joined = segments.at[1:, :overlap].set(heads)
    return jnp.concatenate([jax.lax.collapse(joined[:, :-overlap], 0, 2), joined[-1, -overlap:]])


def frame_noise(key: Array, start: Array | int, *, frames: int, width: int) -> Array:
    """Gaussian rows that depend on their frame's number, so overlapping windows share them."""
    numbers = (start + jnp.arange(frames)).astype(jnp.uint32)
    return jax.vmap(lambda n: jax.random.normal(jax.random.fold_in(key, n), (width,)))(numbers)
