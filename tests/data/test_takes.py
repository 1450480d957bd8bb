import numpy as np
import pytest
from etils import epath
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid
from signals import RATE, noise, rms_db, vowel
from tiny_corpora import write

from unisynth_jax.audio import mel as mels
from unisynth_jax.data.layouts import Clip
from unisynth_jax.data.takes import cuts_at_pauses, read_takes
from unisynth_jax.scores.phones import PHONES

FPS = mels.FRAME_RATE_HZ


def takes_of(folder, *clips, **labels):
    for number, audio in enumerate(clips):
        write(folder / f"{number}.wav", audio)
    listed = [Clip(f"{number}.wav", "", "", **labels) for number in range(len(clips))]
    complaints = []
    return list(read_takes(epath.Path(folder), listed, complaints.append)), complaints


@given(st.integers(1, 20000), st.integers(0, 99))
def test_pieces_cover_a_clip_and_last_10_to_30_seconds(frames, seed):
    cuts = cuts_at_pauses(np.random.default_rng(seed).normal(size=frames))
    assert (cuts[0], cuts[-1]) == (0, frames)
    assert np.diff(cuts).max() <= mels.frames_in(30)
    assert len(cuts) == 2 or np.diff(cuts).min() >= mels.frames_in(10)


def test_a_long_file_is_cut_in_pauses_and_keeps_breaths_but_no_room_tone(tmp_path):
    # Every 10 s: a breath at 0.5 s, a note from 1.3 to 7.3 s, and room tone.
    phrase = noise(10, -75)
    phrase[int(0.5 * RATE) :][: RATE // 4] += noise(0.25, -45)
    phrase[int(1.3 * RATE) :][: 6 * RATE] += vowel(220, 6)
    takes, _ = takes_of(tmp_path, np.tile(phrase, 8))
    assert len(takes) > 1
    for take in takes[1:]:
        assert rms_db(take.audio[:1024]) < -60
    places = np.concatenate([take.places for take in takes])
    assert (np.diff(places) > 0).all()
    kept = np.isin(np.arange(int(80 * FPS)), places)
    in_phrase_s = np.arange(len(kept)) / FPS % 10
    assert kept[(in_phrase_s > 0.5) & (in_phrase_s < 0.75)].all()
    assert kept[(in_phrase_s > 1.3) & (in_phrase_s < 7.3)].all()
    assert not kept[(in_phrase_s > 8) & (in_phrase_s < 9.9)].any()
    assert sum(each.share for take in takes for each in take.excerpts) == pytest.approx(1)


def test_short_clips_are_joined_at_one_level_and_none_is_lost(tmp_path):
    takes, _ = takes_of(tmp_path, *[vowel(200, 4.5, rms=0.1 / 2**i) for i in range(3)] * 4)
    assert [len(take.excerpts) for take in takes] == [5, 7]
    for part in np.array_split(takes[0].audio, 5):
        assert rms_db(part) == pytest.approx(-24, abs=0.5)


def test_phones_follow_their_frames_past_a_dropped_pause(tmp_path):
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("ana - Phones", [(0, 1, "AH0"), (4, 5, "IY1")], 0, 5))
    grid.save(str(tmp_path / "grid"), "long_textgrid", includeBlankSpaces=True)
    audio = np.concatenate([vowel(200), np.zeros(3 * RATE), vowel(300)])
    (take,), _ = takes_of(tmp_path, audio, alignment="grid")
    assert len(take) < 3 * FPS
    assert [PHONES[take.phones[i]] for i in (40, len(take) // 2, -40)] == ["AH", "sil", "IY"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: "[1]", "not a readable TextGrid"),
        (lambda text: text.replace('"phones"', '"words"'), "needs one tier"),
        (lambda text: text.replace("AH0", "\u0259"), "its phones are not ARPAbet"),
        (lambda text: text[: text.index("intervals [2]")], "its phones stop early"),
    ],
)
def test_a_bad_alignment_costs_only_its_labels(tmp_path, spoil, message):
    grid, path = textgrid.Textgrid(), tmp_path / "grid"
    grid.addTier(textgrid.IntervalTier("phones", [(0, 0.5, "AH0")], 0, 1))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True)
    path.write_text(spoil(path.read_text()), encoding="utf-8")
    (take,), (complaint,) = takes_of(tmp_path, vowel(200), alignment="grid")
    assert (take.phones == -1).all()
    assert f"grid: {message}" in str(complaint)
