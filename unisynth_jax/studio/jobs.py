"""Orders, done one at a time in the background, and their results."""

import collections
import contextlib
import dataclasses
import logging
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

from unisynth_jax.audio.reading import read_recording
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines import previews
from unisynth_jax.store import hub
from unisynth_jax.studio import names
from unisynth_jax.studio.orders import Inputs, Made, Order

MOST_JOBS = 100

# A result can be played and downloaded from "drawing" on.
State = Literal["waiting", "running", "drawing", "done", "failed", "cancelled"]

_log = logging.getLogger(__name__)


class _Cancelled(Exception):
    """Not a `UnisynthError`, after which a pipeline would go on."""


@dataclasses.dataclass(frozen=True)
class Side:
    """The original or the result. `drawn` is the audio that its picture shows."""

    playback: Path
    seconds: float
    drawn: Path
    has_pitch: bool = True

    @property
    def picture(self) -> Path:
        return self.drawn.with_name(f"{self.drawn.name}.npy")


class _Warnings(logging.Handler):
    """Collects what the pipelines log on the thread that made it."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append(record.getMessage())


@contextlib.contextmanager
def _collecting_warnings() -> Iterator[list[str]]:
    log, handler = logging.getLogger("unisynth_jax.pipelines"), _Warnings()
    log.addHandler(handler)
    try:
        yield handler.messages
    finally:
        log.removeHandler(handler)


def fault_message(error: Exception) -> str:
    """One line for the page. What the user cannot put right is also logged in full."""
    if isinstance(error, UnisynthError):
        return str(error)
    _log.error("unisynth: a fault in the studio", exc_info=error)
    return f"UniSynth met a fault of its own ({type(error).__name__}); the terminal has details."


class Job:
    def __init__(self, home: Path, title: str, order: Order, inputs: Inputs) -> None:
        self.id, self.title = secrets.token_hex(8), title
        self.folder = home / self.id
        self.state: State = "waiting"
        self.sides: dict[str, Side] = {}
        self.downloads: list[tuple[str, Path]] = []
        self.is_stopped = False
        self._order, self._inputs = order, inputs
        self._output = self.folder / f"result.{order.format}"
        self._share, self._error = 0.0, ""
        self._remarks: list[str] = []

    def _report(self, share: float, written: object = None) -> None:
        if self.is_stopped:
            raise _Cancelled
        self._share = float(share)

    def _keep(self, made: Made) -> None:
        result, playback = read_recording(self._output), self.folder / "playback.wav"
        previews.write_playback(result, playback)
        sides, source = {}, self._inputs.clips["source"]
        if source.kind != "score":
            heard = made.original or source.playback
            seconds = result.seconds if made.original else source.seconds
            sides["original"] = Side(heard, seconds, source.path, not self._order.is_mix)
        self.sides = sides | {"result": Side(playback, result.seconds, made.vocal or self._output)}
        self.downloads = [(self._order.format.upper(), self._output)]
        self.downloads += [(stem.stem, stem) for stem in made.stems]

    def _make(self) -> None:
        own = self._inputs.names | {self._output: "The result", self.folder: "results"}
        with names.calling(own), _collecting_warnings() as warnings:
            self._report(0)
            self.state = "running"
            made = self._order.run(self._inputs, self._output, self._report)
            self._keep(made)
            notes = (*made.remarks, *warnings, *self._order.settings())
            self._remarks = [names.reworded(each, own) for each in notes]
            self._report(0)
            self.state = "drawing"
            for side in self.sides.values():
                if not side.picture.exists():
                    previews.write_picture(read_recording(side.drawn), side.picture, self._report)

    def run(self) -> None:
        try:
            self._make()
        except _Cancelled:
            pass
        except Exception as error:
            self._error = fault_message(error)
        # The clips stay, for the original's sound and picture.
        self._inputs = dataclasses.replace(self._inputs, voice=[])
        if self.state == "drawing":
            self.state = "done"
        else:
            self.sides, self.downloads = {}, []
            self.discard_files()
            self.state = "failed" if self._error else "cancelled"

    def discard_files(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._inputs = dataclasses.replace(self._inputs, clips={})

    def download(self, number: int) -> tuple[str, Path]:
        label, path = self.downloads[number]
        return f"{self.title}{f' {label}' if number else ''}{path.suffix}", path

    def described(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "title": self.title,
            "state": "cancelled" if self.is_stopped and self.state == "waiting" else self.state,
            "stopping": self.is_stopped,
            "share": self._share,
            "error": self._error,
            "remarks": self._remarks,
            "downloads": [label for label, _ in self.downloads],
            "sides": {
                name: {"seconds": s.seconds, "has_pitch": s.has_pitch, "drawn": s.picture.exists()}
                for name, s in self.sides.items()
            },
        }


class Jobs:
    """One thread runs them all, since one job fills the machine's cores."""

    def __init__(self, home: Path) -> None:
        self._home, self._worker = home, ThreadPoolExecutor(1)
        self._listed: dict[str, Job] = {}
        self._takes = collections.Counter[str]()
        self.is_downloading = False
        hub.during_downloads.append(self._downloading)

    @contextlib.contextmanager
    def _downloading(self) -> Iterator[None]:
        self.is_downloading = True
        try:
            yield
        finally:
            self.is_downloading = False

    def warm_up(self, rehearse: Callable[[], None]) -> None:
        """Its errors are dropped: a job that meets the same fault reports it."""
        self._worker.submit(rehearse)

    def add(self, order: Order, inputs: Inputs) -> Job:
        if len(self._listed) >= MOST_JOBS:
            raise UnisynthError(f"The studio holds {MOST_JOBS} results; remove some first.")
        title = f"{inputs.clips['source'].title} ({order.manner(inputs)})"
        self._takes[title] += 1
        take = f" take {self._takes[title]}" if self._takes[title] > 1 else ""
        job = Job(self._home, title + take, order, inputs)
        self._listed[job.id] = job
        self._worker.submit(job.run)
        return job

    def get(self, job_id: str) -> Job:
        if not (job := self._listed.get(job_id)):
            raise UnisynthError("That result is no longer in the studio.")
        return job

    def remove(self, job_id: str) -> None:
        if job := self._listed.pop(job_id, None):
            job.is_stopped = True
            if job.state == "done":
                job.discard_files()
            else:
                self._worker.submit(job.discard_files)

    def described(self) -> list[dict[str, Any]]:
        return [job.described() for job in list(self._listed.values())]

    def close(self) -> None:
        for job in self._listed.values():
            job.is_stopped = True
        if self.is_downloading:
            _log.warning("unisynth: stopping once the model is downloaded")
        hub.during_downloads.remove(self._downloading)
        self._worker.shutdown(cancel_futures=True)
