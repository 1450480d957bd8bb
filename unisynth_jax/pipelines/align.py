"""`unisynth align`: when each phone of a text or a score was spoken or sung, as a TextGrid."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.channels import at_mel_rate, plan_channels
from unisynth_jax.audio.phrases import Phrases
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.aligned import Segment
from unisynth_jax.features.melody_fit import best_line
from unisynth_jax.features.note_alignment import align_line
from unisynth_jax.features.word_alignment import align_text
from unisynth_jax.pipelines.batch import PathLike, check_output
from unisynth_jax.pipelines.systems import check_aligns, load_system
from unisynth_jax.scores import phones
from unisynth_jax.scores.pronouncing import parse_language
from unisynth_jax.scores.song_reading import read_song
from unisynth_jax.scores.tokens import SILENCE, VOWELS
from unisynth_jax.store.tiers import write_tiers


class Interval(NamedTuple):
    start_s: float
    end_s: float
    label: str


def _tier(
    spoken: Sequence[tuple[float, float, Segment]], label: Callable[[Segment], str]
) -> list[Interval]:
    """A phone with no label of its own lengthens the interval that it touches."""
    intervals: list[Interval] = []
    for start_s, end_s, segment in spoken:
        if text := label(segment):
            intervals.append(Interval(start_s, end_s, text))
        elif intervals and intervals[-1].end_s == start_s:
            intervals[-1] = intervals[-1]._replace(end_s=end_s)
    return intervals


def _arpabet(segment: Segment) -> str:
    stress = "1" if segment.marks & phones.STRESSED else "0"
    return phones.PHONES[segment.phone] + stress * (segment.phone in VOWELS)


def align(
    source: PathLike,
    output: PathLike,
    *,
    text: str | None = None,
    score: PathLike | None = None,
    language: str | None = None,
    model: PathLike | None = None,
    overwrite: bool = False,
) -> dict[str, list[Interval]]:
    """Times the words of one recording, and gives the tiers that it wrote, without their pauses.

    Args:
        source: Speech, or singing with no accompaniment.
        output: A `.TextGrid`, with `words` and `phones`; for a score, `syllables` in place of
            `words`, and `notes`.
        text: What is said in it.
        score: In place of `text`, what is sung. Of several lines, the one that fits is taken.
        language: That of the words; by default kana is Japanese, and all else English.
        model: A saved model whose PPG is used; the starter by default.
        overwrite: Whether an existing output may be replaced. An input never may.

    Raises:
        UnisynthError: For bad input, and if the words or the notes are not those of the recording.
    """
    if (text is None) == (score is None):
        raise UnisynthError("text: give either it or a score")
    if Path(output).suffix.lower() != ".textgrid":
        raise UnisynthError(f"{output}: must end in .TextGrid")
    check_output(output, overwrite=overwrite, inputs=[source, *filter(None, [score])])
    language = language and parse_language(language)
    lines = () if score is None else read_song(score).lines
    recording = read_recording(Path(source))
    audio = at_mel_rate(recording, *plan_channels(recording, "mix"))
    if (phrases := Phrases.find(audio)).is_silent:
        raise UnisynthError(f"{source}: is silent")
    system = load_system(model)
    check_aligns(system)
    content = system.content_extractor.extract(phrases.audio, phrases.active)
    ppg = np.concatenate([system.posteriors(block) for block in content if len(block)])
    try:
        if text is None:
            line, fit = best_line(system.track_pitch(phrases.audio).f0_hz, lines)
            segments = align_line(ppg, line, fit, language)
        else:
            segments = align_text(ppg, text, language)
    except UnisynthError as error:
        raise UnisynthError(f"{source}: cannot be aligned: {error}") from error

    seconds = len(audio) / mels.RATE_HZ
    edges_s = np.clip([*phrases.places, phrases.places[-1] + 1], 0, None) / mels.FRAME_RATE_HZ
    edges_s = np.minimum(edges_s, seconds).round(4).tolist()
    timed = [(edges_s[each.start], edges_s[each.stop], each) for each in segments]
    spoken = [row for row in timed if row[2].phone != SILENCE and row[0] < row[1]]
    tiers = {
        "syllables" if lines else "words": _tier(spoken, lambda each: each.word),
        "phones": _tier(spoken, _arpabet),
    }
    if lines:
        tiers["notes"] = _tier(spoken, lambda s: str(s.pitch) * bool(s.marks & phones.NOTE_START))
    write_tiers(Path(output), tiers, round(seconds, 4))
    return tiers
