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
    # The barriers keep XLA from folding the transposes back into the products.
    x_t = jax.lax.optimization_barrier(x.reshape(-1, x.shape[-1]).T)
    kernel_t = jax.lax.optimization_barrier(kernel.T)
    flat = gradient.reshape(-1, gradient.shape[-1])
    return matmul(gradient, kernel_t, dtype), matmul(x_t, flat, dtype)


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
