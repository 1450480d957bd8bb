"""Known words, timed against impaired speech by the repairer's own phone posteriors."""

import dataclasses
from pathlib import Path
from typing import Self

import numpy as np
from etils import epath

from unisynth_jax.audio import mel as mels
from unisynth_jax.data.transcripts import Transcripts
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.aligned import SILENCE, Aligned
from unisynth_jax.features.phone_graph import MisfitError
from unisynth_jax.features.word_alignment import align_words
from unisynth_jax.pipelines.clarify_rendering import Speech
from unisynth_jax.pipelines.clarify_repair import Heard, Phones
from unisynth_jax.scores.phones import UNLABELLED
from unisynth_jax.scores.pronouncing import pronounce_text
from unisynth_jax.scores.songs import Sounds

MOST_MINUTES = 30

_LEAST_FOUND = 0.5
_LEAST_PROBABILITY = 1e-3


def text_beside(source: Path) -> str:
    transcripts = Transcripts(epath.Path(source.parent))
    text = transcripts.of_file(f"{source.stem}.txt")
    if transcripts.problems:
        raise UnisynthError(f"{source}: {transcripts.problems[0]}")
    return text


@dataclasses.dataclass(frozen=True)
class Words:
    pronunciations: list[list[tuple[Sounds, ...]]]

    @classmethod
    def of(cls, text: str, language: str | None, *, where: str | Path) -> Self:
        try:
            if pronunciations := pronounce_text(text, language):
                return cls(pronunciations)
        except UnisynthError as error:
            raise UnisynthError(f"{where}: {error}") from error
        raise UnisynthError(f"{where}: the text has no word that can be pronounced")

    def phones(self, speech: Speech, heard: Heard) -> Phones:
        """Each frame's phone. One that the sound rules out has no label, and so is not imposed."""
        name = speech.part.recording.name
        if len(speech) > mels.frames_in(60 * MOST_MINUTES):
            raise UnisynthError(f"{name}: a text fits up to {MOST_MINUTES} minutes of speech")
        ppg = heard.posteriors.read(0, len(speech))
        try:
            segments = align_words(ppg, self.pronunciations)
        except MisfitError as error:
            raise UnisynthError(f"{name}: does not fit the text ({error})") from error
        spoken = [each for each in segments if each.phone != SILENCE]
        peaks = np.array([ppg[each.start : each.stop, each.phone].max() for each in spoken])
        self.__dict__["peaks"] = peaks
        phones = Aligned.of(segments, len(speech)).phones
        return phones
