"""`unisynth study`: the voice conversion paper's section 4, from folders of audio to reports."""

import dataclasses
import functools
import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from etils import epath

from unisynth_jax.data.prepared import MUSIC, Kind, PreparedCorpus, corpus_names
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines import study_systems as roster
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.evaluate import evaluate
from unisynth_jax.pipelines.export import export
from unisynth_jax.pipelines.prepare import prepare
from unisynth_jax.pipelines.results import Sources, listed
from unisynth_jax.pipelines.study_folder import StudyFolder
from unisynth_jax.pipelines.study_listening import listening_tests
from unisynth_jax.pipelines.study_outputs import convert_rows, count_outputs, vocode_rows
from unisynth_jax.pipelines.study_tables import Table, corpus_tables, named_tables
from unisynth_jax.pipelines.train import train
from unisynth_jax.pipelines.vocoders import check_vocoder
from unisynth_jax.store import model_folder
from unisynth_jax.store.locations import locate
from unisynth_jax.vocoders import embedded

# The mixtures have the kinds' own names.
_CORPUS_NAMES: dict[Kind, str] = {"speech": "spoken", "singing": "sung"}

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Findings:
    """Of one table: each system's metrics, the report's folder and the listening tests'."""

    metrics: dict[str, dict[str, float]]
    report: Path
    tests: list[Path]


def _corpora(
    audio: Mapping[Kind, PathLike], data: epath.Path, progress: Callable[[str, float], None]
) -> list[PreparedCorpus]:
    for kind, folder in audio.items():
        advance = functools.partial(progress, f"Analysing {kind}")
        made = prepare(folder, name=_CORPUS_NAMES[kind], data_dir=data, kind=kind, progress=advance)
        for line in made.skipped:
            _log.warning("unisynth: skipped %s", line)
    corpora = [PreparedCorpus.open(data, name) for name in corpus_names(data)]
    if all(corpus.kind in MUSIC for corpus in corpora):
        raise UnisynthError(f"{data}: has no prepared corpus of speech or singing")
    return corpora


def _pin_systems(
    study: StudyFolder, recipes: Mapping[str, roster.Recipe], corpora: Sequence[PreparedCorpus]
) -> None:
    for name, recipe in recipes.items():
        heard = [each for each in corpora if name == roster.T5_ALL or each.kind not in MUSIC]
        marks = ", ".join(f"{corpus.name} {corpus.fingerprint}" for corpus in heard)
        settings = recipe.settings() | {"corpora": marks}
        study.pin("systems", name, settings, begun=study.has_work_of(name))


def _trained(study: StudyFolder, name: str, recipe: roster.Recipe, data: epath.Path) -> Path:
    model, run, steps = study.model(name), study.run(name), recipe.run.training.steps
    if not (model / model_folder.CONFIG_NAME).exists():
        _log.info("%s: training for %d steps", run, steps)
        step = train(
            recipe.gin_files, model_dir=run, data_dir=data, gin_bindings=recipe.gin_bindings
        )
        if step != steps:
            raise UnisynthError(f"{run}: has had {step} steps, where the study gives {steps}")
        export(run, model, overwrite=True)
    return model


def _scores(
    study: StudyFolder,
    table: Table,
    models: Mapping[str, Path],
    *,
    vocoder: str,
    scorers: Mapping[str, str | None],
    progress: Callable[[float], None],
) -> dict[str, dict[str, float]]:
    outputs, report = study.outputs(table.name), study.report(table.name)
    folders = {name: outputs / "converted" / name for name in models}
    for name, folder in folders.items():
        convert_rows(table.rows, folder, model=models[name])
    folders["vocoded"] = outputs / "vocoded"
    vocode_rows(table.rows, folders["vocoded"], vocoder=vocoder)
    clips = count_outputs(list(folders.values()), table.rows)
    scored, saved = {"systems": list(folders), "clips": clips, **scorers}, report / "metrics.json"
    if saved.exists() and study.has("reports", table.name, scored):
        return json.loads(saved.read_bytes())
    metrics = evaluate(
        table.path,
        folders,
        report=report,
        model=list(models.values()),
        embedding=scorers["embedding"],
        pitch=scorers["pitch"],
        ppg=scorers["ppg"],
        overwrite=True,
        progress=progress,
    )
    study.record("reports", table.name, scored)
    return metrics


