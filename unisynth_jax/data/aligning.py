"""The phones and notes of a clip: from its labels, or else by aligning its words."""

import dataclasses
import functools

import numpy as np
from etils import epath
from jaxtyping import Float, Int

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.phrases import Phrases
from unisynth_jax.data import label_files
from unisynth_jax.data.clip_songs import read_lines
from unisynth_jax.data.layouts import Clip
from unisynth_jax.data.takes import Complain
from unisynth_jax.data.transcripts import Transcripts
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import alignment_cleanup as cleanup
from unisynth_jax.features.aligned import Aligned, Segment
from unisynth_jax.features.melody_fit import MelodyFit, best_line, fit_melody
from unisynth_jax.features.note_alignment import align_line, with_notes
from unisynth_jax.features.phone_graph import Ppg, missed_phones
from unisynth_jax.features.word_alignment import align_text
from unisynth_jax.models.system import System
from unisynth_jax.scores import phones
from unisynth_jax.scores.songs import Line, SungNote

_LABEL_LIMIT_MB = 64
# Labels that end further from the audio's end are cut short, of another take, or in another unit.
_MOST_MISFIT_FRAMES = mels.frames_in(1)


def _on_phrases(segments: list[Segment], places: Int[np.ndarray, " frames"]) -> list[Segment]:
    """From the recording's frames to those that are left of it."""
    edges = np.searchsorted(places, [*(each.start for each in segments), segments[-1].stop])
    edges[0] = 0
    return [
        each._replace(start=start, stop=stop)
        for each, start, stop in zip(segments, edges[:-1].tolist(), edges[1:].tolist(), strict=True)
    ]


@dataclasses.dataclass
class _Job:
    """One clip. Its audio is measured only if its labels leave something open."""

    root: epath.Path
    system: System
    language: str | None
    clip: Clip
    phrases: Phrases
    frames: int
    complain: Complain
    content: Float[np.ndarray, "frames content"] | None = None
    transcript: str = ""

    @functools.cached_property
    def _ppg(self) -> Ppg:
        blocks = self.system.content_extractor.extract(self.phrases.audio, self.phrases.active)
        self.content = np.concatenate(list(blocks))
        return self.system.posteriors(self.content)

    @functools.cached_property
    def _f0_hz(self) -> Float[np.ndarray, " frames"]:
        return self.system.track_pitch(self.phrases.audio).f0_hz

    def _read(self, path: str) -> list[Segment]:
        """Empty for a `.lab` that is a transcript."""
        if path == self.clip.alignment:
            return label_files.read_textgrid(self.root / path, self.language)
        files = Transcripts(self.root)
        content = files.lines_of(path, _LABEL_LIMIT_MB)
        if files.problems:
            raise UnisynthError(f"{self.root}/{files.problems[0]}")
        if label_files.is_hts(content):
            return label_files.read_hts(self.root / path, content, self.language)
        self.transcript = content.strip()
        return []

    def _check_end(self, path: str, stop: int) -> None:
        left_out = int((self.phrases.places[self.phrases.active] >= stop).sum())
        for frames, cause in ((stop - self.frames, "after"), (left_out, "of sound before")):
            if frames > _MOST_MISFIT_FRAMES:
                seconds = frames / mels.FRAME_RATE_HZ
                raise UnisynthError(
                    f"{self.root / path}: ends {seconds:.1f} s {cause} its audio does"
                )

    def _labels(self) -> list[Segment]:
        for path in filter(None, (self.clip.alignment, *self.clip.hts)):
            try:
                if not (segments := self._read(path)):
                    continue
                self._check_end(path, segments[-1].stop)
            except UnisynthError as error:
                self.complain(error)
                continue
            segments = self._with_own_notes(path, _on_phrases(segments, self.phrases.places))
            lost = [each.phone > 0 and not each.frames for each in segments]
            return [each for each in cleanup.lengthen_missed(segments, lost) if each.frames]
        return []

    def _with_own_notes(self, path: str, segments: list[Segment]) -> list[Segment]:
        """Those of full-context labels, which are checked as a score's are."""
        notes = [
            SungNote(0, max(each.frames, 1), each.pitch)
            for each in segments
            if each.marks & phones.NOTE_START
        ]
        if not notes or (fit := fit_melody(self._f0_hz, notes)).matches:
            return [s._replace(pitch=s.pitch + fit.semitones) if s.pitch else s for s in segments]
        self.complain(UnisynthError(f"{self.root / path}: its notes are not those that were sung"))
        return [each._replace(marks=each.marks & ~phones.NOTE_START, pitch=0) for each in segments]

    def _aligned_line(self, line: Line, fit: MelodyFit) -> list[Segment]:
        segments = align_line(self._ppg, line, fit, self.language)
        return cleanup.lengthen_missed(segments, missed_phones(self._ppg, segments))

    def _from_score(self, labels: list[Segment]) -> list[Segment]:
        try:
            path, lines = read_lines(self.root, self.clip)
        except UnisynthError as error:
            self.complain(error)
            return []
        line, fit = best_line(self._f0_hz, lines)
        try:
            if labels:
                return with_notes(labels, line, fit, self.language)
            return self._aligned_line(line, fit)
        except UnisynthError as error:
            self.complain(UnisynthError(f"{self.root / path}: is not used as labels: {error}"))
            return []

    def _from_text(self) -> list[Segment]:
        try:
            if not (text := self.clip.text or self.transcript):
                raise UnisynthError("it has no usable labels, score or transcript")
            return align_text(self._ppg, text, self.language)
        except UnisynthError as error:
            self.complain(UnisynthError(f"{self.root / self.clip.path}: is unlabelled: {error}"))
            return []

    def segments(self) -> list[Segment]:
        labels = self._labels()
        wants_score = self.clip.songs and not any(each.pitch for each in labels)
        found = (self._from_score(labels) if wants_score else []) or labels or self._from_text()
        return cleanup.split_long(cleanup.close_gaps(found))


def align_clip(
    root: epath.Path,
    system: System,
    language: str | None,
    clip: Clip,
    phrases: Phrases,
    frames: int,
    complain: Complain,
) -> tuple[Aligned, Float[np.ndarray, "frames content"] | None]:
    """The labels of its `phrases`, and their content if that had to be measured.

    `frames` is the clip's own length. Whatever cannot be used goes to `complain`.
    """
    job = _Job(root, system, language, clip, phrases, frames, complain)
    return Aligned.of(job.segments(), len(phrases)), job.content
