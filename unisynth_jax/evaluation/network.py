"""One pass of wav2vec2: letters from its last layer, and the sound's colour from its first."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from unisynth_jax import runtime
from unisynth_jax.audio import mel as mels
from unisynth_jax.evaluation.sound import Sound
from unisynth_jax.features.ctc_folder import CtcFolder
from unisynth_jax.features.framing import at_mel_frames
from unisynth_jax.networks import wav2vec2

# The shipped projections were fitted to these very weights.
REPOSITORY = "facebook/wav2vec2-base-960h"
REVISION = "22aad52d435eb6dbaf354bdad9b0da84ce7d6156"
# Layer 0 is the first layer's input.
COLOUR_LAYERS = (0, 2)


@jax.jit
def _rows(states: list[Array], head: tuple[Array, Array]) -> Float[Array, "frames channels"]:
    posteriors = jax.nn.softmax(mels.exact_matmul(states[-1], head[0]) + head[1])
    colour = [jax.nn.standardize(states[layer]) for layer in COLOUR_LAYERS]
    return jnp.concatenate([posteriors, *colour], axis=1)


class Network:
    """`letters` names the columns of the posteriors, and `blank` is the CTC blank's column."""

    def __init__(self, *, colour_only: bool = False) -> None:
        """`colour_only` skips the later layers, which leaves the posteriors meaningless."""
        folder = CtcFolder(REPOSITORY, revision=REVISION)
        self.letters, self.blank = folder.tokens, folder.blank
        self._params = folder.load_params(runtime.fast_dtype())
        if colour_only:
            del self._params["layers"][max(COLOUR_LAYERS) :]

    def _window(
        self,
        audio: Float[np.ndarray, " samples"],
        *,
        valid: Bool[np.ndarray, " frames"],
        counted: Bool[np.ndarray, " frames"],
    ) -> Float[Array, "frames channels"]:
        states = wav2vec2.hidden_states(self._params, audio, valid=valid, counted=counted)
        return _rows(list(states), self._params["head"]["linear"])

    def listen(
        self, sound: Sound
    ) -> Iterator[tuple[Float[np.ndarray, "frames letters"], Float[np.ndarray, "active colour"]]]:
        """Yields blocks: the posteriors of all mel frames, and the colour of the active ones."""
        start, letters = 0, len(self.letters)
        for block in at_mel_frames(self._window, sound.audio, sound.active):
            active = sound.active[start : start + len(block)]
            yield block[:, :letters].copy(), block[active, letters:]
            start += len(block)
