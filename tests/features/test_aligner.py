"""PPGs and pitch tracks are written by hand, as runs of (phone, frames) and (pitch, frames)."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import alignment_cleanup as cleanup
from unisynth_jax.features import viterbi
from unisynth_jax.features.aligned import Aligned, Segment
from unisynth_jax.features.melody_fit import best_line, fit_melody
from unisynth_jax.features.note_alignment import align_line, with_notes
from unisynth_jax.features.phone_graph import MisfitError
from unisynth_jax.features.word_alignment import align_text
from unisynth_jax.scores.phones import NOTE_START, PHONES, STRESSED, WORD_START
from unisynth_jax.scores.songs import Line, SungNote, Syllable

TUNE = [60, 62, 64, 60, 67, 65, 64, 69, 62, 59]


def segments_of(runs):
    """From "AA 20 60, T 5": each phone, its frames and perhaps its pitch."""
    segments, start = [], 0
    for name, frames, *pitch in map(str.split, runs.split(",")):
        stop = start + int(frames)
        segments.append(Segment(start, stop, PHONES.index(name), pitch=sum(map(int, pitch))))
        start = stop
    return segments


def runs_of(segments):
    return ", ".join(
        f"{PHONES[s.phone]} {s.frames}" + f" {s.pitch}" * bool(s.pitch) for s in segments
    )


def ppg_of(runs):
    rows = [each.phone for each in segments_of(runs) for _ in range(each.frames)]
    return 0.96 * np.eye(40, dtype=np.float32)[rows] + np.float32(0.001)


def f0_of(pitches, frames):
    return np.repeat([440 * 2 ** ((pitch - 69) / 12) * bool(pitch) for pitch in pitches], frames)


def notes_of(pitches, words=()):
    return tuple(
        SungNote(place / 2, place / 2 + 0.5, pitch, (Syllable(word),) if word else ())
        for place, (pitch, word) in enumerate(itertools.zip_longest(pitches, words))
    )


@given(st.integers(0, 999))
def test_viterbi_finds_the_best_of_all_paths(seed):
    rng = np.random.default_rng(seed)
    origins = np.maximum(np.arange(4)[:, None] - np.arange(3), 0)
    costs, scores = rng.random((4, 3)), rng.normal(size=(5, 4))

    def worth(path):
        steps = itertools.pairwise([0, *path, 3])
        paid = sum(costs[to][origins[to] == at].min(initial=np.inf) for at, to in steps)
        return scores[range(5), path].sum() - paid

    best = max(map(list, itertools.combinations_with_replacement(range(4), 5)), key=worth)
    assert viterbi.best_path(origins, costs, lambda *at: scores[at], 5).tolist() == best


def test_words_get_their_times_their_spoken_variant_and_a_pause():
    runs = "sil 9, AY 12, DH 4, ER 8, sil 20, K 6, AE 11, T 7, sil 5"
    segments = align_text(ppg_of(runs), "Either — cat!")
    assert runs_of(segments) == runs
    assert [s.marks for s in segments[1:8]] == [WORD_START | STRESSED, 0, 0, 0, 2, STRESSED, 0]
    assert [s.word for s in segments if s.word] == ["Either", "cat!"]
    other = "IY 12, DH 4, ER 8, K 6, AE 11, T 7"
    assert runs_of(align_text(ppg_of(other), "either cat")) == other


def test_a_text_far_longer_than_the_band_is_followed_to_its_end():
    runs = ", ".join(["K 3, AE 5, T 4, sil 6, D 2, AO 7, G 3"] * 150)
    assert runs_of(align_text(ppg_of(runs), "cat dog " * 150)) == runs


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fish soup", "only 0% of the words' phones are heard"),
        ("cat", "other words are heard too"),
        ("cat dog " * 20, "the audio ends before the words do"),
        ("?!", "no word that can be pronounced"),
    ],
)
def test_other_words_are_refused(text, cause):
    with pytest.raises(UnisynthError, match=cause):
        align_text(ppg_of("K 9, AE 30, T 9, sil 20, D 9, AO 50, G 9"), text)


@given(st.integers(-24, 24), st.floats(-0.35, 0.35), st.integers(0, 99))
def test_the_key_is_found_through_rubato_vibrato_and_a_pause(shift, detuning, seed):
    frames = np.random.default_rng(seed).integers(20, 45, len(TUNE) + 2)
    sung = np.array([0, *TUNE[:4], 0, *TUNE[4:]])
    f0_hz = f0_of(np.where(sung, sung + shift + detuning, 0), frames)
    fit = fit_melody(f0_hz * 2 ** (np.sin(np.arange(len(f0_hz)) * 0.4) / 15), notes_of(TUNE))
    assert fit.matches and fit.semitones == shift


@pytest.mark.parametrize(
    "f0_hz", [f0_of(TUNE[::-1], 30), f0_of([0], 99), f0_of([60], 1), f0_of([60], 0)]
)
def test_another_tune_or_none_does_not_match(f0_hz):
    assert not fit_melody(f0_hz, notes_of(TUNE)).matches


def test_of_parallel_lines_the_one_that_was_sung_is_chosen():
    lines = [Line(str(step), notes_of(np.add(TUNE, step))) for step in (4, 0, -5)]
    assert best_line(f0_of(np.add(TUNE, -12), 30), lines)[0].name == "0"


def test_a_melisma_is_cut_where_the_pitch_moves_and_its_coda_waits():
    line = Line("", notes_of([72, 76, 79], ["cat", "", "me"]))
    runs = "sil 10, K 6, AE 70, T 6, sil 12, M 6, IY 40, sil 10"
    fit = fit_melody(f0_of([0, 60, 64, 0, 67, 0], [16, 30, 40, 18, 46, 10]), line.notes)
    wanted = "sil 10, K 6 60, AE 30 60, AE 40 64, T 6 64, sil 12 64, M 6 67, IY 40 67, sil 10"
    for segments in (align_line(ppg_of(runs), line, fit), with_notes(segments_of(runs), line, fit)):
        assert runs_of(segments) == wanted
        assert [s.start for s in segments if s.marks & NOTE_START] == [16, 46, 110]
        assert [s.start for s in segments if s.marks & WORD_START] == [10, 104]
    with pytest.raises(MisfitError, match="phones are heard"):
        align_line(ppg_of(runs), Line("", notes_of([72, 76, 79], ["shoe", "", "zoo"])), fit)


def test_only_short_gaps_that_the_score_lacks_are_closed_and_in_proportion():
    given = "sil 5, AA 30 60, sil 8 60, T 10 62, sil 9, IY 9 62, sil 90 62, AA 9 64, sil 4 64"
    wanted = "sil 5, AA 36 60, T 12 62, sil 9, IY 9 62, sil 90, AA 9 64, sil 4"
    assert runs_of(cleanup.close_gaps(segments_of(given))) == wanted


def test_missed_phones_get_a_default_length_in_the_middle():
    given = segments_of("AA 20, S 0, T 0, IY 20, K 0, AA 2")
    mended = cleanup.lengthen_missed(given, [not each.frames for each in given])
    assert runs_of(mended) == "AA 15, S 5, T 5, IY 13, K 3, AA 1"


def test_a_very_long_note_becomes_several():
    parts = cleanup.split_long([Segment(0, 600, 1, NOTE_START | WORD_START, 60)])
    assert runs_of(parts) == "AA 200 60, AA 200 60, AA 200 60"
    assert [each.marks for each in parts] == [NOTE_START | WORD_START, NOTE_START, NOTE_START]


def test_marks_follow_their_phones_when_frames_are_dropped_or_repeated():
    aligned = Aligned.of([Segment(0, 3, 1, 2, 60), Segment(3, 6, 1, 8, 62)], 8)
    assert aligned.marks.tolist() == [3, 0, 0, 9, 0, 0, 1, 0]
    chosen = aligned.at(np.array([1, 1, 2, 4, 5, 5, 7]))
    assert chosen.marks.tolist() == [3, 0, 0, 9, 0, 0, 1]
    assert chosen.phones.tolist() == [1, 1, 1, 1, 1, 1, -1]
    assert chosen.note_pitches.tolist() == [60, 60, 60, 62, 62, 62, 0]
