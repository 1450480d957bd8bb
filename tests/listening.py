"""Small listening tests, and scripted listeners. Their ratings are test data, never results."""

import contextlib
import http.client
import io
import json
import re
import urllib.parse

import numpy as np
import soundfile

from unisynth_jax.evaluation.listening.app import MOST_BODY_BYTES, listening_app
from unisynth_jax.web.server import running

# Each maker has a pitch of its own, so a scripted listener can tell them apart by ear alone.
PITCH_HZ = {"source": 300, "alpha": 500, "bravo": 700, "ceiling": 900, "voice": 1100}
TECHNIQUE_HZ = {"belt": 1300, "breathy": 1500, "vocal_fry": 1700}
CLIPS = ("clip-one", "clip-two", "clip-three")


def write_tone(path, hz, *, seconds=0.5, rate=16000, peak=0.1, channels=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    tone = peak * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)
    with soundfile.SoundFile(path, "w", rate, channels) as file:
        file.comment = f"made by {path.parent.name}"
        file.write(np.tile(tone[:, None], channels))


def write_study(folder):
    """`pairs.tsv`, and outputs that differ in level, length, rate, channels, container and tag."""
    rows = ["name\tsource\tvoice\tcheck\tSubset"]
    for clip, technique in zip(CLIPS, TECHNIQUE_HZ, strict=True):
        write_tone(folder / f"source/{clip}.flac", PITCH_HZ["source"])
        write_tone(folder / f"ceiling/{clip}.wav", PITCH_HZ["ceiling"])
        write_tone(folder / f"alpha/{clip}.wav", PITCH_HZ["alpha"], peak=0.9, seconds=0.7)
        write_tone(
            folder / f"bravo/{clip}.flac", PITCH_HZ["bravo"], peak=0.003, rate=22050, channels=2
        )
        write_tone(folder / f"singer/f1_{technique}_a.wav", TECHNIQUE_HZ[technique])
        files = f"source/{clip}.flac\tsinger/f1_{technique}_a.wav\tcheck.flac"
        rows.append(f"{clip}\t{files}\t{'<i>test' if clip == CLIPS[0] else 'train'}")
    write_tone(folder / "check.flac", PITCH_HZ["voice"], seconds=10)
    (folder / "pairs.tsv").write_text("\n".join(rows) + "\n")
    return folder


def build(study, output, kind="mushra", **options):
    from unisynth_jax import listen_build

    if kind == "mushra":
        options.setdefault("reference", study / "ceiling")
    systems = options.pop("systems", [study / "alpha", study / "bravo"])
    return listen_build(study / "pairs.tsv", systems, output, kind=kind, **options)


def served(folder, port=0):
    return running(listening_app(folder), most_body_bytes=MOST_BODY_BYTES, port=port)


@contextlib.contextmanager
def serving_command(folder, port=0):
    """Yields the process of `unisynth listen serve`, and the URL that it printed."""
    from commands import start

    with start("unisynth_jax", "listen", "serve", folder, "--port", port) as process:
        try:
            line = process.stdout.readline()
            url = re.search(r"http://127\.0\.0\.1:\d+/", line)
            assert url, line
            yield process, url[0]
        finally:
            process.kill()


def request(url, method="GET", path="/", body=None, headers=()):
    """The status, headers and body. It goes straight to `url`, past any proxy."""
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc, timeout=60)
    with contextlib.closing(connection):
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        return response.status, dict(response.getheaders()), response.read()


def recognise(wav):
    samples, rate = soundfile.read(io.BytesIO(wav), always_2d=True)
    return maker_of(np.abs(np.fft.rfft(samples[:, 0])).argmax() * rate / len(samples))


def maker_of(hz):
    pitches = PITCH_HZ | TECHNIQUE_HZ
    return min(pitches, key=lambda name: abs(pitches[name] - hz))


class Listener:
    def __init__(self, url, code=None):
        self.url, self.code = url, code
        self.code = code or json.loads(self.call("POST", "listeners")[2])["code"]

    def call(self, method, path, values=None):
        body = None if values is None else json.dumps(values)
        return request(
            self.url, method, f"/api/{path}", body, {"Authorization": f"Bearer {self.code}"}
        )

    def state(self):
        return json.loads(self.call("GET", "state")[2])

    def hear(self, state):
        """Who made each of the open page's references, and each of its stimuli."""
        numbers = range(state["references"] + state["stimuli"])
        heard = [
            recognise(self.call("GET", f"pages/{state['page']}/sounds/{n}")[2]) for n in numbers
        ]
        return heard[: state["references"]], heard[state["references"] :]

    def take(self, answer, pages=None):
        """`answer(page, aspect, names)` gives the values for the sounds that a question is on."""
        while not (state := self.state())["finished"] and state["page"] != pages:
            page, names = state["page"], self.hear(state)[1]
            for number, question in enumerate(state["questions"]):
                values = answer(page, question["aspect"], [names[n] for n in question["slots"]])
                assert self.call("PUT", f"pages/{page}/answers/{number}", values)[0] == 204
            assert self.call("POST", f"pages/{page}/done")[0] == 200
        return self
