"""Measures `unisynth cover` on real singing over a synthetic band: see docs/covers.md.

    python benchmarks/cover.py SINGING_FOLDER SOUNDFONT speed|memory|pitch|bleed|gate ...

Needs FluidSynth, pretty_midi, and Linux or macOS.
"""

import argparse
import resource
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from convert import EXAMPLES, measure
from cover_song import (
    FRAME_S,
    LOUD,
    PAUSE,
    RATE_HZ,
    SOFT,
    Song,
    make_song,
    stems_with_bleed,
    track_pitch,
)
from scipy import ndimage

import unisynth_jax
from unisynth_jax.audio.reading import recording_from_array
from unisynth_jax.audio.stems import Stems
from unisynth_jax.features.bleed import without_bleed

VOICE = EXAMPLES / "voice.flac"
# A pause is judged from this long after the singing to this long before it.
PAUSE_MARGIN_S = 0.2


def decibels(audio: np.ndarray) -> float:
    return 10 * np.log10(np.mean(audio**2)) if audio.any() else -np.inf


def in_tune(made: np.ndarray, wanted: np.ndarray) -> float:
    """Of the frames that are sung in the source; one that has lost its pitch is wrong."""
    return float(np.mean(np.abs(made - wanted)[np.isfinite(wanted)] < 0.5))


def pauses_of(song: Song) -> np.ndarray:
    return ~ndimage.maximum_filter1d(song.labels != PAUSE, round(2 * PAUSE_MARGIN_S * RATE_HZ))


def in_frames(marked: np.ndarray, pitch: np.ndarray) -> np.ndarray:
    return marked[(np.arange(len(pitch)) * FRAME_S * RATE_HZ).astype(int)]


def write(path: Path, *pieces: np.ndarray) -> Path:
    with soundfile.SoundFile(path, "w", RATE_HZ, 2, "PCM_24") as file:
        for piece in pieces:
            file.write(piece)
    return path


def time_command(label: str, transpose: str, scratch: Path) -> None:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    seconds, gigabytes = measure(
        *("cover", "--vocals", scratch / "v.wav", "--accompaniment", scratch / "a.wav"),
        *("--voice", VOICE, "-o", scratch / "out.wav", "--overwrite", "--transpose", transpose),
        cache=scratch / "cache",
    )
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(f"| {label} | {transpose} | {seconds:.1f} | {used:.1f} | {gigabytes:.2f} |", flush=True)


def report_speed(song: Song, scratch: Path) -> None:
    print("| Song | `--transpose` | Seconds | Processor seconds | Peak GB |")
    write(scratch / "v.wav", *4 * [song.vocal + 0.05 * song.band])
    write(scratch / "a.wav", *4 * [song.band])
    time_command("4 minutes, nothing compiled", "octave", scratch)
    for transpose in ("octave", "3"):
        time_command("4 minutes", transpose, scratch)


def report_memory(song: Song, scratch: Path) -> None:
    """Only the first minute is sung: benchmarks/convert.py has the memory of long conversions."""
    print("| Song | `--transpose` | Seconds | Processor seconds | Peak GB |")
    for minutes in (1, 12):
        write(scratch / "v.wav", song.vocal + 0.05 * song.band, *(minutes - 1) * [0.05 * song.band])
        write(scratch / "a.wav", *minutes * [song.band])
        time_command(f"{minutes} min", "3", scratch)


def cover(
    vocal: np.ndarray, band: np.ndarray, scratch: Path, transpose: str = "octave"
) -> tuple[np.ndarray, np.ndarray, float]:
    """The mix, its vocal and the shift."""
    made = unisynth_jax.cover(
        vocals=write(scratch / "v.wav", vocal),
        accompaniment=write(scratch / "a.wav", band),
        voice=VOICE,
        output=scratch / "out.wav",
        stems=scratch / "stems",
        transpose=transpose,
        overwrite=True,
    )
    return soundfile.read(made.output)[0], soundfile.read(made.stems[0])[0], made.semitones


