"""`unisynth listen`: build a blind listening test, serve it, and report on its ratings.

Each function imports what it needs, so that a server loads neither JAX nor SciPy.
"""

import contextlib
import functools
import itertools
import math
import random
import secrets
import tempfile
import threading
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from unisynth_jax.atomic import replacing
from unisynth_jax.audio.writing import write_audio
from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.listening.design import HIDDEN_REFERENCE, Aspect, Design, Kind, Trial
from unisynth_jax.evaluation.listening.folder import check_test_output, install
from unisynth_jax.evaluation.listening.questions import ASPECTS
from unisynth_jax.evaluation.listening.techniques import PAPER_TECHNIQUES
from unisynth_jax.evaluation.pair_table import Pair, read_pairs
from unisynth_jax.pipelines.batch import PathLike, check_output

if TYPE_CHECKING:
    from unisynth_jax.evaluation.listening.stimuli import Stimulus
    from unisynth_jax.pipelines.listen_casting import Casting

DEFAULT_PORT = 8750
# ITU-R BS.1534 allows no more on one page.
MOST_PER_PAGE = 12
MOST_PAGES = 5000


def _check_choices(name: str, chosen: Sequence[str], allowed: Collection[str]) -> None:
    if unknown := [each for each in chosen if each not in allowed]:
        raise UnisynthError(f"{name}: expected {' or '.join(allowed)}, not {unknown[0]!r}")


def _check_size(casting: "Casting", *, clips: int) -> None:
    kind, systems, techniques = casting.kind, len(casting.systems), len(casting.techniques)
    if kind == "ab" and systems < 2:
        raise UnisynthError("ab: needs two systems; add a folder, or --against source")
    per_page = {"mushra": systems, "similarity": systems, "technique": techniques}.get(kind, 2)
    if per_page > MOST_PER_PAGE:
        raise UnisynthError(f"{kind}: a page takes {MOST_PER_PAGE} sounds, not {per_page}")
    duels = systems - 1 if casting.against else math.comb(systems, 2)
    per_clip = {"mos": systems, "technique": systems, "ab": duels}.get(kind, 1)
    if clips * per_clip > MOST_PAGES:
        raise UnisynthError(
            f"{kind}: would have {clips * per_clip} pages, and the limit is {MOST_PAGES}; "
            "choose fewer with --clips"
        )


def _cast_clips(
    casting: "Casting",
    pairs: Sequence[Pair],
    *,
    wanted: int,
    stem: Path,
    progress: Callable[[float], None],
) -> tuple[list[Trial], list[str]]:
    """The first `wanted` clips that every system has, and why others were left out."""
    from unisynth_jax.pipelines.listen_casting import LeftOut
    from unisynth_jax.pipelines.rendering import SYNTHETIC_TAG

    numbers = itertools.count()

    def store(sound: "Stimulus") -> str:
        path = Path(f"{stem}-{next(numbers)}.wav")
        write_audio(
            path,
            [sound.samples],
            rate_hz=sound.rate_hz,
            channels=sound.samples.shape[1],
            subtype="PCM_16",
            comment=f"{SYNTHETIC_TAG}, or a recording to compare with it",
        )
        return path.name

    clips, left_out = [], []
    for pair in pairs:
        try:
            clips.append(casting.trials(pair, store))
        except LeftOut as cause:
            left_out.append(f"{pair.name}: {cause}".encode(errors="backslashreplace").decode())
        progress(len(clips) / wanted)
        if len(clips) == wanted:
            break
    return list(itertools.chain(*clips)), left_out


def _labels_of(pairs: Sequence[Pair]) -> dict[str, dict[str, str]]:
    labels: dict[str, dict[str, str]] = {}
    for pair in pairs:
        for heading, cell in {"performer": pair.performer, **pair.labels}.items():
            if cell:
                labels.setdefault(heading, {})[pair.name] = cell
    return labels


