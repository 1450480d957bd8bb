import pytest
from etils import epath
from praatio import textgrid

from unisynth_jax.data.label_files import is_hts, read_hts, read_textgrid
from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.phones import NOTE_START, PHONES, STRESSED, WORD_START

MONO = (
    "0 5000000 pau\n5000000 7000000 ky\n7000000 10000000 o\n"
    "10000000 11000000 cl\n11000000 12000000 t\n"
)
WANTED = [
    ("sil", 0, 43),
    ("K", 43, 52),
    ("Y", 52, 60),
    ("AO", 60, 86),
    ("T", 86, 95),
    ("T", 95, 103),
]


def named(segments):
    return [(PHONES[s.phone] if s.phone >= 0 else None, s.start, s.stop) for s in segments]


def hts(content, language=None):
    return read_hts(epath.Path("a.lab"), content, language)


@pytest.mark.parametrize(
    "content",
    [
        MONO,
        "\n" + MONO.replace(" ", "\t").replace("\n", " \r\n\r\n"),
        "0 0.5 pau\n0.5 0.7 ky\n0.7 1.0 o\n1.0 1.1 cl\n1.1 1.2 t",
        MONO.replace("0 5000000 pau", "0 2000000 sil\n2000000 5e6 pau"),
    ],
)
def test_mono_labels(content):
    assert named(hts(content)) == WANTED


def test_full_context_labels_give_their_centre_phone_and_their_note():
    content = (
        "0 5000000 p@xx^xx-pau+s=a_xx/A:xx-xx+xx/E:xx]xx^0\n"
        "5000000 7000000 c@xx^pau-s+a=xx_xx/A:xx-xx+xx/E:Bb3]0^0\n"
        "7000000 8000000 v@pau^s-a+xx=xx_00/A:xx-xx+xx/E:Bb3]0^0[2]\n"
        "8000000 10000000 v@pau^s-a+xx=xx_00/A:xx-xx+xx/E:Bb3]0^0[3]\n"
    )
    assert named(segments := hts(content)) == [("sil", 0, 43), ("S", 43, 60), ("AA", 60, 86)]
    assert [(s.marks, s.pitch) for s in segments] == [(0, 0), (0, 58), (NOTE_START, 58)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MONO + "12000000 a", "a.lab: line 6 is not START END PHONE"),
        (MONO + "0 5000000 a", "a.lab: line 6 goes back in time"),
        ("0 5000000 ni3\n5000000 7000000 hao3", "its labels, such as 'ni3', are not English or"),
    ],
)
def test_bad_labels_are_refused(content, message):
    with pytest.raises(UnisynthError, match=message):
        hts(content)


def test_a_transcript_is_not_taken_for_labels():
    assert is_hts(MONO)
    assert not any(map(is_hts, ["IN 1806 SHE WROTE IT", "1 2 3", ""]))


@pytest.mark.parametrize("labels", [("DH", "AH0", "K", "AE1"), ("ð", "ə", "kʰ", "\u02c8æ")])
def test_a_textgrid_gives_words_and_stress(tmp_path, labels):
    edges, grid = [0.5, 0.7, 1, 1.1, 1.2, 1.5], textgrid.Textgrid()
    spoken = list(zip(edges, edges[1:], [*labels, "spn"], strict=False))
    grid.addTier(textgrid.IntervalTier("words", [(0.5, 1, "the"), (1, 1.2, "ca")], 0, 1.5))
    grid.addTier(textgrid.IntervalTier("phones", spoken, 0, 1.5))
    grid.save(str(tmp_path / "grid"), "long_textgrid", includeBlankSpaces=True)
    segments = read_textgrid(epath.Path(tmp_path / "grid"), None)
    assert [name for name, *_ in named(segments)] == ["sil", "DH", "AH", "K", "AE", None]
    assert [each.start for each in segments] == [0, 43, 60, 86, 95, 103]
    assert [each.marks for each in segments] == [0, WORD_START, 0, WORD_START, STRESSED, 0]
