"""One pass of wav2vec2: letters from its last layer, and the sound's colour from its first."""

import functools
import itertools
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
def _rows(early: list[Array], last: Array | None, head: tuple[Array, Array]) -> Array:
    letters = [] if last is None else [jax.nn.softmax(mels.exact_matmul(last, head[0]) + head[1])]
    return jnp.concatenate([*letters, *map(jax.nn.standardize, early)], axis=1)


class Network:
    """`letters` names the columns of the posteriors, and `blank` is the CTC blank's column."""

    def __init__(self) -> None:
        folder = CtcFolder(REPOSITORY, revision=REVISION)
        self.letters, self.blank = folder.tokens, folder.blank
        self._params = folder.load_params(runtime.fast_dtype())

    def _window(
        self,
        audio: Float[np.ndarray, " samples"],
        *,
        valid: Bool[np.ndarray, " frames"],
        counted: Bool[np.ndarray, " frames"],
        spell: bool,
    ) -> Float[Array, "frames channels"]:
        lazily = wav2vec2.hidden_states(self._params, audio, valid=valid, counted=counted)
        states = list(itertools.islice(lazily, None if spell else max(COLOUR_LAYERS) + 1))
        early = [states[layer] for layer in COLOUR_LAYERS]
        return _rows(early, states[-1] if spell else None, self._params["head"]["linear"])

    def listen(
        self, sound: Sound, *, spell: bool
    ) -> Iterator[tuple[Float[np.ndarray, "frames letters"], Float[np.ndarray, "active colour"]]]:
        """Yields blocks: the posteriors of all mel frames, and the colour of the active ones.

        Without `spell`, the later layers do not run, and the posteriors have no columns.
        """
        start, letters = 0, len(self.letters) * spell
        window = functools.partial(self._window, spell=spell)
        for block in at_mel_frames(window, sound.audio, sound.active):
            active = sound.active[start : start + len(block)]
            yield block[:, :letters].copy(), block[active, letters:]
            start += len(block)