def study(
    output: PathLike,
    *,
    speech: PathLike | None = None,
    singing: PathLike | None = None,
    data_dir: PathLike | None = None,
    pairs: Sources | None = None,
    systems: str | Sequence[str] | None = None,
    size: roster.Size = "laptop",
    gin_file: Sources | None = None,
    gin_bindings: Sequence[str] = (),
    listening_clips: int = 10,
    embedding: PathLike | None = None,
    pitch: PathLike | None = None,
    ppg: PathLike | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> dict[str, Findings]:
    """Trains the systems on one budget and compares them. The same call resumes a stopped one.

    Args:
        output: The study's folder.
        speech: A corpus to prepare, as `prepare` takes it.
        singing: Another.
        data_dir: What `prepare` wrote, or where those two go; by default, inside `output`.
        pairs: Tables of conversions, as `evaluate` takes them; by default each corpus's own.
        systems: Any of t5_voc, pad_voc, mac_voc, mac_voc_performer, t5_all, starter and shipped.
            By default, all that the data allows.
        size: "laptop" or "paper": of the networks and of the budget.
        gin_file: Files that follow each system's own.
        gin_bindings: Overrides for every system, such as `TRAIN_STEPS = 100`.
        listening_clips: The most clips in a listening test; 0 builds none.
        embedding: For FAD, as in `evaluate`.
        pitch: The tracker that scores, as in `evaluate`.
        ppg: The recogniser that scores, as in `evaluate`.
        progress: Called with a stage's name and the share of it that is done.

    Returns:
        The findings, by the tables' names.
    """
    report, words = progress or (lambda stage, done: None), listed(systems or ())
    wanted = [name.lower().replace("-", "_") for each in words for name in str(each).split(",")]
    roster.check_choices(wanted, size)
    if listening_clips < 0:
        raise UnisynthError(f"listening clips: expected 0 or more, not {listening_clips}")
    audio = {kind: at for kind, at in zip(_CORPUS_NAMES, (speech, singing), strict=True) if at}
    if not (audio or data_dir):
        raise UnisynthError("no data was given; pass --speech, --singing or --data-dir")
    folder, tables = StudyFolder(output), named_tables(listed(pairs or ()))
    for corpus in map(locate, audio.values()):
        if not corpus.is_dir():
            raise UnisynthError(f"{corpus}: no such folder")
        if folder.path.resolve().is_relative_to(os.path.realpath(corpus)):
            raise UnisynthError(f"{output}: lies in the corpus, which its outputs would change")

    data = locate(data_dir or folder.path / "data")
    if not data_dir:
        folder.claim()
    corpora = _corpora(audio, data, report)
    tables, names = tables or corpus_tables(corpora), roster.choose_systems(wanted, corpora)
    recipes = roster.build_recipes(
        names,
        size,
        paper_extractors=roster.has_paper_extractors(corpora),
        gin_files=[os.fspath(file) for file in listed(gin_file or ())],
        gin_bindings=gin_bindings,
    )
    vocoder = next((each.run.system.vocoder for each in recipes.values()), embedded.NAME)
    check_vocoder(vocoder)
    _pin_systems(folder, recipes, corpora)
    for table in tables:
        made_from = {"rows and audio": table.digest(), "vocoder": vocoder}
        folder.pin("tables", table.name, made_from, begun=folder.outputs(table.name).exists())

    models = {
        name: _trained(folder, name, recipes[name], data)
        if name in recipes
        else model_folder.STARTER
        for name in names
    }
    chosen = {"embedding": embedding, "pitch": pitch, "ppg": ppg}
    scorers = {name: os.fspath(each) if each else None for name, each in chosen.items()}
    findings = {}
    for table in tables:
        advance = functools.partial(report, f"Scoring {table.name}")
        metrics = _scores(folder, table, models, vocoder=vocoder, scorers=scorers, progress=advance)
        tests = listening_tests(folder, table, models, clips=listening_clips, vocoder=vocoder)
        findings[table.name] = Findings(metrics, folder.report(table.name), tests)
    return findings
