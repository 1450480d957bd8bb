"""Scores and times `unisynth render`.

    pip install librosa
    python benchmarks/render.py SCORE... [--like RECORDING...] [--seconds N] [--model MODEL]

Each score is rendered by the whole command, and the first also in the sound of each RECORDING.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import librosa
import numpy as np
import scipy.signal
from transcribe import print_header, print_row, run_command, scores

import unisynth_jax
from unisynth_jax.scores.midi import write_midi
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.reading import read_notes

RATE_HZ, HOP_SAMPLES = 22050, 1024
THIRD_OCTAVES_HZ = 100 * 2 ** (np.arange(20) / 3)


def chord_tones_found(notes: Notes, audio: np.ndarray) -> float:
    """In each frame where N > 1 pitch classes are held, their share of the N strongest bins."""
    chroma = librosa.feature.chroma_cqt(y=audio, sr=RATE_HZ, hop_length=HOP_SAMPLES, tuning=0).T
    times_s, held = np.arange(len(chroma)) * HOP_SAMPLES / RATE_HZ, np.zeros(chroma.shape, bool)
    for onset_s, offset_s, pitch in notes.select(~notes.is_drum).rows[:, :3]:
        held[(times_s >= onset_s) & (times_s < offset_s), int(pitch) % 12] = True
    counts = held.sum(1, keepdims=True)
    held &= counts > 1
    return (held & ((-chroma).argsort(1).argsort(1) < counts)).sum() / held.sum()


def spectrum_db(path: Path) -> np.ndarray:
    """The long-term spectrum in third octaves, less its mean."""
    hz, power = scipy.signal.welch(librosa.load(path, sr=RATE_HZ)[0], RATE_HZ, nperseg=4096)
    bands_db = 10 * np.log10(np.histogram(hz, THIRD_OCTAVES_HZ, weights=power.astype(float))[0])
    return bands_db - bands_db.mean()


def main(paths: list[Path], likes: list[Path], seconds: float, model: str, scratch: Path) -> None:
    print_header("Score", "Seconds", "Chord tones", "Note F1", "Command, s", "CPU, s")
    for number, path in enumerate(paths):
        notes = read_notes(path)
        notes = notes.select(notes.onset_s < seconds)
        score, output = scratch / f"{number}.mid", scratch / f"{number}.wav"
        write_midi(notes, score)
        command = sys.executable, "-m", "unisynth_jax", "render", score, "--model", model
        times_s = run_command(*command, "-o", output)
        audio = librosa.load(output, sr=RATE_HZ)[0]
        found = (
            chord_tones_found(notes, audio),
            scores(notes, unisynth_jax.transcribe_array(audio, RATE_HZ))[2],
        )
        print_row(
            path.stem,
            round(len(audio) / RATE_HZ),
            *(f"{each:.3f}" for each in found),
            *(f"{each:.1f}" for each in times_s),
        )

    print_header("Recording", "Spectral distance to it without --like, dB", "With")
    for like in likes:
        output = scratch / "like.wav"
        unisynth_jax.render(scratch / "0.mid", output, like=like, model=model, overwrite=True)
        gaps = (spectrum_db(each) - spectrum_db(like) for each in (scratch / "0.wav", output))
        print_row(like.stem, *(f"{each.std():.1f}" for each in gaps))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", nargs="+", type=Path, metavar="SCORE")
    parser.add_argument("--like", nargs="+", default=[], type=Path, metavar="RECORDING")
    parser.add_argument("--seconds", type=float, default=np.inf, help="of each score, at most")
    parser.add_argument("--model", default="t5-all")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(options.scores, options.like, options.seconds, options.model, Path(folder))
