"""`unisynth prepare`: a folder of audio to a TFDS dataset."""

import functools
import hashlib
import json
import logging
import os
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import get_args

import jax
from etils import epath

from unisynth_jax import runtime
from unisynth_jax.audio import mel as mels
from unisynth_jax.data import prepared, score_findings, splits
from unisynth_jax.data.layouts import Listing, list_corpus
from unisynth_jax.data.pairs import write_pairs
from unisynth_jax.data.prepared import Kind, PreparedCorpus
from unisynth_jax.data.records import Widths
from unisynth_jax.data.score_check import check_scores
from unisynth_jax.data.survey import Survey
from unisynth_jax.data.takes import Take
from unisynth_jax.data.workshop import Workshop
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import separation, trill
from unisynth_jax.features.paper import PaperParts, anchored
from unisynth_jax.models.transcriber import Transcriber
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.systems import check_aligns, choose_extractors
from unisynth_jax.scores.pronouncing import parse_language
from unisynth_jax.store.checksums import checksum_of
from unisynth_jax.store.locations import check_folder, locate, writable
from unisynth_jax.store.notes import Note, differences, read_note, write_note

_MOST_THREADS = 8

_log = logging.getLogger(__name__)


def _analyse_here(
    workshop: Workshop,
    bundles: Sequence[splits.Bundle],
    sizes: Mapping[str, int],
    progress: Callable[[float], None],
) -> None:
    total, done, stopping = max(sum(sizes.values()), 1), dict[int, float](), threading.Event()

    def report(bundle: splits.Bundle, done_bytes: float) -> None:
        if stopping.is_set():
            raise InterruptedError
        done[bundle.number] = done_bytes
        progress(sum(done.copy().values()) / total)

    def analyse(bundle: splits.Bundle) -> None:
        def advance(take: Take) -> None:
            more = sum(sizes[each.path] * each.share for each in take.excerpts)
            report(bundle, done.get(bundle.number, 0) + more)

        workshop.analyse(bundle, advance)
        report(bundle, sum(sizes[clip.path] for clip in bundle.clips))

    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        try:
            list(pool.map(analyse, bundles))
        finally:
            stopping.set()


def _filled_splits(
    workshop: Workshop, bundles: Sequence[splits.Bundle]
) -> dict[str, list[splits.Bundle]]:
    """The splits that get a take. Under Beam, this analyses each one's first bundle here."""
    planned = {split: [each for each in bundles if each.split == split] for split in splits.SPLITS}
    return {
        split: own
        for split, own in planned.items()
        if any(workshop.analyse(bundle)["takes"] for bundle in own)
    }


def _summary(workshop: Workshop, bundles: Sequence[splits.Bundle], listing: Listing) -> Note:
    seconds: dict[str, dict[str, float]] = {}
    skipped, transcribed = list(listing.problems), set[str]()
    for bundle in bundles:
        note = workshop.analyse(bundle)
        skipped += note["skipped"]
        transcribed |= {
            each["model_labelled"] for each in note["takes"] if "model_labelled" in each
        }
        if frames := sum(take["frames"] for take in note["takes"] if not take["sung"]):
            own = seconds.setdefault(bundle.split, {})
            own[bundle.performer] = own.get(bundle.performer, 0) + frames / mels.FRAME_RATE_HZ
    if transcribed:
        _log.info(
            "Clips with no usable score, whose notes are model-labelled: %d", len(transcribed)
        )
    summary = {"layout": listing.layout, "seconds": seconds, "skipped": sorted(skipped)}
    return summary | ({"model_labelled": sorted(transcribed)} if transcribed else {})


def _resumes(folder: epath.Path, source: Note, *, overwrite: bool) -> bool:
    """Whether `folder` was begun from this source. If from another, only `overwrite` passes."""
    if not (folder / prepared.SOURCE_NAME).exists():
        return False
    changes = differences(read_note(folder / prepared.SOURCE_NAME), source)
    if changes and not overwrite:
        raise UnisynthError(
            f"{folder}: was begun differently ({changes}); choose another name, or pass --overwrite"
        )
    return not changes


def _lacks_notes(folder: epath.Path) -> bool:
    path = folder / prepared.SOURCE_NAME
    return path.exists() and "roll" not in read_note(path)


def _as_begun(
    listing: Listing, root: epath.Path, skip: Sequence[epath.Path], folders: Sequence[epath.Path]
) -> Listing:
    """A corpus that was begun as plain folders, before its layout was known, stays so."""
    notes = [each / prepared.SOURCE_NAME for each in folders]
    begun = [read_note(path)["file"] for path in notes if path.exists()]
    if not begun or (older := list_corpus(root, skip=skip, newer_layouts=False)) == listing:
        return listing
    marks = Survey.of(root, older, stems=None, held_out=(), validation_share=0, scored=False).note
    return older if marks["file"] in begun else listing


