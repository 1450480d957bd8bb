"""Compares the article's three duration losses, and local against global attention.

    python benchmarks/singer_variants.py DATA WORK [--steps N] [--mixture NAME]

Each variant is trained from one seed and exported to WORK/NAME, for `sing --singer`. It is measured
on the validation split, with equal style weights, on crops of the trained length and of 16 s.
"""

import argparse
import dataclasses
from pathlib import Path

import jax
import numpy as np
from transcribe import print_header, print_row

import unisynth_jax
from unisynth_jax import runtime

with runtime.needing_tensorflow():
    from unisynth_jax.training.feed import Feed
from unisynth_jax.audio import mel as mels
from unisynth_jax.data.crops import CropConfig
from unisynth_jax.models.saved_singer import SavedSinger
from unisynth_jax.scores.tokens import SILENCE, VOWELS
from unisynth_jax.training.gin_files import build_from_gin
from unisynth_jax.training.sharding import Shard

GIN = "unisynth_jax/configs/runs/singer.gin"
VARIANTS = {
    "exp": [],
    "log": ["DURATION_LOSS='log'"],
    "linear": ["DURATION_LOSS='linear'"],
    "global": ["FastSpeechConfig.window_tokens=0", "FastSpeechConfig.window_frames=0"],
}


def consonant_errors_ms(singer: SavedSinger, batch: dict) -> np.ndarray:
    """Syllable guidance overrules the vowels' lengths, so only these are heard."""
    module, count = singer.model.module.bind({"params": singer.weights}), len(batch["tokens"])
    styles = singer.model.network.style_tokens
    _, output = module.encode(batch["tokens"], np.full((count, styles), 1 / styles))
    counted = (batch["length_weights"] > 0) & ~batch["tokens"][..., [SILENCE, *VOWELS]].any(-1)
    errors = np.asarray(singer.model.frames_of(output)) - batch["lengths"]
    return 1000 * errors[counted] / mels.FRAME_RATE_HZ


def content_error(singer: SavedSinger, batches: list[dict]) -> float:
    """As a share of the content's variance, which is 1."""
    loss = jax.jit(dataclasses.replace(singer.model, even_style_share=1).loss)
    parts = (loss(singer.weights, {}, batch, jax.random.key(0))[1][1] for batch in batches)
    return float(np.mean([each["content"] for each in parts])) / 4


def main(data: Path, work: Path, steps: int, mixture: str) -> None:
    shared = [f"TRAIN_STEPS={steps}", f"MIXTURE_OR_TASK_NAME={mixture!r}", "WARMUP_STEPS=50"]
    for name, own in VARIANTS.items():
        folder = work / "runs" / name
        unisynth_jax.train(GIN, model_dir=folder, data_dir=data, gin_bindings=shared + own)
        unisynth_jax.export(folder, work / name, overwrite=True)
    run = build_from_gin([GIN], "RUN", overrides=shared)
    runs = run, dataclasses.replace(run, crop=CropConfig(2, mels.frames_in(16)))
    short, long = (list(Feed(r, data).validation(Shard(0, 1)).as_numpy_iterator()) for r in runs)
    print_header("Variant", "Consonant error, ms", "Bias, ms", "Content error", "On 16 s")
    for name in VARIANTS:
        singer = SavedSinger.load(work / name)
        errors = np.concatenate([consonant_errors_ms(singer, batch) for batch in short])
        contents = (f"{content_error(singer, each):.3f}" for each in (short, long))
        print_row(name, f"{np.abs(errors).mean():.1f}", f"{errors.mean():+.1f}", *contents)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--mixture", default="voc")
    main(**vars(parser.parse_args()))
