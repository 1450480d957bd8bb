import contextlib
import io
import json
import os
import queue
import threading
import time
import urllib.parse
import urllib.request
import webbrowser
from pathlib import Path

import numpy as np
import pytest
import soundfile
import websocket
from studios import SAVED_VOICE, Client, StandIns, keep_files_in, write_vowel

import unisynth_jax
from unisynth_jax import UnisynthError
from unisynth_jax.cli.main import main
from unisynth_jax.studio import clips, jobs
from unisynth_jax.studio.serving import running_studio
from unisynth_jax.studio.workspace import workspace


@pytest.fixture
def home(tmp_path, monkeypatch):
    return keep_files_in(tmp_path / "cache", monkeypatch)


@pytest.fixture
def pipelines(monkeypatch):
    return StandIns(monkeypatch)


@pytest.fixture
def client(home, pipelines, tmp_path):
    with running_studio(voices=tmp_path / "voices", demucs="mdx") as url:
        yield Client(url)


@pytest.fixture
def audio(tmp_path):
    return write_vowel(tmp_path / "take.wav")


@pytest.fixture
def pair(client, audio):
    voice = client.upload(audio, "Anna.wav", "reference")
    return {"source": client.upload(audio), "references": [voice]}


def files_in(home):
    return {path for path in home.glob("run-*/**/*") if path.is_file()}


@contextlib.contextmanager
def live(client, url=None, **options):
    url = (url or client.url).replace("http", "ws") + "api/live"
    socket = websocket.create_connection(url, timeout=60, http_no_proxy=["*"], **options)
    with contextlib.closing(socket):
        yield socket


def test_a_conversion_is_played_drawn_and_downloaded(client, pipelines, pair):
    job = client.make("convert", **pair, transpose="-2", steps="4", format="flac")
    (call,) = pipelines.calls
    assert (call["transpose"], call["steps"], "seed" in call) == ("-2", 4, False)
    assert job["title"] == "take (Anna)"
    assert job["remarks"] == ["The pitch moved by +12 semitones.", "Settings: steps 4."]
    assert client.notes(job, "original") == pytest.approx(57, abs=0.1)
    assert client.notes(job, "result") == pytest.approx(69, abs=0.1)
    download = client.ask("GET", f"jobs/{job['id']}/files/0")
    assert download.headers.get_filename() == "take (Anna).flac"
    assert soundfile.info(io.BytesIO(download.body)).format == "FLAC"
    part = client.ask("GET", f"jobs/{job['id']}/original/audio", Range="bytes=0-3")
    assert (part.status, part.body) == (206, b"RIFF")
    assert client.make("convert", **pair)["title"] == "take (Anna) take 2"


def test_a_cover_is_compared_whole_and_drawn_from_its_vocal(client, pipelines, pair, audio):
    job = client.make("cover", **pair, accompaniment=client.upload(audio, "band.wav"))
    assert job["downloads"] == ["WAV", "vocals", "band"]
    assert job["remarks"] == [
        "The vocal moved by -10 semitones.",
        "The accompaniment moved by +2 semitones.",
        "take.wav: is odd",
    ]
    heard = soundfile.read(io.BytesIO(client.ask("GET", f"jobs/{job['id']}/original/audio").body))
    assert heard[0] == pytest.approx(2 * soundfile.read(audio)[0], abs=1e-4)
    assert client.notes(job, "result") == pytest.approx(64, abs=0.1)
    assert job["sides"]["original"]["has_pitch"]
    assert not client.make("cover", **pair)["sides"]["original"]["has_pitch"]
    assert [call["demucs"] for call in pipelines.calls] == [None, "mdx"]


def test_the_other_tasks_reach_their_pipelines(client, pipelines, pair, audio):
    score, source = client.upload(audio, "Song.UST", "score"), pair["source"]
    job = client.make("sing", **pair | {"source": score}, choir="2", with_accompaniment="on")
    assert (pipelines.calls[-1]["score"].suffix, pipelines.calls[-1]["choir"]) == (".ust", 2)
    assert job["remarks"] == ["bar 3: is <b>high", "Settings: with accompaniment, choir 2."]
    assert (list(job["sides"]), job["downloads"]) == (["result"], ["WAV"])
    job = client.make("restyle", source=source, like=pair["references"][0], strength=0.5)
    assert (job["title"], job["state"]) == ("take (like Anna)", "done")
    assert pipelines.calls[-1]["like"].read_bytes() == audio.read_bytes()
    job = client.make("clarify", source=source, text="the words", keep_timing="on")
    assert (pipelines.calls[-1]["text"], pipelines.calls[-1]["keep_timing"]) == ("the words", True)
    assert "left as it was" in job["remarks"][0]


