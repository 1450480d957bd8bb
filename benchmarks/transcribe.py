"""Scores and times `unisynth transcribe` beside basic-pitch, on clips that have a MIDI file.

    python -m venv PEER && PEER/bin/pip install --no-deps basic-pitch==0.4.0
    PEER/bin/pip install onnxruntime librosa mir_eval pretty_midi resampy "setuptools<80"
    python benchmarks/transcribe.py FOLDER... [--basic-pitch PEER] [--model MODEL]

Each FOLDER is one set, of audio files beside NAME.mid, or vocadito's NAME.notesA1.csv. Both sides
use their default settings, and are scored from the MIDI files that they write. It needs Linux.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from unisynth_jax.cli.process import tune_process

tune_process()
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import mir_eval  # noqa: E402
import numpy as np  # noqa: E402
import soundfile  # noqa: E402

import unisynth_jax  # noqa: E402
from unisynth_jax.pipelines.batch import find_audio  # noqa: E402
from unisynth_jax.scores.midi import parse_midi  # noqa: E402
from unisynth_jax.scores.notes import USUAL_VELOCITY, Notes  # noqa: E402

COLUMNS = ("Precision", "Recall", "Note F1", "With offsets", "Right family", "Drum F1")
VOICE_PROGRAM = 53


def matches(real: Notes, made: Notes, *, offsets: bool = False) -> list[tuple[int, int]]:
    """By pitch and an onset within 50 ms; an offset must be within 20% of the note's length."""
    if not len(real) or not len(made):
        return []
    sides = [
        each
        for notes in (real, made)
        for each in (np.c_[notes.onset_s, notes.offset_s], mir_eval.util.midi_to_hz(notes.pitch))
    ]
    return mir_eval.transcription.match_notes(*sides, offset_ratio=0.2 if offsets else None)


def scores(real: Notes, made: Notes) -> list[float]:
    """One for each of `COLUMNS`. Only the last counts drums, and only in a clip that has any.

    The family is scored on the notes that were found.
    """
    drums = [notes.select(notes.is_drum) for notes in (real, made)]
    real, made = (notes.select(~notes.is_drum) for notes in (real, made))
    found, mean_count = len(matches(real, made)), (len(real) + len(made)) / 2
    in_family = sum(
        len(matches(real.select(real.classes == each), made.select(made.classes == each)))
        for each in np.unique(real.classes)
    )
    return [
        found / max(len(made), 1),
        found / len(real),
        found / mean_count,
        len(matches(real, made, offsets=True)) / mean_count,
        in_family / found if found else np.nan,
        2 * len(matches(*drums)) / sum(map(len, drums)) if len(drums[0]) else np.nan,
    ]


def read(path: Path) -> Notes:
    return parse_midi(path.read_bytes(), str(path))


def played(clip: Path) -> Notes:
    """vocadito's pitches go to the nearest key, the only one within mir_eval's 50 cents."""
    if not (table := clip.with_suffix(".notesA1.csv")).exists():
        return read(clip.with_suffix(".mid"))
    onset_s, hz, length_s = np.loadtxt(table, delimiter=",").T
    pitch = np.rint(mir_eval.util.hz_to_midi(hz))
    return Notes(onset_s, onset_s + length_s, pitch, USUAL_VELOCITY, VOICE_PROGRAM, False)


def run_ours(clips: list[Path], folder: Path, model: Path | None) -> list[float]:
    unisynth_jax.transcribe(clips[0], folder / "warm_up.mid", model=model)
    clock, cpu = time.perf_counter(), time.process_time()
    for number, clip in enumerate(clips):
        unisynth_jax.transcribe(clip, folder / f"{number}.mid", model=model)
    return [time.perf_counter() - clock, time.process_time() - cpu]


def run_command(*arguments: object) -> list[float]:
    """Seconds on the clock and of the CPU."""
    clock, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(list(map(str, arguments)), check=True, capture_output=True)
    return [
        time.perf_counter() - clock,
        sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu,
    ]


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def main(folders: list[Path], peer: Path | None, model: Path | None, scratch: Path) -> None:
    sets = {folder.name: find_audio([folder]) for folder in folders}
    clips = [clip for own in sets.values() for clip in own]
    ours, theirs = scratch / "UniSynth", scratch / "basic-pitch"
    chosen = ["--model", model] if model else []
    command = sys.executable, "-m", "unisynth_jax", "transcribe", clips[0], *chosen
    times = {ours: run_ours(clips, ours, model) + run_command(*command, "-o", ours / "one.mid")}
    if peer:
        theirs.mkdir()
        worker = Path(__file__).with_name("basic_pitch_worker.py")
        run_command(peer / "bin/python", worker, theirs, *clips)
        times[theirs] = json.loads((theirs / "times.json").read_text())
        options = "--model-serialization", "onnx"
        times[theirs] += run_command(peer / "bin/basic-pitch", theirs, clips[0], *options)

    print_header("Set", "Clips", "System", *COLUMNS)
    for name, own in sets.items():
        for side in times:
            pairs = ((played(clip), read(side / f"{clips.index(clip)}.mid")) for clip in own)
            rows = np.ma.masked_invalid([scores(*pair) for pair in pairs])
            means = (
                "" if np.isnan(each) else f"{each:.3f}" for each in rows.mean(0).filled(np.nan)
            )
            print_row(name, len(own), side.name, *means)

    lengths_s = [soundfile.info(clip).duration for clip in clips]
    warm, cold = f"Warm, {sum(lengths_s):.0f} s of audio", f"Command, {lengths_s[0]:.0f} s of audio"
    print_header("System", f"{warm}: seconds", "CPU seconds", f"{cold}: seconds", "CPU seconds")
    for side, own in times.items():
        print_row(side.name, *(f"{each:.2f}" for each in own))
    if peer:
        print_row("Ratio", *(f"{each:.1f}" for each in np.divide(times[theirs], times[ours])))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--basic-pitch", type=Path, metavar="PEER", help="its virtual environment")
    parser.add_argument("--model", type=Path, help="a saved transcriber")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(options.folders, options.basic_pitch, options.model, Path(folder))
