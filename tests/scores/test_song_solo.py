import numpy as np
import pytest
from notation import note, score, write_mxl
from vocal_notation import pitches, remarks, rows, sing, words, write_score

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.phones import PHONES
from unisynth_jax.scores.pronouncing import pronounce_line
from unisynth_jax.scores.reading import read_notes
from unisynth_jax.scores.song_reading import read_song
from unisynth_jax.scores.timing import Layout
from unisynth_jax.scores.vocal.syllables import split_lyric


@pytest.fixture
def solo(tmp_path):
    return lambda music, **options: sing(tmp_path, f"Voice: {music}", **options).lines[0]


def test_a_pickup_a_tie_a_melisma_and_a_triplet(tmp_path):
    voice = "Voice: G4=A- | C5*2=ma- C5~ | E5*.5=zing C5*.5 r | r*2"
    song = sing(tmp_path, voice, "Piano: r | C3*3 | r*2 | G2*2")
    assert rows(song.lines[0]) == [
        (0, 0.5, 67, "A-"), (0.5, 2, 72, "ma-"), (2, 2.25, 76, "zing"), (2.25, 2.5, 72, ""),
    ]  # fmt: skip
    assert [each.bar for each in song.lines[0].notes] == ["1", "2", "3", "3"]
    assert song.accompaniment.rows[:, :3].tolist() == [[0.5, 2, 48], [3, 4, 43]]
    assert song.seconds == 4
    triplet = note("C4", 1 / 3, "<lyric><text>la</text></lyric>") * 3
    line = read_song(write_mxl(tmp_path / "a.mxl", score([triplet]))).lines[0]
    assert [row[1] for row in rows(line)] == [0.167, 0.333, 0.5]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("1.\xa0Blow,", [("Blow,", True)]),
        ("1.2. Oh", [("Oh", True)]),
        ("-\xa0while;", [("while;", True)]),
        ("co-", [("co", False)]),
        ("“Tu - whoo,”", [("“Tu", False), ("whoo,”", True)]),
        ("ma‿e", [("ma", True), ("e", True)]),
        ("ma\ue551e", [("ma", True), ("e", True)]),
        ("« mour !", [("«mour!", True)]),
        ("[r eh d],", [("[r eh d],", True)]),
        ("とー", [("とー", True)]),
        ("ー", []),
        ("__", []),
        ("2.", []),
    ],
)
def test_lyrics_as_people_type_them(text, wanted):
    assert list(split_lyric(text)) == wanted


@pytest.mark.parametrize(
    "both",
    [
        "<syllabic>end</syllabic><text>to</text><elision/><syllabic>begin</syllabic><text>a</text>",
        "<syllabic>middle</syllabic><text>to</text><elision>‿</elision><text>a</text>",
        "<syllabic>middle</syllabic><text>to</text><text>\ue551</text><text>a</text>",
    ],
)
def test_an_elision_puts_two_syllables_on_a_note(tmp_path, both):
    lyrics = ["<syllabic>begin</syllabic><text>tan</text>", both, "<text>mor</text>"]
    text = score(["".join(note("C4", 1, f"<lyric>{each}</lyric>") for each in lyrics)])
    line = read_song(write_mxl(tmp_path / "a.mxl", text)).lines[0]
    assert [row[3] for row in rows(line)] == ["tan-", "to a-", "mor"]


def test_stray_hyphens_do_not_join_words(solo):
    assert words(solo("C4=love,- C4=my- C4=Lord C4=a- C4=men-")) == "love, my Lord amen"


