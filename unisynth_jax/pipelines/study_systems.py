"""The systems of `unisynth study`: which of them the data allows, and the run behind each."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, get_args

from unisynth_jax.data.prepared import MUSIC, PreparedCorpus
from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.notes import Note
from unisynth_jax.training.gin_files import build_from_gin
from unisynth_jax.training.run import Run

Size = Literal["laptop", "paper"]

ANCHOR, STARTER, SHIPPED, T5_ALL = "pad_voc", "starter", "shipped", "t5_all"
NAMES = ("t5_voc", ANCHOR, "mac_voc", "mac_voc_performer", T5_ALL, STARTER, SHIPPED)
# These change no weight, so a resumed study may have others.
_FREE_SETTINGS = ("save_every", "report_every")


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What `train` is given for one system, and what that comes to."""

    gin_files: list[str]
    gin_bindings: list[str]
    run: Run

    def settings(self) -> Note:
        run, training = self.run, dataclasses.asdict(self.run.training)
        return {
            **run.system.settings(),
            "crop": dataclasses.asdict(run.crop),
            "training": {name: training[name] for name in training if name not in _FREE_SETTINGS},
            "start": [run.start, *run.frozen],
            "mixture": run.mixture,
            "rates": sorted(run.rates.items()),
        }


def check_choices(systems: Sequence[str], size: str) -> None:
    if size not in get_args(Size):
        raise UnisynthError(f"size: expected {' or '.join(get_args(Size))}, not {size!r}")
    if unknown := [name for name in systems if name not in NAMES]:
        raise UnisynthError(f"systems: expected any of {', '.join(NAMES)}, not {unknown[0]!r}")


def has_paper_extractors(corpora: Sequence[PreparedCorpus]) -> bool:
    return any(corpus.system().config.paper for corpus in corpora)


def choose_systems(wanted: Sequence[str], corpora: Sequence[PreparedCorpus]) -> list[str]:
    """In the order of every table. By default, all that these corpora can train."""
    lacks = {}
    if not any(corpus.kind in MUSIC for corpus in corpora):
        lacks[T5_ALL] = "needs a corpus of the kind mix or instrumental"
    if has_paper_extractors(corpora):
        lacks[STARTER] = "cannot train on data that was prepared with `--preset paper`"
    if refused := [name for name in wanted if name in lacks]:
        raise UnisynthError(f"systems: {refused[0]} {lacks[refused[0]]}")
    return [name for name in NAMES if (name in wanted if wanted else name not in lacks)]


def _packaged_files(name: str, size: Size, *, paper_extractors: bool) -> list[str]:
    if name == STARTER:  # It keeps its own size, and takes only the budget.
        files = [name, "laptop_budget" if size == "laptop" else "common"]
    else:
        t5_size = "_small" if size == "laptop" else "_base"
        files = [name + t5_size * name.startswith("t5_"), *["laptop"] * (size == "laptop")]
    files += ["paper_extractors"] * paper_extractors
    return [f"unisynth_jax/configs/runs/{file}.gin" for file in files]


def build_recipes(
    names: Sequence[str],
    size: Size,
    *,
    paper_extractors: bool,
    gin_files: Sequence[str],
    gin_bindings: Sequence[str],
) -> dict[str, Recipe]:
    """For those of `names` that are trained. The user's files and bindings apply to them all."""
    files = {
        name: [*_packaged_files(name, size, paper_extractors=paper_extractors), *gin_files]
        for name in names
        if name != SHIPPED
    }
    # Gin knows a class only once a file has named it, and a binding may be for a later system.
    for own in files.values():
        build_from_gin(own, "RUN")
    recipes = {}
    for name, own in files.items():
        # The paper's budget would put the starter on every kind of corpus.
        resets = name == STARTER and size == "paper"
        bindings = [*["MIXTURE_OR_TASK_NAME = 'voc'"] * resets, *gin_bindings]
        recipes[name] = Recipe(own, bindings, build_from_gin(own, "RUN", overrides=bindings))
    return recipes
