"""Makes the test sets of docs/clarifying.md, and takes the measurements that need no recogniser.

    python benchmarks/clarify.py sets AUDIO -o SETS
    python benchmarks/clarify.py vowels AUDIO/disordered/minsk2020-als    (needs praat-parselmouth)
    python benchmarks/clarify.py speed [--minutes 1 10]                   (needs Linux)

AUDIO is the folder of corpora that docs/training.md describes.
"""

import argparse
import collections
import csv
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from unisynth_jax.cli.process import tune_process

tune_process()

import numpy as np  # noqa: E402
import soundfile  # noqa: E402

import unisynth_jax  # noqa: E402

READERS = ("1867", "226", "8629", "3947")
CLIPS_FOR_EACH_SEVERITY = 3
LOWEST_SCORERS = 20
EXAMPLE = Path(__file__).parents[1] / "examples/source.flac"


def copy_clip(clip: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in (clip, clip.with_suffix(".txt")):
        shutil.copyfile(file, folder / file.name)


def write_groups(corpus: Path, group_of) -> None:
    rows = "".join(f"{each.name},{group_of(each.name)}\n" for each in sorted(corpus.glob("*/")))
    (corpus / "speakers.csv").write_text(f"speaker,group\n{rows}")


def make_sets(audio: Path, output: Path) -> None:
    for reader in READERS:
        folder = audio / "speech/librispeech" / reader
        timed = sorted((soundfile.info(clip).duration, clip) for clip in folder.glob("*.opus"))
        clips = iter([clip for seconds, clip in timed if seconds > 4])
        # The shortest are slowed most, so that each still fits a recogniser's 30 s.
        for severity in ("severe", "moderate", "mild"):
            for _, clip in zip(range(CLIPS_FOR_EACH_SEVERITY), clips, strict=False):
                copy_clip(clip, output / "healthy" / reader)
                made = output / "simulated" / f"{reader}-{severity}" / f"{clip.stem}.wav"
                unisynth_jax.simulate_dysarthria(clip, made, severity=severity)
                shutil.copyfile(clip.with_suffix(".txt"), made.with_suffix(".txt"))
    write_groups(output / "simulated", lambda name: name.split("-")[1])
    write_groups(output / "healthy", lambda name: "control")

    learners, accuracies = audio / "speech/speechocean762", collections.defaultdict(list)
    for row in csv.DictReader((learners / "scores.csv").read_text().splitlines()):
        accuracies[row["speaker"]].append(int(row["accuracy"]))
    ranked = sorted(accuracies, key=lambda speaker: (np.mean(accuracies[speaker]), speaker))
    # Those in between are for tuning.
    for speaker in ranked[:LOWEST_SCORERS:2]:
        for clip in (learners / speaker).glob("*.opus"):
            copy_clip(clip, output / "learners" / speaker)
    write_groups(output / "learners", lambda name: "low score")


def unsteadiness(samples: np.ndarray, rate_hz: int) -> tuple[float, float]:
    """Praat's local jitter and shimmer, in percent."""
    import parselmouth
    from parselmouth.praat import call

    sound = parselmouth.Sound(samples.astype(np.float64), rate_hz)
    pulses = call(sound, "To PointProcess (periodic, cc)", 60, 500)
    limits = 0, 0, 0.0001, 0.02, 1.3
    jitter = call(pulses, "Get jitter (local)", *limits)
    return 100 * jitter, 100 * call([sound, pulses], "Get shimmer (local)", *limits, 1.6)


def measure_vowels(corpus: Path) -> None:
    rows = collections.defaultdict(list)
    for row in csv.DictReader((corpus / "speakers.csv").read_text().splitlines()):
        for clip in sorted((corpus / row["speaker"]).glob("*_a.opus")):
            samples, rate_hz = soundfile.read(clip, dtype="float32")
            made = unisynth_jax.clarify_array(
                samples, rate_hz, keep_timing=True, always=True
            ).samples
            vocoded = unisynth_jax.resynth_array(samples, rate_hz, kind="vocal").samples
            figures = [unsteadiness(each, rate_hz) for each in (samples, vocoded, made)]
            rows[row["group"]].append(figures)
    print("| Group | Clips | Source | Vocoder alone | Clarified |")
    for group, own in rows.items():
        medians = np.nanmedian(own, axis=0)
        cells = " | ".join(f"{jitter:.2f} / {shimmer:.2f}" for jitter, shimmer in medians)
        print(f"| {group} | {len(own)} | {cells} |")


def measure_speed(minutes: list[float], scratch: Path) -> None:
    """The whole command on simulated speech, once its programs are compiled."""

    def run(source: Path, method: str) -> tuple[float, float, float]:
        command = [sys.executable, "-m", "unisynth_jax", "clarify", source, "--method", method]
        started = time.perf_counter()
        with subprocess.Popen(
            [*command, "-o", scratch / "out.wav", "--overwrite"], stdout=subprocess.DEVNULL
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        wall_s = time.perf_counter() - started
        return wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024

    short, long = scratch / "short.wav", scratch / "long.wav"
    simulate = ["-m", "unisynth_jax", "dysarthria", "simulate", EXAMPLE, "-o", short]
    subprocess.run([sys.executable, *simulate], check=True, stdout=subprocess.DEVNULL)
    samples, rate_hz = soundfile.read(short, dtype="float32")
    print("| Method | Source, s | Wall, s | Processor, s | Times real time | Peak MB |")
    for method, lengths in (("repair", minutes), ("stretch", minutes[:1])):
        run(short, method)
        for seconds in (60 * each for each in lengths):
            soundfile.write(long, np.resize(samples, round(seconds * rate_hz)), rate_hz)
            wall_s, processor_s, peak_mb = run(long, method)
            print(
                f"| `{method}` | {seconds:.0f} | {wall_s:.1f} | {processor_s:.1f} "
                f"| {seconds / wall_s:.1f} | {peak_mb:.0f} |"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("step", choices=("sets", "vowels", "speed"))
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("-o", "--output", type=Path, default=Path("sets"))
    parser.add_argument("--minutes", type=float, nargs="+", default=[1, 10])
    options = parser.parse_args()
    if options.step == "sets":
        make_sets(options.folder, options.output)
    elif options.step == "vowels":
        measure_vowels(options.folder)
    else:
        with tempfile.TemporaryDirectory() as folder:
            measure_speed(options.minutes, Path(folder))
