import dataclasses

import jax
import numpy as np
import pytest

from unisynth_jax.models.autostc import AUTOENCODER, ENCODER, AutoStc
from unisynth_jax.networks.autovc import AutoVc
from unisynth_jax.training.gin_files import build_from_gin

BATCH = {
    "mel": np.random.default_rng(0).normal(-5, 2, (1, 192, 80)).astype(np.float32),
    "frame_weights": np.ones((1, 192), np.float32),
    "band_weights": np.ones((1, 80), np.float32),
}


def test_the_papers_sizes():
    model, key = AutoStc(), jax.random.key(0)
    params = jax.eval_shape(model.init, key, BATCH)["params"]
    embedding = jax.eval_shape(model.embedding, params, BATCH)
    network, own = AutoVc(model.sizes, 80, "float32"), {"params": params[AUTOENCODER]}
    codes, _, made = jax.eval_shape(network.apply, own, BATCH["mel"], embedding, embedding)
    assert (embedding.shape, codes.shape, made.shape) == ((1, 256), (1, 12, 32), (1, 192, 80))

    def lstm(inner, width):
        return 4 * width * (inner + width + 1)

    def convolution(inner, outer):
        return (5 * inner + 1) * outer

    expected = convolution(80 + 256, 512) + 2 * lstm(512, 16) + 2 * lstm(32, 16)
    expected += lstm(32 + 256, 512) + lstm(512, 1024) + lstm(1024, 1024) + 1025 * 80
    expected += convolution(80, 512) + 8 * convolution(512, 512) + convolution(512, 80)
    norms = 10 * 2 * 512
    assert sum(each.size for each in jax.tree.leaves(own)) == expected + norms


def test_the_latent_loss_is_an_option():
    plain = AutoStc()
    latent = dataclasses.replace(plain, latent_weight=1.0)
    key = jax.random.key(0)
    params = jax.eval_shape(plain.init, key, BATCH)["params"]
    names = [
        set(jax.eval_shape(each.loss, params, {}, BATCH, key)[1][1]) for each in (plain, latent)
    ]
    assert names == [{"decoder", "postnet"}, {"decoder", "postnet", "latent"}]
    assert set(params) == {ENCODER, AUTOENCODER}


@pytest.mark.parametrize(
    ("name", "frames"), [("autostc", 192), ("technique_encoder", 258), ("technique_adapter", 16)]
)
def test_the_gin_files_build(name, frames):
    run = build_from_gin(f"unisynth_jax/configs/runs/{name}.gin", "RUN")
    assert (run.network.KIND, run.crop.frames) == (name, frames)
