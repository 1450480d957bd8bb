"""MusicXML in few words, with a quarter note of 6 divisions."""

import zipfile

CONTAINER = '<container><rootfiles><rootfile full-path="song.xml"/></rootfiles></container>'
DOCTYPE = """<!DOCTYPE score-partwise PUBLIC "-//Recordare//DTD MusicXML 4.0 Partwise//EN"
 "partwise.dtd">"""


def note(name, quarters=1, more="", before=""):
    """`name` is such as C4, F#3 or Bb2. A grace note has 0 `quarters`."""
    alter = name.count("#") - name.count("b")
    pitch = f"<step>{name[0]}</step><alter>{alter}</alter><octave>{name[-1]}</octave>"
    grace, duration = (
        ("", f"<duration>{6 * quarters:g}</duration>") if quarters else ("<grace/>", "")
    )
    return f"<note>{grace}{before}<pitch>{pitch}</pitch>{duration}{more}</note>"


def direction(printed="<words/>", **played):
    sound = " ".join(f'{name}="{value}"' for name, value in played.items())
    return f"<direction><direction-type>{printed}</direction-type><sound {sound}/></direction>"


def score(*parts, listed=(), doctype=DOCTYPE):
    """Each part is a list of bars. `listed` has the contents of their `score-part`s."""
    names = "".join(f'<score-part id="P{i}">{each}</score-part>' for i, each in enumerate(listed))
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n{doctype}\n<score-partwise version="4.0">'
    text += f"<part-list>{names}</part-list>"
    for number, (first, *others) in enumerate(parts):
        bars = enumerate([f"<attributes><divisions>6</divisions></attributes>{first}", *others], 1)
        measures = "".join(f'<measure number="{i}">{bar}</measure>\n' for i, bar in bars)
        text += f'<part id="P{number}">{measures}</part>'
    return text + "</score-partwise>\n"


def write_mxl(path, text, *, method=zipfile.ZIP_DEFLATED, container=CONTAINER):
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("META-INF/container.xml", container)
        archive.writestr("song.xml", text)
    return path
