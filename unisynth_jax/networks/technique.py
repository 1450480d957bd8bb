"""The singing technique encoder of the technique paper's section 3.

Layer and group norm stand where it has batch norm, so no result depends on the rest of a batch.
"""

import dataclasses
from typing import Annotated

import einops
import flax.linen as nn
import jax.numpy as jnp
from flax.linen.partitioning import param_with_axes
from jaxtyping import Array, Float
from pydantic import Field, PositiveInt

from unisynth_jax.networks.layers import Linear, Norm, by_example
from unisynth_jax.networks.recurrent import Bidirectional

CHUNK_FRAMES = 43
# Over frames and bands. Together they leave one cell of a chunk.
_POOLS = ((2, 2), (3, 3), (2, 3), (3, 4))


@dataclasses.dataclass(frozen=True)
class EncoderConfig:
    """The defaults are the authors' sizes. `dropout` is that of the convolutions' result."""

    channels: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (64, 128, 256, 512)
    dense_widths: tuple[PositiveInt, PositiveInt] = (512, 256)
    lstm_width: PositiveInt = 256
    embedding: PositiveInt = 256
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0


def typical_embeddings(
    stored: Float[Array, " all"], classes: int
) -> Float[Array, "classes embedding"]:
    """They are stored flat, to escape weight decay, and small, so that they learn fast."""
    return 10 * stored.reshape(classes, -1)


class _Block(nn.Module):
    """A 3 x 3 convolution, a norm, a ReLU and max-pooling."""

    features: int
    pool: tuple[int, int]
    dtype: str

    @nn.compact
    def __call__(
        self, x: Float[Array, "chunks frames bands inner"]
    ) -> Float[Array, "chunks fewer_frames fewer_bands features"]:
        (tall, wide), padded = self.pool, jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
        frames, bands = x.shape[1] // tall * tall, x.shape[2] // wide * wide
        taps = [padded[:, i : i + frames, j : j + bands] for i in range(3) for j in range(3)]
        y = Linear(self.features, ("channels", "embed"), self.dtype)(jnp.concatenate(taps, -1))
        y = Norm(groups=1)(y.reshape(len(x), -1, self.features)).reshape(y.shape)
        return nn.relu(einops.reduce(y, "n (t i) (b j) c -> n t b c", "max", i=tall, j=wide))


class TechniqueNetwork(nn.Module):
    config: EncoderConfig
    classes: int
    dtype: str

    @nn.compact
    def __call__(
        self,
        chunks: Float[Array, "batch chunks frames bands"],
        cues: Float[Array, "batch chunks cues"] | None = None,
        *,
        training: bool = False,
    ) -> tuple[
        Float[Array, "batch embedding"],
        Float[Array, "heads batch classes"],
        Float[Array, "classes embedding"],
    ]:
        """The embedding, each head's logits, and the embedding that is typical of each class.

        Cues get a second, linear head, which a few singers are enough to train.
        """
        config, dtype = self.config, self.dtype

        def linear(width: int, x: Array, initial_scale: float = 1.0) -> Array:
            return Linear(width, ("embed", "film"), dtype, initial_scale, True)(by_example(x))

        def dense(width: int, x: Array) -> Array:
            return nn.relu(Norm()(linear(width, x)))

        x = einops.rearrange(chunks, "b n t f -> (b n) t f 1")
        for features, pool in zip(config.channels, _POOLS, strict=True):
            x = _Block(features, pool, dtype)(by_example(x))
        x = nn.Dropout(config.dropout, deterministic=not training)(x.reshape(*chunks.shape[:2], -1))
        if cues is not None:
            x = jnp.concatenate([x, cues], -1)
        for width in config.dense_widths:
            x = dense(width, x)
        for _ in range(2):
            x = Bidirectional("lstm", config.lstm_width, dtype)(x)
        # Raffel and Ellis's feed-forward attention: one learned score for each chunk.
        scores = Linear(1, ("embed", "channels"), dtype, name="attention")(x)
        x = (nn.softmax(jnp.tanh(scores), axis=1) * x).sum(1, keepdims=True)
        embedding = dense(config.embedding, dense(config.embedding, x))[:, 0]
        typical = param_with_axes(
            "typical", nn.initializers.zeros, (self.classes * config.embedding,), axes=("channels",)
        )
        heads = [embedding] if cues is None else [embedding, 3 * cues.mean(1)]
        logits = [Linear(self.classes, ("embed", "channels"), dtype, 0.1, True)(x) for x in heads]
        return embedding, jnp.stack(logits), typical_embeddings(typical, self.classes)
