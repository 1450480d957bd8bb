"""Shifted copies of an array, side by side, which make one matrix product a convolution."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def _joined(x: Array, offsets: tuple[int, ...], axis: int, step: int) -> Array:
    widths, before = [(0, 0)] * x.ndim, max(-min(offsets), 0)
    widths[axis] = (before, max(*offsets, 0))
    padded, size = jnp.pad(x, widths), x.shape[axis]
    starts = [before + offset for offset in offsets]
    return jnp.concatenate(
        [jax.lax.slice_in_dim(padded, i, i + size, step, axis) for i in starts], -1
    )


@functools.partial(jax.custom_jvp, nondiff_argnums=(1, 2, 3, 4))
def beside(
    x: Float[Array, "*rows channels"],
    offsets: tuple[int, ...],
    axis: int,
    dtype: str,
    step: int = 1,
) -> Float[Array, "*kept joined"]:
    """For every `step`th row on `axis`, the rows at these offsets, or zeros, rounded to `dtype`."""
    # On a CPU, XLA would copy bfloat16 by way of float32. It copies integers as they are.
    bits = x.astype(dtype).view(f"uint{8 * jnp.dtype(dtype).itemsize}")
    return _joined(bits, offsets, axis, step).view(dtype).astype(x.dtype)


@beside.defjvp
def _beside_jvp(
    offsets: tuple[int, ...],
    axis: int,
    dtype: str,
    step: int,
    xs: tuple[Array],
    tangents: tuple[Array],
) -> tuple[Array, Array]:
    return beside(xs[0], offsets, axis, dtype, step), _joined(tangents[0], offsets, axis, step)
