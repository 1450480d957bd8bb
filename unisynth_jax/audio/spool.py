"""Arrays of any length in a fixed amount of memory."""

import contextlib
import math
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Self

import numpy as np
from jaxtyping import Shaped
from numpy.typing import DTypeLike

from unisynth_jax.errors import UnisynthError

_IN_MEMORY_BYTES = 4 << 20


class Spool:
    """An append-only array that moves from memory to a temporary file as it grows.

    Reads copy from the file, because the pages of a memory map would count as resident memory.
    Any thread may read or append.
    """

    def __init__(self, row_shape: tuple[int, ...] = (), dtype: DTypeLike = np.float32) -> None:
        self.row_shape = tuple(row_shape)
        self.dtype = np.dtype(dtype)
        self._row_bytes = math.prod(self.row_shape) * self.dtype.itemsize
        self._length = 0
        self._lock = threading.Lock()
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)

    @classmethod
    def of(cls, array: Shaped[np.ndarray, "rows ..."]) -> Self:
        """A copy of `array`, with its row shape and dtype."""
        return cls.from_blocks([array], array.shape[1:], array.dtype)

    @classmethod
    def from_blocks(
        cls,
        blocks: Iterable[Shaped[np.ndarray, "_rows ..."]],
        row_shape: tuple[int, ...] = (),
        dtype: DTypeLike = np.float32,
    ) -> Self:
        """The blocks, joined along their first axis."""
        spool = cls(row_shape, dtype)
        for block in blocks:
            spool.append(block)
        return spool

    def __len__(self) -> int:
        return self._length

    def append(self, rows: Shaped[np.ndarray, "rows ..."]) -> None:
        """Adds `rows` at the end, cast to the spool's dtype."""
        rows = np.ascontiguousarray(rows, self.dtype)
        if rows.shape[1:] != self.row_shape:
            raise ValueError(f"expected rows of shape {self.row_shape}, got {rows.shape[1:]}")
        with self._lock:
            try:
                self._file.seek(self._length * self._row_bytes)
                self._file.write(_bytes_of(rows))
                self._file.flush()
            except OSError as error:
                raise UnisynthError(
                    f"{tempfile.gettempdir()}: cannot hold temporary data ({error.strerror}); "
                    "set TMPDIR to a folder with more room"
                ) from error
            self._length += len(rows)

    def read(self, start: int, stop: int) -> Shaped[np.ndarray, "rows ..."]:
        """A new array of rows `start` to `stop`. Rows before 0 or past the end are zero."""
        rows = np.zeros((max(stop - start, 0), *self.row_shape), self.dtype)
        with self._lock:
            first, last = max(start, 0), min(stop, self._length)
            if first < last:
                self._file.seek(first * self._row_bytes)
                self._file.readinto(_bytes_of(rows[first - start : last - start]))
        return rows

    def blocks(self, size: int) -> Iterator[Shaped[np.ndarray, "_rows ..."]]:
        """All rows in order, `size` at a time. The last block may be shorter."""
        for start in range(0, len(self), size):
            yield self.read(start, min(start + size, len(self)))

    def added_to(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Each block, plus the rows that stand in its place."""
        start = 0
        for block in blocks:
            yield block + self.read(start, start + len(block))
            start += len(block)


def _bytes_of(rows: Shaped[np.ndarray, "rows ..."]) -> memoryview:
    return rows.reshape(-1).view(np.uint8).data


def _discard(file: IO[bytes]) -> None:
    # Closing flushes, which fails again after a full disk.
    with contextlib.suppress(OSError):
        file.close()
