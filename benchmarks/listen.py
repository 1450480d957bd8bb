"""Times `unisynth listen` on a small and a large MUSHRA, each taken by 30 scripted listeners.

    python benchmarks/listen.py

The clips are 5 s of the example voice, and the three systems are copies with noise. The ratings
are random numbers: they are only counted. Linux only.
"""

import concurrent.futures
import contextlib
import http.client
import json
import os
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from convert import EXAMPLES, RATE_HZ, read_speech

LISTENERS, CLIP_S, SYSTEMS = 30, 5, ("a", "b", "c")


def write_study(folder: Path, clips: int) -> None:
    speech, rng = read_speech(EXAMPLES, 20), np.random.default_rng(0)
    for strength, name in enumerate(("source", *SYSTEMS)):
        (folder / name).mkdir()
        for clip in range(clips):
            audio = np.roll(speech, -5000 * clip)[: CLIP_S * RATE_HZ]
            noisy = audio + rng.normal(0, 0.003 * strength, len(audio))
            soundfile.write(folder / name / f"{clip}.wav", noisy, RATE_HZ)
    rows = "".join(f"{clip}\tsource/{clip}.wav\tsource\n" for clip in range(clips))
    (folder / "pairs.tsv").write_text("name\tsource\tvoice\n" + rows)


def start(folder: Path, *arguments: str) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-m", "unisynth_jax", "listen", *arguments],
        cwd=folder,
        env=os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")},
        stdout=subprocess.PIPE,
        text=True,
    )


def row(label: str, process: subprocess.Popen) -> None:
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {process.args}")
    seconds = usage.ru_utime + usage.ru_stime
    print(f"| {label} | {seconds:.1f} | {usage.ru_maxrss / 1024:.0f} |", flush=True)


def take_test(address: str) -> list[tuple[int, float]]:
    """With no pause to listen. Returns each rating, and the seconds that it took to be saved."""
    connection, headers, given = http.client.HTTPConnection(address, timeout=60), {}, []

    def call(method: str, path: str, body: str | None = None) -> bytes:
        connection.request(method, f"/api/{path}", body, headers)
        if (response := connection.getresponse()).status >= 300:
            raise SystemExit(f"{method} {path}: {response.status}")
        return response.read()

    headers["Authorization"] = f"Bearer {json.loads(call('POST', 'listeners'))['code']}"
    state = json.loads(call("GET", "state"))
    while not state["finished"]:
        page = f"pages/{state['page']}"
        sounds = [call("GET", f"{page}/sounds/{n}") for n in range(1 + state["stimuli"])]
        for number in range(len(sounds) - 1):
            # High enough to pass the post-screening, so that the report has all to work on.
            value, started = random.randint(95, 100), time.perf_counter()
            call("PUT", f"{page}/answers/{number}", json.dumps([value]))
            given.append((value, time.perf_counter() - started))
        state = json.loads(call("POST", f"{page}/done"))
    return given


def main(folder: Path, clips: int) -> None:
    write_study(folder, clips)
    for cache in ("empty", "filled"):
        build = start(folder, "build", "pairs.tsv", *SYSTEMS, "-o", "test", "--overwrite")
        row(f"`build`, {clips} clips, compilation cache {cache}", build)
    server = start(folder, "serve", "test", "--port", "0")
    try:
        address = re.findall(r"//(\S+)/", server.stdout.readline())[0]
        with concurrent.futures.ThreadPoolExecutor(LISTENERS) as pool:
            values, waits_s = np.concatenate(list(pool.map(take_test, [address] * LISTENERS))).T
    finally:
        server.terminate()
    with contextlib.closing(sqlite3.connect(folder / "test/ratings.sqlite")) as database:
        stored = [value for (value,) in database.execute("SELECT value FROM ratings")]
    if sorted(stored) != sorted(values):
        raise SystemExit("the stored ratings are not those that were given")
    median_ms, slow_ms = 1000 * np.percentile(waits_s, [50, 99])
    saved = f"{len(stored)} of {len(values)} ratings saved"
    row(f"`serve`, {saved}, median {median_ms:.0f} ms, 99% in {slow_ms:.0f} ms", server)
    row(f"`report`, {len(stored)} ratings", start(folder, "report", "test"))


if __name__ == "__main__":
    print("| Command | Processor seconds | Peak MB |\n| --- | --- | --- |")
    for count in (5, 50):
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch), count)
