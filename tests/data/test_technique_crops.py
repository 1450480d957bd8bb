import itertools

import numpy as np

from unisynth_jax.data.technique_crops import TechniqueCrops, to_and_fro
from unisynth_jax.models.technique_encoder import TECHNIQUES

# Each frame's periodicity is its number.
TAKE = {
    "mel": np.zeros((2, 300, 80), np.float16),
    "f0_hz": np.full(300, 200, np.float32),
    "periodicity": np.arange(300, dtype=np.float32),
    "scales": np.float32([1, 1.2]),
    "filled_bands": np.array([79, 60]),
    "techniques": np.frombuffer(b"belt:30/messa:70/vibrato:200", np.uint8),
}


def test_rows_turn_back_at_the_ends():
    assert to_and_fro(2, 8, length=4).tolist() == [2, 3, 2, 1, 0, 1, 2, 3]
    assert to_and_fro(0, 3, length=1).tolist() == [0, 0, 0]


def test_an_example_stays_inside_the_clip_of_its_label():
    drawn = TechniqueCrops("technique").one_pass(np.random.default_rng(0), [TAKE], 48)
    seen = set()
    for example in itertools.islice(drawn, 80):
        name = TECHNIQUES[example["technique"].argmax()]
        assert set(example["periodicity"]) <= set(range(30) if name == "belt" else range(100, 300))
        seen.add((name, round(example["f0_hz"][0]), example["band_weights"].sum()))
    assert seen == {("belt", 200, 79), ("vibrato", 200, 79)}


def test_a_scaled_voice_has_its_own_pitch_and_bands():
    drawn = TechniqueCrops("any", labelled=False).one_pass(np.random.default_rng(0), [TAKE], 48)
    seen = {(round(e["f0_hz"][0]), e["band_weights"].sum()) for e in itertools.islice(drawn, 20)}
    assert seen == {(200, 79), (240, 60)}


def test_other_clips_count_only_where_no_label_is_needed():
    def starts(crops):
        return [(each["periodicity"][0], each["any"].sum()) for each in crops.tiles([TAKE], 100)]

    assert starts(TechniqueCrops("any")) == [(0, 1), (100, 1), (200, 1)]
    assert starts(TechniqueCrops("any", labelled=False)) == [(0, 1), (30, 0), (100, 1), (200, 1)]
