"""Songs from MIDI, UST and CSD files."""

import mido
import pytest
from vocal_notation import pitches, remarks, rows, words

from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.song_reading import read_song

TUNE = [(1, 2, 60), (2, 3, 62), (3, 4, 64), (4, 6, 65)]
TABLE = (
    "start,end,pitch,syllable\n0.5,1,60,t_w_i_ng\n1,1.5,62,k_eo_l\n2,2.5,64,h_ai\n2.51,3,65,ai\n"
)
TABLE_ROWS = [
    (0.5, 1, 60, "[t w ih ng]"), (1, 1.5, 62, "[k ah l]"),
    (2, 2.5, 64, "[hh ay]"), (2.51, 3, 65, ""),
]  # fmt: skip


def track(notes=(), texts=(), *, name="", kind="lyrics", channel=0, more=()):
    """Times are in beats."""
    timed = [(0, mido.MetaMessage("track_name", name=name)), *more]
    timed += [(end, mido.Message("note_off", note=key, channel=channel)) for _, end, key in notes]
    timed += [(beat, mido.MetaMessage(kind, text=text)) for beat, text in texts]
    timed += [(at, mido.Message("note_on", note=key, channel=channel)) for at, _, key in notes]
    messages, last = mido.MidiTrack(), 0
    for beat, message in sorted(timed, key=lambda each: each[0]):
        messages.append(message.copy(time=round(480 * beat) - last))
        last = round(480 * beat)
    return messages


def write(path, *tracks, charset="latin1"):
    path.parent.mkdir(exist_ok=True)
    mido.MidiFile(tracks=list(tracks), charset=charset).save(path)
    return path


@pytest.mark.parametrize(
    "texts",
    [
        ["Hap-", "py", "", "day"],
        ["Hap", "py ", "-", "day\r"],
        ["\\Hap", "py", "", " day"],
        ["{@LATIN}Hap-", "py ", "_", "day "],
        ["Hap", "py", "", "/day"],
        ["{M}Hap-", "py -", "-", "day -"],
    ],
)
def test_midi_hyphens_and_spaces(tmp_path, texts):
    song = read_song(write(tmp_path / "a.mid", track(TUNE, enumerate(texts, 1))))
    assert rows(song.lines[0]) == [
        (0.5, 1, 60, "Hap-"), (1, 1.5, 62, "py"), (1.5, 2, 64, ""), (2, 3, 65, "day"),
    ]  # fmt: skip
    assert [each.bar for each in song.lines[0].notes] == ["1", "1", "1", "2"]
    assert (song.seconds, len(song.accompaniment)) == (3, 0)


@pytest.mark.parametrize(
    ("charset", "text"), [("utf-8", "schön"), ("cp1252", "schön"), ("cp932", "さ"), ("utf-8", "さ")]
)
def test_midi_text_encodings(tmp_path, charset, text):
    path = write(tmp_path / "a.mid", track(TUNE, [(1, text)]), charset=charset)
    assert words(read_song(path).lines[0]) == text


def test_karaoke_words_find_their_melody_and_leave_its_introduction_to_the_band(tmp_path):
    texts = [(0, "@KMIDI KARAOKE FILE"), (0, "@TTitle"), (0.9, "\\Hap"), (1.9, "py"), (3.9, " day")]
    chords = [(beat, beat + 1, key) for beat in range(6) for key in (48, 52)]
    tracks = [
        track(texts=texts, kind="text"),
        track(chords, name="Bass", channel=1),
        track([(0, 1, 72), *TUNE], name="Flute"),
    ]
    song = read_song(write(tmp_path / "a.kar", *tracks), tempo=60)
    assert rows(song.lines[0]) == [
        (1, 2, 60, "Hap-"),
        (2, 3, 62, "py"),
        (3, 4, 64, ""),
        (4, 6, 65, "day"),
    ]
    assert [line.name for line in song.lines] == ["Flute"]
    assert sorted(song.accompaniment.pitch) == [48] * 6 + [52] * 6 + [72]
    assert song.accompaniment.seconds == song.seconds == 6


