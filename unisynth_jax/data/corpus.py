"""The corpora of a recipe that fits its own extractors, read straight from their folders."""

import dataclasses
import itertools
import logging
import operator
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from unisynth_jax.audio import mel as mels
from unisynth_jax.data.layouts import list_corpus
from unisynth_jax.data.measuring import Heard, Measured, NoVoiceError
from unisynth_jax.data.takes import Take, read_takes
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.content import ContentExtractor
from unisynth_jax.store.locations import locate
from unisynth_jax.store.tensors import read_tensors, write_tensors

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Corpus:
    """`sung_every` also makes every nth take into a song. `weight` scales the sampling rate."""

    folder: str
    minutes_per_performer: float = 3.0
    weight: float = 1.0
    sung_every: int = 0
    aligned: bool = False
    held_out: tuple[str, ...] = ()


def performers_of(audio_dir: Path, corpus: Corpus) -> set[str]:
    """Those who are trained on."""
    clips = list_corpus(locate(audio_dir / corpus.folder)).clips
    return {clip.performer for clip in clips} - set(corpus.held_out)


def _takes(audio_dir: Path, corpus: Corpus) -> Iterator[Take]:
    root = locate(audio_dir / corpus.folder)
    clips = [clip for clip in list_corpus(root).clips if clip.performer not in corpus.held_out]
    for clip in clips:
        if corpus.aligned and not clip.alignment:
            raise UnisynthError(f"{(root / clip.path).with_suffix('.TextGrid')}: no such file")
    if not corpus.aligned:
        clips = [dataclasses.replace(clip, alignment="") for clip in clips]
    by_performer = operator.attrgetter("performer")
    for _, own in itertools.groupby(sorted(clips, key=by_performer), by_performer):
        frames_left = mels.frames_in(corpus.minutes_per_performer * 60)
        for take in read_takes(root, own, _log.warning):
            yield take
            if (frames_left := frames_left - len(take)) <= 0:
                break


def _heard(take: Take) -> Heard | None:
    try:
        return Heard(take)
    except NoVoiceError as error:
        _log.warning("%s: %s", take.name, error)
        return None


def paired_views(
    audio_dir: Path,
    corpora: Sequence[Corpus],
    extractor: ContentExtractor,
    *,
    takes_per_corpus: int,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Active frames of a few performers in each corpus, as recorded and in another voice."""
    for corpus in corpora:
        one_each = _takes(audio_dir, dataclasses.replace(corpus, minutes_per_performer=0))
        takes = itertools.islice(one_each, round(takes_per_corpus * corpus.weight))
        for heard in filter(None, map(_heard, takes)):
            # Neighbouring frames are interpolated from the same ones.
            one, other = heard.content_views(extractor)[:, heard.active][:, ::2]
            yield one, other


def measure_corpus(
    audio_dir: Path, corpus: Corpus, extractor: ContentExtractor, *, cache: Path
) -> list[Measured]:
    def cached(number: int, sung: bool) -> Measured | None:
        path = cache / corpus.folder / f"{number}{'-sung' * sung}.safetensors"
        if not path.exists():
            heard = _heard(takes[number])
            if heard and sung:
                heard = _heard(heard.sung())
            if not heard:
                return None
            write_tensors(path, vars(heard.measure(extractor)))
        return Measured(**read_tensors(path)[0])

    takes = list(_takes(audio_dir, corpus))
    spoken = range(len(takes))
    sung = spoken[:: corpus.sung_every] if corpus.sung_every else []
    with ThreadPoolExecutor(2) as pool:
        made = pool.map(cached, [*spoken, *sung], [False] * len(spoken) + [True] * len(sung))
        return list(filter(None, made))