@pytest.mark.parametrize(
    ("music", "wanted"),
    [
        ("C4=a/b :|", "a b"),
        ("C4=a/b :|3", "a b a"),
        ("C4=a/b/c | C4=sing C4=the C4=end :|3", "a sing the end b sing the end c sing the end"),
        ("C4=a/b C4=sing | C4=the C4=end :|", "a sing the end b sing the end"),
        ("C4=a/b | C4=oh :|", "a oh b oh"),
        ("C4=a/b_ | C4=oh :|", "a oh b"),
        ("C4=lit-/big D4=tle C4=dog/cat :|", "little dog big cat"),
        ("C4=glo-/praise D4=ry C4=be C4=to C4=God :|", "glory be to God praise be to God"),
        ("C4=a/b | [1 C4=c :| | [2 C4=/d ] | C4=e", "a c b d e"),
        ("C4=a/b | [1 C4=c :| | [2 C4=d ]", "a c b d"),
        ("C4=a-/be- | [1 C4=way :| | [2 C4=gun C4=now ]", "away begun now"),
        ("C4=a/be- D4=b | [1 C4=c :| | [2 C4=/gun ]", "a b c begun"),
        ("C4=a/b_ D4 | [1 C4=c :| | [2 C4=d ]", "a c b d"),
        ("C4=a/be- :| | C4=/gun C4=/now", "a begun now"),
        ("C4=glo-/sto- C4=ry | C4=sing C4=it :|", "glory sing it story sing it"),
        ("C4=a/glo- C4=b C4=c C4=d C4=e/ry :|", "a b c d e glory"),
        ("C4=The | |: C4=a/b | [1 C4=c C4=/And :| | [2 C4=d ]", "The a c And b d"),
        ("C4=a/b fine | C4=c dacapo", "a c b"),
        ("C4=a | segno C4=b/be- tocoda | C4=c dalsegno | coda C4=/gun", "a b c begun"),
        ("C4=a/b :| | C4=c/d :|", "a b c d"),
    ],
)
def test_each_repeat_has_its_verse_or_else_the_refrain(solo, music, wanted):
    assert words(solo(music)) == wanted


def test_ties_and_pickups_follow_the_verse(solo):
    assert rows(solo("C4=The D4=day/Night D4~=/falls :|")) == [
        (0, 0.5, 60, "The"), (0.5, 1.5, 62, "day"), (2, 2.5, 62, "Night"), (2.5, 3, 62, "falls"),
    ]  # fmt: skip


@pytest.mark.parametrize("verse", [2, "2"])
def test_a_chosen_verse_is_sung_with_the_refrain(solo, verse):
    assert (
        words(solo("C4=a/b | C4=oh C4=my C4=dear :|", verse=verse)) == "b oh my dear b oh my dear"
    )


def test_a_translation_is_sung_only_if_it_is_chosen(tmp_path):
    music = (
        "Voice: C4=the/die/my/mein C4=night/Nacht/love/Herz C4=is/ist/and/und C4=dark/tief/I/ich :|"
    )
    song = sing(tmp_path, music)
    assert words(song.lines[0]) == "the night is dark my love and I"
    assert [text[:7] for _, text in remarks(song)] == ["verse 2", "verse 4"]
    assert words(sing(tmp_path, music, verse=2).lines[0]) == "die Nacht ist tief mein Herz und ich"


def test_small_notes_of_another_verse_are_sung_in_that_verse_alone(solo):
    music = "C4*2=one/one C4=two/two C4=x/x C4=y/y C4=z/z & r D4s=/more :|"
    assert words(solo(music)) == "one two x y z one more two x y z"


def test_a_grace_note_takes_the_syllable_and_the_beat(solo):
    assert rows(solo("C4=a E4*0 D4=b")) == [
        (0, 0.5, 60, "a"),
        (0.5, 0.58, 64, "b"),
        (0.58, 1, 62, ""),
    ]


@pytest.mark.parametrize("grace", ["E4*0) | D4=b", "E4*0 r"])
def test_a_closing_grace_note_takes_from_the_note_before(solo, grace):
    assert rows(solo(f"C4=a {grace}"))[:2] == [(0, 0.42, 60, "a"), (0.42, 0.5, 64, "")]


def test_a_grace_note_with_its_own_syllable_comes_before_the_beat(solo):
    assert rows(solo("r E4*0 D4=tu-whit")) == [(0.36, 0.5, 64, "tu-"), (0.5, 1, 62, "whit")]


def test_staccato_and_breath_marks_shorten(solo):
    assert [row[1] for row in rows(solo("C4'=a C4,=b C4=c"))] == [0.3, 0.75, 1.5]


def test_a_breath_mark_leaves_a_silence_before_a_consonant(solo):
    line = solo("C4,=see C4=me")
    layout = Layout.of(line.notes, pronounce_line(line, None)[0], frames=86)
    assert " ".join(PHONES[each] for each in layout.tokens.phone) == "sil S IY sil M IY sil"


