"""What the page can ask of the server. It names things by ids, which are looked up in lists."""

import asyncio
import dataclasses
import functools
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import pydantic
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute

from unisynth_jax.audio import mel as mels
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines import previews
from unisynth_jax.store.voice_file import SUFFIX
from unisynth_jax.studio import clips, names
from unisynth_jax.studio.jobs import Jobs, Side
from unisynth_jax.studio.live import convert_live
from unisynth_jax.studio.orders import ORDERS, Form, Shelf, can_separate, parse
from unisynth_jax.web.static import page_routes

MOST_FORM_BYTES = 1 << 20
_MOST_COLUMNS = 4096

_Form = TypeVar("_Form")
_Share = Annotated[float, pydantic.Field(ge=0, le=1)]


class _Name(Form):
    name: str


class _NewVoice(_Name):
    references: tuple[str, ...]


class _View(Form):
    start: _Share
    stop: _Share
    columns: Annotated[int, pydantic.Field(ge=1, le=_MOST_COLUMNS)]


_NAMES, _NEW_VOICES, _VIEWS = (
    pydantic.TypeAdapter(_Name),
    pydantic.TypeAdapter(_NewVoice),
    pydantic.TypeAdapter(_View),
)


async def _form(request: Request, form: pydantic.TypeAdapter[_Form]) -> _Form:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MOST_FORM_BYTES:
            raise HTTPException(413, f"A form may hold up to {MOST_FORM_BYTES:,} bytes.")
    return parse(form, body)


def _file(path: Path, *, saved_as: str | None = None) -> Response:
    if not path.is_file():
        raise HTTPException(404)
    media_type = "application/octet-stream" if saved_as else "audio/wav"
    return FileResponse(path, media_type=media_type, filename=saved_as)


@dataclasses.dataclass(frozen=True)
class _Api:
    shelf: Shelf
    jobs: Jobs

    async def about(self, request: Request) -> Response:
        about = {"can_separate": can_separate(), "most_bytes": clips.MOST_BYTES}
        folder = str(self.shelf.library.folder).encode(errors="replace").decode()
        return JSONResponse(about | {"library": folder, "band_hz": mels.BAND_HZ.tolist()})

    async def state(self, request: Request) -> Response:
        voices = [{"id": each.id, "name": each.name} for each in self.shelf.library.entries()]
        state = {"clips": self.shelf.clips.described(), "jobs": self.jobs.described()}
        return JSONResponse(state | {"voices": voices, "downloading": self.jobs.is_downloading})

    async def add_clip(self, request: Request) -> Response:
        kind: Any = request.query_params.get("kind")
        if kind not in get_args(clips.Kind):
            raise UnisynthError(f"kind: expected {', '.join(get_args(clips.Kind))}")
        name = request.query_params.get("name", "")
        clip = await self.shelf.clips.receive(name, kind, request.stream())
        return JSONResponse(clip.described())

    async def play_clip(self, request: Request) -> Response:
        return _file(self.shelf.clips.get(request.path_params["id"]).playback)

    async def forget_clip(self, request: Request) -> Response:
        self.shelf.clips.forget(request.path_params["id"])
        return JSONResponse({})

    async def add_voice(self, request: Request) -> Response:
        form = await _form(request, _NEW_VOICES)
        references = {clip.path: clip for clip in map(self.shelf.clips.get, form.references)}
        with names.calling({path: clip.name for path, clip in references.items()}):
            entry = await asyncio.to_thread(
                self.shelf.library.add, form.name, list(references), model=self.shelf.model
            )
        return JSONResponse({"id": entry.id})

    async def rename_voice(self, request: Request) -> Response:
        name, rename = (await _form(request, _NAMES)).name, self.shelf.library.rename
        entry = await asyncio.to_thread(rename, request.path_params["id"], name)
        return JSONResponse({"id": entry.id})

    async def delete_voice(self, request: Request) -> Response:
        await asyncio.to_thread(self.shelf.library.delete, request.path_params["id"])
        return JSONResponse({})

    def play_voice(self, request: Request) -> Response:
        voice = self.shelf.library.get(request.path_params["id"]).read()
        return Response(previews.playback_of(voice), media_type="audio/wav")

    async def download_voice(self, request: Request) -> Response:
        entry = self.shelf.library.get(request.path_params["id"])
        return _file(entry.path, saved_as=entry.name + SUFFIX)

    async def add_job(self, request: Request) -> Response:
        order = await _form(request, ORDERS)
        inputs = await asyncio.to_thread(order.inputs, self.shelf)
        return JSONResponse({"id": self.jobs.add(order, inputs).id})

    async def cancel_job(self, request: Request) -> Response:
        self.jobs.get(request.path_params["id"]).is_stopped = True
        return JSONResponse({})

    async def remove_job(self, request: Request) -> Response:
        self.jobs.remove(request.path_params["id"])
        return JSONResponse({})

    async def download(self, request: Request) -> Response:
        job, number = self.jobs.get(request.path_params["id"]), request.path_params["number"]
        if number >= len(job.downloads):
            raise HTTPException(404)
        name, path = job.download(number)
        return _file(path, saved_as=name)

    def _side(self, request: Request) -> Side:
        sides = self.jobs.get(request.path_params["id"]).sides
        if not (side := sides.get(request.path_params["side"])):
            raise HTTPException(404)
        return side

    async def play_side(self, request: Request) -> Response:
        return _file(self._side(request).playback)

    async def picture(self, request: Request) -> Response:
        """Each column's note as a float32, then each column's shades."""
        view, path = await _form(request, _VIEWS), self._side(request).picture
        try:
            shades, notes = await asyncio.to_thread(
                previews.read_picture, path, view.start, view.stop, most_columns=view.columns
            )
        except FileNotFoundError as error:
            raise HTTPException(404) from error
        content = notes.astype("<f4").tobytes() + shades.tobytes()
        return Response(content, media_type="application/octet-stream")


def _refuse(request: Request, error: Exception) -> Response:
    return PlainTextResponse(str(error), 422)


def studio_app(shelf: Shelf, jobs: Jobs) -> Starlette:
    api = _Api(shelf, jobs)
    calls: tuple[tuple[str, str, Any], ...] = (
        ("GET", "about", api.about),
        ("GET", "state", api.state),
        ("POST", "clips", api.add_clip),
        ("GET", "clips/{id}/audio", api.play_clip),
        ("DELETE", "clips/{id}", api.forget_clip),
        ("POST", "voices", api.add_voice),
        ("PATCH", "voices/{id}", api.rename_voice),
        ("DELETE", "voices/{id}", api.delete_voice),
        ("GET", "voices/{id}/audio", api.play_voice),
        ("GET", "voices/{id}/file", api.download_voice),
        ("POST", "jobs", api.add_job),
        ("POST", "jobs/{id}/cancel", api.cancel_job),
        ("DELETE", "jobs/{id}", api.remove_job),
        ("GET", "jobs/{id}/files/{number:int}", api.download),
        ("GET", "jobs/{id}/{side}/audio", api.play_side),
        ("POST", "jobs/{id}/{side}/picture", api.picture),
    )
    return Starlette(
        routes=[
            *(Route(f"/api/{url}", handle, methods=[method]) for method, url, handle in calls),
            WebSocketRoute("/api/live", functools.partial(convert_live, shelf)),
            *page_routes(Path(__file__).parent / "pages" / "studio.html"),
        ],
        exception_handlers={UnisynthError: _refuse, ClientDisconnect: _refuse},
    )
