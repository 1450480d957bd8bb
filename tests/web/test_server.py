import asyncio
import re
import socket
import threading

import pytest
from listening import request
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from unisynth_jax.errors import UnisynthError
from unisynth_jax.web.guard import Guard
from unisynth_jax.web.server import running, serve
from unisynth_jax.web.static import page_routes


async def count(incoming):
    return PlainTextResponse(str(len(await incoming.body())))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name in ("page.html", "page.js", "notes.txt"):
        (folder / name).write_text(name)
    routes = [Route("/count", count, methods=["POST"]), *page_routes(folder / "page.html")]
    with running(Starlette(routes=routes), most_body_bytes=100, allow_hosts=["Lab.test"]) as url:
        yield url


def test_it_binds_a_free_loopback_port_and_serves_only_the_page_s_files(url):
    assert re.fullmatch(r"http://127\.0\.0\.1:[1-9]\d+/", url)
    assert request(url)[2] == b"page.html"
    assert request(url, path="/page.js")[1]["content-type"].startswith("text/javascript")
    assert request(url, path="/base.css")[0] == 200
    assert {request(url, path=each)[0] for each in ("/notes.txt", "/../guard.py")} == {404}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "LAB.test", "Origin": "https://lab.test"}, 200),
        ({"Host": "other.test"}, 403),
        ({"Host": "localhost.other.test"}, 403),
        ({"Host": "other.test@localhost"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(url, headers, status):
    found, sent, _ = request(url, headers=headers)
    assert found == status
    assert "default-src 'self'" in sent["content-security-policy"]
    assert sent["x-content-type-options"] == "nosniff"


def test_bodies_are_limited_whether_or_not_they_state_a_length(url):
    assert request(url, "POST", "/count", bytes(100))[2] == b"100"
    assert request(url, "POST", "/count", bytes(101))[0] == 413
    assert request(url, "POST", "/count", iter([bytes(60), bytes(60)]))[0] == 413


@pytest.mark.parametrize(
    ("host", "origin", "reply"),
    [
        ("192.0.2.1:80", "http://192.0.2.1:80", "websocket.accept"),
        ("192.0.2.1:80", "http://other.test", "websocket.close"),
        ("other.test", "http://other.test", "websocket.close"),
    ],
)
def test_on_a_network_a_websocket_may_name_any_address_but_no_other_site(host, origin, reply):
    sent = []

    async def accept(scope, receive, send):
        await send({"type": "websocket.accept"})

    async def keep(message):
        sent.append(message["type"])

    scope = {
        "type": "websocket",
        "path": "/",
        "headers": [(b"host", host.encode()), (b"origin", origin.encode())],
    }
    asyncio.run(Guard(accept, 100, on_network=True)(scope, None, keep))
    assert sent == [reply]


def test_a_bad_place_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        for place, message in (
            ({"port": port}, f"port {port}: is in use"),
            ({"port": 70000}, "expected 0 to 65535"),
            ({"host": ""}, "host: is empty"),
        ):
            with pytest.raises(UnisynthError, match=message):
                serve(running(Starlette(), most_body_bytes=1, **place), ready=print)


def test_a_stopped_server_has_ended_its_thread():
    stop, statuses, before = threading.Event(), [], set(threading.enumerate())

    def ready(url):
        statuses.append(request(url)[0])
        stop.set()

    serve(running(Starlette(), most_body_bytes=1), ready=ready, stop=stop)
    assert statuses == [404]
    assert set(threading.enumerate()) <= before
