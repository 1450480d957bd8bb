"""The matrix product and the attention that every network shares."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

MASKED = -1e9


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def matmul(
    x: Float[Array, "*rows inner"], kernel: Float[Array, "inner outer"], dtype: DTypeLike
) -> Float[Array, "*rows outer"]:
    """Multiplies in `dtype` and sums in float32, on the way back too.

    XLA's fast CPU kernels take only plain, untransposed bf16 x bf16 -> f32 products.
    Autodiff would leave that form, and run at a third of the speed.
    """
    rows = x.reshape(-1, x.shape[-1]).astype(dtype)
    product = jnp.dot(rows, kernel.astype(dtype), preferred_element_type=jnp.float32)
    return product.reshape(*x.shape[:-1], kernel.shape[-1])


def _matmul_forward(x: Array, kernel: Array, dtype: DTypeLike) -> tuple[Array, tuple[Array, Array]]:
    return matmul(x, kernel, dtype), (x.astype(dtype), kernel.astype(dtype))


def _matmul_backward(
    dtype: DTypeLike, saved: tuple[Array, Array], gradient: Array
) -> tuple[Array, Array]:
    x, kernel = saved
    flat = gradient.reshape(-1, gradient.shape[-1]).astype(dtype)
    to_x = jnp.einsum("ro,io->ri", flat, kernel, preferred_element_type=jnp.float32)
    # A flat array behind a barrier is really transposed, and not just relabelled.
    columns = jax.lax.optimization_barrier(x.reshape(len(flat), -1).T.ravel())
    return to_x.reshape(x.shape), matmul(columns.reshape(-1, len(flat)), flat, dtype)


matmul.defvjp(_matmul_forward, _matmul_backward)


def attend(
    query: Float[Array, "*batch queries heads depth"],
    key: Float[Array, "*batch keys heads depth"],
    value: Float[Array, "*batch keys heads depth"],
    bias: Float[Array, "..."] | float = 0.0,
) -> Float[Array, "*batch queries heads depth"]:
    """Scaled dot-product attention; `bias` broadcasts to [*batch, heads, queries, keys]."""
    query, key, value = (jnp.swapaxes(each, -2, -3) for each in (query, key, value))
    logits = jnp.einsum("...qd,...kd->...qk", query * query.shape[-1] ** -0.5, key) + bias
    return jnp.swapaxes(jax.nn.softmax(logits) @ value, -2, -3)