def test_a_tempo_scales_the_later_ones_and_the_accompaniment(tmp_path):
    song = sing(tmp_path, "Voice: @60 C4=a | @30 C4=b", "Piano: C3 | D3", tempo=120)
    assert [row[:2] for row in rows(song.lines[0])] == [(0, 0.5), (0.5, 1.5)]
    assert song.accompaniment.offset_s.tolist() == [0.5, 1.5]


@pytest.mark.parametrize(
    ("music", "onsets_s"),
    [("C4=a | @60 C4=b C4=c", [0, 2, 4]), ("@60 C4=a | @120 C4=b C4=c", [0, 2, 3])],
)
def test_the_opening_tempo_is_the_first_that_is_marked(solo, music, onsets_s):
    assert [each.onset_s for each in solo(music, tempo=30).notes] == onsets_s


@pytest.mark.parametrize(
    ("music", "onsets_s"),
    [
        ("C4=a | @60 C4*2=b C4=c :|", [0, 1, 3, 4, 5, 7]),
        ("r @60 C4=a | C4*2=b", [1, 2]),
        ("C4*2=a | @60 C4=b C4=c", [0, 1, 2]),
    ],
)
def test_a_pickup_has_the_tempo_that_is_marked_after_it(solo, music, onsets_s):
    assert [each.onset_s for each in solo(music).notes] == onsets_s


def test_an_uncounted_bar_is_named_after_the_last_printed_number(tmp_path):
    path = write_score(tmp_path, "Voice: " + " | ".join(["C4=a"] * 5))
    text = path.read_text()
    for place, number in [(1, "X1"), (3, "X2"), (4, "X3")]:
        text = text.replace(f'<measure number="{place}"', f'<measure number="{number}"')
    path.write_text(text)
    assert [each.bar for each in read_song(path).lines[0].notes] == ["0", "2", "2+1", "2+2", "5"]


@pytest.mark.parametrize(
    ("voice", "piano", "ends_s"),
    [
        ("C4^=a C4=b", "C3^ C3", [1, 1.5]),
        ("C4*2^=a C4=b", "C3 D3 C3", [1.5, 2]),
        ("C4=a r*3^ | C4=b", "C3 D3^ E3*2 | C3", [0.5, 3]),
        ("C4=a r^ C4=b", "r*3", [0.5, 2]),
    ],
)
def test_a_fermata_doubles_what_all_parts_hold(tmp_path, voice, piano, ends_s):
    song = sing(tmp_path, f"Voice: {voice}", f"Piano: {piano}")
    assert [each.offset_s for each in song.lines[0].notes] == ends_s
    assert song.seconds == ends_s[-1]


def test_without_fermatas_the_times_are_those_of_read_notes(tmp_path):
    path = write_score(tmp_path, "Voice: @70 C5^=a | @50 D5=b :|", "Piano: C3 | D3*2^")
    song, notes = read_song(path, fermata=1), read_notes(path)
    np.testing.assert_allclose(song.accompaniment.rows, notes.select(notes.pitch < 60).rows)
    sung = [each[:3] for each in song.lines[0].notes]
    np.testing.assert_allclose(sung, notes.select(notes.pitch > 60).rows[:, :3])


@pytest.mark.parametrize(
    ("music", "levels_db"),
    [
        ("C4=a C4=b", [0, 0, 0, 0]),
        ("pp C4=a ff C4=b", [-8.3, -8.3, 5.7, 5.7]),
        ("fp C4=a C4=b", [-5.5] * 4),
        ("p < C4=a C4=b ! f C4=c", [-5.5, -1.3, -1.3, 2.8, 2.8, 2.8]),
        ("p cresc. C4*4=a C4*4=b f C4=c", [-5.5, -1.3, -1.3, 2.8, 2.8, 2.8]),
        ("< C4=a ! > C4=b ! C4=c", [0, 2.8, 2.8, 0, 0, 0]),
        ("< C4=a ! p C4=b", [0, 2.8, -5.5, -5.5]),
        ("< C4=a ! < C4=b ! < C4=c !", [0, 2.8, 2.8, 4.3, 4.3, 4.3]),
        ("cresc. < C4=a ! C4=b", [0, 2.8, 2.8, 2.8]),
        ("< C4=a ! :|", [0, 2.8, 0, 2.8]),
    ],
)
def test_dynamics_and_hairpins(solo, music, levels_db):
    levels = [level for each in solo(music).notes for level in each.levels_db]
    assert levels == pytest.approx(levels_db, abs=0.06)


