"""Dense content: wav2vec2's middle layers, projected on what stays when the voice changes."""

import dataclasses
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
from jaxtyping import Array, Bool, Float

from unisynth_jax import runtime
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.features.framing import at_mel_frames
from unisynth_jax.networks import wav2vec2
from unisynth_jax.store.hub import hub_file
from unisynth_jax.store.wav2vec2_weights import WEIGHTS_NAME, Wav2Vec2Weights

# A clip this short has a mean that is half its voice and half its few phones.
_HALF_TRUSTED_MEAN_S = 2.0


@dataclasses.dataclass(frozen=True)
class ContentConfig:
    repository: str = "facebook/wav2vec2-base-960h"
    revision: str = "22aad52d435eb6dbaf354bdad9b0da84ce7d6156"
    layers: tuple[int, ...] = (4, 6, 8, 10)
    channels: int = 128


Projection = dict[str, Float[np.ndarray, "..."]]


@jax.jit
def project(states: list[Array], projection: Projection | None) -> Array:
    stacked = jnp.concatenate([jax.nn.standardize(state) for state in states], axis=1)
    if projection is None:
        return stacked
    return mels.exact_matmul(stacked - projection["mean"], projection["matrix"])


class ContentExtractor:
    """Without a `projection` it gives the stacked layers, from which one is fitted."""

    def __init__(self, config: ContentConfig, projection: Projection | None) -> None:
        self.config, self.channels = config, config.channels
        self.projection = jax.device_put(projection)
        path = hub_file(config.repository, WEIGHTS_NAME, revision=config.revision)
        self.params = wav2vec2.import_params(
            Wav2Vec2Weights(path).encoder, layers=max(config.layers), dtype=runtime.fast_dtype()
        )

    def _window(
        self,
        audio: Float[np.ndarray, " samples"],
        *,
        valid: Bool[np.ndarray, " frames"],
        counted: Bool[np.ndarray, " frames"],
    ) -> Float[Array, "frames channels"]:
        states = wav2vec2.hidden_states(self.params, audio, valid=valid, counted=counted)
        kept = [state for layer, state in enumerate(states) if layer in self.config.layers]
        return project(kept, self.projection)

    def extract(
        self,
        audio: Spool,
        active: Bool[np.ndarray, " frames"],
    ) -> Iterator[Float[np.ndarray, "frames channels"]]:
        """Yields one row for each mel frame of `audio`, in blocks."""
        return at_mel_frames(self._window, audio, active)


def voice_offset(
    total: Float[np.ndarray, " channels"], frames: int
) -> Float[np.ndarray, " channels"]:
    """The part of the content that is the voice's, from its `total` over the active frames."""
    return (total / (frames + mels.frames_in(_HALF_TRUSTED_MEAN_S))).astype(np.float32)


def fit_projection(
    pairs: Iterator[tuple[Float[np.ndarray, "frames wide"], Float[np.ndarray, "frames wide"]]],
    *,
    channels: int,
) -> Projection:
    """From clips heard in two voices: the directions with most signal for their disagreement.

    Channels have unit variance, and the steadiest come first.
    """
    means, count = [], 0
    signal = noise = jnp.zeros(())
    for one, other in pairs:
        both = (one + other) / 2
        means.append(both.mean(0))
        both, difference = both - means[-1], one - other
        signal, noise = signal + both.T @ both, noise + difference.T @ difference
        count += len(both)
    within = np.asarray(signal, np.float64) / count
    unwanted = np.asarray(noise, np.float64) / count / 2 + np.cov(np.array(means).T)
    wide = len(within)
    # The ridge keeps out directions that are steady only because they are nearly constant.
    unwanted += np.eye(wide) * np.trace(unwanted) / wide
    _, vectors = scipy.linalg.eigh(within, unwanted, subset_by_index=(wide - channels, wide - 1))
    matrix = (vectors / np.sqrt(((within @ vectors) * vectors).sum(0)))[:, ::-1]
    return {"mean": np.mean(means, 0), "matrix": np.ascontiguousarray(matrix, np.float32)}
