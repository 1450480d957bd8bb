"""JAX fixes its devices at the start, so this file also runs as a script, in fresh processes."""

import dataclasses
import os
import pickle
import re
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import optax
import pytest
from jax.experimental import multihost_utils
from tiny_models import TINY_MAC, TINY_PAPER, TINY_STARTER, random_batch

from unisynth_jax.errors import UnisynthError
from unisynth_jax.training.gin_files import build_from_gin
from unisynth_jax.training.optimiser import TrainConfig
from unisynth_jax.training.sharding import Parallelism, host_shard
from unisynth_jax.training.step import Stepper, TrainState, check_batch_size

BATCH = random_batch(np.random.default_rng(0), frames=8)
CONFIG = TrainConfig(ema_decay=0.9)
# It has every kind of weight that the paper's model or the starter has.
MODEL = dataclasses.replace(
    TINY_STARTER, network=dataclasses.replace(TINY_STARTER.network, heads=4, cross_attention=True)
)
# PAD-VC is its first stage.
BASELINE = dataclasses.replace(TINY_MAC, performer_in_decoder=True)
LAYOUTS = {
    "data": (MODEL, Parallelism()),
    "fully sharded": (MODEL, Parallelism(shard_parameters=True)),
    "tensor": (MODEL, Parallelism(tensor=4)),
    "both, rematerialised": (dataclasses.replace(MODEL, rematerialise=True), Parallelism(True, 2)),
}


def shaken(stepper):
    """Weights with no zeros, so that every gradient matters."""
    rng = np.random.default_rng(1)
    shapes = stepper.abstract_state.params
    return jax.tree.map(lambda each: 0.2 * rng.standard_normal(each.shape, np.float32), shapes)


def differentiate(model, parallelism):
    stepper = Stepper(model, CONFIG, BATCH, parallelism)
    state, shard = stepper.initial_state(shaken(stepper)), host_shard(stepper.mesh)
    own = jax.tree.map(lambda rows: np.split(rows, shard.of)[shard.number], BATCH)
    with stepper.on_mesh():
        gradients, _, metrics = jax.jit(stepper.gradients)(state, stepper.place(own))
    gates = [
        array.addressable_data(0).shape
        for path, array in jax.tree.leaves_with_path(state)
        if jax.tree_util.keystr(path).endswith("['encoder']['mlp_0']['gate']['kernel']")
    ]
    whole = multihost_utils.process_allgather((metrics["loss"], gradients), tiled=True)
    return {"loss and gradients": whole, "shard": tuple(shard), "gates": gates}


def on_four_devices():
    return {name: differentiate(*layout) for name, layout in LAYOUTS.items()}


def baseline_on_four_devices():
    return differentiate(dataclasses.replace(BASELINE, rematerialise=True), Parallelism(True, 2))


def in_two_processes(address, number):
    jax.distributed.initialize(
        address,
        2,
        int(number),
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
    )
    return {tensor: differentiate(MODEL, Parallelism(tensor=tensor)) for tensor in (1, 2)}


def compile_base():
    model = build_from_gin("unisynth_jax/configs/models/t5_voc_base.gin", "MODEL")
    network = dataclasses.replace(model.network, encoder_layers=1, decoder_layers=1)
    model = dataclasses.replace(model, network=network, dtype="bfloat16", rematerialise=True)
    example = random_batch(np.random.default_rng(0), 1, model.segment_frames)
    return Stepper(model, CONFIG, example, Parallelism(True, 4)).compile(256).as_text()


def refusals():
    def refusal(attempt):
        with pytest.raises(UnisynthError) as caught:
            attempt()
        return str(caught.value)

    return [
        refusal(Parallelism(tensor=2).mesh),
        refusal(lambda: Stepper(TINY_PAPER, CONFIG, BATCH, Parallelism(shard_parameters=True))),
        refusal(lambda: check_batch_size(9, TrainConfig(microbatches=2), Parallelism().mesh())),
    ]