def report_pitch(song: Song, scratch: Path) -> None:
    print("| Band | `--transpose` | Shift | In tune | Vocal dB | Band dB | Samples that differ |")
    wanted = track_pitch(song.vocal)
    loud = (2.5 * song.vocal).clip(-1, 1), (4 * song.band).clip(-1, 1)
    for name, (vocal, band), transpose in (
        ("Quiet", (song.vocal, song.band), "octave"),
        ("Clipping", loud, "-12"),
        ("Quiet", (song.vocal, song.band), "3"),
    ):
        mix, sung, shift = cover(vocal, band, scratch, transpose)
        differing = np.count_nonzero(mix - sung != soundfile.read(scratch / "a.wav")[0])
        print(
            f"| {name} | {transpose} | {shift:+.0f} "
            f"| {in_tune(track_pitch(sung), wanted + shift):.1%} "
            f"| {decibels(sung) - decibels(vocal):+.2f} "
            f"| {decibels(mix - sung) - decibels(band):+.2f} | {differing} |"
        )


def report_bleed(song: Song, scratch: Path) -> None:
    print("| Bleed at -25 dB | Pauses sung | Loud in tune | Soft in tune | Soft dB |")
    wanted, soft = track_pitch(song.vocal), song.labels == SOFT
    pause, labels = in_frames(pauses_of(song), wanted), in_frames(song.labels, wanted)
    for name, vocal, band in [("None", song.vocal, song.band), *stems_with_bleed(song, -25)]:
        _, sung, shift = cover(vocal, band, scratch)
        heard = track_pitch(sung) - shift
        tuned = [f"{in_tune(heard[labels == k], wanted[labels == k]):.0%}" for k in (LOUD, SOFT)]
        print(
            f"| {name} | {np.isfinite(heard[pause]).mean():.1%} | {' | '.join(tuned)} "
            f"| {decibels(sung[soft]) - decibels(song.vocal[soft]):+.1f} |",
            flush=True,
        )


def sounding(vocal: np.ndarray, band: np.ndarray) -> np.ndarray:
    """The samples at which the converter is given anything but silence."""
    stems = Stems(*(recording_from_array(each, RATE_HZ) for each in (vocal, band)))
    return without_bleed(stems).samples.read(0, len(vocal))[:, 0] != 0


def report_gate(song: Song, scratch: Path) -> None:
    print("| Bleed | dB | Pauses open | Bleed alone open | Loud kept | Soft kept |")
    pitch, pause, start = track_pitch(song.vocal), pauses_of(song), slice(15 * RATE_HZ)
    labels = in_frames(song.labels, pitch) * np.isfinite(pitch)
    unsung = Song(0 * song.vocal[start], song.labels[start], song.band[start], song.violin[start])
    for level_db in (-15, -35):
        for (name, *stems), (_, *alone) in zip(
            stems_with_bleed(song, level_db), stems_with_bleed(unsung, level_db), strict=True
        ):
            is_open = sounding(*stems)
            kept = [f"{in_frames(is_open, pitch)[labels == k].mean():.0%}" for k in (LOUD, SOFT)]
            print(
                f"| {name} | {level_db} | {is_open[pause].mean():.1%} "
                f"| {sounding(*alone).mean():.1%} | {' | '.join(kept)} |",
                flush=True,
            )


REPORTS = {
    "speed": report_speed,
    "memory": report_memory,
    "pitch": report_pitch,
    "bleed": report_bleed,
    "gate": report_gate,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("singing", type=Path, help="a subfolder for each singer")
    parser.add_argument("soundfont", type=Path)
    parser.add_argument("reports", nargs="+", choices=REPORTS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        song = make_song(options.singing, options.soundfont, Path(folder))
        for report in options.reports:
            REPORTS[report](song, Path(folder))