def test_a_pianos_fp_is_struck_loud_and_goes_on_soft(tmp_path):
    song = sing(tmp_path, "Voice: C4*2=a", "Piano: fp C3 D3")
    assert song.accompaniment.velocity.tolist() == [96, 49]


def test_the_pianos_dynamics_are_not_the_singers(tmp_path):
    song = sing(tmp_path, "Voice: C4=a", "Piano: ff C3")
    assert song.lines[0].notes[0].levels_db == (0, 0)


@pytest.mark.parametrize("alternative", ["G4+E4=e", "G4=e & C5s", "G4=e & C5=e", "G4=e && C5=e"])
def test_a_soloists_alternative_notes_are_no_duet(tmp_path, alternative):
    song = sing(tmp_path, f"Voice: C4=a | D4=b | E4=c | F4=d | {alternative}")
    assert pitches(song) == {"Voice": [60, 62, 64, 65, 67]}
    assert remarks(song) == [("5", "alternative notes are not sung")]
    assert not len(song.accompaniment)


def test_an_ossia_in_a_part_of_its_own_is_not_sung(tmp_path):
    song = sing(tmp_path, "Ossia: r | C5=b", "Voice: C4=a | D4=b")
    assert pitches(song) == {"Voice": [60, 62]}
    assert remarks(song) == [("2", "alternative notes are not sung")]


def test_ignored_markings_are_listed_once_by_bar(tmp_path):
    voice = "Voice: C4 | C4t=a C4t=b | rit. C4x=c | rit. @60 C4=d D.C. :|"
    assert set(listed := remarks(sing(tmp_path, voice, "Piano: C3t | r | rit. C3"))) == {
        ("1", "notes with no words are not sung"),
        ("2", "the trill is ignored"),
        ("3", "spoken notes are sung"),
        ("3", "'rit.' is ignored: it sets no tempo"),
        ("4", "'D.C.' is ignored: it is text, not a jump"),
    }
    assert len(listed) == 5


@pytest.mark.parametrize(
    ("music", "options", "cause"),
    [
        ("C4", {}, "has no words to sing"),
        ("C4=a/b", {"verse": 3}, "has no verse '3'; its verses are 1, 2$"),
        (
            "C4=a",
            {"parts": ["Alto"]},
            r"no part 'Alto'; its parts are 1 Voice; 2 Harp \(no words\)",
        ),
        ("C4=a", {"parts": ["2"]}, "has no words in part '2'"),
        ("C4=a", {"tempo": 0}, "the tempo must be from 5 to 1000"),
        ("C4=a", {"tempo": float("nan")}, "the tempo must be"),
        ("C4=a", {"fermata": 0.5}, "a fermata must last 1 to 10 times"),
        ("C4*50000=a", {}, "longer than the limit of 6 hours"),
        ("C4=" + "a" * 201, {}, "longer than the limit of 200 characters"),
        ("B9=a", {}, "bar 1 has a pitch outside"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, music, options, cause):
    with pytest.raises(UnisynthError, match=f"song.musicxml: .*{cause}"):
        sing(tmp_path, f"Voice: {music}", "Harp: C3", **options)


def test_repeats_count_towards_the_limit(tmp_path):
    path = write_score(tmp_path, "Voice: " + "C4=a " * 50 + ":|3")
    path.write_text(path.read_text().replace('times="3"', 'times="3000"'))
    with pytest.raises(UnisynthError, match="limit of 100,000 notes"):
        read_song(path)


def test_published_scores(corpora):
    def text(name, **options):
        (line,) = read_song(next(corpora.glob(f"scores/{name}*.mxl")), **options).lines
        return words(line)

    assert "Love will hover round the flowers when they first awaken;" in text("elgar")
    assert "Liebe schützt die zarten Keime, Wenn" in text("elgar", verse=2)
    assert text("joplin").count("Must I plead must I kneel") == 3
    assert text("arne").endswith("so sharp, As friends remember’d not, As friends remember’d not.")  # noqa: RUF001
