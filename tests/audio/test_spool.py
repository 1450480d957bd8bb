import gc
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unisynth_jax.audio.spool import Spool


def test_rows_outside_are_zero():
    spool = Spool.of(np.array([1, 2, 3], np.int16))
    assert spool.read(-2, 5).tolist() == [0, 0, 1, 2, 3, 0, 0]
    assert spool.read(-4, -2).tolist() == spool.read(7, 9).tolist() == [0, 0]
    assert spool.read(2, 1).shape == (0,)
    assert spool.read(0, 1).dtype == np.int16


def test_a_read_is_a_writable_copy_and_appending_goes_on_after_it():
    spool = Spool.of(np.array([1.0, 2.0]))
    spool.read(0, 1)[:] = 9
    spool.append(np.array([3.0]))
    assert [block.tolist() for block in spool.blocks(2)] == [[1, 2], [3]]


def test_rows_of_another_shape_are_refused():
    with pytest.raises(ValueError, match="shape"):
        Spool((2,)).append(np.zeros((4, 3)))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.integers(0, 20), max_size=5), st.integers(-30, 50), st.integers(0, 50))
def test_reads_like_a_padded_array(cuts, start, length):
    rows = np.arange(1.0, 41).reshape(20, 2)
    spool = Spool.from_blocks(np.split(rows, sorted(cuts)), (2,))
    padded = np.pad(rows, ((100, 100), (0, 0)))
    assert len(spool) == 20
    np.testing.assert_array_equal(spool.read(start, start + length), padded[100 + start :][:length])


def test_a_large_spool_leaves_memory_serves_threads_and_closes_quietly():
    size = 1 << 18
    tracemalloc.start()
    spool = Spool.from_blocks(np.full(size, i, np.float32) for i in range(32))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 16 << 20

    starts = [i % 32 * size for i in range(400)]
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(spool.read, starts, [start + 1 for start in starts]))
    assert [row[0] for row in rows] == [i % 32 for i in range(400)]

    file = spool._file
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        del spool
        gc.collect()
    assert file.closed
    assert not caught
