"""`python -m unisynth_jax.cli.train_in_sequence`: prepared corpora, in turn, to a saved network."""

from collections.abc import Sequence

from unisynth_jax.cli.arguments import Parser
from unisynth_jax.cli.display import show, show_notices
from unisynth_jax.cli.main import run_as_command
from unisynth_jax.cli.options import add_output


def main(arguments: Sequence[str] | None = None) -> int:
    parser = Parser(prog=f"python -m {__spec__.name}", description="Needs the `train` extra.")
    parser.add_argument("corpora", nargs="+", metavar="CORPUS", help="prepared ones, in order")
    parser.add_argument("--gin_file", required=True, help="such as a run of AutoSTC")
    parser.add_argument(
        "--gin", dest="gin_bindings", action="append", default=[], metavar="NAME=VALUE"
    )
    parser.add_argument("--data-dir", required=True, help="what `prepare` wrote")
    parser.add_argument("--work-dir", required=True, help="for each stage's checkpoints")
    parser.add_argument(
        "--patience", type=int, default=3, help="saves with no gain that end a stage (default: 3)"
    )
    add_output(parser, metavar="MODEL", meaning="the saved network's folder")
    options = parser.parse_args(arguments)
    show_notices()

    def work() -> None:
        from unisynth_jax.pipelines.train_in_sequence import train_in_sequence

        for corpus, step, losses in train_in_sequence(**vars(options)):
            figures = ", ".join(f"{name} {loss:.4f}" for name, loss in losses.items())
            show(f"{corpus}: best at step {step}, with validation losses {figures}")

    return run_as_command(work)


if __name__ == "__main__":
    raise SystemExit(main())
