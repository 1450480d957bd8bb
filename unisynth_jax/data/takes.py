"""Takes: about 20 s of one performer, joined from short clips or cut from a long one at pauses."""

import dataclasses
import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from etils import epath
from jaxtyping import Float, Int
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.channels import at_mel_rate, plan_channels
from unisynth_jax.audio.passages import find_passages
from unisynth_jax.audio.phrases import Phrases
from unisynth_jax.audio.reading import Recording, read_recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.data.label_files import phone_labels
from unisynth_jax.data.labelling import Labels, Transcribe, label
from unisynth_jax.data.layouts import Clip
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.aligned import Aligned
from unisynth_jax.scores import phones
from unisynth_jax.scores.roll import notes_behind
from unisynth_jax.store.locations import readable

Complain = Callable[[UnisynthError], None]
# From a clip's path and its mix to the vocal alone, as mono at the mel's rate.
Isolate = Callable[[str, Recording], Spool]
# From a clip, its phrases and its length to their labels, and their content if that was measured.
Align = Callable[[Clip, Phrases, int, Complain], tuple[Aligned, np.ndarray | None]]

_USUAL_FRAMES = mels.frames_in(20)
_LONGEST_PIECE_FRAMES = mels.frames_in(30)
_SHORTEST_PIECE_FRAMES = mels.frames_in(10)
_PAUSE_FRAMES = mels.frames_in(0.4)


class Excerpt(NamedTuple):
    """The next `frames` of a take are this `share` of a clip. `text` is the whole clip's."""

    path: str
    text: str
    technique: str
    frames: int
    share: float


@dataclasses.dataclass(frozen=True)
class Take:
    """Mono audio at the mel's rate and the standard level, without its long pauses.

    For each frame, `places` has its number in its clip, and `phones` its phone class.
    Music comes from one clip, and has that clip's `labels`. A mix may have its `vocal` beside it,
    on the same timeline. An `aligned` take may have the `content` that the aligner heard.
    """

    excerpts: tuple[Excerpt, ...]
    audio: Float[np.ndarray, " samples"]
    places: Int[np.ndarray, " frames"]
    phones: Int[np.ndarray, " frames"]
    vocal: Float[np.ndarray, " samples"] | None = None
    labels: Labels | None = None
    aligned: Aligned | None = None
    content: Float[np.ndarray, "frames content"] | None = None

    def __len__(self) -> int:
        return len(self.places)

    @property
    def name(self) -> str:
        return f"{self.excerpts[0].path}@{self.places[0]}"

    @classmethod
    def join(cls, takes: Sequence[Self]) -> Self:
        parts = ((take.excerpts, take.audio, take.places, take.phones) for take in takes)
        excerpts, audio, places, labels = zip(*parts, strict=True)
        joined = np.concatenate
        aligned = [take.aligned for take in takes if take.aligned]
        content = [take.content for take in takes if take.content is not None]
        return cls(
            sum(excerpts, ()),
            joined(audio),
            joined(places),
            joined(labels),
            aligned=Aligned.join(aligned) if aligned else None,
            content=joined(content) if len(content) == len(takes) else None,
        )


def cuts_at_pauses(levels_db: Float[np.ndarray, " frames"]) -> list[int]:
    """The bounds of pieces of 10 to 30 s, each cut in the middle of the quietest stretch."""
    loudness = ndimage.uniform_filter1d(levels_db, _PAUSE_FRAMES)
    cuts = [0]
    while len(levels_db) - cuts[-1] > _LONGEST_PIECE_FRAMES:
        first = cuts[-1] + _SHORTEST_PIECE_FRAMES
        last = min(cuts[-1] + _LONGEST_PIECE_FRAMES, len(levels_db) - _SHORTEST_PIECE_FRAMES)
        cuts.append(first + int(loudness[first:last].argmin()))
    return [*cuts, len(levels_db)]


def _pieces(
    root: epath.Path,
    clip: Clip,
    complain: Complain,
    *,
    transcribe: Transcribe | None = None,
    isolate: Isolate | None = None,
    align: Align | None = None,
) -> Iterator[Take]:
    """With `transcribe`, the clip is music."""
    try:
        with readable(root / clip.path) as file:
            recording = read_recording(file)
    except UnisynthError as error:
        if not str(error).startswith(str(root / clip.path)):
            raise  # Not the file's fault: a full temporary folder, for one.
        return complain(error)
    (track,) = plan_channels(recording, "mix")
    audio = at_mel_rate(recording, track)
    phrases = find_passages(audio) if transcribe else Phrases.find(audio)
    frames = mels.frame_count(len(audio))
    if phrases.is_silent:
        return complain(UnisynthError(f"{root / clip.path}: is silent"))
    try:
        stem = isolate(clip.path, recording) if isolate else None
    except UnisynthError as error:
        if str(error).startswith(f"{tempfile.gettempdir()}: "):
            raise
        return complain(error)
    vocal = None if stem is None else phrases.alike(stem)
    scored = label(root, clip, audio, stem, complain, transcribe) if transcribe else None
    labels = np.full(frames, phones.UNLABELLED, np.int8)
    aligned, content = align(clip, phrases, frames, complain) if align else (None, None)
    try:
        if clip.alignment and not align:
            labels = phone_labels(root / clip.alignment, frames)
    except UnisynthError as error:
        complain(error)
    # Margins may reach past the ends of the recording, where they hold nothing to learn.
    first, last = np.searchsorted(phrases.places, [0, frames])
    cuts = first + np.array(cuts_at_pauses(phrases.levels_db[first:last]))
    for start, stop in itertools.pairwise(cuts.tolist()):
        share = (stop - start) / int(last - first)
        places = phrases.places[start:stop].astype(np.int32)
        span = start * mels.HOP_SAMPLES, stop * mels.HOP_SAMPLES
        own = aligned.at(np.arange(start, stop)) if aligned else None
        yield Take(
            (Excerpt(clip.path, clip.text, clip.technique, stop - start, share),),
            phrases.audio.read(*span),
            places,
            own.phones if own else labels[places],
            None if vocal is None else vocal.read(*span),
            scored and scored._replace(notes=notes_behind(scored.notes, places[0], places[-1])),
            own,
            None if content is None else content[start:stop],
        )


def read_music_takes(
    root: epath.Path,
    clips: Iterable[Clip],
    complain: Complain,
    transcribe: Transcribe,
    isolate: Isolate | None = None,
) -> Iterator[Take]:
    """Clips are not joined, since each has its own notes and its own sound."""
    for clip in clips:
        yield from _pieces(root, clip, complain, transcribe=transcribe, isolate=isolate)


def read_takes(
    root: epath.Path, clips: Iterable[Clip], complain: Complain, align: Align | None = None
) -> Iterator[Take]:
    """One performer's clips, in flat memory. A file that cannot be used goes to `complain`."""
    full: list[Take] = []
    growing: list[Take] = []
    pieces = (_pieces(root, clip, complain, align=align) for clip in clips)
    for piece in itertools.chain.from_iterable(pieces):
        growing.append(piece)
        frames = sum(map(len, growing))
        # A full take waits for the next, so that it can absorb a short remainder.
        if full and frames >= _SHORTEST_PIECE_FRAMES:
            yield Take.join(full)
            full = []
        if frames >= _USUAL_FRAMES:
            full, growing = growing, []
    if full or growing:
        yield Take.join(full + growing)
