"""PAD-VC and FlowMAC."""

import dataclasses

import jax
import numpy as np
import optax
import pytest
from flax.traverse_util import flatten_dict
from tiny_models import TINY_MAC, TINY_PAD, random_batch

from unisynth_jax.diffusion.processes import FlowMatching
from unisynth_jax.training.gin_files import build_from_gin

KEY = jax.random.key(0)
BATCH = random_batch(np.random.default_rng(0), frames=12)


def shapes(model):
    params = jax.eval_shape(model.init, KEY, BATCH)["params"]
    return {name: each.shape for name, each in flatten_dict(params, sep="/").items()}


def shaken(model):
    rng, params = np.random.default_rng(1), jax.eval_shape(model.init, KEY, BATCH)["params"]
    return jax.tree.map(lambda each: 0.2 * rng.standard_normal(each.shape, np.float32), params)


def test_gin_builds_the_published_sizes_and_the_variant_adds_only_the_performer():
    pad, mac, variant = (
        shapes(build_from_gin(f"unisynth_jax/configs/models/{name}.gin", "MODEL"))
        for name in ("pad_voc", "mac_voc", "mac_voc_performer")
    )
    assert pad["encoder/lstm/forward_recall"] == (512, 4 * 512)
    assert pad.items() < mac.items()
    assert mac["decoder/middle_1/Attention_0/key/kernel"] == (256, 2 * 64)
    (wider,) = (name for name in variant if variant[name] != mac[name])
    assert variant[wider][0] - mac[wider][0] == BATCH["performer"].shape[1]


def test_pad_vcs_loss_is_l1_before_and_after_the_postnet():
    silent = jax.tree.map(np.zeros_like, shaken(TINY_PAD))
    loss, _ = jax.jit(TINY_PAD.loss)(silent, {}, BATCH, KEY)
    assert loss == pytest.approx(2 * np.abs(BATCH["mel"] - TINY_PAD.centre).mean(), rel=1e-5)


def test_flow_matching_follows_matchas_equations():
    process, clean, noise = FlowMatching(sigma_min=0.1), 2.0, -1.0
    signal, spread = process.scales(0.75)
    # Matcha's time runs the other way: x = (1 - (1 - sigma) t) noise + t clean, at t = 0.25.
    noisy, velocity = 0.775 * noise + 0.25 * clean, clean - 0.9 * noise
    assert signal * clean + spread * noise == pytest.approx(noisy)
    assert process.error(velocity + 3, clean, noise) == pytest.approx(9)
    assert process.clean(velocity, noisy, 0.75) == pytest.approx(clean)


def test_flowmac_learns_the_mel_of_each_phone_and_leaves_its_first_stage_to_l1():
    phones = np.random.default_rng(2).integers(2, size=(8, 4)).repeat(3, axis=1)
    slope = np.linspace(-2, 2, 80, dtype=np.float32)
    told = {"ppg": np.eye(40, dtype=np.float32)[phones], "f0_hz": 0 * BATCH["f0_hz"]}
    batch = BATCH | told | {"mel": TINY_MAC.centre + np.array([slope, -slope])[phones]}
    model = dataclasses.replace(
        TINY_MAC, sampling=dataclasses.replace(TINY_MAC.sampling, temperature=0.0)
    )
    optimiser = optax.adam(1e-2)

    @jax.jit
    def step(params, moments, number, decoder_weight):
        def loss(params):
            _, (_, parts) = model.loss(params, {}, batch, jax.random.fold_in(KEY, number))
            return parts["lstm"] + parts["postnet"] + decoder_weight * parts["decoder"], parts

        gradients, parts = jax.grad(loss, has_aux=True)(params)
        updates, moments = optimiser.update(gradients, moments)
        return optax.apply_updates(params, updates), moments, parts, gradients["encoder"]

    params = shaken(model)
    moments = optimiser.init(params)
    with_decoder, without = (step(params, moments, 0, weight)[3] for weight in (1.0, 0.0))
    jax.tree.map(np.testing.assert_array_equal, with_decoder, without)
    for number in range(300):
        params, moments, parts, _ = step(params, moments, number, 1.0)
    # A model that ignored the phones could do no better than 1.
    assert parts["postnet"] < 0.15
    assert np.abs(jax.jit(model.predict)(params, batch, KEY) - batch["mel"]).mean() < 0.5


def test_the_variant_hears_the_performer_past_a_deaf_first_stage():
    model = dataclasses.replace(TINY_MAC, performer_in_decoder=True)
    params, loss = shaken(model), jax.jit(model.loss)
    params["encoder"]["performer"]["kernel"] *= 0
    one, other = (
        loss(params, {}, BATCH | {"performer": sign * BATCH["performer"]}, KEY)[0]
        for sign in (1, -1)
    )
    assert one != other