def _stems_folder(
    stems: PathLike | None, demucs: PathLike | None, *, kind: Kind | None, root: epath.Path
) -> epath.Path | None:
    """Also refuses a choice of vocals that cannot be meant."""
    if (stems or demucs) and kind != "mix":
        raise UnisynthError(f"{'stems' if stems else 'demucs'}: only --kind mix is separated")
    if stems and demucs:
        raise UnisynthError("stems: they take the place of --demucs, so drop one of them")
    if not stems:
        return None
    if not (folder := locate(stems)).is_dir():
        raise UnisynthError(f"{folder}: no such folder")
    if folder == root:
        raise UnisynthError(f"{folder}: is the corpus itself; keep the stems in another folder")
    return folder


def prepare(
    corpus: PathLike,
    *,
    name: str,
    data_dir: PathLike,
    kind: Kind | None = None,
    model: PathLike | None = None,
    preset: str | None = None,
    pitch: PathLike | None = None,
    ppg: PathLike | None = None,
    performer: PathLike | None = None,
    demucs: PathLike | None = None,
    stems: PathLike | None = None,
    transcriber: PathLike | None = None,
    held_out: Collection[str] | None = None,
    validation_share: float = splits.HELD_OUT_SHARE,
    sing_every: int = 0,
    align: bool = False,
    language: str | None = None,
    check: bool = True,
    beam: Mapping[str, str] | None = None,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> PreparedCorpus:
    """Prepares a corpus for training. The same call resumes a stopped one.

    Args:
        corpus: A folder with one performer in each subfolder, or a published corpus.
        name: The dataset's and the seqio task's name.
        data_dir: The TFDS data folder. Like `corpus`, it may be a `gs://` path.
        kind: Which mixtures it joins. By default that of its layout, or else speech.
        model: A saved model whose extractors measure it; the starter by default.
        preset: In place of `model`: "starter", or "paper" for CREPE, XLS-R, TRILL and Demucs.
        pitch: For the paper preset, "crepe-CAPACITY" or a file of CREPE's weights.
        ppg: For the paper preset, a wav2vec2 CTC model's hub name or folder.
        performer: For the paper preset, "trill" or its SavedModel's folder.
        demucs: A Demucs model's name or folder, to measure pitch and phones in a mix's vocal.
        stems: In place of `demucs`, a folder of vocals that is laid out as the corpus is.
        transcriber: A saved one, to label music that has no score; the shipped one by default.
        held_out: The performers of the test split. By default a published corpus of music
            keeps its own splits, and of any other some are chosen.
        validation_share: How many of the other recordings make the validation split, up to 0.5.
        sing_every: Also makes about one spoken take in this many into a song; 0 for none.
        align: Whether to label each frame with its phone and note, to train a singer on.
        language: That of the lyrics, transcripts and labels; by default kana is Japanese,
            and all else English.
        check: Whether singing is compared with the pitches of its scores; see `score_report`.
        beam: Apache Beam's pipeline options, to share the work among its workers.
        overwrite: Whether a dataset of this name from other files or settings may be replaced.
        progress: Called with the share of the analysis that is done.
    """
    if kind not in (None, *get_args(Kind)):
        raise UnisynthError(f"kind: expected one of {', '.join(get_args(Kind))}, not {kind!r}")
    if not 0 <= validation_share <= 0.5:
        raise UnisynthError(f"validation-share: expected 0 to 0.5, not {validation_share}")
    name, root, data = prepared.dataset_name(name), locate(corpus), locate(data_dir)
    final, work = data / name / prepared.TFDS_VERSION, data / name / prepared.WORK_NAME
    if root.is_relative_to(final) or root.is_relative_to(work):
        raise UnisynthError(f"{root}: lies inside the dataset that it would become")
    if final.exists() and not (final / prepared.SOURCE_NAME).exists():
        raise UnisynthError(f"{final}: is another program's dataset; choose another name")
    check_folder(work)
    others = prepared.corpus_names(data)
    stale = [final, *final.parent.glob(f"incomplete.*_{final.name}")]
    vocals = _stems_folder(stems, demucs, kind=kind, root=root)
    skip = [*stale, *(data / each / final.name for each in others), *filter(None, [vocals])]
    listing = list_corpus(root, skip=skip)
    survey_of = functools.partial(
        Survey.of, root, stems=vocals, held_out=held_out, validation_share=validation_share
    )
    if not (overwrite or align):
        listing = _as_begun(listing, root, skip, [final, work])
    asked, kind = kind, kind or listing.kind or "speech"
    is_music = kind in prepared.MUSIC
    if sing_every < 0 or (sing_every and kind != "speech"):
        raise UnisynthError("sing-every: expected a positive number, and a corpus of speech")
    if transcriber and not is_music:
        raise UnisynthError("transcriber: only --kind mix and instrumental get notes")
    if align and is_music:
        raise UnisynthError("align: only --kind speech and singing can be aligned")
    if language and not align:
        raise UnisynthError("language: only --align reads the words")
    language = language and parse_language(language)
    survey = survey_of(listing, scored=is_music, aligned=align)
    parts = PaperParts(*(os.fspath(each or "") for each in (pitch, ppg, performer)))
    system = choose_extractors(model, preset, parts)
    if align:
        check_aligns(system)
    if parts.performer and system.config.paper:
        trill.trust(trill.folder_checksum(system.config.paper.performer))
    if kind == "mix" and system.config.paper and not vocals:
        demucs = demucs or separation.NAMES[0]
    demucs = anchored(demucs or "", separation.NAMES)
    separator = separation.Demucs(demucs) if demucs else None
    settings: Note = {"sing_every": sing_every}
    if align:
        settings["aligned"] = language or "any"
    if separator or vocals:
        settings["vocals"] = (
            f"Demucs {bytes(separator.checksum).hex()[:12]}" if separator else "stems"
        )
    if transcriber:
        weights = jax.tree.leaves(Transcriber.load(Path(transcriber)).weights)
        settings["transcriber"] = bytes(checksum_of(weights)).hex()[:12]

    def source_of(kind: Kind, survey: Survey) -> Note:
        return {"kind": kind, "extractors": system.extractors()} | survey.note | settings

    def resumes_without_notes(folder: epath.Path) -> bool:
        """Format version 1 had no notes, and read the published corpora of music as folders."""
        if overwrite or not (is_music and _lacks_notes(folder)):
            return False
        plain = survey_of(
            list_corpus(root, skip=skip, music_layouts=False, newer_layouts=False), scored=False
        )
        return _resumes(folder, source_of(asked or "speech", plain), overwrite=False)

    source = source_of(kind, survey)
    if resumes_without_notes(final):
        _log.info("%s: has no notes, so its piano roll is empty; --overwrite adds them", final)
        return PreparedCorpus.open(data, name)
    finished = _resumes(final, source, overwrite=overwrite)
    # Takes that were analysed without their notes are analysed again.
    resuming = not (finished or resumes_without_notes(work)) and _resumes(
        work, source, overwrite=overwrite
    )
    if check and not is_music and (align or kind == "singing"):
        check_scores(root, listing.clips, final.parent / score_findings.FOLDER_NAME)
    if finished:
        work.rmtree(missing_ok=True)
        return PreparedCorpus.open(data, name)

    with runtime.needing_tensorflow(root, data, vocals or ""):
        from unisynth_jax.data import tfds_builder
    options = None if beam is None else tfds_builder.beam_options(beam)

    def add_source(folder: epath.Path) -> None:
        with writable(folder / prepared.EXTRACTORS_NAME) as file:
            system.save_untrained(file)
        write_note(folder / prepared.SOURCE_NAME, source)

    widths = Widths.of(system, kind)
    if not resuming:
        (work / "bundles").rmtree(missing_ok=True)
    add_source(work)  # Also on resuming, since the paper's parts may have moved.
    workshop = Workshop(
        os.fspath(root),
        os.fspath(work),
        kind,
        sing_every,
        str(vocals or ""),
        demucs,
        os.path.abspath(transcriber) if transcriber else "",
        align,
        language,
    )
    workshop.reuse(system, separator)
    bundles = survey.bundles
    if beam is None:
        _analyse_here(workshop, bundles, survey.sizes, progress or (lambda share: None))
    if splits.TRAIN not in (filled := _filled_splits(workshop, bundles)):
        # All that was meant for training is unusable, so no recording can be spared.
        bundles = splits.without_validation(bundles)
        filled = _filled_splits(workshop, bundles)
    if splits.TRAIN not in filled:
        cause = _summary(workshop, bundles, listing)["skipped"][0]
        work.rmtree()
        raise UnisynthError(f"{root}: has no usable audio to train on ({cause})")

    def add_notes(folder: epath.Path) -> None:
        add_source(folder)
        write_pairs(workshop, [] if kind == "instrumental" else bundles, folder)
        fingerprint = hashlib.sha256(json.dumps(source).encode()).hexdigest()[:12]
        summary = _summary(workshop, bundles, listing) | {"kind": kind, "fingerprint": fingerprint}
        summary |= {"aligned": True} if align else {}
        version = prepared.version_of(kind, aligned=align)
        write_note(folder / prepared.SUMMARY_NAME, summary, version=version)

    # Only now does an older dataset go, with whatever a killed run left of its shards.
    for folder in stale:
        folder.rmtree(missing_ok=True)
    tfds_builder.write_dataset(
        name,
        workshop,
        filled,
        data_dir=data,
        widths=widths,
        add_notes=add_notes,
        beam=options,
    )
    work.rmtree()
    return PreparedCorpus.open(data, name)
