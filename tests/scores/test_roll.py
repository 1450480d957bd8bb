import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unisynth_jax.scores import roll
from unisynth_jax.scores.notes import Notes

FRAME_S = 256 / 22050
MIDDLE_C = 39


def test_a_piano_a_violin_and_a_drum_on_one_key():
    onsets, offsets = np.array([[1.2, 3.7, 2.1, 0], [4.4, 6.6, 2.1, 9]]) * FRAME_S
    notes = Notes(onsets, offsets, [60, 60, 60, 20], [127, 64, 9, 9], [0, 40, 0, 0], [0, 0, 1, 0])
    rows = roll.piano_roll(notes, np.arange(8))
    piano, violin, drum = 1, 1 << 5, 1 << 16
    assert roll.onsets(rows)[:, MIDDLE_C].tolist() == [0, piano, drum, violin, 0, 0, 0, 0]
    held = [0, piano, piano | drum, piano | violin, violin, violin, violin, 0]
    assert roll.sustains(rows)[:, MIDDLE_C].tolist() == held
    assert roll.velocities(rows)[:, MIDDLE_C] * 127 == pytest.approx([0, 127, 127] + [64] * 5)
    ages = [0.3, 1.3, 0, 0.8, 1.8, 2.8, 3.8]
    assert roll.ages_s(rows)[1:, MIDDLE_C] / FRAME_S == pytest.approx(ages, abs=1e-4)
    np.testing.assert_array_equal(rows[0], roll.empty_roll())
    planes = roll.unpack(rows)
    assert planes.shape == (8, 2, 18, 88) and planes.sum() == planes[..., MIDDLE_C].sum()
    assert np.flatnonzero(planes[2, 0, :, MIDDLE_C]).tolist() == [16]
    assert np.flatnonzero(planes[3, 1, :, MIDDLE_C]).tolist() == [0, 5, 17]


@given(st.integers(0, 2**32), st.integers(0, 500), st.integers(1, 100))
def test_a_window_needs_only_the_notes_behind_it_in_any_order(seed, first, count):
    rng = np.random.default_rng(seed)
    onset_s = rng.uniform(0, 5, 60)
    others = rng.integers([58, 1, 0, 0], [64, 128, 128, 2], (60, 4)).T
    notes = Notes(onset_s, onset_s + rng.exponential(0.5, 60), *others)
    frames = rng.permutation(np.arange(first, first + count))
    np.testing.assert_array_equal(
        roll.piano_roll(roll.notes_behind(notes, first, first + count - 1), frames),
        roll.piano_roll(notes, np.arange(600))[frames],
    )


def test_no_notes_give_the_empty_roll():
    found = roll.piano_roll(Notes.from_rows(), np.arange(-2, 3))
    np.testing.assert_array_equal(found, roll.empty_roll(5))


def test_transposing_leaves_drums_and_drops_what_leaves_midi():
    notes = Notes([0, 1, 2], 3, [60, 38, 126], 80, 0, [False, True, False]).transposed(2)
    assert notes.pitch.tolist() == [62, 38]