def run(function, folder, *, devices, arguments=((),)):
    """What `function` returns in a fresh process for each tuple of arguments, all at once."""
    environment = {name: each for name, each in os.environ.items() if "proxy" not in name.lower()}
    environment |= {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": str(devices),
        "XLA_FLAGS": "--xla_backend_optimization_level=0",
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    paths = [folder / f"{number}.pickle" for number in range(len(arguments))]
    commands = [
        [sys.executable, __file__, path, function.__name__, *each]
        for path, each in zip(paths, arguments, strict=True)
    ]
    processes = [subprocess.Popen(command, env=environment) for command in commands]
    try:
        assert not any(process.wait(timeout=300) for process in processes)
    finally:
        for process in processes:
            process.kill()
    return [pickle.loads(path.read_bytes()) for path in paths]


def assert_agree(got, wanted):
    def check(path, ours, exact):
        assert np.linalg.norm(ours - exact) < 1e-4 * np.linalg.norm(exact), path

    jax.tree.map_with_path(check, got, wanted)


@pytest.fixture(scope="module")
def alone():
    return differentiate(MODEL, Parallelism())["loss and gradients"]


@pytest.fixture(scope="module")
def four(tmp_path_factory):
    return run(on_four_devices, tmp_path_factory.mktemp("four"), devices=4)[0]


@pytest.mark.parametrize(
    ("layout", "gate"), list(zip(LAYOUTS, [(16, 32), (4, 32), (16, 8), (8, 16)], strict=True))
)
def test_four_devices_agree_with_one(alone, four, layout, gate):
    assert_agree(four[layout]["loss and gradients"], alone)
    # A device's part of a weight, of its two moments and of its average.
    assert four[layout]["gates"] == [gate] * 4


def test_the_baselines_agree_on_four_devices_and_on_one(tmp_path):
    (split,) = run(baseline_on_four_devices, tmp_path, devices=4)
    whole = differentiate(BASELINE, Parallelism())
    assert_agree(split["loss and gradients"], whole["loss and gradients"])


def test_two_processes_agree_with_one(alone, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    results = run(in_two_processes, tmp_path, devices=1, arguments=[(address, "0"), (address, "1")])
    for number, by_tensor in enumerate(results):
        for each in by_tensor.values():
            assert_agree(each["loss and gradients"], alone)
        assert (by_tensor[1]["shard"], by_tensor[1]["gates"]) == ((number, 2), [(16, 32)] * 4)
        assert (by_tensor[2]["shard"], by_tensor[2]["gates"]) == ((0, 1), [(16, 16)] * 4)


def test_microbatches_give_the_mean_of_their_own_gradients():
    stepper = Stepper(TINY_PAPER, TrainConfig(microbatches=2), BATCH)
    params = shaken(stepper)
    with stepper.on_mesh():
        gradients, _, metrics = jax.jit(stepper.gradients)(TrainState(0, params, {}, ()), BATCH)

    own = jax.jit(jax.value_and_grad(lambda *inputs: TINY_PAPER.loss(*inputs)[0]))
    rng, parts = jax.random.fold_in(jax.random.split(jax.random.key(0))[1], 0), []
    for number, rows in enumerate((slice(0, 4), slice(4, 8))):
        key = jax.random.fold_in(jax.random.split(rng)[1], number)
        parts.append(own(params, {}, {name: each[rows] for name, each in BATCH.items()}, key))
    assert_agree((metrics["loss"], gradients), optax.tree.scale(0.5, optax.tree.add(*parts)))


def test_the_base_model_compiles_for_64_devices_and_gathers_only_weights(tmp_path, capfd):
    (hlo,) = run(compile_base, tmp_path, devices=64)
    assert "involuntary full rematerialization" not in capfd.readouterr().err.lower()
    assert not re.search(r" (all-to-all|collective-permute)\(", hlo)
    gathered = re.findall(r"\[([\d,]+)\]\S* all-gather\(", hlo)
    assert "768,512" in gathered
    # An activation would show the batch or its frames, whole or for one of 16 groups.
    sizes = {int(size) for shape in gathered for size in shape.split(",")}
    assert not sizes & {256, 16, 432, 256 * 432, 16 * 432}


def test_sizes_that_do_not_divide_are_refused_by_name(tmp_path):
    ((tensor, weight, batch),) = run(refusals, tmp_path, devices=3)
    assert tensor == "tensor parallelism of 2 does not divide 3 devices"
    assert re.fullmatch(r"decoder/\S+/kernel: a size of 16 does not split over 3 devices", weight)
    assert batch == "a batch of 9 does not split into 2 microbatches on 3 groups of devices"


if __name__ == "__main__":
    _, output, function_name, *function_arguments = sys.argv
    Path(output).write_bytes(pickle.dumps(globals()[function_name](*function_arguments)))
