"""Times the whole `unisynth convert` command beside PyTorch's wav2vec2-base alone.

    pip install '.[parity]' && python benchmarks/convert.py [--speech FOLDER]

Long inputs repeat the audio under FOLDER (by default, the examples). Linux or macOS.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
import soxr

EXAMPLES = Path(__file__).parent.parent / "examples"
RATE_HZ = 16000

# A process of its own, so that PyTorch's memory does not count toward the commands'.
YARDSTICK = """
import sys, time, soundfile, torch, transformers
transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
model = transformers.Wav2Vec2ForCTC.from_pretrained("facebook/wav2vec2-base-960h").eval()
windows = torch.tensor(soundfile.read(sys.argv[1], dtype="float32")[0]).split(160000)
with torch.inference_mode():
    model(windows[0][None])
    started = time.perf_counter()
    for window in windows:
        model(window[None])
print(time.perf_counter() - started)
"""

WARM_CALL = """
import sys, time, soundfile, unisynth_jax
for _ in range(2):
    started = time.perf_counter()
    unisynth_jax.convert_array(*soundfile.read(sys.argv[1]), sys.argv[2])
print(time.perf_counter() - started)
"""


def read_speech(folder: Path, seconds: float) -> np.ndarray:
    clips = []
    for path in sorted(p for p in folder.rglob("*") if p.suffix in (".flac", ".opus", ".wav")):
        audio, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
        clips.append(soxr.resample(audio[:, 0], rate_hz, RATE_HZ))
        if sum(map(len, clips)) > seconds * RATE_HZ:
            break
    return np.concatenate(clips)


def write_input(path: Path, speech: np.ndarray, seconds: float, *, studio: bool = False) -> Path:
    """16 kHz mono, or with `studio` 48 kHz stereo at 24 bits."""
    rate_hz, gains, subtype = (48000, [1, 0.7], "PCM_24") if studio else (RATE_HZ, [1], "PCM_16")
    with soundfile.SoundFile(path, "w", rate_hz, len(gains), subtype) as file:
        for start in range(0, round(seconds * RATE_HZ), 60 * RATE_HZ):
            numbers = np.arange(start, min(start + 60 * RATE_HZ, round(seconds * RATE_HZ)))
            block = soxr.resample(speech.take(numbers, mode="wrap"), RATE_HZ, rate_hz)
            file.write(block[:, None] * gains)
    return path


def measure(*arguments: object, cache: Path) -> tuple[float, float]:
    """Seconds from start to exit, and peak resident gigabytes."""
    command = [sys.executable, "-m", "unisynth_jax", *map(str, arguments)]
    environment = os.environ | {
        "JAX_COMPILATION_CACHE_DIR": str(cache),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    started = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, usage.ru_maxrss * unit / 1e9


def main(speech_folder: Path, scratch: Path) -> None:
    speech, voice = read_speech(speech_folder, 300), EXAMPLES / "voice.flac"

    def row(label: str, *arguments: object, runs: int = 1) -> float:
        results = [measure(*arguments, cache=scratch / "cache") for _ in range(runs)]
        seconds, gigabytes = map(statistics.median, zip(*results, strict=True))
        print(f"| {label} | {seconds:.2f} | {gigabytes:.2f} |", flush=True)
        return seconds

    def clip(seconds: float, *, studio: bool = False) -> Path:
        return write_input(scratch / "in.wav", speech, seconds, studio=studio)

    out = ("-o", scratch / "out.wav", "--overwrite")
    saved = scratch / "saved.voice"
    print("| Command | Seconds | Peak GB |\n| --- | --- | --- |")
    row("`--help`", "--help", runs=3)
    row("`convert`, 5 s, nothing compiled", "convert", clip(5), "--voice", voice, *out)
    row("`convert`, 5 s", "convert", clip(5), "--voice", voice, *out, runs=3)
    row("`voice`, 15 s", "voice", voice, "-o", saved)
    row("`convert`, 5 s, saved voice", "convert", clip(5), "--voice", saved, *out, runs=3)
    row("`convert`, 5 min, first long file", "convert", clip(300), "--voice", voice, *out)
    ours = row("`convert`, 5 min", "convert", clip(300), "--voice", voice, *out)
    yardstick = float(subprocess.check_output([sys.executable, "-c", YARDSTICK, clip(300)]))
    print(f"| PyTorch's wav2vec2-base alone, 5 min | {yardstick:.2f} | |")
    for minutes in (2, 5, 20):
        source = clip(60 * minutes, studio=True)
        row(f"`convert`, {minutes} min, 48 kHz stereo", "convert", source, "--voice", voice, *out)
    (scratch / "takes").mkdir()
    for number in range(50):
        write_input(scratch / f"takes/{number}.wav", np.roll(speech, -6 * RATE_HZ * number), 6)
    row(
        "`convert`, 50 files of 6 s",
        "convert",
        scratch / "takes",
        "--voice",
        voice,
        "-o",
        scratch / "o",
    )
    warm = float(subprocess.check_output([sys.executable, "-c", WARM_CALL, clip(5), saved]))
    print(f"| `convert_array`, 5 s, saved voice, second call | {warm:.2f} | |")
    row("`voice`, 1 hour", "voice", clip(3600), "-o", saved, "--overwrite")
    row("`resynth`, 5 min", "resynth", clip(300), *out)
    print(f"\n5 minutes: {ours / yardstick:.2f} of the yardstick, {300 / ours:.0f}x real time.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speech", type=Path, default=EXAMPLES, metavar="FOLDER")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().speech, Path(folder))
