import concurrent.futures
import contextlib
import http.client
import io
import json
import random
import signal
import sqlite3
import threading
import time
import urllib.parse

import numpy as np
import pytest
import soundfile
from listening import CLIPS, Listener, build, request, served, serving_command, write_study

from unisynth_jax.errors import UnisynthError


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


@pytest.fixture
def url(study, tmp_path):
    build(study, tmp_path)
    with served(tmp_path) as url:
        yield url


def query(folder, statement):
    with contextlib.closing(sqlite3.connect(folder / "ratings.sqlite")) as database:
        return database.execute(statement).fetchall()


@pytest.mark.parametrize("kind", ["mushra", "similarity", "mos", "ab", "technique"])
def test_nothing_that_a_browser_gets_tells_the_system(study, tmp_path, kind):
    design = build(study, tmp_path, kind, clips=1)
    with served(tmp_path) as url:
        listener, looks, seen = Listener(url), set(), [request(url, path="/api/test")[2]]
        for page in range(design.pages_per_listener):
            state = listener.state()
            seen.append(json.dumps(state).encode())
            first = 0 if kind in ("mushra", "technique") else state["references"]
            for number in range(first, state["references"] + state["stimuli"]):
                _, headers, wav = listener.call("GET", f"pages/{page}/sounds/{number}")
                assert not {"etag", "last-modified", "content-disposition"} & set(headers)
                is_open = kind == "technique" and number == 0
                looks.add((is_open, wav[:44], len(wav), str(headers | {"date": ""})))
                seen.append(wav)
            values = {"ab": [1, 0], "technique": [1, 0, 0]}.get(kind, [3])
            listener.take(lambda *question, values=values: values, pages=page + 1)
    assert len(looks) == (2 if kind == "technique" else 1)
    assert len(set(seen)) == len(seen)
    for secret in ("alpha", "bravo", "hidden", "anchor", "breathy", "UniSynth", "made by", *CLIPS):
        assert not any(secret.encode() in each for each in seen)


def test_the_noise_that_hides_the_reference_is_in_the_last_bit(url):
    listener = Listener(url)
    once, again = (
        soundfile.read(io.BytesIO(listener.call("GET", "pages/0/sounds/0")[2]), dtype="int16")[0]
        for _ in range(2)
    )
    assert np.abs(once - again).max() == 2


def test_each_listener_has_an_order_of_their_own_and_keeps_it(url, tmp_path):
    listeners = [Listener(url) for _ in range(60)]
    plans = [json.loads(pages) for (pages,) in query(tmp_path, "SELECT pages FROM listeners")]
    # By chance, one of these fails once in 7 million runs.
    assert {plan[0][0] for plan in plans} == {0, 1, 2}
    assert {plan[0][1].index("hidden reference") for plan in plans} == {0, 1, 2, 3}
    heard = listeners[0].hear(listeners[0].state())[1]
    assert heard.index("alpha") == plans[0][0][1].index("alpha")
    retyped = Listener(url, listeners[0].code.lower().replace("-", " "))
    assert retyped.hear(retyped.state())[1] == heard


def test_a_listener_reaches_their_own_ratings_and_no_file(url, tmp_path):
    ana, ben = Listener(url), Listener(url)
    ana.call("PUT", "pages/0/answers/0", [73])
    assert ben.state()["questions"][0]["values"] is None
    ben.call("PUT", "pages/0/answers/0?listener=1", [5])
    assert ana.state()["questions"][0]["values"] == [73]
    stored = query(tmp_path, "SELECT code_sha256 FROM listeners")[0][0]
    for code in ("1", stored, ana.code[:-1], "' OR 1 --"):
        for call in (("GET", "state"), ("GET", "pages/0/sounds/0"), ("PUT", "pages/0/answers/0")):
            assert Listener(url, code).call(*call)[0] == 401
    sound = next((tmp_path / "audio").iterdir()).name
    for path in ("/ratings.sqlite", "/test.json", "/../test.json", f"/audio/{sound}"):
        assert request(url, path=path)[0] == 404


def test_only_answers_to_the_open_page_are_taken(url, tmp_path):
    listener = Listener(url)
    for values in ([101], [-1], [], [1, 2], [1.5], [True], ["7"], {"value": 7}, 7, [10**30]):
        assert listener.call("PUT", "pages/0/answers/0", values)[0] == 422
    assert listener.call("PUT", "pages/0/answers/4", [7])[0] == 404
    assert listener.call("PUT", "pages/1/answers/0", [7])[0] == 409
    assert listener.call("POST", "pages/0/done")[0] == 422
    assert query(tmp_path, "SELECT * FROM ratings") == []
    listener.take(lambda *question: [60], pages=1)
    assert listener.call("PUT", "pages/0/answers/0", [7])[0] == 409
    assert json.loads(listener.call("POST", "pages/0/done")[2])["page"] == 1
    assert query(tmp_path, "SELECT value FROM ratings") == [(60,)] * 4


def test_a_fault_is_named_to_the_organiser_alone(url, tmp_path, caplog):
    listener = Listener(url)
    for sound in (tmp_path / "audio").iterdir():
        sound.unlink()
    status, _, body = listener.call("GET", "pages/0/sounds/1")
    assert (status, b".wav" in body, ".wav" in caplog.text) == (503, False, True)
    (tmp_path / "ratings.sqlite").rename(tmp_path / "moved.sqlite")
    assert listener.call("PUT", "pages/0/answers/0", [7])[0] == 503
    with pytest.raises(UnisynthError, match="no such file, and the test plays it"):
        served(tmp_path)


def test_30_listeners_at_once_lose_no_rating_to_a_killed_server(study, tmp_path):
    build(study, tmp_path)
    acknowledged, half_way, restarted = {}, threading.Event(), threading.Event()

    def insist(listener, *call):
        try:
            return listener.call(*call)
        except (OSError, http.client.HTTPException):
            assert restarted.wait(60)
            return listener.call(*call)

    def take(listener, number):
        rng = random.Random(number)
        for page in range(3):
            for slot in range(4):
                value = rng.randrange(101)
                assert insist(listener, "GET", f"pages/{page}/sounds/{slot}")[0] == 200
                assert insist(listener, "PUT", f"pages/{page}/answers/{slot}", [value])[0] == 204
                acknowledged[number, page, slot] = value
                if len(acknowledged) >= 150:
                    half_way.set()
            assert insist(listener, "POST", f"pages/{page}/done")[0] == 200

    def stored():
        plans = {n: json.loads(p) for n, p in query(tmp_path, "SELECT id, pages FROM listeners")}
        rows = query(tmp_path, "SELECT listener, page, stimulus, value FROM ratings")
        return {(n, page, plans[n][page][1].index(name)): value for n, page, name, value in rows}

    with concurrent.futures.ThreadPoolExecutor(30) as pool:
        with serving_command(tmp_path) as (server, url):
            listeners = list(pool.map(Listener, [url] * 30))
            numbers = [each.state()["listener"] for each in listeners]
            results = pool.map(take, listeners, numbers)
            assert half_way.wait(60)
        time.sleep(0.2)
        assert len(acknowledged) < 360
        assert dict(acknowledged).items() <= stored().items()
        with serving_command(tmp_path, urllib.parse.urlsplit(url).port) as (server, _):
            restarted.set()
            list(results)
            server.send_signal(signal.SIGTERM)
            assert (server.wait(30), server.stdout.read()) == (0, "")
    assert len(acknowledged) == 360
    assert stored() == acknowledged
    assert query(tmp_path, "SELECT pages_done FROM listeners") == [(3,)] * 30
