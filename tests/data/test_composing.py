import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from plucked import TUNE

from unisynth_jax.data.music import composing, instruments
from unisynth_jax.scores.notes import Notes

seeds = st.integers(0, 2**32).map(np.random.default_rng)


@given(seeds, st.sampled_from([instruments.pianist, instruments.ensemble]))
def test_a_piece_lies_in_its_players_ranges_and_no_key_sounds_twice_at_once(rng, band):
    notes = composing.compose(rng, band(rng), 8)
    assert not notes.is_drum.all() and notes.onset_s[0] >= 0 and notes.seconds < 16
    ends = {}
    for onset_s, offset_s, pitch, velocity, program, is_drum in notes.rows:
        low, high = (35, 81) if is_drum else instruments.RANGES[program]
        assert low <= pitch <= high and 1 <= velocity <= 127
        assert ends.get((pitch, program, is_drum), 0) <= onset_s < offset_s
        ends[pitch, program, is_drum] = offset_s


def test_a_second_stroke_ends_the_first_unless_it_comes_at_once():
    notes = composing.playable(Notes([0, 0.01, 1], [2, 3, 1.5], 60, 80, 0, False))
    assert notes.rows[:, :2].tolist() == [[0, 1], [1, 1.5]]


@given(seeds)
def test_an_arrangement_keeps_the_tune(rng):
    notes = composing.arrange(rng, TUNE, piano=2, most_seconds=None)
    assert set(notes.program) == {2}
    assert np.ptp(np.sort(notes.pitch) - np.sort(TUNE.pitch)) == 0
    assert np.corrcoef(notes.onset_s, TUNE.onset_s)[0, 1] > 0.999


def test_a_band_plays_in_the_singers_key():
    scale = np.array([62, 64, 66, 67, 69, 71, 73, 74])
    f0_hz = 440 * 2 ** ((scale.repeat(86) + 0.2 - 69) / 12)
    assert abs(composing.tuning_semitones(f0_hz) - 0.2) < 1e-3
    rngs = map(np.random.default_rng, range(10))
    notes = Notes.join(composing.accompany(rng, instruments.pianist(rng), f0_hz) for rng in rngs)
    assert np.isin(notes.pitch % 12, scale % 12).mean() > 0.85
