"""The song that benchmarks/cover.py measures on: real singing, a synthetic band, and its bleed."""

import dataclasses
import subprocess
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pretty_midi
import scipy.signal
import soundfile
import soxr
from scipy import ndimage

from unisynth_jax.features.pitch import _swift

RATE_HZ = 44100
FRAME_S = 0.016
BEAT_S = 0.256
PAUSE_S, CLIP_S, CLIPS = 2, 8, 6
RMS = 0.06
SOFT_DB = -25
# The most of an instrument's amplitude that a separator gives to the vocal.
MOST_MASK = 0.6
PAUSE, LOUD, SOFT = range(3)
# Each instrument's General MIDI program and pan.
PLAYERS = {"piano": (0, 30), "strings": (48, 100), "bass": (33, 64), "violin": (40, 50)}


@dataclasses.dataclass(frozen=True)
class Song:
    """`violin` is part of `band`. It doubles the singer, and plays on in the pauses."""

    vocal: np.ndarray
    labels: np.ndarray
    band: np.ndarray
    violin: np.ndarray


def track_pitch(audio: np.ndarray) -> np.ndarray:
    """SwiftF0 alone, in semitones; NaN where it hears no note."""
    mono = soxr.resample(audio.mean(1).astype(np.float32), RATE_HZ, 16000)
    # Each second at one level, so that a quiet note counts as a loud one does.
    mono /= ndimage.maximum_filter1d(np.abs(mono), 16000) + 1e-4
    heard = _swift().detect(mono, 16000)
    return np.where(heard.confidence > 0.8, 69 + 12 * np.log2(heard.pitch_hz / 440), np.nan)


