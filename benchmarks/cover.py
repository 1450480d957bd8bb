"""Measures `unisynth cover` on real singing over a synthetic band: see docs/covers.md.

    python benchmarks/cover.py SINGING_FOLDER SOUNDFONT [--only speed|pitch|bleed]

Needs FluidSynth, and Linux or macOS.
"""

import argparse
import resource
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
import soxr
from convert import EXAMPLES, measure
from scipy import ndimage

import unisynth_jax

RATE_HZ = 44100
FRAME_S = 0.016
BEAT_S = 0.256
PAUSE_S, CLIP_S, CLIPS = 3, 7, 6
SOFT_DB = -25
VOICE = EXAMPLES / "voice.flac"


def track_pitch(audio: np.ndarray) -> np.ndarray:
    """SwiftF0 alone, in semitones; NaN where it hears no note."""
    from unisynth_jax.features.pitch import _swift

    mono = soxr.resample(audio.mean(1).astype(np.float32), RATE_HZ, 16000)
    # Each second at one level, so that a quiet note counts as a loud one does.
    mono /= ndimage.maximum_filter1d(np.abs(mono), 16000) + 1e-4
    heard = _swift().detect(mono, 16000)
    return np.where(heard.confidence > 0.8, 69 + 12 * np.log2(heard.pitch_hz / 440), np.nan)


