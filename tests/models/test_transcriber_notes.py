import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unisynth_jax.models.transcriber_notes import DRUM, ONSET, SUSTAIN, VELOCITY, decode_notes

FRAME_S = 512 / 22050


def blank(frames=40):
    return np.zeros((frames, 88, 20), np.float32)


def test_a_note_runs_from_its_peaks_centre_until_it_is_let_go():
    rows = blank()
    rows[9:12, 39, ONSET] = 0.2, 0.9, 0.5
    rows[10:20, 39, SUSTAIN] = 1
    rows[10, 39, [VELOCITY, 4 + 5]] = 100 / 127, 3
    rows[30, 15, DRUM] = 0.8
    note, drum = decode_notes([rows], seconds=1).rows
    assert note == pytest.approx(
        [(10 + 0.3 / 1.6) * FRAME_S, (20 - 2 / 3) * FRAME_S, 60, 100, 40, 0]
    )
    assert drum[[0, 2, 5]] == pytest.approx([30 * FRAME_S, 36, 1])


def test_an_onset_ends_the_note_before_it_and_sustain_alone_begins_none():
    rows = blank()
    rows[:, [3, 7], SUSTAIN] = 1
    rows[[0, 12], 3, ONSET] = 1
    rows[20, 7, ONSET] = 0.2
    notes = decode_notes([rows], seconds=0.9)
    assert notes.pitch.tolist() == [24, 24]
    assert notes.offset_s == pytest.approx([(12 - 2 / 3) * FRAME_S, 0.9])
    assert decode_notes([rows], seconds=0.9, threshold=0.1).pitch.tolist() == [24, 24, 28]


def test_a_doubtful_note_takes_the_instrument_of_the_others():
    rows = blank()
    rows[5, :10, ONSET] = 1
    rows[5, :8, 4 + 3] = 6
    rows[5, 8, [4 + 3, 4 + 9]] = 5, 6
    rows[5, 9, 4 + 7] = 12
    assert decode_notes([rows], seconds=1).program.tolist() == [24] * 9 + [56]


@given(st.integers(0, 99), st.lists(st.integers(0, 30), max_size=6))
def test_notes_never_overlap_and_do_not_depend_on_the_blocks(seed, cuts):
    rows = np.random.default_rng(seed).random((30, 88, 20), np.float32) ** 3
    seconds = 29.5 * FRAME_S
    notes = decode_notes([rows], seconds=seconds)
    cut = decode_notes(np.split(rows, sorted(cuts)), seconds=seconds)
    np.testing.assert_array_equal(cut.rows, notes.rows)
    assert (notes.onset_s >= 0).all() and (notes.offset_s > notes.onset_s).all()
    for pitch in (21, 60, 108):
        own = notes.select((notes.pitch == pitch) & ~notes.is_drum)
        assert (own.offset_s[:-1] <= own.onset_s[1:]).all()
