import dataclasses
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from tiny_models import TINY_STARTER, random_batch

from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import QUIETEST_DB, VOCAL_ONLY, WITH_INSTRUMENTS, Conditions
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.system import System
from unisynth_jax.models.t5_all import T5All
from unisynth_jax.models.t5_voice import Sampling
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.roll import piano_roll
from unisynth_jax.training.gin_files import build_from_gin
from unisynth_jax.training.step import begun_with

KEY = jax.random.key(0)
RUN = "unisynth_jax/configs/runs/t5_all.gin"
SHARED = T5All(**vars(TINY_STARTER) | {"channels": (*TINY_STARTER.channels, "roll")}, note_width=8)
ROUTED = dataclasses.replace(SHARED, band_network=TINY_STARTER.network)
ROLL = piano_roll(Notes(0.0, 1.0, [69, 76], 90, 0, False), np.arange(32))
BATCH = random_batch(np.random.default_rng(0), batch=2) | {
    "roll": np.stack([ROLL, ROLL]),
    "data_type": np.stack([VOCAL_ONLY, WITH_INSTRUMENTS]),
}
EXAMPLE = jax.tree.map(lambda rows: rows[0], Conditions.of(BATCH))


def shaken(model, scale=0.05):
    rng, shapes = np.random.default_rng(1), jax.eval_shape(model.init, KEY, BATCH)["params"]
    return jax.tree.map(lambda each: scale * rng.standard_normal(each.shape, np.float32), shapes)


@pytest.mark.parametrize("model", [SHARED, ROUTED], ids=["shared", "routed"])
def test_a_vocal_is_made_as_the_model_that_it_began_as_makes_it(model):
    voice = shaken(TINY_STARTER)
    params = shaken(model) | model.weights_from(TINY_STARTER, voice)
    expected = jax.jit(TINY_STARTER.generate)(voice, EXAMPLE, KEY)
    np.testing.assert_allclose(jax.jit(model.generate)(params, EXAMPLE, KEY), expected, atol=1e-3)


def test_untrained_instruments_have_their_partials_in_place_and_follow_a_recordings_level():
    silent = np.full(32, QUIETEST_DB, np.float32)
    told = EXAMPLE._replace(data_type=WITH_INSTRUMENTS, voice_level_db=silent, level_db=silent)
    model = dataclasses.replace(ROUTED, spread=1e-3, sampling=Sampling(steps=1, content_guidance=1))
    generate, params = jax.jit(model.generate), shaken(model, scale=0)
    mel = np.asarray(generate(params, told, KEY))[16]
    band = {hz: np.abs(mels.BAND_HZ - hz).argmin() for hz in (220, 440, 550, 659, 770, 880)}
    assert min(mel[band[hz]] for hz in (440, 659, 880)) > 1 + max(
        mel[band[hz]] for hz in (220, 550, 770)
    )
    soft, loud = (generate(params, told._replace(level_db=silent + db), KEY) for db in (54, 60))
    np.testing.assert_allclose((loud - soft) * mels.DB_PER_NEPER, 6, atol=0.1)


def test_frozen_weights_get_no_gradient_and_the_others_do():
    model = dataclasses.replace(ROUTED, frozen=("voice",))
    gradients, _ = jax.jit(jax.grad(model.loss, has_aux=True))(shaken(model), {}, BATCH, KEY)
    norms = {name: float(optax.tree.norm(each)) for name, each in gradients.items()}
    assert norms["voice"] == 0
    assert min(norms["band"], norms["notes"]) > 0


def test_the_shipped_run_begins_as_the_starter_and_another_shape_is_refused():
    run = build_from_gin(RUN, "RUN")
    first = run.first_params()
    assert begun_with(jax.eval_shape(run.model.init, KEY, BATCH), first)["params"].keys() == {
        "voice",
        "notes",
        "band",
    }
    with pytest.raises(UnisynthError, match=r"do not fit the model \(voice\."):
        begun_with(jax.eval_shape(ROUTED.init, KEY, BATCH), first)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("START = None", "no weights called 'voice'"),
        ("voice/TrainConfig.weight_decay = 0.1", "would fade"),
        ("T5All.coarse_prior = False", "needs a coarse prior"),
    ],
)
def test_a_run_that_could_not_work_is_refused(override, cause):
    with pytest.raises(UnisynthError, match=cause):
        build_from_gin(RUN, "RUN", overrides=[override])


def test_a_saved_t5_all_still_makes_the_same_mel():
    folder = Path(__file__).parents[1] / "store/version_3/t5_all"
    system, told = System.load(folder), EXAMPLE._replace(data_type=WITH_INSTRUMENTS)
    mel = jax.jit(system.config.model.generate)(system.weights, told, KEY)
    np.testing.assert_allclose(mel, np.load(folder / "made.npy"), atol=0.05)
