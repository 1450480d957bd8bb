"""Runs a guarded app on a port, until it is told to stop."""

import contextlib
import errno
import ipaddress
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator

import uvicorn
from starlette.types import ASGIApp

from unisynth_jax.errors import UnisynthError
from unisynth_jax.web.guard import Guard

LOOPBACK = "127.0.0.1"
_GRACE_S = 3
_MOST_MESSAGE_BYTES = 1 << 20


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UnisynthError(f"port: expected 0 to 65535, not {port}")
    if not host:
        # To a socket, an empty host is every network. An unset shell variable must not mean that.
        raise UnisynthError(f"host: is empty; use {LOOPBACK}, or 0.0.0.0 for every network")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        if number == errno.EADDRINUSE:
            raise UnisynthError(
                f"port {port}: is in use; choose another with --port, or --port 0 for a free one"
            ) from error
        cause = os.strerror(number) if number > 0 else "not an address of this machine"
        raise UnisynthError(f"{host}: cannot listen on port {port} ({cause})") from error
    # Connections inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextlib.contextmanager
def running(
    app: ASGIApp,
    *,
    most_body_bytes: int,
    host: str = LOOPBACK,
    port: int = 0,
    allow_hosts: Iterable[str] = (),
    private: bool = False,
) -> Iterator[str]:
    """Serves from a thread, and yields the URL. On exit, requests under way are finished.

    Args:
        app: It is wrapped in a `Guard`.
        most_body_bytes: The largest request body. A websocket's message may hold up to 1 MiB.
        host: The address to bind.
        port: 0 takes a free one.
        allow_hosts: More names that the server answers to, such as a proxy's.
        private: Whether the URL holds a new secret, without which nothing is answered.
    """
    token = secrets.token_hex(16) if private else ""
    with _listen(host, port) as listener:
        bound, port = listener.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        name = socket.gethostname() if address.is_unspecified else host
        names = frozenset(each.lower() for each in (name, *allow_hosts))
        config = uvicorn.Config(
            Guard(app, most_body_bytes, names, on_network=not address.is_loopback, token=token),
            interface="asgi3",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws_max_size=_MOST_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            # The answer to a ping would wait behind unread messages, and a slow app be cut off.
            ws_ping_interval=None,
            timeout_graceful_shutdown=_GRACE_S,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while not server.started:
                if not thread.is_alive():
                    raise UnisynthError(f"port {port}: the server did not start")
                time.sleep(0.01)
            root = f"http://[{name}]:{port}/" if ":" in name else f"http://{name}:{port}/"
            yield f"{root}{token}/" if token else root
        finally:
            server.should_exit = True
            thread.join()


def serve(
    server: contextlib.AbstractContextManager[str],
    *,
    ready: Callable[[str], None],
    stop: threading.Event | None = None,
) -> None:
    """Starts what `running` returned, gives `ready` its URL, and returns on Ctrl-C or `stop`."""
    stop = stop or threading.Event()
    with server as url, contextlib.suppress(KeyboardInterrupt):
        ready(url)
        # On Windows, Ctrl-C does not end a wait that has no time limit.
        while not stop.wait(0.25):
            pass
