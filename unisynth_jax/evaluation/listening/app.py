"""What a listener's browser can ask for. It learns places on a page, and never names."""

import dataclasses
import io
import logging
import wave
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.listening.database import Database, Listener, Page, Transaction
from unisynth_jax.evaluation.listening.design import AUDIO_FOLDER, Design
from unisynth_jax.evaluation.listening.questions import instructions_for, questions_for
from unisynth_jax.web.static import page_routes

MOST_BODY_BYTES = 4096
_VALUES = pydantic.TypeAdapter(list[pydantic.StrictInt])


def _disguised(path: Path) -> bytes:
    """A bare WAV with new noise in its last bit, so that no two answers have the same bytes."""
    try:
        with wave.open(str(path)) as stored:
            parameters = stored.getparams()
            samples = np.frombuffer(stored.readframes(parameters.nframes), np.int16)
    except (OSError, EOFError, ValueError, wave.Error) as error:
        raise UnisynthError(f"{path}: is missing or damaged ({error})") from error
    if len(samples) != parameters.nframes * parameters.nchannels:
        raise UnisynthError(f"{path}: is cut short")
    file = io.BytesIO()
    with wave.open(file, "wb") as served:
        served.setparams(parameters)
        noise = np.random.default_rng().integers(-1, 2, len(samples), np.int16)
        served.writeframes((samples + noise).tobytes())
    return file.getvalue()


def _identify(request: Request, records: Transaction) -> Listener:
    code = request.headers.get("authorization", "").removeprefix("Bearer ")
    if not (listener := records.listener(code)):
        raise HTTPException(401, "This code is not one of this test's.")
    return listener


def _open_page(request: Request, listener: Listener) -> Page:
    """A tab left open on an earlier page must not answer for the present one."""
    if not request.path_params["page"] == listener.pages_done < len(listener.pages):
        raise HTTPException(409, "That page is not open.")
    return listener.pages[listener.pages_done]


def _pick(request: Request, items: list[Any]) -> Any:
    if (number := request.path_params["number"]) >= len(items):
        raise HTTPException(404)
    return items[number]


@dataclasses.dataclass(frozen=True)
class _Api:
    folder: Path
    design: Design
    database: Database

    def _state(self, records: Transaction, listener: Listener) -> dict[str, Any]:
        state = {"listener": listener.id, "page": listener.pages_done, "pages": len(listener.pages)}
        if listener.pages_done == len(listener.pages):
            return state | {"finished": True}
        page, given = listener.pages[listener.pages_done], records.answers(listener)
        questions = []
        for question in questions_for(self.design, len(page.stimuli)):
            keys = [(question.aspect, page.stimuli[slot]) for slot in question.slots]
            values = [given[key] for key in keys] if keys[0] in given else None
            questions.append(dataclasses.asdict(question) | {"values": values})
        return state | {
            "finished": False,
            "references": len(self.design.trials[page.trial].references),
            "stimuli": len(page.stimuli),
            "questions": questions,
        }

    def describe(self, request: Request, body: bytes) -> Response:
        design = self.design
        about = {"id": design.id, "kind": design.kind, "pages": design.pages_per_listener}
        return JSONResponse(about | {"instructions": instructions_for(design)})

    def join(self, request: Request, body: bytes) -> Response:
        with self.database.transaction(writes=True) as records:
            if not (code := records.add_listener(self.design)):
                raise HTTPException(403, "This test takes no more listeners.")
        return JSONResponse({"code": code})

    def state(self, request: Request, body: bytes) -> Response:
        with self.database.transaction() as records:
            return JSONResponse(self._state(records, _identify(request, records)))

    def sound(self, request: Request, body: bytes) -> Response:
        """The references are numbered first, then the stimuli in the listener's order."""
        with self.database.transaction() as records:
            page = _open_page(request, _identify(request, records))
        trial = self.design.trials[page.trial]
        name = _pick(request, [*trial.references, *(trial.stimuli[each] for each in page.stimuli)])
        return Response(_disguised(self.folder / AUDIO_FOLDER / name), media_type="audio/wav")

    def answer(self, request: Request, body: bytes) -> Response:
        with self.database.transaction(writes=True) as records:
            listener = _identify(request, records)
            page = _open_page(request, listener)
            question = _pick(request, questions_for(self.design, len(page.stimuli)))
            try:
                values = _VALUES.validate_json(body)
            except pydantic.ValidationError:
                values = []
            if not question.accepts(values):
                raise HTTPException(422, "That is not an answer to this question.")
            stimuli = [page.stimuli[slot] for slot in question.slots]
            records.rate(listener, question.aspect, dict(zip(stimuli, values, strict=True)))
        return Response(status_code=204)

    def turn(self, request: Request, body: bytes) -> Response:
        with self.database.transaction(writes=True) as records:
            listener = _identify(request, records)
            # A request whose answer was lost is sent again, and turns no second page.
            if request.path_params["page"] >= listener.pages_done:
                questions = questions_for(self.design, len(_open_page(request, listener).stimuli))
                shown = self._state(records, listener)["questions"]
                for question, each in zip(questions, shown, strict=True):
                    if not question.is_answered(each["values"]):
                        raise HTTPException(422, "Answer every question first.")
                listener = records.turn_page(listener)
            return JSONResponse(self._state(records, listener))


def _endpoint(
    handle: Callable[[Request, bytes], Response],
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            return await run_in_threadpool(handle, request, await request.body())
        except ClientDisconnect:
            return Response(status_code=400)
        except UnisynthError as error:
            # The cause names files, so it is for the organiser alone.
            logging.getLogger(__name__).error("unisynth: %s", error)
            return PlainTextResponse("The server has a fault; tell the organiser.", 503)

    return endpoint


def listening_app(folder: Path) -> Starlette:
    design = Design.read(folder)
    for name in sorted(design.files):
        if not (path := folder / AUDIO_FOLDER / name).is_file():
            raise UnisynthError(f"{path}: no such file, and the test plays it")
    api = _Api(folder, design, Database(folder, design.id))
    api.database.claim()
    calls = (
        ("GET", "/api/test", api.describe),
        ("POST", "/api/listeners", api.join),
        ("GET", "/api/state", api.state),
        ("GET", "/api/pages/{page:int}/sounds/{number:int}", api.sound),
        ("PUT", "/api/pages/{page:int}/answers/{number:int}", api.answer),
        ("POST", "/api/pages/{page:int}/done", api.turn),
    )
    routes = [Route(url, _endpoint(handle), methods=[method]) for method, url, handle in calls]
    return Starlette(routes=[*routes, *page_routes(Path(__file__).parent / "pages" / "test.html")])