def listen_build(
    pairs: PathLike,
    systems: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    kind: Kind = "mushra",
    ask: Sequence[Aspect] | None = None,
    include: Sequence[str] | None = None,
    reference: PathLike | None = None,
    anchor: PathLike | None = None,
    against: PathLike | None = None,
    techniques: Sequence[str] | None = None,
    clips: int | None = None,
    clips_per_listener: int | None = None,
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Design:
    """Writes a test's folder, which needs none of its inputs afterwards.

    Args:
        pairs: The table that `evaluate` takes.
        systems: A folder of `NAME.wav` for each system.
        output: The test's folder.
        kind: mushra, similarity, mos, ab or technique.
        ask: For mos and ab: any of naturalness, intelligibility, quality and similarity.
        include: source and vocoded add the unconverted recording as a system.
        reference: For mushra, a folder of references in place of the vocoded sources.
        anchor: For mushra, a system's folder in place of the low-passed reference.
        against: For ab, what each other system is compared with: source, vocoded or one of
            `systems`. By default, every pair is compared.
        techniques: For technique, those to choose among. By default, the paper's six.
        clips: How many of the table's rows to draw. By default, all.
        clips_per_listener: How many of those to draw anew for each listener.
        model: The saved model whose vocoder makes the vocoded sources.
        vocoder: Another vocoder for them.
        seed: Of the vocoder, and of the draws of clips, excerpts and candidates.
        overwrite: Whether a test without ratings may be replaced. One with ratings never is.
        progress: Called with the share that is done.
    """
    from unisynth_jax.pipelines import listen_casting as cast
    from unisynth_jax.pipelines.results import listed
    from unisynth_jax.pipelines.settings import check_seed

    check_seed(seed)
    _check_choices("kind", [kind], ASPECTS)
    _check_choices(f"ask, in a {kind} test", ask or [], ASPECTS[kind])
    _check_choices("include", include or [], cast.INCLUDED)
    for name, value, owner in (
        ("reference", reference, "mushra"),
        ("anchor", anchor, "mushra"),
        ("against", against, "ab"),
        ("technique", techniques, "technique"),
    ):
        if value and kind != owner:
            raise UnisynthError(f"{name}: is for --kind {owner}, not {kind}")
    for name, count in (("clips", clips), ("clips per listener", clips_per_listener)):
        if count is not None and count < 1:
            raise UnisynthError(f"{name}: expected 1 or more, not {count}")
    if not listed(systems):
        raise UnisynthError("no system's folder was given")

    rows = read_pairs(pairs)
    folders = cast.name_folders(listed(systems), reference=reference, anchor=anchor)
    baseline = [cast.name_baseline(against, folders)] if against else []
    names = [*(cast.INCLUDED[each] for each in include or []), *folders, *baseline]
    if kind == "mushra":
        names = [HIDDEN_REFERENCE, *names, *([] if anchor else [cast.LOW_PASS_ANCHOR])]
    casting = cast.Casting(
        kind=kind,
        aspects=tuple(dict.fromkeys(ask or ASPECTS[kind][:1])),
        systems=tuple(dict.fromkeys(names)),
        folders=folders,
        names=[row.name for row in rows],
        techniques=tuple(dict.fromkeys(techniques or PAPER_TECHNIQUES)),
        against=next(iter(baseline), None),
        model=model,
        vocoder=vocoder,
        seed=seed,
    )
    wanted = min(clips or len(rows), len(rows))
    _check_size(casting, clips=wanted)
    old = check_test_output(Path(output), overwrite=overwrite)
    if wanted < len(rows):
        random.Random(seed).shuffle(rows)

    test_id = secrets.token_hex(6)
    with tempfile.TemporaryDirectory() as staged:
        trials, left_out = _cast_clips(
            casting,
            rows,
            wanted=wanted,
            stem=Path(staged, test_id),
            progress=progress or (lambda done: None),
        )
        if not (heard := {trial.clip for trial in trials}):
            raise UnisynthError(f"{pairs}: no clip can be heard from every system ({left_out[0]})")
        design = Design(
            id=test_id,
            kind=kind,
            aspects=casting.aspects,
            systems=casting.systems,
            trials=tuple(trials),
            clips_per_listener=min(clips_per_listener or len(heard), len(heard)),
            left_out=tuple(left_out),
            labels=_labels_of([row for row in rows if row.name in heard]),
        )
        install(design, sounds=Path(staged), folder=Path(output), replaces=old)
    return design


def listen_serve(
    test: PathLike,
    *,
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    allow_hosts: Sequence[str] | None = None,
    ready: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
) -> None:
    """Serves a test until Ctrl-C, or until `stop` is set.

    Args:
        test: What `listen_build` wrote.
        host: The address to bind. 0.0.0.0 opens the test to other machines.
        port: 0 takes a free one.
        allow_hosts: More names that listeners may reach this machine by.
        ready: Called with the URL once it answers. By default, the URL is printed.
        stop: Ends the server from another thread.
    """
    from unisynth_jax.evaluation.listening.app import MOST_BODY_BYTES, listening_app
    from unisynth_jax.web.server import running, serve

    server = running(
        listening_app(Path(test)),
        most_body_bytes=MOST_BODY_BYTES,
        host=host,
        port=port,
        allow_hosts=allow_hosts or (),
    )
    serve(server, ready=ready or functools.partial(print, flush=True), stop=stop)


def report_folder(test: PathLike, output: PathLike | None) -> Path:
    return Path(test, "report") if output is None else Path(output)


def listen_report(
    test: PathLike,
    output: PathLike | None = None,
    *,
    by: Sequence[str] | None = None,
    exclude: Collection[int] | None = None,
    finished_only: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Writes `index.html`, `results.json` and `ratings.csv`, and returns what the JSON holds.

    Args:
        test: A test's folder. It may be being served.
        output: The report's folder. By default, `report` in the test's.
        by: Columns of the test's table, such as gender. Each system gets a mean for each value.
        exclude: The numbers of listeners to leave out, such as that of a trial run.
        finished_only: Whether to leave out the listeners who did not reach the end.
        overwrite: Whether an earlier report may be replaced.
    """
    from unisynth_jax.evaluation.listening.report import FILE_NAMES, make_report

    folder = report_folder(test, output)
    for name in FILE_NAMES:
        check_output(folder / name, overwrite=overwrite, inputs=[])
    results, files = make_report(
        Path(test), by=by or (), exclude=exclude or (), finished_only=finished_only
    )
    with contextlib.ExitStack() as moves:
        for name, content in files.items():
            moves.enter_context(replacing(folder / name)).write_bytes(content)
    return results