def test_the_labels_in_a_karaoke_file_are_not_sung(tmp_path):
    tracks = [
        track(texts=enumerate(["@TTitle", "Hap", "py", " new", " day"]), kind="text"),
        track([(0, 6, 36)], [(0, "Electric Bass")], kind="text", channel=1),
        track(TUNE, [(0, "Clean Guitar")], kind="text"),
    ]
    (line,) = read_song(write(tmp_path / "A.KAR", *tracks)).lines
    assert words(line) == "Happy new day"


def test_of_tracks_of_words_the_first_verse_is_sung_and_not_the_title(tmp_path):
    texts = (["title"], "abc", "defg", "hijk")
    tracks = [track(TUNE), *(track(texts=enumerate(each, 1)) for each in texts)]
    assert words(read_song(write(tmp_path / "a.mid", *tracks)).lines[0]) == "a b c"


def test_a_closed_score_in_midi_has_four_lines(tmp_path):
    women = track([(0, 1, 72), (0, 1, 67)], [(0, "sing")], name="Women")
    men = track([(0, 1, 60), (0, 1, 48)], name="Men", channel=1)
    song = read_song(write(tmp_path / "a.mid", women, men))
    assert pitches(song) == {"Soprano": [72], "Alto": [67], "Tenor": [60], "Bass": [48]}


def test_a_midi_choir_divides_and_shares_its_words(tmp_path):
    pedal = [(0, mido.Message("control_change", control=64, value=127))]
    tracks = [
        track([(0, 1.1, 72), (1, 2, 74)], [(0, "sing"), (1, "we")], name="Soprano", more=pedal),
        track([(0, 1, 55), (1, 2, 53), (0, 2, 48)], name="Bass", channel=1),
        track([(0, 2, 36)], name="Piano", channel=2),
    ]
    song = read_song(write(tmp_path / "a.mid", *tracks))
    assert pitches(song) == {"Soprano": [72, 74], "Bass 1": [55, 53], "Bass 2": [48, 48]}
    assert set(map(words, song.lines)) == {"sing we"}
    assert song.accompaniment.pitch.tolist() == [36]


@pytest.mark.parametrize(
    ("texts", "options", "cause"),
    [
        ([], {}, "has no words to sing"),
        ([(1, "a whole line of words")], {}, "its lyrics are whole lines"),
        ([(1, "la")], {"verse": 2}, "has no verse '2'"),
    ],
)
def test_midi_that_cannot_be_sung(tmp_path, texts, options, cause):
    with pytest.raises(UnisynthError, match=f"a.mid: {cause}"):
        read_song(write(tmp_path / "a.mid", track(TUNE, texts)), **options)


def ust(folder, *notes, encoding="cp932", version="", **options):
    text = f"[#VERSION]\nUST Version1.2\n{version}[#SETTING]\nTempo=60.00\nProjectName=歌\n"
    for number, (lyric, pitch, *more) in enumerate(notes):
        fields = ["Length=480", f"Lyric={lyric}", f"NoteNum={pitch}", "PreUtterance=", *more]
        text += f"[#{number:04}]\n" + "\n".join(fields) + "\n"
    (folder / "a.ust").write_text(text + "[#TRACKEND]\n", encoding=encoding, newline="\r\n")
    return read_song(folder / "a.ust", **options)


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-8", "version": "Charset=UTF-8\n"}])
def test_ust_rests_aliases_melismas_and_tempo(tmp_path, saved):
    notes = [
        ("R", 60),
        ("- さ", 60),
        ("a k", 61),
        ("a くC4", 62, "Tempo=120"),
        ("+", 64),
        ("-", 65),
    ]
    song = ust(tmp_path, *notes, ("u R", 65), ("息", 60), ("ら↑", 67, "Intensity=50"), **saved)
    assert rows(song.lines[0]) == [
        (1, 3, 60, "さ"), (3, 3.5, 62, "く"), (3.5, 4, 64, ""), (4, 4.5, 65, ""),
        (5.5, 6, 67, "ら"),
    ]  # fmt: skip
    assert [each.levels_db[0] for each in song.lines[0].notes] == [0, 0, 0, 0, -6.02]
    assert (song.seconds, song.lines[0].notes[-1].bar) == (6, "3")


