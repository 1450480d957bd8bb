"""`unisynth dysarthria evaluate`: each way of clarifying on one corpus, scored as in the paper."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation import intelligibility
from unisynth_jax.evaluation.hearing import Extractors
from unisynth_jax.evaluation.intelligibility import SOURCE, Scored
from unisynth_jax.evaluation.similarity import cosine
from unisynth_jax.evaluation.sound import read_sound
from unisynth_jax.evaluation.word_errors import can_be_spelled, word_errors, words_of
from unisynth_jax.models.duta_vc import DutaVc
from unisynth_jax.pipelines import clarify_models
from unisynth_jax.pipelines.batch import Job, PathLike, check_output
from unisynth_jax.pipelines.clarifier import Clarifier, Options
from unisynth_jax.pipelines.clarify import clarify_file
from unisynth_jax.pipelines.dysarthria_corpus import Utterance, read_corpus, summary_of

SYSTEMS = ("repair", "stretch", "duta", "fuzzy", "duta-no-speaker", "fuzzy-no-speaker")

_AUDIO = "audio"

_log = logging.getLogger(__name__)


def _clarifier(
    system: str, repairer: PathLike | None, duta: PathLike | None, seed: int
) -> Clarifier:
    if system not in SYSTEMS:
        raise UnisynthError(f"system: expected {', '.join(SYSTEMS)}, not {system!r}")
    method: Any = system.removesuffix("-no-speaker")
    model = duta if Options(method).diffuses else repairer
    return Clarifier(
        Options(method, channels="mix", model=model, seed=seed, hears_speaker=method == system)
    )


def evaluate_dysarthria(
    corpus: PathLike,
    report: PathLike,
    *,
    systems: Sequence[str] | None = None,
    per_speaker: int | None = None,
    repairer: PathLike | None = None,
    duta_vc: PathLike | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Clarifies a corpus with each system, and returns the `systems` of `metrics.json`.

    A clip that cannot be used is logged as a warning, and left out for every system.

    Args:
        corpus: Saarbrücken, UASpeech or TORGO; or a folder for each speaker, and `speakers.csv`.
        report: A folder for `metrics.json`, `clips.csv`, `tsne.png` and the outputs, in `audio`.
        systems: Some of `SYSTEMS`; by default all that have weights. Sources are scored too.
        per_speaker: How many of each speaker's clips to use; all by default.
        repairer: A saved repairer's folder; the shipped one by default.
        duta_vc: A saved DuTa-VC's, for its four systems. Without it there is no plot.
        seed: The same seed gives the same result.
        overwrite: Whether an existing report may be replaced. An input never may.
        progress: Called with the share that is done.
    """
    systems = systems or (SYSTEMS if duta_vc else SYSTEMS[:2])
    clarifiers = {name: _clarifier(name, repairer, duta_vc, seed) for name in systems}
    audio = Path(report, _AUDIO)
    if Path(corpus).resolve().is_relative_to(audio.resolve()):
        raise UnisynthError(f"{audio}: holds the corpus, and inputs are never replaced")
    utterances = read_corpus(corpus, per_speaker=per_speaker, skip=[audio])
    for name in intelligibility.FILE_NAMES:
        check_output(Path(report, name), overwrite=overwrite, inputs=[])
    if audio.exists() and not overwrite:
        raise UnisynthError(f"{audio}: exists already; pass --overwrite to replace it")
    saved, extractors = clarify_models.load(DutaVc, duta_vc) if duta_vc else None, Extractors()

    def score(utterance: Utterance) -> Iterator[tuple[Scored, np.ndarray]]:
        wanted, source = words_of(utterance.text), None
        wanted = wanted if can_be_spelled(wanted) else []
        for system in (SOURCE, *clarifiers):
            file, rounds = utterance.file, 0
            if system != SOURCE:
                # The source's suffix stays in the name, since `a.wav` and `a.flac` may both exist.
                file = audio / system / f"{utterance.name.removesuffix('.wav')}.wav"
                job = Job(utterance.file, file)
                rounds = clarify_file(clarifiers[system], job, lambda share: None, None).rounds
            if (sound := read_sound(file)).is_silent:
                raise UnisynthError(f"{file}: is silent")
            heard = extractors.hear(sound, spell=True)
            source = source or heard
            errors = word_errors(wanted, heard.words) if wanted else 0
            labels = system, utterance.name, utterance.speaker, utterance.group
            likeness = cosine(source.voiceprint, heard.voiceprint)
            figures = len(wanted), errors, " ".join(heard.words), likeness, sound.seconds, rounds
            yield Scored(*labels + figures), summary_of(saved, file) if saved else np.zeros(0)

    scored: list[tuple[Scored, np.ndarray]] = []
    for number, utterance in enumerate(utterances, 1):
        try:
            scored += list(score(utterance))
        except UnisynthError as error:
            _log.warning("skipped %s", error)
        if progress:
            progress(number / len(utterances))
    if not scored:
        raise UnisynthError(f"{corpus}: has no clip that could be scored")
    clips, summaries = zip(*scored, strict=True)
    intelligibility.write_report(Path(report), clips, np.array(summaries))
    return intelligibility.summarise(clips)
