"""AutoSTC, the technique paper's model: AutoVC, conditioned on a frozen technique encoder."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import pydantic
from jaxtyping import Array, Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.models.technique_encoder import MEL_CENTRE, MEL_SPREAD, TechniqueEncoder
from unisynth_jax.networks.autovc import AutoVc, AutoVcConfig

# The top-level groups of its weights.
ENCODER, AUTOENCODER = "technique", "autoencoder"

_Mel = Float[Array, "batch frames bands"]
_Embedding = Float[Array, "batch embedding"]


@pydantic.with_config(extra="forbid")
@dataclasses.dataclass(frozen=True)
class AutoStc:
    """The weights are mu and lambda of equation 1. The paper does best with no latent loss."""

    KIND: ClassVar[str] = "autostc"
    EXAMPLES: ClassVar[str] = "any_technique"

    sizes: AutoVcConfig = dataclasses.field(default_factory=AutoVcConfig)
    encoder: TechniqueEncoder = dataclasses.field(default_factory=TechniqueEncoder)
    postnet_weight: pydantic.NonNegativeFloat = 1.0
    latent_weight: pydantic.NonNegativeFloat = 0.0
    dtype: str = "float32"

    @property
    def _module(self) -> AutoVc:
        return AutoVc(self.sizes, mels.BANDS, self.dtype)

    def init(self, rng: Array, batch: dict[str, Any]) -> Any:
        embedding = jnp.ones((len(batch["mel"]), self.encoder.sizes.embedding))
        groups = {
            ENCODER: self.encoder.init(rng, batch),
            AUTOENCODER: self._module.init(rng, batch["mel"], embedding, embedding),
        }
        return {
            collection: {name: own[collection] for name, own in groups.items()}
            for collection in groups[ENCODER]
        }

    def embedding(self, params: Any, batch: dict[str, Any]) -> _Embedding:
        return self.encoder.embed(jax.lax.stop_gradient(params[ENCODER]), batch).embedding

    def convert(self, params: Any, mel: _Mel, embedding: _Embedding, wanted: _Embedding) -> _Mel:
        """A mel whose technique is `embedding`, in the `wanted` one."""
        module = self._module.bind({"params": params[AUTOENCODER]})
        *_, made = module((mel - MEL_CENTRE) / MEL_SPREAD, embedding, wanted)
        return MEL_CENTRE + MEL_SPREAD * made

    def loss(
        self, params: Any, state: Any, batch: dict[str, Any], rng: Array
    ) -> tuple[Array, tuple[Any, dict[str, Array]]]:
        module = self._module.bind({"params": params[AUTOENCODER]})
        mel, embedding = (batch["mel"] - MEL_CENTRE) / MEL_SPREAD, self.embedding(params, batch)
        codes, first, refined = module(mel, embedding, embedding)
        weights = batch["frame_weights"][..., None] * batch["band_weights"][:, None]
        errors = {
            name: (weights * jnp.abs(made - mel)).sum() / weights.sum()
            for name, made in (("decoder", first), ("postnet", refined))
        }
        total = errors["decoder"] + self.postnet_weight * errors["postnet"]
        if self.latent_weight:
            errors["latent"] = jnp.abs(module.encode(refined, embedding) - codes).mean()
            total += self.latent_weight * errors["latent"]
        return total, (state, errors)

    def predict(self, params: Any, batch: dict[str, Any], rng: Array) -> _Mel:
        embedding = self.embedding(params, batch)
        return self.convert(params, batch["mel"], embedding, embedding)
