"""Where phones fall, and the pitch that they are sung on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unisynth_jax.audio import mel as mels
from unisynth_jax.scores.contour import Expression, dynamics_db, pitch_curve
from unisynth_jax.scores.performance import Performance
from unisynth_jax.scores.phones import PHONES, STRESSED, VOWELS
from unisynth_jax.scores.songs import Sounds, SungNote, Syllable
from unisynth_jax.scores.timing import Layout, held

FRAME_S = 1 / mels.FRAME_RATE_HZ
STAR, LIGHT = Sounds(("S", "T"), "AA", ("R",), True, True), Sounds(("L",), "AY", ("T",))


def note(start, stop, pitch=60, text="", **more):
    return SungNote(start * FRAME_S, stop * FRAME_S, pitch, (Syllable(text),), **more)


def timed(notes, sounds, frames, predicted=6.0):
    layout = Layout.of(notes, sounds, frames=frames)
    lengths = layout.guided(np.full(len(layout.tokens.phone), predicted))
    return " ".join(f"{PHONES[p]}:{n}" for p, n in zip(layout.tokens.phone, lengths, strict=True))


def test_vowels_land_on_the_beat_and_consonants_come_before_it():
    made = timed([note(50, 100), note(100, 160)], [[STAR], [LIGHT]], 200)
    assert made == "sil:38 S:6 T:6 AA:38 R:6 L:6 AY:54 T:6 sil:40"


def test_consonants_are_squeezed_on_a_short_note():
    made = timed([note(50, 60), note(60, 160)], [[STAR], [LIGHT]], 160)
    assert made == "sil:38 S:6 T:6 AA:4 R:3 L:3 AY:94 T:6 sil:0"


def test_a_melisma_holds_one_vowel_and_its_coda_waits_for_the_last_note():
    assert timed([note(50, 100), note(100, 105)], [[LIGHT], []], 110).endswith("AY:52 T:3 sil:5")
    across_a_rest = timed([note(50, 70), note(100, 120)], [[LIGHT], []], 120)
    assert across_a_rest == "sil:44 L:6 AY:20 sil:30 AY:14 T:6 sil:0"


def test_a_first_note_at_the_very_start_keeps_its_consonants():
    assert timed([note(0, 100)], [[STAR]], 100) == "sil:1 S:4 T:4 AA:85 R:6 sil:0"


def test_a_long_note_before_punctuation_leaves_a_breath():
    made = timed([note(50, 150, text="star,”"), note(150, 200)], [[STAR], [LIGHT]], 200)
    assert "AA:72 R:6 sil:16 L:6 AY" in made


def test_two_syllables_share_a_note_and_the_stressed_one_has_more():
    assert timed([note(50, 140)], [[STAR, LIGHT]], 140).endswith("AA:48 R:6 L:6 AY:24 T:6 sil:0")


CONSONANTS = st.lists(st.sampled_from(PHONES[16:]), max_size=3).map(tuple)
SYLLABLES = st.builds(Sounds, CONSONANTS, st.sampled_from([*VOWELS, "M"]), CONSONANTS)
STEPS = st.tuples(st.floats(0, 40), st.floats(0.1, 90), st.lists(SYLLABLES, max_size=2))


@given(SYLLABLES, st.lists(STEPS, max_size=12), st.floats(-5, 30))
def test_any_line_fills_its_frames_exactly(first, steps, predicted):
    notes, sounds, now = [], [], 0
    for rest, length, own in [(0, 20, [first]), *steps]:
        notes.append(note(now + rest, now := now + rest + length, 50 + len(notes), "la."))
        sounds.append(own)
    layout = Layout.of(notes, sounds, frames=(frames := int(now) + 1))
    lengths = layout.guided(np.full(len(layout.tokens.phone), predicted))
    assert lengths.min() >= 0
    assert lengths.sum() == frames
    decoded, places = held(layout.tokens.phone, lengths, longest=22)
    assert decoded.max() <= 22
    assert len(places) == frames
    assert (np.diff(places) >= 0).all()
    curve = pitch_curve(notes, frames, Expression(), np.random.default_rng(0))
    assert curve.min() > 49
    assert curve.max() < 50 + len(notes)


def test_a_diphthong_is_held_on_its_first_sound_and_left_at_speed():
    phone = np.array([PHONES.index(name) for name in ("L", "AY")])
    decoded, places = held(phone, np.array([5, 300]), longest=20)
    assert decoded.tolist() == [5, 20]
    np.testing.assert_allclose(places[:7], range(7), atol=0.01)
    np.testing.assert_allclose(places[-6:], range(19, 25), atol=0.01)
    assert np.median(places[5:]) == pytest.approx(4.5 + 0.36 * 20, abs=0.2)


def curve_of(**expression):
    """Less that of no expression at all, which has the same drift."""
    notes, plain = [note(0, 300), note(300, 600, 67)], Expression(0, 0, 0)
    made, flat = (
        pitch_curve(notes, 600, each, np.random.default_rng(1))
        for each in (Expression(**vars(plain) | expression), plain)
    )
    assert np.abs(flat - np.repeat([60, 67], [299, 301])).max() < 0.15
    return made - flat


def test_vibrato_has_the_reach_and_the_rate_that_were_asked_for():
    swing = curve_of(vibrato_cents=80, vibrato_hz=6.5)[60:290]
    assert np.abs(swing).max() == pytest.approx(0.8, abs=0.01)
    peak = np.abs(np.fft.rfft(swing, 8192)).argmax()
    assert peak * mels.FRAME_RATE_HZ / 8192 == pytest.approx(6.5, abs=0.2)


def test_glide_and_overshoot_are_as_long_and_as_high_as_was_asked():
    assert np.count_nonzero(np.abs(curve_of(glide_s=0.3)) > 1e-9) * FRAME_S == pytest.approx(
        0.3, abs=0.02
    )
    past = curve_of(overshoot_cents=90)
    assert past.max() == pytest.approx(0.9, abs=0.02)
    assert 300 < past.argmax() < 312


def test_a_hairpin_is_a_ramp():
    levels_db = dynamics_db([note(0, 200, levels_db=(-6, 4))], 200)
    np.testing.assert_allclose(levels_db[[50, 100, 150]], [-3.5, -1, 1.5], atol=0.05)


def test_edited_phones_keep_the_marks_of_their_like():
    first = Performance(
        np.array([0, 1, 26, 1]), np.array([0, STRESSED, 2, 0]), np.full(4, 50), *np.zeros((2, 200))
    )
    edited = first.retimed(np.array([0, 1, 27, 1]), np.array([40, 70, 30, 60]))
    assert edited.marks.tolist() == [0, STRESSED, 0, 0]


def test_one_of_a_choir_is_a_little_off_in_time_and_in_tune():
    solo = Performance(
        np.ones(200, int), np.zeros(200, int), np.full(200, 30), *np.zeros((2, 6000))
    )
    own = solo.scattered(np.random.default_rng(0))
    assert own.lengths.sum() == 6000
    assert 0.005 < (own.starts - solo.starts).std() * FRAME_S < 0.03
    assert 0.03 < own.pitch.std() < 0.12
