"""The singer's attention, its losses and its windows."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from unisynth_jax.diffusion import samplers
from unisynth_jax.diffusion.processes import CosineDiffusion
from unisynth_jax.models.saved_singer import FOLDER, SavedSinger
from unisynth_jax.models.singer import Singer
from unisynth_jax.networks.primitives import attend_nearby
from unisynth_jax.scores.tokens import Tokens, owners, place_channels


@pytest.mark.parametrize(("frames", "reach"), [(23, 4), (3, 8), (16, 8)])
def test_local_attention_is_full_attention_with_far_frames_masked(frames, reach):
    query, key, value = np.random.default_rng(0).normal(size=(3, 2, frames, 2, 4)).astype("f4")
    slopes = np.float32([0.4, 0])[:, None, None]
    bias = -np.abs(np.arange(frames)[:, None] - np.arange(frames)) * slopes
    wanted = jax.nn.dot_product_attention(
        query, key, value, bias[None].astype("f4"), local_window_size=reach
    )
    made = attend_nearby(query, key, value, slopes, reach=reach)
    np.testing.assert_allclose(made, wanted, atol=1e-5)


@pytest.mark.parametrize(("loss", "frames"), [("exp", 10), ("linear", 10), ("log", 8)])
def test_only_the_log_loss_seeks_the_geometric_mean(loss, frames):
    model, outputs = Singer(duration_loss=loss), jnp.linspace(-1, 1, 2001)
    errors = model.duration_error(outputs[:, None], jnp.array([4.0, 16.0])).mean(1)
    assert model.frames_of(outputs[errors.argmin()]) == pytest.approx(frames, abs=0.01)


def test_shallow_diffusion_begins_at_its_guess_and_at_its_time():
    made = samplers.sample(
        CosineDiffusion(),
        lambda noisy, time: noisy + time,
        lambda draw: jnp.ones(()),
        sampler="ddim",
        steps=1,
        guess=jnp.array(2.0),
        start=0.5,
    )
    angle = 0.5 * 0.995 * np.pi / 2
    assert made == pytest.approx(2 * np.cos(angle) + np.sin(angle) + 0.5)


def test_windows_give_what_one_pass_gives():
    shipped = SavedSinger.load(FOLDER.shipped)
    singer = dataclasses.replace(shipped, model=dataclasses.replace(shipped.model, dtype="float32"))
    rng, style = np.random.default_rng(0), np.full(4, 0.25, np.float32)
    phone, lengths = rng.integers(1, 40, 400), rng.integers(1, 6, 400)
    tokens = Tokens.timed(phone, 0 * phone, np.full(400, 60.0), lengths)
    encoded, _ = singer.encode(tokens, style)
    decoded = singer.decode(encoded, lengths, style)

    @jax.jit
    def whole(weights):
        module = singer.model.module.bind({"params": weights})
        first, _ = module.encode(tokens.channels()[None], style[None])
        return module.decode(first[:, owners(lengths)], place_channels(lengths)[None], style[None])

    inside = np.s_[200:-200]
    wanted = np.concatenate(whole(singer.weights), -1)[0]
    np.testing.assert_allclose(decoded.read(0, len(decoded))[inside], wanted[inside], atol=2e-3)
