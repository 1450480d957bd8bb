import itertools
import random
from pathlib import Path

import pytest
from vocal_notation import pitches, remarks, rows, sing, words, write_score

from unisynth_jax.scores.song_reading import read_song
from unisynth_jax.scores.vocal.roles import made_unique, names_a_voice

EXAMPLES = Path(__file__).parents[2] / "examples"
SATB = ("Soprano: E5=sing D5=we", "Alto: G4 G4", "Tenor: C4 B3", "Bass: C3 G2", "Piano: C4 G3")
FOUR_PARTS = {"Soprano": [76, 74], "Alto": [67, 67], "Tenor": [60, 59], "Bass": [48, 43]}


@pytest.mark.parametrize(
    "parts",
    [
        SATB[:4],
        ["Choir: E5+G4=sing D5+G4=we && C4+C3 B3+G2"],
        ["Piano: E5=sing D5=we & G4 G4 && C4 B3 & C3 G2"],
        ["Soprano\nAlto: E5 D5 & G4=sing G4=we", "T/B: C4+C3 B3+G2"],
        ["Women: G4+E5=sing G4+D5=we", "Men: C4 B3 & C3 G2"],
    ],
)
def test_four_parts_in_open_or_closed_score(tmp_path, parts):
    song = sing(tmp_path, *parts)
    assert pitches(song) == FOUR_PARTS
    assert set(map(words, song.lines)) == {"sing we"}
    assert not len(song.accompaniment)


def test_parts_are_chosen_by_name_or_number(tmp_path):
    song = sing(tmp_path, *SATB, parts=["4", "ALTO", "bass"])
    assert [(line.name, words(line)) for line in song.lines] == [
        ("Alto", "sing we"),
        ("Bass", "sing we"),
    ]
    assert song.accompaniment.pitch.tolist() == [60, 55]
    closed = "Choir: E5+G4=sing && C4+C3"
    assert pitches(sing(tmp_path, closed, parts=["tenor"])) == {"Tenor": [60]}
    assert len(sing(tmp_path, closed, parts=["choir"]).lines) == 4


def test_divisi_double_the_unison_but_keep_a_printed_rest(tmp_path):
    soprano = "Soprano: C5=a | E5+C5=b | E5=c & r | G5=d F5=e & C5*2"
    song = sing(tmp_path, soprano, "Alto: G4 | G4 | G4 | G4 G4", "Bass: C3 | C3 | C3 | C3 C3")
    assert [line.name for line in song.lines] == ["Soprano 1", "Soprano 2", "Alto", "Bass"]
    assert [line.share for line in song.lines] == [0.5, 0.5, 1, 1]
    assert pitches(song)["Soprano 1"] == [72, 76, 76, 79, 77]
    assert rows(song.lines[1]) == [
        (0, 0.5, 72, "a"), (0.5, 1, 72, "b"), (1.5, 2, 72, "d"), (2, 2.5, 72, "e"),
    ]  # fmt: skip


def test_words_are_fitted_to_another_rhythm(tmp_path):
    song = sing(tmp_path, "S: C5*1.5=glo- C5*.5=ry C5*2=be", "A: E4 E4 F4 E4", "B: r*3 C3")
    assert [row[3] for row in rows(song.lines[1])] == ["glo-", "ry", "be", ""]
    assert rows(song.lines[2]) == [(1.5, 2, 48, "be")]


@pytest.mark.parametrize(
    ("alto", "wanted"),
    [
        ("E4=A- F4 G4 F4 E4=men", "Amen"),
        ("E4=Ah_ F4 G4 F4 E4", "Ah"),
        ("E4*.5=a_ F4*.5) G4 F4 E4 D4", "a b c d e"),
        ("E4*.5=a_ F4*.5 F4 G4 E4 D4", "a b c d e"),
        ("E4=a_ F4 G4 F4 E4)", "a"),
        ("E4*.5=Ooh_ F4*.5) F4 F4 E4 D4", "Ooh"),
        ("E4=Oh F4 G4 F4 E4", "Oh b c d e"),
        ("E4=Oh r G4 F4 E4=no", "Oh c d no"),
    ],
)
def test_a_part_keeps_its_own_words_and_melismas(tmp_path, alto, wanted):
    song = sing(tmp_path, "Soprano: C5=a C5=b C5=c C5=d C5=e", f"Alto: {alto}")
    assert words(song.lines[1]) == wanted


def test_words_that_move_from_part_to_part_reach_all(tmp_path):
    upper, lower = "C5=a C5=b C5=c C5=d | C5 C5 C5", "C3 C3 C3 C3 | C3=e C3=f C3=g"
    song = sing(tmp_path, f"S: {upper}", "A: E4 E4 E4 E4 | E4 E4 E4", f"B: {lower}")
    assert [words(line) for line in song.lines] == ["a b c d e f g"] * 3


def test_borrowed_words_follow_the_verses(tmp_path):
    song = sing(tmp_path, "Soprano: C5=a/b :|", "Alto: E4")
    assert words(song.lines[1]) == "a b"


