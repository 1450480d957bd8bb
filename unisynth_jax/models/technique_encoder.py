"""The technique encoder as a classifier, whose last hidden layer conditions AutoSTC."""

import dataclasses
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, get_args

import einops
import jax
import jax.numpy as jnp
import optax
import pydantic
from jaxtyping import Array, Float

from unisynth_jax.features.phonation import phonation_cues
from unisynth_jax.networks.technique import CHUNK_FRAMES, EncoderConfig, TechniqueNetwork

Technique = Literal["belt", "breathy", "straight", "vibrato", "vocal_fry", "lip_trill"]
# The paper's six. An example's label is one-hot over these, or all zeros.
TECHNIQUES: tuple[Technique, ...] = get_args(Technique)
Techniques = Annotated[tuple[Technique, ...], pydantic.Field(min_length=2)]

MEL_CENTRE = -5.0
MEL_SPREAD = 2.5


class Embedded(NamedTuple):
    embedding: Float[Array, "batch embedding"]
    logits: Float[Array, "heads batch classes"]
    typical: Float[Array, "classes embedding"]

    @property
    def shares(self) -> Float[Array, "batch classes"]:
        return jax.nn.softmax(self.logits.mean(0))


def labels_among(
    techniques: Techniques, labels: Float[Array, "batch all"]
) -> Float[Array, "batch classes"]:
    return labels[:, [TECHNIQUES.index(each) for each in techniques]]


@pydantic.with_config(extra="forbid")
@dataclasses.dataclass(frozen=True)
class TechniqueEncoder:
    """The defaults are the paper's, which hears the mel alone. `cues` adds `phonation_cues`."""

    KIND: ClassVar[str] = "technique_encoder"
    EXAMPLES: ClassVar[str] = "technique"

    sizes: EncoderConfig = dataclasses.field(default_factory=EncoderConfig)
    techniques: Techniques = TECHNIQUES
    cues: bool = False
    cue_noise: pydantic.NonNegativeFloat = 0.0
    dtype: str = "float32"

    @property
    def _module(self) -> TechniqueNetwork:
        return TechniqueNetwork(self.sizes, len(self.techniques), self.dtype)

    def _inputs(self, batch: dict[str, Any]) -> tuple[Array, Array | None]:
        def chunked(rows: Array) -> Array:
            whole = rows[:, : rows.shape[1] // CHUNK_FRAMES * CHUNK_FRAMES]
            return einops.rearrange(whole, "b (n t) c -> b n t c", t=CHUNK_FRAMES)

        mel = batch["mel"]
        chunks = chunked((mel - MEL_CENTRE) / MEL_SPREAD)
        if not self.cues:
            return chunks, None
        return chunks, chunked(phonation_cues(mel, batch["f0_hz"], batch["periodicity"])).mean(2)

    def init(self, rng: Array, batch: dict[str, Any]) -> Any:
        return self._module.init(rng, *self._inputs(batch))

    def embed(self, params: Any, batch: dict[str, Any], rng: Array | None = None) -> Embedded:
        """From `mel`, `f0_hz` and `periodicity`, in whole chunks. An `rng` is for training."""
        chunks, cues = self._inputs(batch)
        if rng is not None and cues is not None:
            rng, noise_rng = jax.random.split(rng)
            cues += self.cue_noise * jax.random.normal(noise_rng, cues[:, :1].shape)
        found = self._module.apply(
            {"params": params}, chunks, cues, training=rng is not None, rngs=rng
        )
        return Embedded._make(found)

    def loss(
        self, params: Any, state: Any, batch: dict[str, Any], rng: Array
    ) -> tuple[Array, tuple[Any, dict[str, Array]]]:
        found, labels = self.embed(params, batch, rng), self.wanted(batch)[:, 0]
        shares = labels.sum(1) / jnp.maximum(labels.sum(), 1)
        error = shares @ optax.softmax_cross_entropy(found.logits, labels[None]).mean(0)
        # This only moves `typical`, to each class's mean.
        away = labels @ found.typical - jax.lax.stop_gradient(found.embedding)
        hits = found.shares.argmax(1) == labels.argmax(1)
        figures = {"cross_entropy": error, "accuracy": shares @ hits}
        return error + shares @ (away**2).mean(1), (state, figures)

    def wanted(self, batch: dict[str, Any]) -> Float[Array, "batch 1 classes"]:
        return labels_among(self.techniques, batch[self.EXAMPLES])[:, None]

    def predict(
        self, params: Any, batch: dict[str, Any], rng: Array
    ) -> Float[Array, "batch 1 classes"]:
        return self.embed(params, batch).shares[:, None]
