"""Known words, timed against impaired speech by the repairer's own phone posteriors."""

import dataclasses
from pathlib import Path
from typing import Self

import numpy as np
from etils import epath

from unisynth_jax.audio import mel as mels
from unisynth_jax.data.transcripts import Transcripts
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.aligned import Aligned
from unisynth_jax.features.phone_graph import MisfitError, missed_phones
from unisynth_jax.features.word_alignment import align_words
from unisynth_jax.pipelines.clarify_rendering import Speech
from unisynth_jax.pipelines.clarify_repair import Heard, Phones
from unisynth_jax.scores.pronouncing import pronounce_text
from unisynth_jax.scores.songs import Sounds
from unisynth_jax.scores.tokens import SILENCE

MOST_MINUTES = 30

# Another sentence's phones are heard in about 0.4 of their places, and the right one's in 0.8.
_LEAST_HEARD = 0.5


@dataclasses.dataclass(frozen=True)
class Words:
    """`trusted` words are used even if the speech does not sound like them."""

    pronunciations: list[list[tuple[Sounds, ...]]]
    trusted: bool

    @classmethod
    def of(
        cls, text: str, language: str | None, *, trusted: bool, where: str | Path = "text"
    ) -> Self:
        try:
            if pronunciations := pronounce_text(text, language):
                return cls(pronunciations, trusted)
        except UnisynthError as error:
            raise UnisynthError(f"{where}: {error}") from error
        raise UnisynthError(f"{where}: has no word that can be pronounced")

    @classmethod
    def beside(cls, source: Path, language: str | None, *, trusted: bool) -> Self:
        """Those of `NAME.txt`."""
        transcripts, path = Transcripts(epath.Path(source.parent)), source.with_suffix(".txt")
        text = transcripts.of_file(path.name)
        if transcripts.problems:
            raise UnisynthError(f"{source}: {transcripts.problems[0]}")
        return cls.of(text, language, trusted=trusted, where=path)

    def phones(self, speech: Speech, heard: Heard) -> Phones:
        name = speech.part.recording.name
        if len(speech) > mels.frames_in(60 * MOST_MINUTES):
            raise UnisynthError(f"{name}: a text fits up to {MOST_MINUTES} minutes of speech")
        ppg = heard.posteriors.read(0, len(speech))
        try:
            segments = align_words(ppg, self.pronunciations)
        except MisfitError as error:
            raise UnisynthError(f"{name}: does not fit the text ({error})") from error
        found = 1 - np.mean(
            missed_phones(ppg, [each for each in segments if each.phone != SILENCE])
        )
        if found < _LEAST_HEARD and not self.trusted:
            raise UnisynthError(
                f"{name}: only {found:.0%} of the text's phones are heard in it; if those are its "
                "words, add --trust-text"
            )
        return Aligned.of(segments, len(speech)).phones
