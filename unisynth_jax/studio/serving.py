"""`unisynth studio`: starts the server, and clears up after it."""

import contextlib
import functools
import threading
import webbrowser
from collections.abc import Callable, Iterator
from pathlib import Path

from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.pipelines.vocoders import check_vocoder
from unisynth_jax.studio.app import studio_app
from unisynth_jax.studio.clips import MOST_BYTES, Clips
from unisynth_jax.studio.jobs import Jobs
from unisynth_jax.studio.library import Library
from unisynth_jax.studio.orders import Shelf, rehearse
from unisynth_jax.studio.workspace import workspace
from unisynth_jax.web.server import running, serve

DEFAULT_PORT = 8760


def _open_browser(url: str, folder: Path) -> None:
    """By way of a private file, since other users can read a browser's command line."""
    page = folder / "open.html"
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={url}">')
    # A browser that runs in the terminal returns only when it is closed.
    threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()


@contextlib.contextmanager
def running_studio(
    *,
    port: int = 0,
    voices: PathLike | None = None,
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    demucs: PathLike | None = None,
    open_browser: bool = False,
) -> Iterator[str]:
    """Yields the URL. On exit the running job is cancelled, and uploads and results are removed."""
    library = Library(voices)
    check_vocoder(vocoder)
    load_system(model)
    with workspace() as folder, contextlib.closing(Jobs(folder)) as jobs:
        shelf = Shelf(Clips(folder), library, model, vocoder, demucs)
        app = studio_app(shelf, jobs)
        with running(app, most_body_bytes=MOST_BYTES, port=port, private=True) as url:
            jobs.warm_up(functools.partial(rehearse, shelf))
            if open_browser:
                _open_browser(url, folder)
            yield url


def serve_studio(
    *,
    port: int = DEFAULT_PORT,
    voices: PathLike | None = None,
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    demucs: PathLike | None = None,
    open_browser: bool = False,
    ready: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Serves the page on loopback until Ctrl-C, or until `stop` is set.

    Args:
        port: 0 takes a free one.
        voices: The folder of saved voices; one in the user's data folder by default.
        model: A saved model's folder, for all but restyling and clarifying; the starter by default.
        vocoder: That of `convert`, `cover` and `sing`; the model's own by default.
        demucs: A Demucs model's name or folder, to cover a whole song; htdemucs by default.
        open_browser: Whether the user's browser is asked to show the page.
        ready: Called with the URL, which holds this run's secret. By default, it is printed.
        stop: Ends the server from another thread.
    """
    server = running_studio(
        port=port,
        voices=voices,
        model=model,
        vocoder=vocoder,
        demucs=demucs,
        open_browser=open_browser,
    )
    serve(server, ready=ready or functools.partial(print, flush=True), stop=stop)
