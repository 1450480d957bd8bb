"""Times `unisynth evaluate` from start to exit, with and without compiled programs in the cache.

    python benchmarks/evaluate.py PAIRS.tsv OUT_DIR [--systems 1 3] [--warm-only]

Each system is OUT_DIR under another name. The speeds are of the outputs alone, though the sources
and the voices are heard too.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import soundfile

from unisynth_jax.evaluation.pair_table import read_pairs


def measure(arguments: list[object], environment: dict[str, str]) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of the CPU, and peak resident gigabytes."""
    command = [sys.executable, "-m", "unisynth_jax", "evaluate", *map(str, arguments)]
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=os.environ | environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read())
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def main(table: Path, outputs: Path, systems: list[int], warm_only: bool, scratch: Path) -> None:
    pairs = read_pairs(table)
    made_s = sum(soundfile.info(outputs / f"{pair.name}.wav").duration for pair in pairs)
    real = {path for p in pairs for path in (p.source, p.voice, p.check, p.target) if path}
    print(
        f"{len(pairs)} clips; {sum(soundfile.info(p).duration for p in real):.0f} s of real audio"
    )
    folders = [scratch / f"system_{number}" for number in range(max(systems))]
    for folder in folders:
        folder.symlink_to(outputs.absolute())
    own_cache = {
        "JAX_COMPILATION_CACHE_DIR": str(scratch / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    print("| Run | Systems | Output s | Clock s | CPU s | Times real time | Peak GB |")
    print("| --- " * 7 + "|")
    for run, count in [("cold", systems[0])] * (not warm_only) + [("warm", n) for n in systems]:
        arguments = [table, *folders[:count], "--report", scratch / "report", "--overwrite"]
        clock_s, cpu_s, peak_gb = measure(arguments, {} if warm_only else own_cache)
        print(
            f"| {run} | {count} | {count * made_s:.0f} | {clock_s:.1f} | {cpu_s:.1f} "
            f"| {count * made_s / clock_s:.1f} | {peak_gb:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", type=Path)
    parser.add_argument("outputs", type=Path)
    parser.add_argument("--systems", type=int, nargs="+", default=[1, 3])
    parser.add_argument("--warm-only", action="store_true", help="use the usual cache")
    with tempfile.TemporaryDirectory() as folder:
        main(**vars(parser.parse_args()), scratch=Path(folder))
