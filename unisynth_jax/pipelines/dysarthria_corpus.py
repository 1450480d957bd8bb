"""A corpus of speakers in groups, and the summaries of its clips that fuzzy EM clusters."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from etils import epath
from jaxtyping import Float

from unisynth_jax.audio.reading import read_recording
from unisynth_jax.data import disordered_speech
from unisynth_jax.data.disordered_speech import CONTROL
from unisynth_jax.data.layouts import list_corpus
from unisynth_jax.data.transcripts import Transcripts
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.duta_vc import DutaVc
from unisynth_jax.models.fuzzy_em import Clusters
from unisynth_jax.pipelines import clarify_models
from unisynth_jax.pipelines.batch import PathLike, check_output
from unisynth_jax.pipelines.clarify_diffusion import survey
from unisynth_jax.pipelines.clarify_models import Saved
from unisynth_jax.pipelines.rendering import find_parts
from unisynth_jax.pipelines.settings import check_seed

UNGROUPED = "ungrouped"

_log = logging.getLogger(__name__)


class Utterance(NamedTuple):
    """`name` is its path in the corpus."""

    file: Path
    name: str
    speaker: str
    group: str
    text: str


def read_corpus(
    corpus: PathLike, *, per_speaker: int | None = None, skip: Sequence[PathLike] = ()
) -> list[Utterance]:
    """With `per_speaker`, that many of each one's clips, spread evenly over them."""
    if per_speaker is not None and not (isinstance(per_speaker, int) and per_speaker > 0):
        raise UnisynthError(f"per_speaker: expected a whole number from 1, not {per_speaker!r}")
    root = epath.Path(corpus)
    listing = list_corpus(root, skip=[epath.Path(each) for each in skip], music_layouts=False)
    transcripts, by_speaker = Transcripts(root.resolve()), dict[str, list[Utterance]]()
    archives = disordered_speech.Archives(root.resolve(), transcripts)
    for clip in listing.clips:
        group = archives.group(clip.path, clip.performer) or UNGROUPED
        utterance = Utterance(Path(corpus, clip.path), clip.path, clip.performer, group, clip.text)
        by_speaker.setdefault(clip.performer, []).append(utterance)
    for problem in dict.fromkeys([*listing.problems, *transcripts.problems]):
        _log.warning("%s", problem)
    return [
        own[number]
        for own in by_speaker.values()
        for count in [min(per_speaker or len(own), len(own))]
        for number in np.arange(count) * len(own) // count
    ]


def summary_of(saved: Saved[DutaVc], file: Path) -> Float[np.ndarray, " channels"]:
    (part,) = find_parts(read_recording(file), "mix")
    if part.phrases.is_silent or not part.phrases.active.any():
        raise UnisynthError(f"{file}: is silent")
    return survey(saved, part.mel, part.phrases.active).summary


def _summaries(
    saved: Saved[DutaVc], utterances: Sequence[Utterance], report: Callable[[float], None]
) -> Iterator[tuple[str, Float[np.ndarray, " channels"]]]:
    for number, utterance in enumerate(utterances, 1):
        try:
            yield utterance.group, summary_of(saved, utterance.file)
        except UnisynthError as error:
            _log.warning("skipped %s", error)
        report(number / len(utterances))


def cluster_dysarthria(
    corpus: PathLike,
    model: PathLike,
    *,
    per_speaker: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> dict[str, float]:
    """Fits the fuzzy clusters of a saved DuTa-VC, and writes them into its folder.

    Args:
        corpus: Saarbrücken, UASpeech or TORGO; or a folder for each speaker, and `speakers.csv`.
        model: What `export` saved of a `fuzzy_vc` run.
        per_speaker: How many of each speaker's clips to use; all by default.
        seed: The same seed gives the same result.
        overwrite: Whether the model's clusters may be replaced.
        progress: Called with the share that is done.

    Returns:
        For each group, the share of its clips in which the normal membership wins.
    """
    check_seed(seed)
    saved = clarify_models.load(DutaVc, model)
    if (count := saved.model.clusters) < 2:
        raise UnisynthError(f"{model}: is a DuTa-VC, whose config.json asks for no clusters")
    check_output(saved.clusters_file, overwrite=overwrite, inputs=[])

    def check(groups: Sequence[str]) -> None:
        normal = groups.count(CONTROL)
        if not normal or len(groups) - normal < count - 1:
            raise UnisynthError(
                f"{corpus}: has {normal} clips of the group `{CONTROL}` and {len(groups) - normal} "
                f"of others, and needs 1 and {count - 1}; name groups in its speakers.csv"
            )

    utterances = [u for u in read_corpus(corpus, per_speaker=per_speaker) if u.group != UNGROUPED]
    check([each.group for each in utterances])
    found = list(_summaries(saved, utterances, progress or (lambda done: None)))
    check([group for group, _ in found])
    groups, summaries = map(np.array, zip(*found, strict=True))
    is_control = groups == CONTROL
    clusters = Clusters.fit(
        summaries[~is_control], summaries[is_control], clusters=count, seed=seed
    )
    saved.write_clusters(clusters)
    normal = np.array([clusters.is_normal(each) for each in summaries])
    return {str(group): float(normal[groups == group].mean()) for group in np.unique(groups)}
