import jax
import numpy as np
import pytest
import tensorflow as tf
from signals import SOURCE, load
from unisynth_jax.tasks.cutting import cut_pools

from unisynth_jax.audio import mel as mels
from unisynth_jax.data import audio_crops
from unisynth_jax.data.cutting import cutter_for
from unisynth_jax.data.records import Widths
from unisynth_jax.vocoders import level

log_mel = jax.jit(mels.log_mel)


def record_of(audio, filled_bands=79, voices=3):
    return {
        "audio": audio.astype(np.float16),
        "mel": np.array([log_mel(audio)] * voices, np.float16),
        "filled_bands": np.full(voices, filled_bands, np.int32),
    }


@pytest.fixture(scope="module")
def audio():
    clip = load(SOURCE)[100 * 256 : 200 * 256]
    return clip * (0.063 / clip.std())


def test_a_crop_is_its_mels_audio_at_about_the_level_of_inference(audio):
    record = record_of(audio)
    gain = level.gain_for([np.asarray(log_mel(audio))])
    (whole,) = audio_crops.tiles([record], 100)
    assert gain > 1.2
    np.testing.assert_allclose(whole["audio"], gain * audio, atol=2e-3)
    crops = list(audio_crops.one_pass(np.random.default_rng(0), [record], 16))
    assert len(crops) == 7
    for crop in crops:
        assert np.abs(crop["audio"]).max() < 1
        np.testing.assert_allclose(
            crop["mel"][2:-2, :60], log_mel(crop["audio"])[2:-2, :60], atol=0.1
        )


def test_empty_bands_and_the_rest_of_a_short_take_have_no_weight(audio):
    narrow = record_of(audio, filled_bands=70)
    narrow["mel"][..., 72:] = np.log(mels.FLOOR)
    full, crop = audio_crops.tiles([record_of(audio), narrow], 128)
    assert (full["band_weights"].sum(), crop["band_weights"].sum()) == (80, 70)
    assert crop["frame_weights"].sum() == 100
    assert not crop["audio"][100 * 256 :].any()
    for empty in (crop["mel"][:, 72:], crop["mel"][100:]):
        np.testing.assert_array_equal(empty, np.float32(np.log(mels.FLOOR)))


@pytest.mark.parametrize(("content", "voices"), [(4, 3), (0, 1)], ids=["starter", "paper"])
@pytest.mark.parametrize(("sung", "count"), [([False, True], 6), ([True, True], 0)])
def test_sung_takes_are_left_out_and_are_not_searched_for_ever(audio, sung, count, content, voices):
    takes = [record_of(each, voices=voices) for each in (audio, 0 * audio)]
    pool = {name: [take[name].tobytes() for take in takes] for name in audio_crops.FIELDS}
    pool |= {"sung": sung, "augmented": np.zeros(1), "is_only_pool": True}
    widths = Widths(content, voices=voices)
    pool |= {f"{name}_channels": np.zeros(n) for name, n in widths._asdict().items()}
    pools = tf.data.Dataset.from_tensors(pool).repeat()
    crops = list(cut_pools(pools, cutter_for(["audio"]), 50).take(6))
    assert len(crops) == count
    assert all(crop["audio"].numpy().any() for crop in crops)
