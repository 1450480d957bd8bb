"""What the data check found in a corpus, as it is kept beside the dataset."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping

from etils import epath

from unisynth_jax.store.notes import read_note, write_note

FOLDER_NAME = "score_check"
_NOTE_NAME = "findings.json"
_MOST_NAMED = 3


@dataclasses.dataclass(frozen=True)
class Finding:
    """`verdict` is "matches", "octave", "transposed", "mismatched" or "unreadable".

    The clip was sung `semitones` above its score, and `agreement` of it is then within a semitone.
    `mark` changes with its files.
    """

    verdict: str
    mark: str
    detail: str = ""
    semitones: int = 0
    agreement: float = 0.0

    @property
    def has_plot(self) -> bool:
        return self.verdict in ("transposed", "mismatched")


def plot_path(folder: epath.Path, path: str) -> epath.Path:
    return folder / f"{path}.png"


def read_findings(folder: epath.Path) -> dict[str, Finding]:
    """By each clip's path. It is empty if nothing was checked."""
    path = folder / _NOTE_NAME
    clips = read_note(path)["clips"] if path.exists() else {}
    return {name: Finding(**fields) for name, fields in clips.items()}


def write_findings(folder: epath.Path, findings: Mapping[str, Finding]) -> None:
    write_note(
        folder / _NOTE_NAME, {"clips": {path: vars(each) for path, each in findings.items()}}
    )


def report(folder: epath.Path) -> Iterator[str]:
    """A line for each clip that is in doubt, one for each octave, and a count."""
    findings, octaves = read_findings(folder), collections.defaultdict(list)
    for path, finding in findings.items():
        if finding.verdict == "octave":
            octaves[finding.detail].append(path)
        elif finding.detail:
            plot = f"; see {plot_path(folder, path)}" * finding.has_plot
            yield f"{path}: {finding.detail}{plot}"
    for detail, paths in octaves.items():
        more = f" and {len(paths) - _MOST_NAMED} more" * (len(paths) > _MOST_NAMED)
        yield f"{', '.join(paths[:_MOST_NAMED])}{more}: {'each ' * (len(paths) > 1)}{detail}"
    if findings:
        matching = sum(each.verdict == "matches" for each in findings.values())
        yield f"{matching} of {len(findings)} scores match as written; see {folder / _NOTE_NAME}"
