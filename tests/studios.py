"""A client for the studio, and quick stand-ins for its pipelines."""

import dataclasses
import http.client
import inspect
import json
import logging
import shutil
import threading
import time
import urllib.parse
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import soundfile
from signals import RATE, vowel

import unisynth_jax
from unisynth_jax import runtime
from unisynth_jax.atomic import replacing
from unisynth_jax.scores.songs import Remark

SAVED_VOICE = Path(__file__).parent / "store" / "version_1" / "reader.voice"
SOURCE_HZ, RESULT_HZ = 220, 440


def write_vowel(path, hz=SOURCE_HZ, seconds=1.0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, vowel(hz, seconds), RATE)
    return path


def keep_files_in(folder, monkeypatch):
    """Returns where the workspaces go. Compiled programs stay where they are."""
    runtime.keep_compilations()
    monkeypatch.setattr(runtime, "cache_folder", lambda: folder)
    return folder / "studio"


class StandIns:
    """Each takes only what its real pipeline would, notes it in `calls`, and writes a vowel.

    While `held` is set, a job stays half done, with a partial file open.
    """

    def __init__(self, monkeypatch):
        self.calls, self.held, self.fault, self.stretch = [], threading.Event(), None, 1
        for name in ("convert", "cover", "sing", "restyle", "clarify", "voice", "LiveConverter"):
            checked = self._checked(getattr(unisynth_jax, name), getattr(self, name))
            monkeypatch.setattr(unisynth_jax, name, checked)
        monkeypatch.setattr(unisynth_jax, "convert_array", lambda *arguments, **options: None)

    def _checked(self, real, stand_in):
        def call(*arguments, **options):
            given = inspect.signature(real).bind(*arguments, **options).arguments
            self.calls.append(given | given.pop("options", {}))
            return stand_in(SimpleNamespace(**self.calls[-1]))

        return call

    def _make(self, given, seconds=1.0):
        with replacing(given.output) as partial:
            write_vowel(partial, RESULT_HZ, seconds * self.stretch)
            given.progress(0.5)
            while self.held.is_set():
                time.sleep(0.02)
                given.progress(0.5)
            if self.fault:
                raise self.fault(given)

    def convert(self, given):
        self._make(given, soundfile.info(given.sources).duration)
        return [unisynth_jax.Written(given.sources, given.output, (12.0,))]

    def cover(self, given):
        self._make(given)
        source = vars(given).get("song") or given.vocals
        logging.getLogger("unisynth_jax.pipelines.cover").warning("%s: is odd", source)
        stems = [write_vowel(given.stems / f"{name}.wav", 330) for name in ("vocals", "band")]
        return SimpleNamespace(stems=tuple(stems), semitones=-10.0, accompaniment_semitones=2.0)

    def sing(self, given):
        self._make(given)
        stem, remark = write_vowel(given.stems / "alto.wav"), Remark("Alto", "3", "is <b>high")
        return unisynth_jax.Sung(given.output, 1.0, 0, ("Alto",), (stem,), (remark,))

    def restyle(self, given):
        self._make(given)

    def clarify(self, given):
        self._make(given, soundfile.info(given.sources).duration)
        return [SimpleNamespace(rounds=0)]

    def voice(self, given):
        if self.fault:
            raise self.fault(given)
        self.recordings = [path.read_bytes() for path in given.references]
        shutil.copy(SAVED_VOICE, given.output)

    def LiveConverter(self, given):
        def process(block):
            while self.held.is_set():
                time.sleep(0.02)
            self.live_samples += len(block)
            return -block

        self.live_samples = 0
        return SimpleNamespace(delay_s=0.25, process=process)


@dataclasses.dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.body)


class Client:
    def __init__(self, url):
        self.url, self.address = url, urllib.parse.urlsplit(url)

    def ask(self, method, path, body=None, **headers):
        """A `path` that starts with a slash does without the secret."""
        connection = http.client.HTTPConnection(self.address.netloc, timeout=120)
        body = json.dumps(body) if isinstance(body, dict) else body
        target = path if path.startswith("/") else f"{self.address.path}api/{path}"
        try:
            connection.request(method, target, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def send(self, path, name=None, kind="audio"):
        query = urllib.parse.urlencode({"kind": kind, "name": name or Path(path).name})
        return self.ask("POST", f"clips?{query}", Path(path).read_bytes())

    def upload(self, path, name=None, kind="audio"):
        return self.send(path, name, kind).json()["id"]

    def state(self):
        return self.ask("GET", "state").json()

    def order(self, task, **fields):
        return self.ask("POST", "jobs", {"task": task, **fields}).json()["id"]

    def wait(self, job_id, until=lambda job: job["state"] in ("done", "failed", "cancelled")):
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline:
            (job,) = [each for each in self.state()["jobs"] if each["id"] == job_id]
            if until(job):
                return job
            time.sleep(0.05)
        raise TimeoutError(job)

    def make(self, task, **fields):
        return self.wait(self.order(task, **fields))

    def notes(self, job, side):
        view = {"start": 0, "stop": 1, "columns": 10}
        body = self.ask("POST", f"jobs/{job['id']}/{side}/picture", view).body
        assert len(body) == 10 * (4 + 80)
        return np.frombuffer(body, "<f4", 10)
