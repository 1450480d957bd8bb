"""Measures live conversion: its delay end to end, each block's compute, and its memory.

    python benchmarks/live.py [--speech FOLDER] [--seconds 30] [--memory-minutes 1] [--untuned]

Blocks arrive by the clock, as a microphone's do. Linux or macOS.
"""

import argparse
import resource
import sys
import time
from pathlib import Path

from unisynth_jax.cli.process import tune_process

if "--untuned" not in sys.argv:
    tune_process()

import numpy as np
import scipy.signal
import soxr
from convert import EXAMPLES, read_speech
from convert import RATE_HZ as SPEECH_RATE_HZ

import unisynth_jax

RATE_HZ = 48000
BLOCK_SAMPLES = 128
WORKING_S = 0.001


def peak_gigabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def lag_s(source: np.ndarray, result: np.ndarray) -> float:
    """Where the two loudness curves match best."""
    window = np.hanning(RATE_HZ // 50)
    before, after = (
        np.abs(scipy.signal.oaconvolve(each**2, window)) ** 0.25 for each in (source, result)
    )
    match = scipy.signal.correlate(after - after.mean(), before - before.mean())
    return float(match[len(before) - 1 :][:RATE_HZ].argmax() / RATE_HZ)


def by_the_clock(live: "unisynth_jax.LiveConverter", blocks: np.ndarray) -> tuple[np.ndarray, ...]:
    """The result, each call's time, and how long after its block's first sample it returned."""
    result, compute_s, late_s = np.zeros_like(blocks), np.zeros(len(blocks)), np.zeros(len(blocks))
    block_s, start = BLOCK_SAMPLES / RATE_HZ, time.perf_counter()
    for number, block in enumerate(blocks):
        began = start + number * block_s
        time.sleep(max(began + block_s - time.perf_counter(), 0))
        called = time.perf_counter()
        result[number] = live.process(block)
        returned = time.perf_counter()
        compute_s[number], late_s[number] = returned - called, returned - began
    return result.ravel(), compute_s, late_s


def main(folder: Path, seconds: float, memory_minutes: float) -> None:
    speech = soxr.resample(read_speech(folder, seconds), SPEECH_RATE_HZ, RATE_HZ)
    blocks = np.resize(speech, (int(seconds * RATE_HZ) // BLOCK_SAMPLES, BLOCK_SAMPLES))
    started = time.perf_counter()
    live = unisynth_jax.LiveConverter(EXAMPLES / "voice.flac", rate_hz=RATE_HZ)
    print("| Measure | Value |\n| --- | --- |")
    print(f"| Constructor | {time.perf_counter() - started:.1f} s |")

    processor_s = time.process_time()
    result, compute_s, late_s = by_the_clock(live, blocks)
    cores = (time.process_time() - processor_s) / seconds
    peaks = [peak_gigabytes()]
    for _ in range(round(60 * memory_minutes / seconds)):
        for block in np.array_split(blocks.ravel(), round(10 * seconds)):
            live.process(block)
    peaks.append(peak_gigabytes())

    lag, steps_s = lag_s(blocks.ravel(), result), compute_s[compute_s > WORKING_S]
    for label, value_s in {
        "`delay_s`": live.delay_s,
        "Lag of the result's samples, measured": lag,
        "Compute of a block that completes a step, median": np.median(steps_s),
        "The same, mean": steps_s.mean(),
        "The same, 99th percentile": np.percentile(steps_s, 99),
        "The same, worst": steps_s.max(),
        "Whole delay at which no block is late": lag + late_s.max(),
    }.items():
        print(f"| {label} | {1000 * value_s:.0f} ms |")
    print(f"| Share of real time in `process` | {compute_s.sum() / seconds:.2f} |")
    print(f"| Cores in use | {cores:.2f} |")
    print(f"| Peak memory, then {memory_minutes:g} min later | {peaks[0]:.3f}, {peaks[1]:.3f} GB |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, default=EXAMPLES, metavar="FOLDER")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--memory-minutes", type=float, default=1)
    parser.add_argument("--untuned", action="store_true", help="leave out `tune_process`")
    arguments = parser.parse_args()
    main(arguments.speech, arguments.seconds, arguments.memory_minutes)
