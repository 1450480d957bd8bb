"""The syllables in a MIDI file's lyric events, or in a karaoke file's text events."""

import collections
import re
from collections.abc import Sequence

from unisynth_jax.scores.midi import Event
from unisynth_jax.scores.vocal.drafts import Tone, check_count
from unisynth_jax.scores.vocal.encodings import encoding_of
from unisynth_jax.scores.vocal.syllables import split_lyric

# Tags such as {@LATIN}, a duet's {M} and {F}, and a hyphen that trails a finished word.
_UNSUNG = re.compile(r"\{[^{}]*\}|(?<=\S )-$")
# Karaoke begins lines and pages with these.
_BREAKS = re.compile(r"\\[rn](?![^\W\d])|[/\\<>^\r\n\0]")
# With spaces at this share of its syllables' edges, a track's spaces tell where its words end.
_SPACED_SHARE = 0.2


def decoded(texts: Sequence[str]) -> list[str]:
    """Mido reads every byte as Latin-1."""
    raw = [text.encode("latin-1") for text in texts]
    encoding = encoding_of(b"\n".join(raw))
    return [each.decode(encoding, "replace") for each in raw]


def _words(times_s: Sequence[float], written: Sequence[str]) -> list[Tone]:
    plain = [_UNSUNG.sub("", text) for text in decoded(written)]
    spaces = sum(text.startswith((" ", "/", "\\")) or text.endswith(" ") for text in plain)
    is_spaced = spaces >= _SPACED_SHARE * len(plain)
    words = list[Tone]()
    for now_s, text in zip(times_s, (_BREAKS.sub(" ", each) for each in plain), strict=True):
        syllables = split_lyric(text, ends_word=not is_spaced or text[-1:].isspace())
        ends_last = text[:1].isspace() if syllables else any(map(str.isspace, text))
        if words and is_spaced and ends_last and not text.lstrip().startswith("-"):
            *others, last = words[-1].syllables
            words[-1] = words[-1]._replace(syllables=(*others, last._replace(ends_word=True)))
        if syllables and words and words[-1].onset_s == now_s:
            # A second verse, which some editors write at the same moment.
            continue
        if syllables:
            words.append(Tone(now_s, now_s, (), syllables))
    return words


def words_by_track(events: Sequence[Event], *, is_karaoke: bool) -> dict[int, list[Tone]]:
    """Each is a tone with no pitch or length."""
    found = {kind: collections.defaultdict[int, list](list) for kind in ("lyrics", "text")}
    for now_s, _, track, _, message in events:
        if message.type in found:
            is_karaoke |= message.text.startswith(("@K", "@T"))
            if not message.text.startswith(("@", "%")):
                found[message.type][track].append((now_s, message.text))
    lyrics, texts = (sum(map(len, each.values())) for each in found.values())
    tracks = dict(found["lyrics"])
    if is_karaoke and texts > 2 * lyrics:
        # Other tracks' texts are credits and the names of instruments.
        tracks = dict([max(found["text"].items(), key=lambda each: len(each[1]))])
    check_count(sum(map(len, tracks.values())))
    words = {track: _words(*zip(*own, strict=True)) for track, own in tracks.items()}
    return {track: own for track, own in words.items() if own}
