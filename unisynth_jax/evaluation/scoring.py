"""Scores clip after clip. Each file is heard once, and only its embedding and voiceprint stay."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.writing import read_comment
from unisynth_jax.diffusion.windows import in_order
from unisynth_jax.evaluation import fad
from unisynth_jax.evaluation.hearing import Extractors, Heard
from unisynth_jax.evaluation.mcd import Cepstra, mel_cepstral_distortion
from unisynth_jax.evaluation.metrics import METRICS
from unisynth_jax.evaluation.pair_table import Pair
from unisynth_jax.evaluation.pitch_accuracy import (
    Contour,
    estimate_shift,
    fitted_to,
    pitch_accuracies,
    tagged_shift,
)
from unisynth_jax.evaluation.ppg_distance import Posteriors, ppg_distances
from unisynth_jax.evaluation.references import References
from unisynth_jax.evaluation.screening import Selection
from unisynth_jax.evaluation.similarity import cosine
from unisynth_jax.evaluation.sound import Sound, read_sound
from unisynth_jax.evaluation.word_errors import can_be_spelled, word_errors, words_of

# The page shows each system's worst clip by each of these, unless it is flawless.
SHOWN_METRICS = ("rpa", "ppg_js", "wer", "similarity")
SHOWN_S = 15
_SHOWN_FRAMES = mels.frames_in(SHOWN_S)
_FLAWLESS = 1e-4


@dataclasses.dataclass(frozen=True)
class Clip:
    """One output's scores. `shift_from` is tag or estimate, and `words_from` text or source."""

    pair: Pair
    output: Path
    scores: dict[str, float]
    shift: float
    shift_from: str
    words_from: str
    words: int
    heard: str
    seconds: float
    source_seconds: float


@dataclasses.dataclass(frozen=True)
class WorstClip:
    clip: Clip
    source_hz: Contour
    output_hz: Contour


class Embeddings:
    """Every file's rows and voiceprint, which wait in temporary files."""

    def __init__(self, channels: int) -> None:
        self._rows, self._prints = Spool((channels,)), Spool()
        self._spans: dict[Path, tuple[range, range]] = {}

    def __len__(self) -> int:
        return len(self._spans)

    def __contains__(self, file: Path) -> bool:
        return file in self._spans

    def add(self, file: Path, heard: Heard) -> None:
        starts = len(self._rows), len(self._prints)
        self._rows.append(heard.rows)
        self._prints.append(heard.voiceprint)
        self._spans[file] = range(starts[0], len(self._rows)), range(starts[1], len(self._prints))

    def count(self, files: Iterable[Path]) -> int:
        return sum(len(self._spans[file][0]) for file in files)

    def moments(self, files: Iterable[Path]) -> fad.Moments:
        spans = (self._spans[file][0] for file in files)
        return fad.moments_of(self._rows.read(span.start, span.stop) for span in spans)

    def voiceprint(self, files: Sequence[Path]) -> Float[np.ndarray, " print"]:
        """Longer files count for more."""
        spans = map(self._spans.__getitem__, files)
        return np.asarray(sum(len(r) * self._prints.read(p.start, p.stop) for r, p in spans))


@dataclasses.dataclass(frozen=True)
class _Analysis:
    sound: Sound
    heard: Heard
    f0_hz: Contour
    ppg: Posteriors


