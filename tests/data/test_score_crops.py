import numpy as np

from unisynth_jax.data import score_crops
from unisynth_jax.data.records import STEP, Widths
from unisynth_jax.scores.phones import PHONE_START, PHONES, UNLABELLED

NAMES = ["sil", "S", "AA", "AA", "R", "sil", "?"] * 6
LENGTHS = [10, 6, 12, 9, 5, 8, 10] * 6


def record(pitch=0):
    """Its content's first channel holds each frame's phone."""
    classes = np.repeat([PHONES.index(n) if n in PHONES else UNLABELLED for n in NAMES], LENGTHS)
    frames, marks = len(classes), np.zeros(len(classes), np.int8)
    marks[np.cumsum(LENGTHS) - LENGTHS] = PHONE_START
    return {
        **dict.fromkeys(("periodicity", "level_db"), np.zeros(frames, np.float32)),
        "f0_hz": np.full(frames, 220, np.float32),
        "content": np.tile(classes[:, None], (2, 1, 1)).astype(np.int8),
        "ppg": np.zeros((2, frames, 40), np.float16),
        "mel": np.zeros((1, frames, 80), np.float16),
        "scales": np.ones(1, np.float32),
        "filled_bands": np.array([70]),
        "performer": np.zeros((1, 8, Widths(1).performer), np.float32),
        "phones": classes.astype(np.int8),
        "marks": marks,
        "note_pitches": np.full(frames, pitch, np.int8),
    }


def test_a_tile_holds_the_labels_as_they_are():
    crop = next(score_crops.tiles([record()], 60))
    assert {name: each.shape for name, each in crop.items()} == score_crops.shapes(60, Widths(1))
    assert crop["lengths"][3:10].tolist() == LENGTHS[:7]
    assert crop["length_weights"][:10].tolist() == [0, 0, 0, 0, 1, 1, 1, 1, 0, 0]
    np.testing.assert_allclose(crop["frame_weights"], np.repeat([0.3, 1, 0.3, 0], [10, 32, 8, 10]))


def test_slowed_frames_stay_with_their_phones():
    longest = 0
    for crop in score_crops.one_pass(np.random.default_rng(0), [record()], 60):
        phone = crop["tokens"][crop["owners"].astype(int), :40].argmax(1)
        heard = crop["content"][:, 0] / STEP
        inside = (crop["frame_weights"] > 0) & (crop["places"][:, [0, 2]].max(1) < 1)
        np.testing.assert_allclose(heard[inside], phone[inside], atol=1e-4)
        longest = max(longest, crop["lengths"].max())
    assert longest > 20


def test_a_score_gives_the_notes_and_is_never_slowed():
    spoken, sung = (next(score_crops.tiles([record(pitch)], 60)) for pitch in (0, 67))
    np.testing.assert_allclose(
        [spoken["tokens"][5, -2], sung["tokens"][5, -2]], [0, 1.5 * np.tanh(1)]
    )
    crops = score_crops.one_pass(np.random.default_rng(0), [record(67)], 60)
    assert max(crop["lengths"].max() for crop in crops) == 12
