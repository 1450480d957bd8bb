import jax
import numpy as np
import pytest
from signals import vowel

from unisynth_jax.audio import mel as mels
from unisynth_jax.data import augment, crops
from unisynth_jax.data.records import Record
from unisynth_jax.features import reference

FRAMES = 700


@pytest.fixture(scope="module")
def source():
    rng = np.random.default_rng(0)
    mel = rng.uniform(-6, -2, (1, FRAMES, 80)).astype(np.float16)
    ones = np.ones(FRAMES, np.float32)
    content = rng.standard_normal((2, FRAMES, 128)).astype(np.float16)
    record = Record(
        np.ones(1), mel, mel, np.array([70]), content, 200 * ones, ones, -24 * ones, ones > 0, -ones
    )
    return crops.Source(record, lambda rows: np.full((len(rows), 40), 1 / 40))


def test_a_batch_follows_from_its_seed_and_masks_empty_bands(source):
    draw = crops.voice_batches(
        [source], [1], reference.fit_average_voice(source.banks), crops.CropConfig(4, 32)
    )
    one, again, other = (draw(np.random.default_rng(seed)) for seed in (0, 0, 1))
    jax.tree.map(np.testing.assert_array_equal, one, again)
    assert not np.array_equal(one["mel"], other["mel"])
    assert one["band_weights"][:, :70].all()
    assert not one["band_weights"][:, 70:].any()


@pytest.mark.parametrize("seed", range(10))
def test_the_reference_never_holds_the_crop(seed):
    rows = crops.reference_rows(np.random.default_rng(seed), slice(300, 364), FRAMES // 2)
    frames = rows * reference.BANK_STRIDE
    assert len(frames) > 80
    assert not ((frames > 300 - 69) & (frames < 364 + 69)).any()


def test_a_scaled_voice_moves_in_pitch_and_not_in_time():
    audio = np.concatenate([np.zeros(100 * 256, np.float32), vowel(400)])
    mel = augment.scaled_voice_mel(audio, 1.25)
    assert mels.BAND_HZ[mel[140, :18].argmax()] == pytest.approx(500, abs=25)
    assert np.flatnonzero(mel.max(1) > mel.max() - 1)[0] == pytest.approx(100, abs=1)
