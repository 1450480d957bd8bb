"""The technique encoder, run over a recording of any length: which technique is heard when."""

import dataclasses
import functools
import itertools
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.data.technique_crops import to_and_fro
from unisynth_jax.features.pitch import Pitch, track_pitch
from unisynth_jax.features.vibrato import Line, Vibrato, stretches
from unisynth_jax.models.fitting import fitting_weights
from unisynth_jax.models.technique_encoder import TechniqueEncoder
from unisynth_jax.networks.technique import CHUNK_FRAMES, typical_embeddings
from unisynth_jax.pipelines.rendering import Part
from unisynth_jax.store.network_folder import NetworkFolder

ENCODERS = NetworkFolder(TechniqueEncoder.KIND)

_PIECE_FRAMES = 2 * CHUNK_FRAMES
_SHORTEST_FRAMES = mels.frames_in(0.3)
_ONSET_FRAMES = 3
_BATCH = 8
_NEIGHBOUR_S = 0.6
_LONGEST_GAP_S = 0.5

_embed = jax.jit(TechniqueEncoder.embed, static_argnums=0)


class Sung:
    """One voice of a recording, with its pitch."""

    def __init__(self, part: Part) -> None:
        self.part, self.pitch = part, track_pitch(part.phrases.audio)
        self.line = Line.of(self.pitch.f0_hz)
        self.voiced = (self.pitch.f0_hz > 0) & (not part.phrases.is_silent)


class Span(NamedTuple):
    """`share` is the encoder's belief in `technique`. `vibrato` is measured, in any technique."""

    voice: int
    start_s: float
    end_s: float
    technique: str
    share: float
    vibrato: Vibrato | None


@dataclasses.dataclass(frozen=True)
class Hearing:
    """A row for each piece of unbroken singing, of a second at most."""

    pieces: list[slice]
    shares: Float[np.ndarray, "pieces techniques"]
    embeddings: Float[np.ndarray, "pieces embedding"]

    @functools.cached_property
    def centres(self) -> Float[np.ndarray, " pieces"]:
        return np.array([(piece.start + piece.stop) / 2 for piece in self.pieces])

    @functools.cached_property
    def lengths(self) -> Float[np.ndarray, " pieces"]:
        return np.array([piece.stop - piece.start for piece in self.pieces], float)

    def around(
        self, rows: Float[np.ndarray, "pieces row"], frame: float, seconds: float
    ) -> np.ndarray:
        """The mean of the pieces' rows, in which those further than `seconds` count for little."""
        after = int(np.searchsorted(self.centres, frame))
        near = slice(max(after - 16, 0), after + 16)
        closeness = -0.5 * ((self.centres[near] - frame) / mels.FRAME_RATE_HZ / seconds) ** 2
        weights = self.lengths[near] * np.exp(closeness - closeness.max())
        return np.average(rows[near], 0, weights).astype(np.float32)


def _pieces(sung: Sung) -> list[slice]:
    """The encoder has heard only vowels, so consonants and pauses are left out."""
    voiced = sung.voiced | ndimage.binary_closing(sung.voiced, np.ones(4))
    pieces: list[slice] = []
    for run in stretches(voiced & ~(sung.part.phrases.levels_db < -55)):
        if (frames := run.stop - run.start) >= _SHORTEST_FRAMES:
            ends = run.start + _ONSET_FRAMES, run.stop - _ONSET_FRAMES
            cuts = np.linspace(
                *ends, -(-(frames - 2 * _ONSET_FRAMES) // _PIECE_FRAMES) + 1, dtype=int
            )
            pieces += itertools.starmap(slice, itertools.pairwise(cuts.tolist()))
    return pieces


@dataclasses.dataclass(frozen=True, eq=False)
class Listener:
    encoder: TechniqueEncoder
    weights: Any

    @classmethod
    def load(cls, folder: Path = ENCODERS.shipped) -> Self:
        return cls(*ENCODERS.read(folder, TechniqueEncoder))

    def typical(self, technique: str) -> Float[np.ndarray, " embedding"]:
        rows = typical_embeddings(self.weights["typical"], len(self.encoder.techniques))
        return np.asarray(rows[self.encoder.techniques.index(technique)])

    def _example(self, part: Part, pitch: Pitch, piece: slice) -> dict[str, np.ndarray]:
        rows = to_and_fro(0, _PIECE_FRAMES, length=piece.stop - piece.start)
        return {
            "mel": part.mel.read(piece.start, piece.stop)[rows],
            "f0_hz": pitch.f0_hz[piece][rows],
            "periodicity": pitch.periodicity[piece][rows],
        }

    def hear(self, sung: Sung) -> Hearing:
        pieces = _pieces(sung)
        shares = np.empty((len(pieces), len(self.encoder.techniques)), np.float32)
        embeddings = np.empty((len(pieces), self.encoder.sizes.embedding), np.float32)
        for first in range(0, len(pieces), _BATCH):
            numbers = np.minimum(first + np.arange(_BATCH), len(pieces) - 1)
            examples = [self._example(sung.part, sung.pitch, pieces[each]) for each in numbers]
            with fitting_weights():
                found = _embed(
                    self.encoder, self.weights, jax.tree.map(lambda *x: np.stack(x), *examples)
                )
            shares[numbers], embeddings[numbers] = found.shares, found.embedding
        return Hearing(pieces, shares, embeddings)

    def spans(self, sung: Sung, voice: int = 1) -> list[Span]:
        """Neighbouring pieces with the same technique are joined."""
        heard, places = self.hear(sung), sung.part.phrases.places
        shares = [heard.around(heard.shares, centre, _NEIGHBOUR_S) for centre in heard.centres]
        groups: list[list[int]] = []
        for number, piece in enumerate(heard.pieces):
            gap = places[piece.start] - places[heard.pieces[number - 1].stop - 1]
            is_same = shares[number].argmax() == shares[number - 1].argmax()
            if not (number and is_same and gap < mels.frames_in(_LONGEST_GAP_S)):
                groups.append([])
            groups[-1].append(number)
        spans = []
        for group in groups:
            frames = slice(heard.pieces[group[0]].start, heard.pieces[group[-1]].stop)
            start_s, end_s = mels.centres_s(places[frames][[0, -1]]).tolist()
            mean = np.average([shares[each] for each in group], 0, heard.lengths[group])
            name = self.encoder.techniques[mean.argmax()]
            spans.append(
                Span(voice, start_s, end_s, name, float(mean.max()), sung.line.sung(frames))
            )
        return spans
