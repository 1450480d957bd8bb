"""Times the studio: a warm job beside the command, the live socket, and an hour's picture.

    python benchmarks/studio.py [jobs] [live] [hour]

The hour is the example voice, repeated. Times are on the clock, and in brackets the processor's.
"""

import contextlib
import http.client
import json
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from unisynth_jax.cli.process import tune_process

EXAMPLES = Path(__file__).parent.parent / "examples"
SOURCE, VOICE = EXAMPLES / "source.flac", EXAMPLES / "voice.flac"
LIVE_RATE_HZ, LIVE_BLOCK_SAMPLES = 48_000, 1024


@contextlib.contextmanager
def timed(label: str) -> Iterator[None]:
    wall, processor = time.perf_counter(), time.process_time()
    yield
    print(f"{label}: {time.perf_counter() - wall:.2f} s ({time.process_time() - processor:.2f} s)")


def ask(url: str, path: str, body: bytes | None = None) -> Any:
    address = urllib.parse.urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
        connection.request("POST" if body else "GET", f"{address.path}api/{path}", body)
        return json.load(connection.getresponse())


def convert(url: str, order: dict[str, Any]) -> None:
    ask(url, "jobs", json.dumps(order).encode())
    while (job := ask(url, "state")["jobs"][-1])["state"] != "done":
        assert not job["error"], job["error"]
        time.sleep(0.05)


def time_jobs(url: str, voice_id: str, folder: Path) -> None:
    source_id = ask(url, "clips?kind=audio", SOURCE.read_bytes())["id"]
    for label in ("first job, with the warm-up", "second job", "third job"):
        with timed(label):
            convert(url, {"task": "convert", "source": source_id, "references": [voice_id]})
    command = [sys.executable, "-m", "unisynth_jax", "convert", SOURCE, "--voice", VOICE]
    start = time.perf_counter()
    subprocess.run([*command, "-o", folder / "out.wav"], check=True, capture_output=True)
    print(f"the command, with its programs cached: {time.perf_counter() - start:.2f} s")


def time_live(url: str, voice_id: str) -> None:
    import numpy as np
    import soundfile
    import soxr
    import websocket

    speech = soxr.resample(*soundfile.read(SOURCE, dtype="float32"), LIVE_RATE_HZ)
    blocks = np.resize(speech, (600, LIVE_BLOCK_SAMPLES))
    socket = websocket.create_connection(f"ws{url[4:]}api/live", http_no_proxy=["*"])
    socket.send(json.dumps({"references": [voice_id], "rate_hz": LIVE_RATE_HZ}))
    delay_s = json.loads(socket.recv())["delay_s"]
    due = time.perf_counter() + np.arange(len(blocks)) * LIVE_BLOCK_SAMPLES / LIVE_RATE_HZ

    def speak() -> None:
        for moment, block in zip(due, blocks, strict=True):
            time.sleep(max(moment - time.perf_counter(), 0))
            socket.send_binary(block.tobytes())

    threading.Thread(target=speak).start()
    waits_ms = [1000 * (time.perf_counter() - moment) for moment in due if socket.recv()]
    socket.close()
    print(
        f"live: the converter's delay is {1000 * delay_s:.0f} ms; a block's answer takes "
        "{:.0f} ms (median), {:.0f} (99%), {:.0f} (most)".format(
            *np.percentile(waits_ms, [50, 99, 100])
        )
    )


def time_hour(folder: Path) -> None:
    import numpy as np
    import soundfile

    from unisynth_jax.audio.reading import recording_from_array
    from unisynth_jax.pipelines import previews

    speech, rate_hz = soundfile.read(VOICE, dtype="int16")
    hour, path = recording_from_array(np.resize(speech, 3600 * rate_hz), rate_hz), folder / "a.npy"
    with timed("an hour's picture"):
        previews.write_picture(hour, path, lambda share: None)
    print(f"its file: {path.stat().st_size / 1e6:.0f} MB")
    for label, stop in (("a view of all of it", 1), ("a view of 10 s", 1 / 360)):
        with timed(label):
            previews.read_picture(path, 0, stop, most_columns=2048)


def main() -> None:
    tune_process()
    from unisynth_jax.studio.serving import running_studio

    parts = sys.argv[1:] or ["jobs", "live", "hour"]
    with tempfile.TemporaryDirectory() as folder:
        with running_studio(voices=folder) as url:
            voice_id = ask(url, "clips?kind=reference", VOICE.read_bytes())["id"]
            if "jobs" in parts:
                time_jobs(url, voice_id, Path(folder))
            if "live" in parts:
                time_live(url, voice_id)
        if "hour" in parts:
            time_hour(Path(folder))


if __name__ == "__main__":
    main()
