"""The matrix product and the attention that every network shares."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float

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
    columns = x.reshape(len(flat), -1).T
    if jax.default_backend() == "cpu" and jax.device_count() == 1:
        # A flat array behind a barrier is really transposed, and not just relabelled.
        columns = jax.lax.optimization_barrier(columns.ravel()).reshape(columns.shape)
    return to_x.reshape(x.shape), matmul(columns, flat, dtype)


matmul.defvjp(_matmul_forward, _matmul_backward)


def _cudnn_takes(query: Array, key: Array, dtype: DTypeLike) -> bool:
    """Within the limits of jax._src.cudnn.fused_attention_stablehlo, and on one GPU only.

    On several, it raises unless the compiler happens to shard queries, keys and values alike.
    """
    device, *others = jax.devices()
    if others or device.platform != "gpu" or "cuda" not in device.client.platform_version:
        return False
    fits = query.ndim == 4 and query.shape[-1] in range(8, 129, 8)
    fits = fits and query.shape[1] % 2 == key.shape[1] % 2 == 0
    return fits and jnp.dtype(dtype) == jnp.bfloat16 and float(device.compute_capability) >= 8


def _attend_with_cudnn(query: Array, key: Array, value: Array) -> Array:
    # Its `vmap` rule needs all three mapped if one is. A zero made from all three sees to that.
    zero = 0 * jax.lax.stop_gradient(sum(each[:, :1, :1, :1] for each in (query, key, value)))
    return jax.nn.dot_product_attention(
        query + zero, key + zero, value + zero, scale=1.0, implementation="cudnn"
    )


def attend(
    query: Float[Array, "*batch queries heads depth"],
    key: Float[Array, "*batch keys heads depth"],
    value: Float[Array, "*batch keys heads depth"],
    bias: Float[Array, "..."] | None = None,
    *,
    dtype: DTypeLike = jnp.float32,
) -> Float[Array, "*batch queries heads depth"]:
    """Scaled dot-product attention; `bias` broadcasts to [*batch, heads, queries, keys].

    It multiplies in `dtype`, and takes the softmax and the sums in float32.
    """
    query = query * query.shape[-1] ** -0.5
    query, key, value = (each.astype(dtype) for each in (query, key, value))
    if bias is None and _cudnn_takes(query, key, dtype):
        return _attend_with_cudnn(query, key, value).astype(jnp.float32)
    # XLA's fast CPU kernels need these layouts: others run slower in bfloat16, or not at all.
    product = functools.partial(jnp.einsum, preferred_element_type=jnp.float32)
    logits = product("...qhd,...khd->...hqk", query, key) + (0 if bias is None else bias)
    mixed = product("...hqk,...khd->...hqd", jax.nn.softmax(logits).astype(dtype), value)
    return jnp.swapaxes(mixed, -2, -3)


def attend_nearby(
    query: Float[Array, "batch frames heads depth"],
    key: Float[Array, "batch frames heads depth"],
    value: Float[Array, "batch frames heads depth"],
    slopes: Float[ArrayLike, "heads 1 1"],
    *,
    reach: int,
    dtype: DTypeLike = jnp.float32,
) -> Float[Array, "batch frames heads depth"]:
    """`attend` within `reach` frames, less `slopes` for each frame of distance.

    Blocks of `reach` queries see their own block of keys and its two neighbours.
    """
    batch, frames, *row = query.shape
    count = -(-frames // reach)

    def blocks(x: Array, margin: int) -> Array:
        ends = margin * reach, (count + margin) * reach - frames
        cut = jnp.pad(x, ((0, 0), ends, (0, 0), (0, 0))).reshape(batch, -1, reach, *row)
        joined = jnp.concatenate([cut[:, i : i + count] for i in range(2 * margin + 1)], axis=2)
        return joined.reshape(batch * count, -1, *row)

    offsets = jnp.arange(-reach, 2 * reach)
    distance = jnp.abs(jnp.arange(reach)[:, None] - offsets)
    numbers = (jnp.arange(batch * count) % count * reach)[:, None, None, None] + offsets
    seen = (distance <= reach) & (numbers >= 0) & (numbers < frames)
    bias = jnp.where(seen, -distance * slopes, MASKED)
    mixed = attend(blocks(query, 0), blocks(key, 1), blocks(value, 1), bias, dtype=dtype)
    return mixed.reshape(batch, -1, *row)[:, :frames]
