"""The `unisynth` command: each subcommand is the function of `unisynth_jax` with its name."""

import io
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import unisynth_jax
from unisynth_jax.cli.arguments import build_parser
from unisynth_jax.cli.process import stop_cleanly, tune_process
from unisynth_jax.errors import UnisynthError


def _show(line: str) -> None:
    try:
        print(line, flush=True)
    except BrokenPipeError:
        # The reader has left, as `head` does. The files still matter.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _make_audio(function: Callable[..., Any], options: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    shown = console.is_terminal
    with Progress(
        console=console, transient=True, disable=not shown, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task("Working", total=None)

        def report(done: float, written: "unisynth_jax.Written | None") -> None:
            bar.update(task, total=1, completed=done)
            if written and "transpose" in options:
                shifts = ", ".join(f"{shift:+.2f}" for shift in written.semitones)
                _show(f"{written.output}: transposed by {shifts} semitones")
            elif written:
                _show(str(written.output))

        function(**options, progress=report)


def _run(command: str, options: dict[str, Any]) -> None:
    if command == "voice":
        _show(f"{options['output']}: {unisynth_jax.voice(**options).seconds:.1f} s of reference")
    else:
        _make_audio(getattr(unisynth_jax, command), options)


def run_as_command(work: Callable[[], None]) -> int:
    """Returns the exit status of `work`, with one line and no traceback for each bad input."""
    tune_process()
    stop_cleanly()
    try:
        work()
    except UnisynthError as error:
        for each in getattr(error, "errors", [error]):
            print("unisynth:", " ".join(str(each).splitlines()), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("unisynth: stopped", file=sys.stderr)
        return 130
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console that cannot show a file's name must not fail a finished conversion.
        sys.stdout.reconfigure(errors="backslashreplace")
    return run_as_command(lambda: _run(options.pop("command"), options))
