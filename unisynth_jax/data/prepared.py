"""A prepared corpus's folder: TFDS's files, and notes on them that open without TensorFlow."""

import dataclasses
import re
from typing import Literal, Self

from etils import epath

from unisynth_jax.data import score_findings
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.system import System
from unisynth_jax.store.locations import readable
from unisynth_jax.store.notes import read_note

Kind = Literal["speech", "singing", "mix", "instrumental"]
MUSIC: tuple[Kind, ...] = ("mix", "instrumental")

# Version 2 gave music its notes, and fewer voices than version 1 reads. Version 3 is aligned.
FORMAT_VERSION = 3
TFDS_VERSION = "1.0.0"
# It is deleted at the end, so no folder of a user's may have this name.
WORK_NAME = ".unisynth-unfinished"
SUMMARY_NAME = "corpus.json"
SOURCE_NAME = "source.json"
EXTRACTORS_NAME = "extractors.safetensors"


def version_of(kind: Kind, *, aligned: bool = False) -> int:
    """The earliest format that holds a corpus of this kind."""
    return 3 if aligned else 2 if kind in MUSIC else 1


def dataset_name(name: str) -> str:
    """The name as TFDS and seqio allow it."""
    plain = re.sub(r"[-_. ]+", "_", name.lower()).strip("_")
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,99}", plain):
        raise UnisynthError(
            f"name: {name!r} must be a letter a to z, then up to 99 letters, digits or underscores"
        )
    return plain


@dataclasses.dataclass(frozen=True)
class PreparedCorpus:
    """`seconds` has the recorded audio of each performer in each split, without long pauses.

    `skipped` has a line for each file or label that could not be used. Two corpora share a
    `fingerprint` only if they came from the same files and settings. `model_labelled` lists the
    clips whose notes came from the transcriber. An `aligned` one has `records.ALIGNED`.
    """

    folder: epath.Path
    kind: Kind
    layout: str
    fingerprint: str
    seconds: dict[str, dict[str, float]]
    skipped: list[str]
    model_labelled: list[str] = dataclasses.field(default_factory=list)
    aligned: bool = False

    @classmethod
    def open(cls, data_dir: epath.Path, name: str) -> Self:
        folder = data_dir / dataset_name(name) / TFDS_VERSION
        if not (folder / SUMMARY_NAME).exists():
            raise UnisynthError(f"{folder.parent}: not a finished corpus; run `unisynth prepare`")
        return cls(folder, **read_note(folder / SUMMARY_NAME, supported=FORMAT_VERSION))

    @property
    def name(self) -> str:
        return self.folder.parent.name

    def score_report(self) -> list[str]:
        """What the data check found, if there were scores to check."""
        if not (self.aligned or self.kind == "singing"):
            return []
        return list(score_findings.report(self.folder.parent / score_findings.FOLDER_NAME))

    def system(self) -> System:
        """One with the extractors that measured it, and no weights."""
        with readable(self.folder / EXTRACTORS_NAME) as file:
            return System.load_untrained(file)


def corpus_names(data_dir: epath.Path) -> list[str]:
    """Every corpus that `prepare` has begun there. Other TFDS datasets are passed over."""
    marks = (f"{TFDS_VERSION}/{SUMMARY_NAME}", f"{WORK_NAME}/{SOURCE_NAME}")
    folders = [each for each in data_dir.iterdir() if each.is_dir()] if data_dir.is_dir() else []
    return sorted(each.name for each in folders if any((each / mark).exists() for mark in marks))
