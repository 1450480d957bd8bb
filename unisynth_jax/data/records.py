"""Takes as the arrays that training crops, cached on disk so that a stopped run goes on."""

import dataclasses
import itertools
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, Int

from unisynth_jax.audio import level
from unisynth_jax.audio.spool import Spool
from unisynth_jax.data import augment
from unisynth_jax.data.corpus import Corpus, Take, read_takes
from unisynth_jax.features import spectra
from unisynth_jax.features.content import ContentExtractor
from unisynth_jax.features.pitch import track_pitch
from unisynth_jax.store.tensors import read_tensors, write_tensors


@dataclasses.dataclass(frozen=True)
class Record:
    """One take on one timeline.

    `voices` are the take at several `scales` of pitch and formants, the first being 1: what the
    model must make. `views` are its content as recorded and in another voice: what it is given.
    """

    scales: Float[np.ndarray, " voices"]
    mel: Float[np.ndarray, "voices frames bands"]
    envelope: Float[np.ndarray, "voices frames bands"]
    filled_bands: Int[np.ndarray, " voices"]
    content: Float[np.ndarray, "views frames channels"]
    f0_hz: Float[np.ndarray, " frames"]
    periodicity: Float[np.ndarray, " frames"]
    levels_db: Float[np.ndarray, " frames"]
    active: Bool[np.ndarray, " frames"]
    phones: Int[np.ndarray, " frames"]


class _Heard:
    """What the augmentations need to know of a take."""

    def __init__(self, take: Take, purpose: str) -> None:
        self.rng = np.random.default_rng(zlib.crc32(f"{take.name} {purpose}".encode()))
        self.audio = Spool.of(take.audio)
        self.levels_db = level.frame_levels_db(self.audio)
        background = level.find_activity(self.levels_db).background
        self.active = level.active_frames(self.levels_db, background=background)
        self.pitch = track_pitch(self.audio)
        self.mel = spectra.mel_of(self.audio)
        self.envelope = spectra.envelope_of(self.mel, self.pitch.f0_hz)

    def content_views(self, extractor: ContentExtractor) -> Float[np.ndarray, "2 frames channels"]:
        other = Spool.of(augment.another_voice(self.rng, self.envelope, self.pitch.f0_hz))
        views = [list(extractor.extract(audio, self.active)) for audio in (self.audio, other)]
        return np.stack([np.concatenate(blocks) for blocks in views])


def _sung(take: Take) -> Take:
    heard = _Heard(take, "song")
    audio, spoken = augment.as_song(heard.rng, heard.envelope, heard.pitch.f0_hz, heard.levels_db)
    return Take(f"{take.name}-sung", audio, take.phones[spoken])


def make_record(take: Take, extractor: ContentExtractor) -> Record:
    heard = _Heard(take, "record")
    scales = np.array([1, heard.rng.uniform(0.82, 0.95), heard.rng.uniform(1.05, 1.22)], np.float32)
    mels, envelopes, f0_hz = [heard.mel], [heard.envelope], heard.pitch.f0_hz
    for scale in scales[1:]:
        mels.append(augment.scaled_voice_mel(take.audio, float(scale)))
        envelopes.append(spectra.envelope_of(mels[-1], f0_hz * scale))
    return Record(
        scales=scales,
        mel=np.array(mels, np.float16),
        envelope=np.array(envelopes, np.float16),
        filled_bands=np.array([spectra.filled_bands(mel, heard.active) for mel in mels]),
        content=heard.content_views(extractor).astype(np.float16),
        f0_hz=f0_hz,
        periodicity=heard.pitch.periodicity,
        levels_db=heard.levels_db,
        active=heard.active,
        phones=take.phones,
    )


def paired_views(
    root: Path, corpora: Sequence[Corpus], extractor: ContentExtractor, *, takes_per_corpus: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Active frames of a few performers in each corpus, as recorded and in another voice."""
    for corpus in corpora:
        one_each = read_takes(root, dataclasses.replace(corpus, minutes_per_performer=0))
        for take in itertools.islice(one_each, round(takes_per_corpus * corpus.weight)):
            heard = _Heard(take, "projection")
            # Neighbouring frames are interpolated from the same ones.
            one, other = heard.content_views(extractor)[:, heard.active][:, ::2]
            yield one, other


def corpus_records(
    root: Path, corpus: Corpus, extractor: ContentExtractor, *, cache: Path
) -> Iterator[Record]:
    def cached(take: Take, sung: bool) -> Record:
        path = cache / corpus.folder / f"{take.name}{'-sung' * sung}.safetensors"
        if not path.exists():
            write_tensors(path, vars(make_record(_sung(take) if sung else take, extractor)))
        return Record(**read_tensors(path)[0])

    takes = list(read_takes(root, corpus))
    to_sing = takes[:: corpus.sung_every] if corpus.sung_every else []
    with ThreadPoolExecutor(2) as pool:
        yield from pool.map(cached, takes + to_sing, [False] * len(takes) + [True] * len(to_sing))