def test_ust_with_a_tempo_phones_and_bends(tmp_path):
    song = ust(tmp_path, ("read[r eh d]", 60), ("it", 62, "Tempo=30", "VBR=65,180"), tempo=120)
    assert rows(song.lines[0]) == [(0, 0.5, 60, "[r eh d]"), (0.5, 1.5, 62, "it")]
    assert remarks(song) == [("1", "pitch bends and vibrato are ignored, from here on")]


def test_ust_2_counts_from_note_to_note(tmp_path):
    notes = [("あ", 60, "Delta=480", "Duration=240"), ("い", 62, "Delta=960", "Duration=480")]
    assert rows(ust(tmp_path, *notes).lines[0]) == [(1, 1.5, 60, "あ"), (3, 4, 62, "い")]


@pytest.mark.parametrize(
    ("notes", "cause"),
    [
        ([("あ", "C4")], r"\[#0000\] has NoteNum=C4, where a number is needed"),
        ([("あ", 60, "Tempo=0")], "has a tempo of 0"),
        ([("R", 60)], "has no words to sing"),
        ([], "not a UST file with notes"),
    ],
)
def test_ust_that_cannot_be_sung(tmp_path, notes, cause):
    with pytest.raises(UnisynthError, match=f"a.ust: .*{cause}"):
        ust(tmp_path, *notes)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeffMy song\r\n\r\n" + TABLE.upper().replace("\n", "\r\n") + ",,,\r\n",
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t"),
    ],
)
def test_a_csd_table_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert rows(read_song(tmp_path / "a.csv").lines[0]) == TABLE_ROWS


def test_any_file_of_the_csd_layout_gives_its_song(tmp_path):
    notes = [(2 * start, 2 * end, pitch) for start, end, pitch, _ in TABLE_ROWS]
    paths = [write(tmp_path / "mid/en001a.mid", track(notes))]
    texts = {"txt": "t_w_i_ng k_eo_l\nh_ai ai", "lyric": "twinkle high"}
    for folder, text in texts.items():
        (tmp_path / folder).mkdir()
        paths.append(tmp_path / folder / "en001a.txt")
        paths[-1].write_text(text)
    assert [rows(read_song(path).lines[0]) for path in paths] == [TABLE_ROWS] * 3
    assert read_song(paths[0], tempo=60).seconds == 6
    paths[1].write_text("h_ai")
    with pytest.raises(UnisynthError, match=r"has 1 syllables, but en001a\.mid has 4 notes"):
        read_song(paths[0])
    (tmp_path / "csv").mkdir()
    (tmp_path / "csv/en001a.csv").write_text(TABLE)
    assert rows(read_song(paths[0]).lines[0]) == TABLE_ROWS


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a,b\n1,2\n", {}, "has no header with the columns start, end, pitch, syllable"),
        (TABLE + "3,4,60,kk_eu\n", {}, "line 6: 'kk' is not one of CSD's English phones"),
        (TABLE + "3,nan,60,a\n", {}, "line 6: the end is 'nan'"),
        (TABLE + "4,3,60,a\n", {}, "line 6: the note ends before it starts"),
        (TABLE + "3,4\n", {}, "line 6: has 2 values for 4 columns"),
        (TABLE, {"tempo": 90}, "has no tempo to change"),
    ],
)
def test_a_csd_table_that_cannot_be_sung(tmp_path, text, options, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UnisynthError, match=f"a.csv: {cause}"):
        read_song(tmp_path / "a.csv", **options)
