"""`unisynth evaluate`: any systems' outputs, scored as in the paper's section 4.2."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from unisynth_jax import runtime
from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.hearing import Extractors
from unisynth_jax.evaluation.outputs import OutputFolder, system_names
from unisynth_jax.evaluation.pair_table import Pair, read_pairs
from unisynth_jax.evaluation.references import References
from unisynth_jax.evaluation.report import FILE_NAMES, Facts, write_report
from unisynth_jax.evaluation.scoring import Scorer
from unisynth_jax.evaluation.screening import screen_real, select_clips
from unisynth_jax.evaluation.seen_voices import seen_voices
from unisynth_jax.evaluation.summary import not_computed, summarise, too_few_samples, warnings_of
from unisynth_jax.pipelines.batch import PathLike, check_output
from unisynth_jax.pipelines.results import Sources, listed
from unisynth_jax.pipelines.voice import real_recordings
from unisynth_jax.store.model_folder import CONFIG_NAME, folder_of

_log = logging.getLogger(__name__)


def _seen(models: Sources | None, pairs: list[Pair], table: Path) -> dict[str, list[str] | None]:
    seen = {}
    for model in (os.fspath(each) for each in listed(models or "starter")):
        if not os.path.isfile((folder := folder_of(model)) / CONFIG_NAME):
            raise UnisynthError(f"{model}: not a saved model (it has no {CONFIG_NAME})")
        seen[model] = seen_voices(folder, pairs, table.parent)
    return seen


def _real_audio(
    pairs: list[Pair], reference: Path | None, *, skip: Sequence[Path]
) -> tuple[References, dict[Path, float]]:
    """Also the seconds of each real recording that is not silent."""
    if reference and not os.path.isdir(reference):
        raise UnisynthError(f"{reference}: is not a folder")
    sources, targets = {p.source for p in pairs}, {p.target for p in pairs if p.target}
    voices = {path for pair in pairs for path in (pair.voice, pair.check, reference) if path}
    found = {path: real_recordings([path], skip) if path.is_dir() else [path] for path in voices}
    found |= {path: [path] for path in sources | targets}
    seconds = screen_real(sorted(set().union(*found.values())), targets=targets)
    files = {path: tuple(filter(seconds.__contains__, each)) for path, each in found.items()}
    if empty := sorted(path for path in voices if not files[path]):
        raise UnisynthError(f"{empty[0]}: is silent, or holds no recording of a real voice")
    return References(pairs, files, reference), seconds


def evaluate(
    pairs: PathLike,
    outputs: Sources | Mapping[str, PathLike],
    *,
    report: PathLike | None = None,
    reference: PathLike | None = None,
    embedding: PathLike | None = None,
    pitch: PathLike | None = None,
    ppg: PathLike | None = None,
    model: Sources | None = None,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> dict[str, dict[str, float]]:
    """Scores every system on the same clips, and returns what `metrics.json` holds.

    Clips that are left out, and other doubts, are logged as warnings and listed in the report.

    Args:
        pairs: A table with the columns name, source and voice, and perhaps check, target, text
            and performer.
        outputs: A folder of `NAME.wav` for each system, as a list or by the systems' names.
        report: A folder for `metrics.json`, `facts.json`, `clips.csv` and `index.html`.
        reference: A folder of real recordings for FAD, in place of the table's.
        embedding: For FAD: "wav2vec2-early" by default, or "trill" or its SavedModel's folder.
        pitch: "swift" by default, or "crepe-CAPACITY" or a file of CREPE's weights.
        ppg: A wav2vec2 CTC model, by hub name or folder; by default the one that hears the words.
        model: Saved models to check for having trained on the test voices; the starter by default.
        overwrite: Whether an existing report may be replaced. An input never may.
        progress: Called with the share that is done.
    """
    table, rows = Path(pairs), read_pairs(pairs)
    if isinstance(outputs, Mapping):
        folders = {name: Path(folder) for name, folder in outputs.items()}
    else:
        folders = system_names([Path(folder) for folder in listed(outputs)])
    if not folders:
        raise UnisynthError("no folder of outputs was given")
    indexed = {name: OutputFolder(each, (p.name for p in rows)) for name, each in folders.items()}
    for name in FILE_NAMES if report is not None else ():
        check_output(Path(report or "", name), overwrite=overwrite, inputs=[table])
    seen = _seen(model, rows, table)
    runtime.keep_compilations()
    reference = None if reference is None else Path(reference)
    references, sounding = _real_audio(rows, reference, skip=list(folders.values()))
    selection = select_clips(rows, indexed, sounding=sounding)

    extractors = Extractors(pitch=pitch, ppg=ppg, embedding=embedding)
    scorer = Scorer(extractors, selection, references, progress=progress or (lambda done: None))
    summaries = summarise(scorer, references)
    doubts = list(warnings_of(selection, summaries, channels=extractors.channels))
    for name, voices in seen.items():
        doubts += [f"{name}: was trained on test voices ({', '.join(voices)})"] if voices else []
    facts = Facts(
        table=str(table),
        folders={name: str(folder) for name, folder in folders.items()},
        reference=None if reference is None else str(reference),
        extractors=extractors.names,
        embedding_channels=extractors.channels,
        clips_listed=len(rows),
        clips_scored=len(selection.pairs),
        clips_with_text=sum(c.words_from == "text" for c in next(iter(scorer.clips.values()))),
        performers_from_reference=sorted(references.from_folder),
        systems=summaries,
        not_computed=not_computed(summaries),
        too_few_samples=too_few_samples(summaries, channels=extractors.channels),
        problems=selection.problems,
        seen_voices=seen,
        warnings=doubts,
    )
    if report is not None:
        write_report(Path(report), facts, scorer, references)
    _log.info("Scored %d of the %d clips", facts.clips_scored, facts.clips_listed)
    for doubt in doubts:
        _log.warning("%s", doubt)
    return facts.metrics()
