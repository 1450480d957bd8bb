"""All that the metrics need from one recording, measured once."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Float

from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation import embedding as default_embedding
from unisynth_jax.evaluation import mcd, network
from unisynth_jax.evaluation.similarity import voiceprint
from unisynth_jax.evaluation.sound import Sound
from unisynth_jax.evaluation.word_errors import recognised_words
from unisynth_jax.features import crepe, spectra, trill
from unisynth_jax.features.pitch import Pitch, track_pitch
from unisynth_jax.features.recogniser import PhoneRecogniser
from unisynth_jax.store.tensors import check_version, read_tensors

PROJECTIONS = Path(__file__).parent.parent / "weights" / "scorer" / "projections.safetensors"
PROJECTIONS_VERSION = 1
SWIFT = "swift"

_Choice = str | os.PathLike[str] | None


@dataclasses.dataclass(frozen=True)
class Heard:
    """`rows` are for FAD. `letters` and `words` come from the same pass as the rest."""

    rows: Float[np.ndarray, "rows channels"]
    voiceprint: Float[np.ndarray, " print"]
    letters: Float[np.ndarray, "frames letters"]
    words: list[str]


def _tracker(pitch: _Choice) -> Callable[[Spool], Pitch]:
    if pitch is None or pitch == SWIFT:
        return track_pitch
    if pitch not in crepe.NAMES and not os.path.isfile(pitch):
        raise UnisynthError(
            f"pitch: expected {', '.join((SWIFT, *crepe.NAMES))} or a file of CREPE's weights, "
            f"not {os.fspath(pitch)!r}"
        )
    return crepe.Crepe(crepe.weights_file(pitch)).track


class Extractors:
    """The arguments are those of `evaluate`. `names` says what each came to."""

    def __init__(self, *, pitch: _Choice = None, ppg: _Choice = None, embedding: _Choice = None):
        embedding = embedding or default_embedding.NAME
        self._track = _tracker(pitch)
        self._trill = None if embedding == default_embedding.NAME else trill.Trill(embedding)
        self._recogniser = None if ppg is None else PhoneRecogniser(ppg)
        self._network = network.Network()
        tensors, metadata = read_tensors(PROJECTIONS)
        check_version(PROJECTIONS, metadata.get("format_version"), supported=PROJECTIONS_VERSION)
        self._projections = jax.tree.map(lambda each: each.astype(np.float32), tensors)
        own_channels = self._projections["embedding"]["matrix"].shape[1]
        self.channels: int = self._trill.channels if self._trill else own_channels
        self.blank = (self._recogniser or self._network).blank
        self.names = {
            "embedding": os.fspath(embedding),
            "pitch": os.fspath(pitch or SWIFT),
            "ppg": os.fspath(ppg or network.REPOSITORY),
            "words": network.REPOSITORY,
            "voiceprint": f"{default_embedding.NAME}-lda",
        }

    def hear(self, sound: Sound) -> Heard:
        """`sound` must not be silent."""
        projection, posteriors, frames = self._projections["embedding"], [], []
        sums = np.zeros((2, len(projection["mean"])))
        for letters, colour in self._network.listen(sound):
            posteriors.append(letters)
            frames.append((colour - projection["mean"]) @ projection["matrix"])
            sums += colour.sum(0), (colour**2).sum(0)
        if self._trill:
            rows = np.concatenate(list(self._trill.frames(sound.audio)))
        else:
            rows = default_embedding.pooled(np.concatenate(frames))
        moments, letters = (
            (sums / sound.active.sum()).astype(np.float32),
            np.concatenate(posteriors),
        )
        words = recognised_words(letters, letters=self._network.letters, blank=self._network.blank)
        return Heard(rows, voiceprint(moments, self._projections["voiceprint"]), letters, words)

    def f0_hz(self, sound: Sound) -> Float[np.ndarray, " frames"]:
        return self._track(sound.audio).f0_hz

    def ppg(self, sound: Sound, heard: Heard) -> Float[np.ndarray, "frames phones"]:
        if not self._recogniser:
            return heard.letters
        return np.concatenate(list(self._recogniser.posteriors(sound.audio, sound.active)))

    def cepstra(self, sound: Sound) -> mcd.Cepstra:
        blocks = map(mcd.cepstra, spectra.mel_blocks(sound.audio))
        return np.concatenate(list(blocks))[sound.active]
