"""Trains the technique encoder and the starter's adapter with one singer left out at a time.

    python benchmarks/technique_folds.py --data-dir DATA --work-dir WORK [RUN...]

DATA holds `vocalset`, prepared with no held-out singer and no validation. Each RUN names a file of
configs/runs. WORK/RUN/SINGER gets the network that never heard SINGER, for benchmarks/restyle.py.
For an encoder, it prints the accuracy on those singers and the confusion matrix.
"""

import argparse
import itertools
from pathlib import Path

import jax
import numpy as np
import tensorflow_datasets as tfds

from unisynth_jax import runtime
from unisynth_jax.data.cutting import CUTTERS
from unisynth_jax.models.technique_encoder import TechniqueEncoder
from unisynth_jax.store.network_folder import NetworkFolder
from unisynth_jax.training.gin_files import build_from_gin
from unisynth_jax.training.optimiser import final_weights
from unisynth_jax.training.step import Stepper


def read_takes(data_dir):
    builder = tfds.builder_from_directory(Path(data_dir, "vocalset/1.0.0"))
    takes = list(builder.as_dataset("train").as_numpy_iterator())
    for take in takes:
        pairs = zip(take["excerpts"]["technique"], take["excerpts"]["frames"], strict=True)
        take["techniques"] = np.frombuffer(b"/".join(b"%s:%d" % pair for pair in pairs), np.uint8)
    return takes


def stacked(examples):
    return jax.tree.map(lambda *rows: np.stack(rows), *examples)


def batches(run, takes):
    rng, cutter = np.random.default_rng(run.training.seed), CUTTERS[run.network.EXAMPLES]
    passes = (cutter.one_pass(rng, takes, run.crop.frames) for _ in itertools.count())
    examples = itertools.chain.from_iterable(passes)
    for _ in range(run.training.steps):
        yield stacked(itertools.islice(examples, run.crop.batch_size))


def cross_validate(run, takes, folder):
    model, cutter = run.model, CUTTERS[run.network.EXAMPLES]
    stepper, predict = (
        Stepper(model, run.training, next(batches(run, takes))),
        jax.jit(model.predict),
    )
    first = jax.device_get(stepper.initial_state())
    settings = {"network": run.fixed()["network"]}
    confusion = np.zeros((len(model.techniques),) * 2, int)
    for singer in sorted({take["performer_name"] for take in takes}):
        state = first
        for batch in batches(run, [take for take in takes if take["performer_name"] != singer]):
            state, metrics = stepper(state, batch)
        weights = final_weights(state.params, state.optimiser)
        (own := folder / singer.decode()).mkdir(parents=True, exist_ok=True)
        NetworkFolder(model.KIND).write(own, settings, weights, card="")
        print(f"{own}: last loss {metrics['loss']:.3f}", flush=True)
        if isinstance(model, TechniqueEncoder):
            held_out = [take for take in takes if take["performer_name"] == singer]
            test = stacked(cutter.tiles(held_out, 86))
            sung, heard = (
                each[:, 0].argmax(1) for each in (model.wanted(test), predict(weights, test, None))
            )
            np.add.at(confusion, (sung, heard), 1)
            print(f"  accuracy {(sung == heard).mean():.2f}")
    if confusion.any():
        print(f"{folder.name}: accuracy {confusion.trace() / confusion.sum():.3f}; sung by heard:")
        for name, row in zip(model.techniques, confusion, strict=True):
            print(f"{name:>10}", *(f"{count:3}" for count in row))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=["technique_encoder_small", "technique_adapter"])
    parser.add_argument("--data-dir", required=True)
    parser.add_argument("--work-dir", type=Path, required=True)
    parser.add_argument("--gin", action="append", default=[], metavar="NAME=VALUE")
    options = parser.parse_args()
    runtime.keep_compilations()
    takes = read_takes(options.data_dir)
    for name in options.runs:
        run = build_from_gin(f"unisynth_jax/configs/runs/{name}.gin", "RUN", overrides=options.gin)
        cross_validate(run, takes, options.work_dir / name)


if __name__ == "__main__":
    main()
