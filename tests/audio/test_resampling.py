import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unisynth_jax.audio.resampling import resample, resample_blocks, resample_span


@pytest.mark.parametrize(("from_hz", "to_hz"), [(8_000, 22_050), (192_000, 16_000), (8_000, 8_000)])
def test_a_tone_keeps_its_level_and_phase(from_hz, to_hz):
    def tone(rate_hz):
        return np.sin(2 * np.pi * 440 * np.arange(rate_hz // 2) / rate_hz)

    result = resample(tone(from_hz), from_hz, to_hz)
    assert result.dtype == np.float32
    np.testing.assert_allclose(result[500:-500], tone(to_hz)[500:-500], atol=1e-3)


def test_nothing_in_nothing_out():
    assert resample(np.zeros((0, 2)), 8_000, 16_000).shape == (0, 2)
    assert list(resample_blocks([], 8_000, 16_000)) == []


@settings(derandomize=True, max_examples=20, deadline=None, database=None)
@given(st.lists(st.integers(0, 4_410), max_size=6), st.sampled_from([(), (1,), (3,)]))
def test_block_sizes_do_not_matter(cuts, row_shape):
    noise = np.random.default_rng(0).normal(size=(4_410, *row_shape))
    streamed = np.concatenate(list(resample_blocks(np.split(noise, sorted(cuts)), 44_100, 16_000)))
    assert streamed.shape == (1_600, *row_shape)
    np.testing.assert_allclose(streamed, resample(noise, 44_100, 16_000), atol=1e-6)


@pytest.mark.parametrize("from_hz", [8000, 22050, 44101, 48000])
@pytest.mark.parametrize("start_s", [-0.37, 36000.61])
def test_a_span_keeps_its_place_in_time(from_hz, start_s):
    first = round(start_s * from_hz)
    tone = np.sin(2 * np.pi * 997 * np.arange(first, first + from_hz // 5) / from_hz)
    span = range(round((start_s + 0.05) * 22050), round((start_s + 0.3) * 22050))
    got = resample_span(tone, from_hz, 22050, first=first, span=span)
    assert len(got) == len(span)
    np.testing.assert_allclose(
        got[:2000], np.sin(2 * np.pi * 997 * np.array(span[:2000]) / 22050), atol=1e-3
    )
    assert np.abs(got[-1000:]).max() < 1e-5