def test_a_nameless_part_sings_if_it_fits_the_words(tmp_path):
    song = sing(tmp_path, ": C5=a D5=b", ": E4 F4", ": C3*2", "Flute: C5 D5")
    assert pitches(song) == {"Part 1": [72, 74], "Part 2": [64, 65]}
    assert song.accompaniment.pitch.tolist() == [48, 72, 74]


def test_a_part_with_no_dynamics_follows_the_nearest_singer(tmp_path):
    song = sing(tmp_path, "S: pp C5=a", "A: E4", "T: C4", "B: ff C3", "Piano: p C3")
    levels_db = [line.notes[0].levels_db[0] for line in song.lines]
    assert levels_db == pytest.approx([-8.3, -8.3, 5.7, 5.7], abs=0.06)


def test_men_who_share_a_treble_staff_go_down_together(tmp_path):
    assert pitches(sing(tmp_path, "Men: C5+E4=a")) == {"Tenor": [60], "Bass": [52]}


@pytest.mark.parametrize("name", ["Piano", ""])
def test_a_pianos_interlude_is_not_sung(tmp_path, name):
    right, left = "C5=a D5 E5=b E5~ " + "G5 A5 " * 4 + "C5=c", "C2*.5 G2*.5 " * 13
    assert rows(sing(tmp_path, f"{name}: {right} && {left}").lines[0]) == [
        (0, 0.5, 72, "a"), (0.5, 1, 74, ""), (1, 2, 76, "b"), (6, 6.5, 72, "c"),
    ]  # fmt: skip


def test_a_tune_in_a_piano_score_is_its_top_notes(tmp_path):
    song = sing(tmp_path, "Piano: C5+G4+E4=a D5+B4=b && C2*.5 G2*.5 C3*.5 G2*.5")
    assert pitches(song) == {"Piano": [72, 74]}
    assert set(song.accompaniment.program) == {0}
    assert song.accompaniment.pitch.tolist() == [36, 64, 67, 72, 43, 48, 71, 74, 43]
    assert not remarks(song)


@pytest.mark.parametrize(
    ("written", "attributes"),
    [
        ("C4", "<clef><sign>G</sign><clef-octave-change>-1</clef-octave-change></clef>"),
        ("C5", "<transpose><chromatic>0</chromatic><octave-change>-1</octave-change></transpose>"),
        ("C5", "<clef><sign>G</sign></clef>"),
    ],
)
def test_a_tenor_sounds_in_his_own_octave(tmp_path, written, attributes):
    path = write_score(tmp_path, f"Tenor: {written}=a")
    path.write_text(path.read_text().replace("</divisions>", f"</divisions>{attributes}"))
    assert pitches(read_song(path)) == {"Tenor": [60]}


def test_names():
    voices = ["Alto II", "S.", "Tenors 1 & 2", "Mezzo-soprano", "SATB", "Backing Vocals", "T1"]
    others = ["Alto Saxophone", "Bass Clarinet", "Double Bass", "Clarinet in A", "Piano", ""]
    assert list(filter(names_a_voice, voices + others)) == voices
    assert made_unique(["Alto", "alto", "Alto 1"]) == ["Alto 2", "alto 3", "Alto 1"]


@pytest.mark.parametrize("seed", range(40))
def test_lines_never_overlap_and_begin_with_a_syllable(tmp_path, seed):
    pick = random.Random(seed).choice

    def voice():
        return " ".join(
            pick(["r", "C4", "C4", "E4+G4", "C4+E4+G4"])
            + pick(["*.5", "", "*2", "*0"])
            + pick(["", "", "~", "^", "s", "'", ")"])
            + pick(["", "", "=la", "=a-/b", "=/c_", "=d-e"])
            for _ in range(4)
        )

    def part(name):
        bars = (
            f"{voice()} {pick(['', '<', '!', 'p'])} {pick(['&', '&&'])} {voice()}" for _ in "abc"
        )
        return f"{name}: C4=la | {' | '.join(bars)} :|"

    song = sing(tmp_path, *map(part, pick([["Voice"], ["Soprano", "Alto", "Bass"]])))
    for line in song.lines:
        assert line.notes[0].syllables
        assert all(0 <= each.onset_s < each.offset_s <= song.seconds for each in line.notes)
        assert all(a.offset_s <= b.onset_s for a, b in itertools.pairwise(line.notes))


def test_the_examples():
    tune, song = (read_song(EXAMPLES / f"{name}.musicxml") for name in ("tune", "round"))
    assert words(tune.lines[0]).startswith("Twinkle, twinkle, little star, How I wonder")
    assert tune.seconds == pytest.approx(48 * 60 / 104)
    assert [(line.name, line.notes[0].bar, line.notes[0].pitch) for line in song.lines] == [
        ("Soprano", "1", 60), ("Alto", "2", 60), ("Tenor", "3", 48), ("Bass", "4", 48),
    ]  # fmt: skip
    assert not remarks(tune) + remarks(song)