def test_cancelling_leaves_no_file_and_the_next_job_works(client, pipelines, pair, home):
    before = files_in(home)
    pipelines.held.set()
    running, waiting = client.order("convert", **pair), client.order("convert", **pair)
    client.wait(running, lambda job: job["share"] == 0.5)
    assert files_in(home) > before
    for job_id in (waiting, running):
        client.ask("POST", f"jobs/{job_id}/cancel")
        assert client.wait(job_id)["state"] == "cancelled"
    assert files_in(home) == before
    pipelines.held.clear()
    assert client.make("convert", **pair)["state"] == "done"
    assert len(pipelines.calls) == 2


def test_a_failure_names_the_users_file_and_hides_a_bug(client, pipelines, pair, home, caplog):
    before = files_in(home)
    pipelines.fault = lambda given: UnisynthError(f"{given.voice[0]}: is too short")
    assert client.make("convert", **pair)["error"] == "Anna.wav: is too short"
    pipelines.fault = lambda given: KeyError("inner workings")
    assert "fault of its own (KeyError)" in client.make("convert", **pair)["error"]
    assert "inner workings" in caplog.text
    assert files_in(home) == before


def test_files_last_while_a_result_needs_them(client, pipelines, pair, home):
    job = client.make("convert", **pair)
    for clip in client.state()["clips"]:
        client.ask("DELETE", f"clips/{clip['id']}")
    assert client.ask("GET", f"jobs/{job['id']}/original/audio").status == 200
    assert "add it again" in client.ask("POST", "jobs", {"task": "convert", **pair}).text
    client.ask("DELETE", f"jobs/{job['id']}")
    deadline = time.monotonic() + 10
    while files_in(home) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not files_in(home)


