import jax
import numpy as np
import pytest

from unisynth_jax.networks.primitives import attend, matmul

rng = np.random.default_rng(0)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.3)])
def test_matmul_has_the_gradients_of_a_plain_product(dtype, tolerance):
    x, kernel = rng.standard_normal((3, 5, 7), np.float32), rng.standard_normal((7, 4), np.float32)
    ours = jax.grad(lambda *a: (matmul(*a, dtype) ** 2).sum() / 2, (0, 1))(x, kernel)
    plain = jax.grad(lambda a, b: ((a @ b) ** 2).sum() / 2, (0, 1))(x, kernel)
    for got, wanted in zip(ours, plain, strict=True):
        np.testing.assert_allclose(got, wanted, atol=tolerance)


def test_attention_equals_jaxs():
    query, key, value = rng.standard_normal((3, 2, 6, 4, 8), np.float32)
    bias = rng.standard_normal((1, 4, 6, 6), np.float32)
    wanted = jax.nn.dot_product_attention(query, key, value, bias)
    np.testing.assert_allclose(attend(query, key, value, bias), wanted, atol=1e-5)
