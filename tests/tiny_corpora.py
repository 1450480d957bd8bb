"""Corpora made of the examples, and a run that is small enough for a test."""

import numpy as np
import soundfile
import soxr
from signals import RATE, SOURCE, VOICE, load, melody

TINY_RUN = {
    "TRAIN_STEPS": 30,
    "SAVE_EVERY": 10,
    "REPORT_EVERY": 5,
    "BATCH_SIZE": 4,
    "FRAMES": 32,
    "DTYPE": "float32",
    "T5Voice.segment_frames": 48,
}
# The sizes of `tiny_models.TINY_MAC`.
TINY_BASELINES = {
    **{f"TacotronConfig.{name}": 8 for name in ("lstm_width", "postnet_width")},
    **{f"TacotronConfig.{name}": 1 for name in ("convolutions", "highways")},
    "TacotronConfig.width": 16,
    "TacotronConfig.postnet_bank": 2,
    "UNetConfig.widths": (16,),
    "UNetConfig.middle_blocks": 0,
    "UNetConfig.head_depth": 4,
}


OWN_MODULE = """
import seqio
from unisynth_jax import tasks

seqio.MixtureRegistry.add("my_mixture", [("singers", 3), ("speech", 1)])
"""
OWN_GIN = """
import my_tasks
include 'unisynth_jax/configs/runs/smoke.gin'
MIXTURE_OR_TASK_NAME = 'my_mixture'
"""


def write_own_run(folder):
    (folder / "my_tasks.py").write_text(OWN_MODULE)
    (folder / "mine.gin").write_text(OWN_GIN)


def bindings(**changes):
    return [f"{name}={value!r}" for name, value in (TINY_RUN | changes).items()]


def flags(**changes):
    return [f"--gin.{each}" for each in bindings(**changes)]


def write(path, audio, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio, rate)


def write_talkers(folder):
    """Three performers, at several rates and in several formats, and two files of no use."""
    her, him = np.array_split(load(VOICE), 3), load(SOURCE)
    for number, part in enumerate(her):
        write(folder / f"ana/{number}.flac", part)
        (folder / f"ana/{number}.txt").write_text(f"=part {number}")
    write(folder / "ben/takes/ONE.WAV", soxr.resample(him, RATE, 48000)[:, None] * [1, 0.5], 48000)
    write(folder / "cy/deep.mp3", him[: 5 * RATE], 16000)
    write(folder / "ana/silent.wav", np.zeros(RATE))
    (folder / "ben/broken.wav").write_text("not audio")
    return folder


def write_singers(folder):
    write(folder / "dee/scale.wav", melody([220, 247, 277, 294, 330, 294]))
    return folder