def test_uploads_and_results_are_bounded(client, pair, audio, home, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_JOBS", 1)
    monkeypatch.setattr(clips, "MOST_CLIPS", 2)
    client.make("convert", **pair)
    assert "remove some" in client.ask("POST", "jobs", {"task": "convert", **pair}).text
    newest = [client.upload(audio) for _ in range(5)][-2:]
    assert [clip["id"] for clip in client.state()["clips"]] == newest
    assert sum(path.name == "upload" for path in files_in(home)) == 4
    too_large = client.ask("POST", "clips?kind=audio", **{"Content-Length": str(2**31 + 1)})
    assert too_large.status == 413
    assert client.ask("POST", "jobs", b" " * (2**20 + 1)).status == 413


@pytest.mark.parametrize("name", ["../../up.wav", "C:\\up.wav", "/up.wav", '"<b>ü🎤\r\n.wav'])
def test_a_files_name_is_only_text(client, pair, audio, home, tmp_path, name):
    job = client.make("convert", **pair | {"source": client.upload(audio, name)})
    saved_as = client.ask("GET", f"jobs/{job['id']}/files/0").headers.get_filename()
    assert saved_as == name.replace("\r\n", " ").replace(".wav", " (Anna).wav")
    assert not list(tmp_path.rglob("*up.wav"))
    assert {path.stem.split(".")[0] for path in files_in(home)} == {"upload", "playback", "result"}


def test_bad_requests_get_one_plain_line(client, pair, tmp_path, home):
    before = files_in(home)
    for name, content, message in (
        ("notes.wav", b"words", "notes.wav: not audio"),
        ("empty.mp3", b"", "empty.mp3: the file is empty"),
        ("her.voice", b"words", "her.voice: is damaged"),
    ):
        (tmp_path / name).write_bytes(content)
        assert client.send(tmp_path / name, kind="reference").text.startswith(message)
    for order, message in (
        ({"steps": "many"}, "steps: "),
        ({"model": "elsewhere"}, "model: "),
        ({"format": "../wav"}, "format: "),
        ({"task": "train"}, "request: "),
        ({"references": []}, "Choose a saved voice"),
        ({"references": [], "voice": "../her"}, "That voice is no longer"),
    ):
        answer = client.ask("POST", "jobs", {"task": "convert"} | pair | order)
        assert (answer.status, answer.text[: len(message)]) == (422, message)
    assert files_in(home) == before


def test_strangers_are_refused(client):
    root, secret = f"http://{client.address.netloc}", client.address.path
    assert client.address.hostname == "127.0.0.1"
    assert client.ask("GET", secret, Origin=root).status == 200
    assert client.ask("GET", secret.rstrip("/")).headers["Location"] == client.url
    for path in ("/", "/api/state", "/studio.js", f"{secret[:-2]}/api/state", "/%C3%BC/"):
        assert client.ask("GET", path).status == 403
    for headers in ({"Host": "studio.example"}, {"Origin": "null"}, {"Origin": root + "0"}):
        assert client.ask("GET", "state", **headers).status == 403
    for options in ({"url": f"{root}/"}, {"origin": "http://studio.example"}):
        refused = pytest.raises(websocket.WebSocketBadStatusException, match="403")
        with refused, live(client, **options):
            pass


def test_the_library_replaces_nothing_and_outlasts_the_studio(client, pipelines, pair, tmp_path):
    def save(name):
        return client.ask("POST", "voices", {"name": name, "references": pair["references"]})

    anna, other = save(" Änna ").json()["id"], save("../AC/DC").json()["id"]
    assert save("a\u0308NNA").text == "Änna: is in the library already; use another name"
    assert client.ask("PATCH", f"voices/{other}", {"name": "änna"}).status == 422
    assert (save(" ").text, save("ü" * 101).status) == ("Give the voice a name.", 422)
    pipelines.fault = lambda given: UnisynthError(f"{given.references[0]}: is silent")
    assert save("Bo").text == "Anna.wav: is silent"
    pipelines.fault = None
    anna = client.ask("PATCH", f"voices/{anna}", {"name": "ÄNNA"}).json()["id"]
    assert sorted(os.listdir(tmp_path / "voices")) == ["%2E.%2FAC%2FDC.voice", "ÄNNA.voice"]
    assert client.ask("GET", f"voices/{anna}/file").body == SAVED_VOICE.read_bytes()

    pipelines.held.set()
    orders = [client.order("convert", source=pair["source"], voice=other) for _ in range(2)]
    client.ask("DELETE", f"voices/{other}")
    pipelines.held.clear()
    assert client.wait(orders[1])["state"] == "done"
    assert isinstance(pipelines.calls[-1]["voice"][0], unisynth_jax.Voice)
    with running_studio(voices=tmp_path / "voices") as url:
        assert url[-33:] != client.url[-33:]
        assert Client(url).state()["voices"] == [{"id": anna, "name": "ÄNNA"}]


def test_live_answers_each_block_and_explains_a_refusal(client, pipelines, pair):
    settings = {"references": pair["references"], "rate_hz": 44100, "transpose": "3"}
    block = np.linspace(-1, 1, 100, dtype="<f4")
    with live(client) as socket:
        socket.send(json.dumps(settings))
        assert json.loads(socket.recv()) == {"delay_s": 0.25}
        socket.send_binary(block.tobytes())
        assert socket.recv() == (-block).tobytes()
        socket.send_binary(b"odd")
        assert json.loads(socket.recv()) == {"error": "block: expected float32 samples"}
    assert (pipelines.calls[0]["rate_hz"], pipelines.calls[0]["transpose"]) == (44100, "3")
    with live(client) as socket:
        socket.send(json.dumps({"voice": "gone", "rate_hz": 44100}))
        assert "no longer in the library" in json.loads(socket.recv())["error"]


def test_a_killed_runs_files_go_and_a_living_runs_stay(home):
    write_vowel(home / "run-killed" / "result.wav")
    (home / "run-killed.lock").touch()
    with workspace() as first, workspace() as second:
        assert {path.stem for path in home.iterdir()} == {first.name, second.name}
        assert first.is_dir()
        assert os.name == "nt" or first.stat().st_mode & 0o077 == 0
    with pytest.raises(KeyboardInterrupt), workspace():
        raise KeyboardInterrupt
    assert not list(home.iterdir())


@pytest.mark.parametrize("open_browser", [False, True])
def test_stopping_cancels_and_clears(home, pipelines, audio, tmp_path, monkeypatch, open_browser):
    urls, opened, stop = queue.Queue(), queue.Queue(), threading.Event()
    monkeypatch.setattr(webbrowser, "open", opened.put)
    options = {"port": 0, "voices": tmp_path / "voices", "open_browser": open_browser}
    server = threading.Thread(
        target=unisynth_jax.studio, kwargs=options | {"ready": urls.put, "stop": stop}
    )
    server.start()
    try:
        client = Client(urls.get(timeout=60))
        if open_browser:
            page = urllib.parse.urlsplit(opened.get(timeout=10))
            assert client.url in Path(urllib.request.url2pathname(page.path)).read_text()
        pipelines.held.set()
        job_id = client.order("restyle", source=client.upload(audio), technique="belt")
        client.wait(job_id, lambda job: job["share"])
    finally:
        stop.set()
        server.join()
    assert opened.empty()
    assert not list(home.iterdir())
    assert not (tmp_path / "voices").exists()


def test_the_command_refuses_a_bad_start(client, audio, capsys):
    for arguments, message in (
        (["--port", client.address.port], "is in use"),
        (["--voices", audio], "take.wav: cannot hold voices"),
        (["--model", audio.parent], "not a saved model"),
    ):
        assert main(["studio", "--voices", *map(str, [audio.parent, *arguments])]) == 1
        assert message in capsys.readouterr().err