def _sing(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """A clip from each of several singers, every second one soft, and a label for each sample."""
    paths = sorted(p for p in folder.rglob("*") if p.suffix in (".flac", ".opus", ".wav"))
    singers = list({p.parent: p for p in paths if soundfile.info(p).duration > CLIP_S + 1}.values())
    pause, pieces, labels = np.zeros(PAUSE_S * RATE_HZ), [], []
    for number, path in enumerate(singers[:: max(len(singers) // CLIPS, 1)][:CLIPS]):
        audio, rate_hz = soundfile.read(path, dtype="float32", always_2d=True)
        clip = soxr.resample(audio[:, 0], rate_hz, RATE_HZ)[RATE_HZ:][: CLIP_S * RATE_HZ]
        clip *= scipy.signal.windows.tukey(len(clip), 0.02) * RMS / clip.std()
        pieces += [pause, clip * 10 ** (number % 2 * SOFT_DB / 20)]
        labels += [pause + PAUSE, np.full(len(clip), SOFT if number % 2 else LOUD)]
    return np.outer(np.concatenate(pieces), [1, 0.8]), np.concatenate(labels)


def _play(parts: dict[str, list[list[int]]], soundfont: Path, scratch: Path) -> np.ndarray:
    """A note is its key, its first beat and its number of beats."""
    score = pretty_midi.PrettyMIDI()
    for name, notes in parts.items():
        program, pan = PLAYERS.get(name, (0, 64))
        player = pretty_midi.Instrument(program, is_drum=name == "drums")
        player.control_changes = [pretty_midi.ControlChange(10, pan, 0)]
        player.notes = [pretty_midi.Note(90, k, b * BEAT_S, (b + n) * BEAT_S) for k, b, n in notes]
        score.instruments.append(player)
    midi, wav = scratch / "band.mid", scratch / "band.wav"
    score.write(str(midi))
    command = ["fluidsynth", "-niq", "-Ofloat", f"-r{RATE_HZ}", "-osynth.dynamic-sample-loading=1"]
    subprocess.run([*command, "-F", wav, soundfont, midi], check=True)
    return soundfile.read(wav)[0]


def make_song(singing: Path, soundfont: Path, scratch: Path) -> Song:
    vocal, labels = _sing(singing)
    rng, sung, per_beat = np.random.default_rng(0), track_pitch(vocal), round(BEAT_S / FRAME_S)
    parts, tune, key = {name: [] for name in ("drums", "bass", "piano", "strings")}, [], 60
    for beat in range(len(sung) // per_beat + 1):
        heard = sung[beat * per_beat :][:per_beat]
        if np.isfinite(heard).any():
            key = round(np.nanmedian(heard))
        elif beat % 2:
            key = int(np.clip(key + rng.integers(-3, 4), 55, 76))
        if tune and tune[-1][0] == key:
            tune[-1][2] += 1
        else:
            tune.append([key, beat, 1])
        parts["drums"] += [[42, beat, 1]]
        if beat % 2 == 0:
            parts["drums"] += [[36 + beat % 4, beat, 1]]
            parts["bass"] += [[36 + key % 12, beat, 2]]
        if beat % 4 == 0:
            for name, low in (("piano", 48), ("strings", 60)):
                parts[name] += [[low + key % 12 + step, beat, 4] for step in (0, 4, 7)]
    others, violin = (_play(p, soundfont, scratch)[: len(vocal)] for p in (parts, {"violin": tune}))
    scale = RMS / (others + violin).std()
    return Song(vocal, labels, (others + violin) * scale, violin * scale)


def _in_room(audio: np.ndarray, *, reverb_s: float, direct: float) -> np.ndarray:
    length = round(reverb_s * RATE_HZ)
    room = np.random.default_rng(0).normal(size=(length, 2)) * np.logspace(0, -3, length)[:, None]
    room /= np.linalg.norm(room, axis=0)
    room[0] += direct
    return scipy.signal.oaconvolve(audio, np.pad(room, ((260, 0), (0, 0))), axes=0)[: len(audio)]


def _spectra(audio: np.ndarray) -> np.ndarray:
    return scipy.signal.stft(audio.T.astype(np.float32), nperseg=4096, noverlap=3072)[2]


def _masked(audio: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return scipy.signal.istft(_spectra(audio) * mask, noverlap=3072)[1].T[: len(audio)]


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The Wiener mask that takes `part` out of `whole`."""
    wanted, rest = (np.square(np.abs(_spectra(each))).sum(0) for each in (part, whole - part))
    return wanted / (wanted + rest + 1e-20)


def stems_with_bleed(song: Song, level_db: float) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Each kind of bleed's name, vocal stem and accompaniment. `level_db` is against the band."""
    vocal, band = song.vocal, song.band

    def at_level(leak: np.ndarray) -> np.ndarray:
        return leak * 10 ** (level_db / 20) * band.std() / leak.std()

    dull = scipy.signal.lfilter(*scipy.signal.butter(2, [200, 3000], "band", fs=RATE_HZ), band, 0)
    yield "Copy", vocal + at_level(band), band
    yield "Filtered", vocal + at_level(np.roll(dull, 529, axis=0)), band
    yield "Room", vocal + at_level(_in_room(band, reverb_s=0.4, direct=1)), band
    yield "Hall", vocal + at_level(_in_room(band, reverb_s=1.2, direct=0)), band

    violin, power = _share(song.violin, band), np.square(np.abs(_spectra(band))).sum(0)
    patches = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=violin.shape), (25, 6))
    patches = 10 ** (8 / 20 * np.clip(patches / patches.std(), -4, 2))
    for name, mask in (("Patches", patches), ("Violin", violin * patches**0.5)):
        for _ in range(8):
            reached = np.sqrt((power * mask**2).sum() / power.sum())
            mask = np.minimum(mask * 10 ** (level_db / 20) / reached, MOST_MASK)
        leak = _masked(band, mask)
        yield name, vocal + leak, band - leak
    separated = _masked(vocal + band, _share(vocal, vocal + band)) + leak
    yield "Separator", separated, vocal + band - separated
