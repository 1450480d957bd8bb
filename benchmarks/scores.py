"""The figures of docs/scores.md and docs/songs.md.

python benchmarks/scores.py partitura SCORES    MusicXML's notes against partitura's
python benchmarks/scores.py seconds SCORES      the length of each song against music21's
python benchmarks/scores.py versions CORPUS     whether a version finds its other piece
"""

import argparse
import warnings
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from unisynth_jax.audio.channels import at_mel_rate, plan_channels
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.features.version import version_of
from unisynth_jax.scores.musicxml import parse_musicxml
from unisynth_jax.scores.reading import find_scores
from unisynth_jax.scores.song_reading import read_song
from unisynth_jax.scores.xml_files import read_tree

_TOLERANCE_QUARTERS = 0.002


def _ours(path: Path) -> np.ndarray:
    """Start, end and pitch in quarter notes, without the marks that partitura does not play."""
    root = read_tree(path.read_bytes(), str(path))
    for parent in root.iter():
        parent.attrib.pop("tempo", None)
        parent[:] = [each for each in parent if each.tag not in ("pedal", "staccato", "metronome")]
    return parse_musicxml(ElementTree.tostring(root), str(path)).rows[:, :3] * [2, 2, 1]


def _theirs(path: Path) -> np.ndarray:
    """Without grace notes, which have no time there. A part strikes a key once at a time."""
    import partitura

    ends: dict[tuple[str, float, int], float] = {}
    for written in partitura.load_musicxml(path).parts:
        part = partitura.score.unfold_part_maximal(written, ignore_leaps=False)
        quarters = part.quarter_map
        for note in (each for each in part.notes_tied if each.duration_tied):
            ticks = [part.first_point.t, note.start.t, note.start.t + note.duration_tied]
            first, start, end = quarters(ticks).tolist()
            key = written.id, round(start - first, 3), note.midi_pitch
            ends[key] = max(ends.get(key, 0), end - first)
    return np.array([(start, end, pitch) for (_, start, pitch), end in ends.items()])


def against_partitura(folder: Path) -> None:
    warnings.simplefilter("ignore")
    print("score", "their notes", "same start", "same end too", "only ours", sep="\t")
    for path in find_scores([folder]):
        near = np.abs(_theirs(path)[:, None] - _ours(path)) < _TOLERANCE_QUARTERS
        starts = near[..., 0] & near[..., 2]
        counts = starts.any(1).sum(), near.all(2).any(1).sum(), (~starts.any(0)).sum()
        print(path.stem, len(near), *counts, sep="\t")


def seconds(folder: Path) -> None:
    import music21

    print("score", "sung", "without fermatas", "music21", sep="\t")
    for path in find_scores([folder]):
        played = music21.converter.parse(path).expandRepeats().flatten()
        theirs = sum(
            mark.durationToSeconds(end - start)
            for start, end, mark in played.metronomeMarkBoundaries()
        )
        lengths = read_song(path).seconds, read_song(path, fermata=1).seconds, theirs
        print(path.stem, *(f"{each:.1f}" for each in lengths), sep="\t")


def versions(corpus: Path, most: int = 48) -> None:
    def embedding(path: Path) -> np.ndarray:
        recording = read_recording(path)
        return version_of(at_mel_rate(recording, *plan_channels(recording, "mix")))

    seconds = sorted(corpus.glob("*/piece_1.flac"))[:most]
    one = np.array([embedding(path.with_name("piece_0.flac")) for path in seconds])
    other = np.array([embedding(path) for path in seconds])
    distances = np.linalg.norm(one[:, None] - other, axis=2)
    nearer = (distances < distances.diagonal()[:, None]).sum(1)
    print(
        f"of {len(one)} versions, {np.sum(nearer == 0)} are nearest to their own other piece, "
        f"which beats {1 - nearer.mean() / (len(one) - 1):.0%} of the others on average"
    )


if __name__ == "__main__":
    jobs = {"partitura": against_partitura, "seconds": seconds, "versions": versions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    jobs[arguments.job](arguments.folder)