def make_vocal(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Clips with pauses between, every second one soft. Labels: 0 pause, 1 loud, 2 soft."""
    paths = sorted(p for p in folder.rglob("*") if p.suffix in (".flac", ".opus", ".wav"))
    singers = {p.parent: p for p in paths if soundfile.info(p).duration > CLIP_S + 1}
    pieces, labels = [], []
    for number, path in enumerate(list(singers.values())[:CLIPS]):
        audio, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
        clip = soxr.resample(audio[:, 0], rate_hz, RATE_HZ)[RATE_HZ:][: CLIP_S * RATE_HZ]
        clip *= scipy.signal.windows.tukey(len(clip), 0.02) * 0.06 / clip.std()
        pieces += [np.zeros(PAUSE_S * RATE_HZ), clip * 10 ** (number % 2 * SOFT_DB / 20)]
        labels += [np.zeros(PAUSE_S * RATE_HZ), np.full(len(clip), 1 + number % 2)]
    return np.outer(np.concatenate(pieces), [1, 0.8]), np.concatenate(labels)


def play(notes: list[tuple[int, int, int, int]], soundfont: Path, scratch: Path) -> np.ndarray:
    """Notes are (channel, key, first beat, beats): piano, strings, bass, violin; drums on 9."""
    events = [(0, bytes([0xC0 + c, program])) for c, program in enumerate((0, 48, 33, 40))]
    events += [(0, bytes([0xB0 + c, 10, pan])) for c, pan in enumerate((30, 100, 64, 50))]
    for channel, key, beat, beats in notes:
        events += [(beat, bytes([0x90 + channel, key, 90]))]
        events += [(beat + beats, bytes([0x80 + channel, key, 0]))]
    track, now = b"\0\xff\x51\3" + round(BEAT_S * 1e6).to_bytes(3), 0
    for beat, message in sorted(events):
        track, now = track + bytes([beat - now]) + message, beat
    track += b"\x10\xff\x2f\0"
    midi, wav = scratch / "band.mid", scratch / "band.wav"
    midi.write_bytes(struct.pack(">4sI3H4sI", b"MThd", 6, 0, 1, 1, b"MTrk", len(track)) + track)
    command = ["fluidsynth", "-niq", "-O", "float", "-r", str(RATE_HZ), "-F", wav, soundfont, midi]
    subprocess.run(command, check=True)
    return soundfile.read(wav)[0]


def make_band(vocal: np.ndarray, soundfont: Path, scratch: Path) -> tuple[np.ndarray, np.ndarray]:
    """The whole band, and its violin, which doubles the singer and plays on in the pauses."""
    rng, sung, per_beat = np.random.default_rng(0), track_pitch(vocal), round(BEAT_S / FRAME_S)
    rest, violin, key = [], [], 60
    for beat in range(len(sung) // per_beat):
        heard = sung[beat * per_beat :][:per_beat]
        if np.isfinite(heard).any():
            key = round(np.nanmedian(heard))
        elif beat % 2:
            key = int(np.clip(key + rng.integers(-3, 4), 55, 76))
        if violin and violin[-1][1] == key:
            violin[-1] = (3, key, violin[-1][2], violin[-1][3] + 1)
        else:
            violin.append((3, key, beat, 1))
        rest += [(9, 42, beat, 1)]
        if beat % 2 == 0:
            rest += [(9, 36 + beat % 4, beat, 1), (2, 36 + key % 12, beat, 2)]
        if beat % 4 == 0:
            rest += [(c, 48 + 12 * c + key % 12 + k, beat, 4) for c in (0, 1) for k in (0, 4, 7)]
    others, lead = (play(notes, soundfont, scratch)[: len(vocal)] for notes in (rest, violin))
    scale = 0.06 / (others + lead).std()
    return (others + lead) * scale, lead * scale


def decibels(audio: np.ndarray) -> float:
    return 10 * np.log10(np.mean(audio**2)) if audio.any() else -np.inf


def in_tune(made: np.ndarray, wanted: np.ndarray) -> float:
    """Of the frames that are sung in the source; one that has lost its pitch is wrong."""
    return float(np.mean(np.abs(made - wanted)[np.isfinite(wanted)] < 0.5))


def write(path: Path, audio: np.ndarray, repeats: int = 1) -> Path:
    with soundfile.SoundFile(path, "w", RATE_HZ, 2, "PCM_24") as file:
        for _ in range(repeats):
            file.write(audio)
    return path


def report_speed(vocal: np.ndarray, band: np.ndarray, scratch: Path) -> None:
    print("| Minutes | `--transpose` | Seconds | Processor seconds | Peak GB |")
    for minutes, transpose in ((1, "octave"), (4, "octave"), (4, "3"), (12, "3")):
        for name, audio in (("v.wav", vocal), ("a.wav", band)):
            write(scratch / name, audio, round(minutes * 60 * RATE_HZ / len(audio)))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        seconds, gigabytes = measure(
            *("cover", "--vocals", scratch / "v.wav", "--accompaniment", scratch / "a.wav"),
            *("--voice", VOICE, "-o", scratch / "out.wav", "--overwrite", "--transpose", transpose),
            cache=scratch / "cache",
        )
        used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"| {minutes} | {transpose} | {seconds:.1f} | {used:.1f} | {gigabytes:.2f} |")


def cover(
    vocal: np.ndarray, band: np.ndarray, scratch: Path, transpose: str
) -> tuple[np.ndarray, np.ndarray, float]:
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


def report_pitch(vocal: np.ndarray, band: np.ndarray, scratch: Path) -> None:
    print("| `--transpose` | Shift | Within 50 cents | Vocal dB | Band dB | Samples that differ |")
    for transpose in ("octave", "3", "-5"):
        mix, sung, shift = cover(vocal, band, scratch, transpose)
        differing = np.count_nonzero(mix - sung != soundfile.read(scratch / "a.wav")[0])
        print(
            f"| {transpose} | {shift:+.0f} "
            f"| {in_tune(track_pitch(sung), track_pitch(vocal) + shift):.1%} "
            f"| {decibels(sung) - decibels(vocal):+.2f} "
            f"| {decibels(mix - sung) - decibels(band):+.2f} | {differing} |"
        )


def leaks(band: np.ndarray, violin: np.ndarray) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    dull = scipy.signal.lfilter(*scipy.signal.butter(2, [200, 3000], "band", fs=RATE_HZ), band, 0)
    room = rng.normal(size=(RATE_HZ // 3, 2)) * np.logspace(0, -3, RATE_HZ // 3)[:, None]
    room /= 2 * np.linalg.norm(room, axis=0)
    room[130] += 1
    swell = np.sin(np.arange(len(band)) * np.pi / (5 * RATE_HZ))[:, None] ** 2
    return {
        "None": 0 * band,
        "-15 dB": 10 ** (-15 / 20) * band,
        "-40 dB": 0.01 * band,
        "-15 dB, band-passed, 12 ms late": 10 ** (-15 / 20) * np.roll(dull, 529, axis=0),
        "-25 dB, through a room": 0.056 * scipy.signal.fftconvolve(band, room, axes=0)[: len(band)],
        "-20 dB, the violin alone": 0.1 * violin,
        "-20 dB, coming and going": 0.1 * swell * band,
    }


def report_bleed(
    vocal: np.ndarray, labels: np.ndarray, band: np.ndarray, violin: np.ndarray, scratch: Path
) -> None:
    print("| Bleed | Command | Pauses sung | Pauses dB | Loud in tune | Soft in tune | Soft dB |")
    wanted, soft = track_pitch(vocal), labels == 2
    pause = ~ndimage.maximum_filter1d(labels > 0, RATE_HZ // 2)
    at = (np.arange(len(wanted)) * FRAME_S * RATE_HZ).astype(int)
    for name, leak in leaks(band, violin).items():
        plain = unisynth_jax.convert_array(vocal + leak, RATE_HZ, VOICE, transpose=0).samples
        for command, sung in (
            ("convert", plain),
            ("cover", cover(vocal + leak, band, scratch, "0")[1]),
        ):
            heard = track_pitch(sung)
            loud, quiet = (in_tune(heard[labels[at] == k], wanted[labels[at] == k]) for k in (1, 2))
            print(
                f"| {name} | {command} | {np.isfinite(heard[pause[at]]).mean():.1%} "
                f"| {decibels(sung[pause]) - decibels(band):.0f} | {loud:.0%} | {quiet:.0%} "
                f"| {decibels(sung[soft]) - decibels(vocal[soft]):+.1f} |"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("singing", type=Path, help="a subfolder for each singer")
    parser.add_argument("soundfont", type=Path)
    parser.add_argument("--only", choices=("speed", "pitch", "bleed"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        vocal, labels = make_vocal(options.singing)
        band, violin = make_band(vocal, options.soundfont, scratch)
        if options.only in (None, "speed"):
            report_speed(vocal, band, scratch)
        if options.only in (None, "pitch"):
            report_pitch(vocal, band, scratch)
        if options.only in (None, "bleed"):
            report_bleed(vocal, labels, band, violin, scratch)
