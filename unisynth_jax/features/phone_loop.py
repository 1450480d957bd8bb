"""The phones of speech whose words are not known, from which its rate follows."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int


@jax.jit
def decode_phones(
    logits: Float[Array, "frames phones"], rates: Float[Array, " phones"]
) -> Int[Array, " frames"]:
    """Viterbi over a loop of all phones, which end at these `rates` a frame.

    Frame by frame, the doubt within a slow phone would pass for new ones.
    """
    steps = jnp.log(jnp.where(jnp.eye(len(rates)), 1 - rates, rates / len(rates)))

    def forward(total: Array, frame: Array) -> tuple[Array, Array]:
        return (total + steps).max(1) + frame, (total + steps).argmax(1)

    total, origins = jax.lax.scan(forward, jnp.zeros(len(rates)), logits)
    return jax.lax.scan(lambda at, to: (to[at], at), total.argmax(), origins, reverse=True)[1]
