"""The live mode's websocket.

The page sends its settings as JSON, and is told the converter's delay. Then each block of mono
float32 that it sends is answered by as many samples. A refusal is JSON with an `error`.
"""

import asyncio
import contextlib

import numpy as np
import pydantic
from starlette.websockets import WebSocket, WebSocketDisconnect

import unisynth_jax
from unisynth_jax.errors import UnisynthError
from unisynth_jax.studio import names
from unisynth_jax.studio.jobs import fault_message
from unisynth_jax.studio.orders import Shelf, VoiceChoice, parse

_SAMPLE = np.dtype("<f4")


class _Settings(VoiceChoice):
    rate_hz: int
    transpose: str = "auto"


_SETTINGS = pydantic.TypeAdapter(_Settings)


def _converter(shelf: Shelf, message: str) -> "unisynth_jax.LiveConverter":
    settings = parse(_SETTINGS, message)
    inputs = settings.inputs(shelf)
    with names.calling(inputs.names):
        return unisynth_jax.LiveConverter(
            inputs.voice, rate_hz=settings.rate_hz, transpose=settings.transpose, model=shelf.model
        )


async def _stream(shelf: Shelf, socket: WebSocket) -> None:
    message = await socket.receive()
    if message["type"] == "websocket.disconnect":
        return
    converter = await asyncio.to_thread(_converter, shelf, message.get("text") or "")
    await socket.send_json({"delay_s": converter.delay_s})
    # The next block is read only when this one is answered, so nothing gathers here.
    while (message := await socket.receive())["type"] != "websocket.disconnect":
        block = message.get("bytes")
        if not block or len(block) % _SAMPLE.itemsize:
            raise UnisynthError("block: expected float32 samples")
        made = await asyncio.to_thread(converter.process, np.frombuffer(block, _SAMPLE))
        await socket.send_bytes(made.astype(_SAMPLE).tobytes())


async def convert_live(shelf: Shelf, socket: WebSocket) -> None:
    await socket.accept()
    try:
        await _stream(shelf, socket)
    except WebSocketDisconnect:
        pass
    except Exception as error:
        with contextlib.suppress(WebSocketDisconnect):
            await socket.send_json({"error": fault_message(error)})
            await socket.close()
