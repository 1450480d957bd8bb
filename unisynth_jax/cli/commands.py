"""Each subcommand calls the function of `unisynth_jax` with its name, and shows the result."""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import unisynth_jax
from unisynth_jax.cli import (
    align,
    clarify,
    cover,
    dysarthria,
    evaluate,
    listen,
    make_corpus,
    render,
    restyle,
    sing,
    studio,
    study,
    transcribe,
)
from unisynth_jax.cli.display import progress_bar, show, show_notices

Options = dict[str, Any]


def _make_audio(name: str, options: Options) -> None:
    with progress_bar("Working") as advance:

        def report(done: float, written: "unisynth_jax.Written | None") -> None:
            advance(done)
            if written and "transpose" in options:
                shifts = ", ".join(f"{shift:+.2f}" for shift in written.semitones)
                show(f"{written.output}: transposed by {shifts} semitones")
            elif written:
                show(str(written.output))

        getattr(unisynth_jax, name)(**options, progress=report)


def _voice(options: Options) -> None:
    show(f"{options['output']}: {unisynth_jax.voice(**options).seconds:.1f} s of reference")


def _features(options: Options) -> None:
    with contextlib.ExitStack() as stack:
        # The bar opens at the first report, since a download before that shows its own.
        bar = functools.cache(lambda: stack.enter_context(progress_bar("Analysing")))
        f0_hz = unisynth_jax.extract_features(**options, progress=lambda done: bar()(done)).f0_hz
    show(f"{options['output']}: {len(f0_hz)} frames, {(f0_hz > 0).mean():.0%} voiced")
    if options["plot"]:
        show(options["plot"])


def _adapt(options: Options) -> None:
    show_notices()
    with progress_bar("Adapting", logged=True) as advance:
        seconds = unisynth_jax.adapt(**options, progress=advance)
    show(f"{options['output']}: adapted to {seconds / 60:.1f} minutes of the voice")


def _prepare(options: Options) -> None:
    show_notices()
    with progress_bar("Analysing", logged=True) as advance:
        corpus = unisynth_jax.prepare(**options, progress=advance)
    for line in corpus.skipped:
        print("unisynth: skipped", line, file=sys.stderr)
    for line in corpus.score_report() if options["check"] else ():
        print("unisynth: score check:", line, file=sys.stderr)
    performers = sorted({name for split in corpus.seconds.values() for name in split})
    width = max(map(len, [*performers, "performer"]))
    show(f"{'performer':{width}}" + "".join(f"{split + ' hours':>18}" for split in corpus.seconds))
    for name in performers:
        hours = (split.get(name, 0) / 3600 for split in corpus.seconds.values())
        show(f"{name:{width}}" + "".join(f"{each:18.4f}" for each in hours))
    total_hours = sum(sum(split.values()) for split in corpus.seconds.values()) / 3600
    show(f"{corpus.name}: {total_hours:.3f} hours of {corpus.kind}, in {corpus.folder}")


def _train(options: Options) -> None:
    show_notices()
    show(f"{options['model_dir']}: trained to step {unisynth_jax.train(**options)}")


def _export(options: Options) -> None:
    show_notices()
    show(f"{options['output']}: the weights of step {unisynth_jax.export(**options)}")


# Each of these modules holds its command's `SUMMARY`, `add_arguments` and `run`.
SELF_CONTAINED = {
    "align": align,
    "cover": cover,
    "transcribe": transcribe,
    "render": render,
    "restyle": restyle,
    "sing": sing,
    "make-corpus": make_corpus,
    "evaluate": evaluate,
    "listen": listen,
    "study": study,
    "clarify": clarify,
    "dysarthria": dysarthria,
    "studio": studio,
}

COMMANDS: dict[str, Callable[[Options], None]] = {
    "convert": functools.partial(_make_audio, "convert"),
    "resynth": functools.partial(_make_audio, "resynth"),
    "voice": _voice,
    "features": _features,
    "adapt": _adapt,
    "prepare": _prepare,
    "train": _train,
    "export": _export,
    **{name: module.run for name, module in SELF_CONTAINED.items()},
}
