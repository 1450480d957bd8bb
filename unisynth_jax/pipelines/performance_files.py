"""A performance as files to edit: its pitch curve as CSV, and its phones as a Praat TextGrid."""

import dataclasses
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from etils import epath

from unisynth_jax.atomic import replacing
from unisynth_jax.audio import mel as mels
from unisynth_jax.data.label_files import read_textgrid
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.aligned import Aligned
from unisynth_jax.features.curve import Curve
from unisynth_jax.features.pitch import Pitch, semitones
from unisynth_jax.scores import phones
from unisynth_jax.scores.contour import hertz
from unisynth_jax.scores.performance import Performance
from unisynth_jax.scores.tokens import SILENCE
from unisynth_jax.store.tiers import write_tiers

SUFFIXES = (".f0.csv", ".TextGrid")


def file_stems(names: Sequence[str]) -> list[str]:
    """A part's name is the score's text, so only its letters and digits reach a path."""
    plain = ["-".join(re.findall(r"[^\W_]+", name.lower()))[:40] for name in names]
    return [f"{number}-{name}".rstrip("-") for number, name in enumerate(plain, 1)]


def paths_for(folder: Path, stem: str) -> list[Path]:
    return [folder / (stem + suffix) for suffix in SUFFIXES]


def write_performance(performance: Performance, pitch_path: Path, phones_path: Path) -> None:
    times_s = mels.centres_s(np.arange(len(performance.pitch)))
    with replacing(pitch_path) as temporary:
        table = np.stack([times_s, np.nan_to_num(hertz(performance.pitch))], 1)
        np.savetxt(temporary, table, ["%.5f", "%.3f"], ",", header="time_s,f0_hz", comments="")
    edges_s = (np.append(performance.starts, len(times_s)) / mels.FRAME_RATE_HZ).round(5).tolist()
    intervals = [
        (start_s, end_s, phones.PHONES[phone])
        for (start_s, end_s), phone in zip(
            itertools.pairwise(edges_s), performance.phone, strict=True
        )
        if phone != SILENCE
    ]
    write_tiers(phones_path, {"phones": intervals}, edges_s[-1])


def _with_pitch(performance: Performance, path: Path) -> Performance:
    frames = len(performance.pitch)
    own = Pitch(hertz(performance.pitch), np.ones(frames))
    f0_hz = Curve.of(path).over(own, mels.centres_s(np.arange(frames))).f0_hz
    return dataclasses.replace(performance, pitch=semitones(np.where(f0_hz > 0, f0_hz, np.nan)))


def _with_phones(performance: Performance, path: Path) -> Performance:
    segments, frames = read_textgrid(epath.Path(path), "english"), len(performance.pitch)
    if abs(segments[-1].stop - frames) > 2:
        seconds = (each / mels.FRAME_RATE_HZ for each in (segments[-1].stop, frames))
        raise UnisynthError("{}: lasts {:.2f} s, and the score {:.2f} s".format(path, *seconds))
    for segment in segments:
        if segment.phone == phones.UNLABELLED:
            at_s = segment.start / mels.FRAME_RATE_HZ
            raise UnisynthError(f"{path}: the phone at {at_s:.2f} s is not ARPAbet")
    aligned = Aligned.of([*segments[:-1], segments[-1]._replace(stop=frames)], frames)
    (starts,) = np.nonzero(aligned.marks)
    phone = np.maximum(aligned.phones[starts], 0).astype(int)
    return performance.retimed(phone, np.diff(starts, append=frames))


class EditFiles(NamedTuple):
    """The files of one line. Where either is None, the singer chooses."""

    pitch: Path | None = None
    phones: Path | None = None

    def applied_to(self, performance: Performance) -> Performance:
        if self.pitch:
            performance = _with_pitch(performance, self.pitch)
        return _with_phones(performance, self.phones) if self.phones else performance


def find_edits(folder: Path | None, stems: Sequence[str]) -> list[EditFiles]:
    """An edit that would be passed over in silence is refused."""
    if folder is None:
        return [EditFiles()] * len(stems)
    if not os.path.isdir(folder):
        raise UnisynthError(f"{folder}: no such folder")
    endings = tuple(map(str.lower, SUFFIXES))
    files = {path.name.lower(): path for path in sorted(folder.glob("[!.]*"))}
    found = [EditFiles(*(files.pop(stem + each, None) for each in endings)) for stem in stems]
    expected = ", ".join(path.name for path in paths_for(folder, stems[0]))
    for name, path in files.items():
        if name.endswith(endings):
            raise UnisynthError(
                f"{path}: is of no line that is sung; expected names like {expected}"
            )
    if not any(map(any, found)):
        raise UnisynthError(f"{folder}: holds no edits; expected names like {expected}")
    return found
