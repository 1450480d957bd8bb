"""Keeps other web sites and users from a local server, and bounds what a request may send."""

import dataclasses
import ipaddress
import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; "
        "object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")


@dataclasses.dataclass(frozen=True)
class Guard:
    """Wraps an ASGI app, for its requests and its websockets.

    Attributes:
        app: What is guarded.
        most_body_bytes: The largest request body.
        names: Lower-case host names that the server answers to, beside localhost.
        on_network: Whether any IP address may name the server, or only a loopback one.
        token: If given, the app lies under `/TOKEN/`, which shuts out the machine's other users.
            A cookie would not do: a browser sends it to every port of the host.
    """

    app: ASGIApp
    most_body_bytes: int
    names: frozenset[str] = frozenset()
    on_network: bool = False
    token: str = ""

    def _is_own(self, authority: str) -> bool:
        """Another site can point a name of its own at this machine, but not an address."""
        if not (match := _AUTHORITY.fullmatch(authority)):
            return False
        name = match[1] or match[2]
        try:
            return ipaddress.ip_address(name).is_loopback or self.on_network
        except ValueError:
            return name == "localhost" or name in self.names

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"A request may hold up to {self.most_body_bytes:,} bytes.")

    def _refusal(self, scope: Scope) -> HTTPException | None:
        headers, folder = Headers(scope=scope), scope["path"][1:].partition("/")[0]
        host = headers.get("host", "").lower()
        if self.token and not secrets.compare_digest(folder.encode(), self.token.encode()):
            return HTTPException(403, "Open the link that the command printed. It is new each run.")
        if not self._is_own(host):
            advice = "use the link as it was printed" if self.token else "see --allow-host"
            return HTTPException(403, f"The server does not answer to this name; {advice}.")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return HTTPException(403, "The server does not answer other sites' pages.")
        if int(headers.get("content-length", 0)) > self.most_body_bytes:
            return self._too_large()
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        received_bytes = 0

        async def receive_counted() -> Message:
            # A chunked body states no length.
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            if received_bytes > self.most_body_bytes:
                raise self._too_large()
            return message

        async def send_secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        if not (refusal := self._refusal(scope)):
            root = {"root_path": f"/{self.token}"} if self.token else {}
            await self.app({**scope, **root}, receive_counted, send_secured)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            response = PlainTextResponse(refusal.detail, refusal.status_code)
            await response(scope, receive, send_secured)
