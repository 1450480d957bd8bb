"""Routes for a page's own files. Each is named here, so no URL ever becomes a path."""

import functools
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_SHARED = sorted((Path(__file__).parent / "pages").glob("*.*"))
# Not from `mimetypes`: the registry of Windows may call a script plain text.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


async def _send(content: bytes, media_type: str, request: Request) -> Response:
    return Response(content, media_type=media_type)


def page_routes(page: Path) -> list[Route]:
    """`page` at `/`, and the scripts and styles beside it and the shared ones at `/NAME`."""
    assets = [*_SHARED, *page.parent.iterdir()]
    files = {"/": page} | {
        f"/{file.name}": file for file in assets if file.suffix in (".css", ".js")
    }
    return [
        Route(url, functools.partial(_send, file.read_bytes(), _MEDIA_TYPES[file.suffix]))
        for url, file in files.items()
    ]