class Scorer:
    """Holds `clips` by system in the table's order, and the `worst` by system and metric."""

    def __init__(
        self,
        extractors: Extractors,
        selection: Selection,
        references: References,
        *,
        progress: Callable[[float], None],
    ) -> None:
        pairs, real = selection.pairs, references.needed_for(selection.pairs)
        made = (files[pair.name] for files in selection.outputs.values() for pair in pairs)
        self._files = len({*real, *made, *(pair.source for pair in pairs)})
        self.extractors, self._progress = extractors, progress
        self.embeddings = Embeddings(extractors.channels)
        # The worst clips are known only at the end, so every clip's contours are kept till then.
        self._contours, self._places = Spool((2, _SHOWN_FRAMES)), dict[tuple[str, str], int]()

        found = dict(self._score(selection))
        # Last, since a source may be some other row's voice too.
        rest = [file for file in real if file not in self.embeddings]
        for file, heard in zip(rest, in_order(self._hear, rest), strict=True):
            self._keep(file, heard)
        voiceprint = functools.lru_cache(maxsize=1024)(self.embeddings.voiceprint)
        for clip in found.values():
            both = (clip.output,), references.check(clip.pair)
            clip.scores["similarity"] = cosine(*map(voiceprint, both))
        self.clips = {name: [found[name, p.name] for p in pairs] for name in selection.outputs}
        self.worst = {name: dict(self._worst(name)) for name in self.clips}

    def _keep(self, file: Path, heard: Heard) -> None:
        if file not in self.embeddings:
            self.embeddings.add(file, heard)
            self._progress(len(self.embeddings) / self._files)

    def _hear(self, file: Path) -> Heard:
        return self.extractors.hear(read_sound(file), spell=False)

    def _analyse(self, file: Path) -> _Analysis:
        sound = read_sound(file)
        heard = self.extractors.hear(sound, spell=True)
        ppg = self.extractors.ppg(sound, heard)
        return _Analysis(sound, heard, self.extractors.f0_hz(sound), ppg)

    def _compare(
        self, pair: Pair, file: Path, source: _Analysis, output: _Analysis, target: Cepstra | None
    ) -> Clip:
        tagged = tagged_shift(read_comment(file))
        shift = estimate_shift(source.f0_hz, output.f0_hz) if tagged is None else tagged
        scores = pitch_accuracies(source.f0_hz, output.f0_hz, shift) | ppg_distances(
            source.ppg, output.ppg, active=source.sound.active, blank=self.extractors.blank
        )
        has_text = can_be_spelled(written := words_of(pair.text))
        if wanted := written if has_text else source.heard.words:
            scores["wer"] = word_errors(wanted, output.heard.words) / len(wanted)
        if target is not None:
            scores["mcd"] = mel_cepstral_distortion(self.extractors.cepstra(output.sound), target)
        return Clip(
            pair,
            file,
            scores,
            shift,
            shift_from="estimate" if tagged is None else "tag",
            words_from="text" if has_text else "source",
            words=len(wanted),
            heard=" ".join(output.heard.words),
            seconds=output.sound.seconds,
            source_seconds=source.sound.seconds,
        )

    def _score(self, selection: Selection) -> Iterator[tuple[tuple[str, str], Clip]]:
        by_source: dict[Path, list[Pair]] = {}
        for pair in selection.pairs:
            by_source.setdefault(pair.source, []).append(pair)
        order = []
        for file, pairs in by_source.items():
            order += [file, *(each[p.name] for p in pairs for each in selection.outputs.values())]
        analyses = in_order(self._analyse, order)
        for file, pairs in by_source.items():
            self._keep(file, (source := next(analyses)).heard)
            for pair in pairs:
                target = self.extractors.cepstra(read_sound(pair.target)) if pair.target else None
                for system, files in selection.outputs.items():
                    key, made, output = (system, pair.name), files[pair.name], next(analyses)
                    self._keep(made, output.heard)
                    self._places[key] = len(self._contours)
                    both = [fitted_to(each.f0_hz, _SHOWN_FRAMES) for each in (source, output)]
                    self._contours.append(np.array([both]))
                    yield key, self._compare(pair, made, source, output, target)

    def _worst(self, system: str) -> Iterator[tuple[str, WorstClip]]:
        for metric in SHOWN_METRICS:
            scored = [clip for clip in self.clips[system] if metric in clip.scores]
            flaws = [METRICS[metric].badness(clip.scores[metric]) for clip in scored]
            if max(flaws, default=0) > _FLAWLESS:
                clip = scored[np.argmax(flaws)]
                place = self._places[system, clip.pair.name]
                yield metric, WorstClip(clip, *self._contours.read(place, place + 1)[0])
