"""Audio to notes, with a trained multi-instrument Onsets and Frames (the paper's section 3.4)."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from flax.traverse_util import flatten_dict
from jaxtyping import Array, ArrayLike, Float

from unisynth_jax import runtime
from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.decoding import BLOCK_SAMPLES
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion import windows
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import partials
from unisynth_jax.features.partials import HOP_SAMPLES, MARGIN_FRAMES
from unisynth_jax.models.transcriber_notes import THRESHOLD, Posteriors, decode_notes
from unisynth_jax.networks.onsets_frames import Logits, NetworkConfig, OnsetsAndFrames
from unisynth_jax.scores.notes import DRUM_CLASS, Notes
from unisynth_jax.store.network_folder import NetworkFolder
from unisynth_jax.store.notes import differences

FOLDER = NetworkFolder("transcriber")

_WINDOW_FRAMES = 320
# Dither alone must not be raised until it sounds like something.
_MOST_GAIN_DB = 50.0
# Where a recording is cut off, the cut sounds like an attack.
_ENDING_S = 0.1


def network_of(config: NetworkConfig, dtype: str) -> OnsetsAndFrames:
    return OnsetsAndFrames(config, DRUM_CLASS, dtype)


def hear(
    audio: Float[Array, "batch samples"], *, semitones: ArrayLike = 0.0, dtype: str = "float32"
) -> tuple[Array, Array]:
    """The network's two inputs."""
    bands = partials.band_features(audio, semitones=semitones, dtype=dtype)
    return bands, partials.stack_partials(bands, dtype)


def logits_of(
    config: NetworkConfig,
    weights: Any,
    audio: Float[Array, "batch samples"],
    *,
    semitones: ArrayLike = 0.0,
    dtype: str,
) -> Logits:
    heard = hear(audio, semitones=semitones, dtype=dtype)
    return cast(Logits, network_of(config, dtype).apply({"params": weights}, *heard))


@functools.partial(jax.jit, static_argnums=(0, 1))
def _posteriors(
    config: NetworkConfig, dtype: str, weights: Any, audio: Float[Array, " samples"]
) -> Float[Array, "frames keys channels"]:
    made = logits_of(config, weights, audio[None], dtype=dtype)
    onset, sustain, drum = map(jax.nn.sigmoid, (made.onset, made.sustain, made.drum))
    leading = jnp.stack([onset, sustain, made.velocity, drum], -1)
    return jnp.concatenate([leading, made.instrument], -1)[0]


def _frames_of(audio: Spool) -> int:
    return len(audio) // HOP_SAMPLES + 1


@dataclasses.dataclass(frozen=True, eq=False)
class Transcriber:
    config: NetworkConfig
    weights: dict[str, Any]

    @classmethod
    def load(cls, folder: Path = FOLDER.shipped) -> Self:
        runtime.keep_compilations()
        config, weights = FOLDER.read(folder, NetworkConfig)
        saved = {name: each.shape for name, each in flatten_dict(weights, sep="/").items()}
        if changes := differences(_shapes(config), saved):
            raise UnisynthError(f"{folder}: the weights do not fit the config ({changes})")
        return cls(config, weights)

    def save(self, folder: Path, *, card: str) -> None:
        settings = {"network": dataclasses.asdict(self.config)}
        FOLDER.write(folder, settings, self.weights, card=card)

    def posteriors(self, audio: Spool) -> Iterator[Posteriors]:
        """In blocks, for mono audio at the mel's rate and any level."""
        level_db = level.find_activity(level.frame_levels_db(audio)).level_db
        gain = np.float32(level.amplitude(min(level.STANDARD_DB - level_db, _MOST_GAIN_DB)))
        # Beside the silence around the recording, a DC offset would be a thump.
        offset = np.float32(sum(each.sum() for each in audio.blocks(BLOCK_SAMPLES)) / len(audio))

        def compute(window: windows.Window) -> Array:
            first = (window.start - MARGIN_FRAMES) * HOP_SAMPLES
            samples = gain * audio.read(first, (window.stop + MARGIN_FRAMES) * HOP_SAMPLES)
            samples[max(-first, 0) : len(audio) - first] -= gain * offset
            return _posteriors(self.config, runtime.fast_dtype(), self.weights, samples)

        frames, reach = _frames_of(audio), self.config.reach_frames
        return windows.stream_exact(compute, frames, least=_WINDOW_FRAMES, reach=reach)

    def transcribe(
        self,
        audio: Spool,
        *,
        threshold: float = THRESHOLD,
        advance: Callable[[float], None] = lambda share: None,
    ) -> Notes:
        """`advance` is called with each further share of the audio that is done."""
        if not len(audio):
            return Notes.from_rows()

        def reported() -> Iterator[Posteriors]:
            for block in self.posteriors(audio):
                advance(len(block) / _frames_of(audio))
                yield block

        seconds = len(audio) / mels.RATE_HZ
        notes = decode_notes(reported(), seconds=seconds, threshold=threshold)
        return notes.select(notes.onset_s < seconds - _ENDING_S)


@functools.cache
def _shapes(config: NetworkConfig) -> dict[str, tuple[int, ...]]:
    def variables() -> Any:
        audio = jnp.zeros((1, (2 * MARGIN_FRAMES + 1) * HOP_SAMPLES))
        return network_of(config, "float32").init(jax.random.key(0), *hear(audio))

    params = flatten_dict(jax.eval_shape(variables)["params"], sep="/")
    return {name: each.shape for name, each in params.items()}


def transcribe_audio(audio: Spool) -> Notes:
    """The notes of mono audio at the mel's rate, by the shipped transcriber."""
    return Transcriber.load().transcribe(audio)
