"""The sung lines of the score that lies beside a clip."""

from etils import epath

from unisynth_jax.data.layouts import Clip
from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.reading import read_notes
from unisynth_jax.scores.song_reading import read_song
from unisynth_jax.scores.songs import Line, SungNote
from unisynth_jax.store.locations import readable

_LEGATO_OVERLAP_S = 0.1


def _wordless_line(path: epath.Path) -> Line | None:
    """A melody alone, as MIDI files often hold one."""
    try:
        with readable(path) as file:
            notes = read_notes(file)
    except UnisynthError:
        return None
    if notes.is_drum.any() or (notes.offset_s[:-1] > notes.onset_s[1:] + _LEGATO_OVERLAP_S).any():
        return None
    rows = zip(notes.onset_s.tolist(), notes.offset_s.tolist(), notes.pitch.tolist(), strict=True)
    return Line("", tuple(SungNote(*row) for row in rows))


def read_lines(root: epath.Path, clip: Clip, *, wordless: bool = False) -> tuple[str, list[Line]]:
    """The path and lines of the first of its songs with words; else, if `wordless`, a melody."""
    errors = []
    for path in clip.songs:
        try:
            with readable(root / path) as file:
                return path, list(read_song(file).lines)
        except UnisynthError as error:
            errors.append(error)
    for path in clip.songs if wordless else ():
        if line := _wordless_line(root / path):
            return path, [line]
    raise errors[0]
