"""Vocal scores in few words. At the usual tempo, a quarter note lasts half a second."""

import re
from xml.sax.saxutils import escape

from notation import direction, note, score

from unisynth_jax.scores.song_reading import read_song
from unisynth_jax.scores.vocal.syllables import text_of

SIGNS = {
    "|:": '<barline location="left"><repeat direction="forward"/></barline>',
    ":|": '<barline><repeat direction="backward"/></barline>',
    ":|3": '<barline><repeat direction="backward" times="3"/></barline>',
    "[1": '<barline location="left"><ending number="1" type="start"/></barline>',
    "[2": '<barline location="left"><ending number="2" type="start"/></barline>',
    "]": '<barline><ending number="2" type="discontinue"/></barline>',
    "<": direction('<wedge type="crescendo"/>'),
    ">": direction('<wedge type="diminuendo"/>'),
    "!": direction('<wedge type="stop"/>'),
    "fp": direction("<dynamics><fp/></dynamics>", dynamics="106.67"),
    "segno": direction("<segno/>", segno="segno"),
    "tocoda": direction("<words>To Coda</words>", tocoda="coda"),
    "dalsegno": direction("<words>D.S. al Coda</words>", dalsegno="segno"),
    "coda": direction("<coda/>", coda="codab"),
    "fine": direction(fine="yes"),
    "dacapo": direction("<words>D.C.</words>", dacapo="yes"),
    **{each: direction(f"<dynamics><{each}/></dynamics>") for each in ("pp", "p", "mf", "f", "ff")},
    **{each: direction(f"<words>{each}</words>") for each in ("rit.", "cresc.", "D.C.")},
}
MARKS = {
    "~": '<tie type="stop"/>',
    "^": "<notations><fermata/></notations>",
    "'": "<notations><articulations><staccato/></articulations></notations>",
    ",": "<notations><articulations><breath-mark/></articulations></notations>",
    "t": "<notations><ornaments><trill-mark/><wavy-line/></ornaments></notations>",
    ")": '<notations><slur type="stop"/></notations>',
    "s": '<type size="cue">quarter</type>',
    "x": "<notehead>x</notehead>",
}
_NOTE = re.compile(r"((?:[A-G][#b]?\d\+?)+|r)(?:\*([\d.]+))?([^=]*)(?:=(.*))?")


def lyric(text, number=1):
    """A closing `-` goes on with the word, and a closing `_` is an extender."""
    kind, extend = "begin" if text.endswith("-") else "single", "<extend/>" * text.endswith("_")
    inside = f"<syllabic>{kind}</syllabic><text>{escape(text.rstrip('-_'))}</text>{extend}"
    return f'<lyric number="{number}">{inside}</lyric>' if text else ""


def bar(text):
    """Such as `p C4*2^=first/second E4+G4 & C4*3`: quarters, marks, verses, a chord, a voice.

    `&&` begins the second staff, and `@60` is a tempo.
    """
    written, voice, staff, elapsed = "", 1, 1, 0.0
    for token in text.split():
        if token in SIGNS:
            written += SIGNS[token]
        elif token.startswith("@"):
            written += direction(tempo=token[1:])
        elif token.startswith("&"):
            written += f"<backup><duration>{6 * elapsed:g}</duration></backup>"
            voice, staff, elapsed = (5, 2, 0) if token == "&&" else (voice + 1, staff, 0)
        else:
            names, length, marks, words = _NOTE.fullmatch(token).groups()
            quarters = float(length or 1)
            more = f"<voice>{voice}</voice><staff>{staff}</staff>"
            more += "".join(MARKS[mark] for mark in marks)
            lyrics = "".join(lyric(each, n) for n, each in enumerate((words or "").split("/"), 1))
            first, *others = names.split("+")
            if first == "r":
                written += f"<note><rest/><duration>{6 * quarters:g}</duration>{more}</note>"
            else:
                written += note(first, quarters, more + lyrics)
            written += "".join(note(each, quarters, more, "<chord/>") for each in others)
            elapsed += quarters
    return written


def write_score(folder, *parts):
    """Each part is its name, a colon, and bars with ` | ` between them."""
    names, music = zip(*(part.split(": ", 1) for part in parts), strict=True)
    listed = [f"<part-name>{name}</part-name>" for name in names]
    text = score(*([*map(bar, each.split(" | "))] for each in music), listed=listed)
    (path := folder / "song.musicxml").write_text(text, encoding="utf-8")
    return path


def sing(folder, *written, **options):
    return read_song(write_score(folder, *written), **options)


def words(line):
    return text_of(syllable for each in line.notes for syllable in each.syllables)


def rows(line):
    """Each note's times, its pitch, and its syllables with a hyphen where the word goes on."""
    return [
        (
            round(each.onset_s, 3),
            round(each.offset_s, 3),
            each.pitch,
            " ".join(text + "-" * (not ends_word) for text, ends_word in each.syllables),
        )
        for each in line.notes
    ]


def pitches(song):
    return {line.name: [each.pitch for each in line.notes] for line in song.lines}


def remarks(song):
    return [(each.bar, each.text) for each in song.remarks if "no tempo is" not in each.text]
