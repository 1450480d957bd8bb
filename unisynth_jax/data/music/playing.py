"""Notes to audio, by FluidSynth, in a room. It makes training data, and nothing else uses it."""

import dataclasses
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Self

import numpy as np
import scipy.fft
import scipy.signal
from jaxtyping import Float

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.resampling import resample
from unisynth_jax.data.augment import random_equalisers
from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.midi import write_midi
from unisynth_jax.scores.notes import Notes

# At the mel's rate, FluidSynth's interpolation would alias.
_SYNTH_RATE_HZ = 44100
# FluidSynth starts a note at a block of 64 samples, this long after its time on average.
_LATENCY_S = 0.0023
_SETTINGS = ("synth.dynamic-sample-loading=1", "synth.polyphony=128", "synth.lock-memory=0")
_EQUALISER_TAPS = 512

Samples = Float[np.ndarray, " samples"]


def check_soundfont(path: Path) -> None:
    """FluidSynth would play its default soundfont in place of a bad one."""
    if not shutil.which("fluidsynth"):
        raise UnisynthError("fluidsynth: is not on the PATH; install FluidSynth 2")
    try:
        with path.open("rb") as file:
            header = file.read(12)
    except OSError as error:
        raise UnisynthError(f"{path}: cannot be read ({error.strerror})") from error
    if header[:4] != b"RIFF" or header[8:] != b"sfbk":
        raise UnisynthError(f"{path}: is not a soundfont (.sf2 or .sf3)")


def synthesise(notes: Notes, soundfont: Path, *, samples: int, speed: float = 1) -> Samples:
    """Dry and mono, at the mel's rate. `speed` moves pitch and timbre, but no note in time."""
    with tempfile.TemporaryDirectory() as folder:
        score, raw, commands = (Path(folder, name) for name in ("notes.mid", "raw", "commands"))
        write_midi(notes.retimed(stretch=speed), score)
        commands.touch()  # In place of the user's own start-up file.
        command = ["fluidsynth", "-niq", "-R0", "-C0", "-f", commands, f"-r{_SYNTH_RATE_HZ}"]
        command += [f"-o{setting}" for setting in (*_SETTINGS, "synth.default-soundfont=")]
        command += ["-Traw", "-Ofloat", "-F", raw, os.path.abspath(soundfont), score]
        done = subprocess.run(
            list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        stereo = np.fromfile(raw, np.float32) if raw.exists() else np.zeros(0, np.float32)
    if done.returncode or not np.abs(stereo).max(initial=0) > 1e-6:
        cause = done.stderr.decode(errors="replace").strip().splitlines() or ["it is silent"]
        raise UnisynthError(f"{soundfont}: FluidSynth could not play it ({cause[0]})")
    mono = (stereo[::2] + stereo[1::2])[round(_LATENCY_S * _SYNTH_RATE_HZ) :]
    audio = resample(mono, _SYNTH_RATE_HZ * speed, mels.RATE_HZ)[:samples]
    return np.pad(audio, (0, samples - len(audio)))


@dataclasses.dataclass(frozen=True)
class Sound:
    """A soundfont in a room.

    Notes are played `timbre_semitones` lower and sped up to their pitch, which makes another
    instrument of each one. `reverb_db` and `noise_db` are relative to the direct sound.
    """

    soundfont: Path
    timbre_semitones: int
    tuning_semitones: float
    reverb_s: float
    reverb_db: float
    equaliser_db: float
    noise_db: float
    seed: int

    @classmethod
    def draw(cls, rng: np.random.Generator, soundfont: Path) -> Self:
        return cls(
            soundfont,
            timbre_semitones=int(rng.choice([-3, -2, -1, 0, 0, 0, 1, 2, 3])),
            tuning_semitones=float(np.clip(rng.normal(0, 0.06), -0.2, 0.2)),
            reverb_s=float(np.exp(rng.uniform(np.log(0.25), np.log(2.2)))),
            reverb_db=rng.uniform(-24, -3),
            equaliser_db=rng.uniform(0.5, 3.5),
            noise_db=rng.uniform(-75, -42),
            seed=int(rng.integers(2**31)),
        )

    def _response(self) -> Samples:
        """Of the room and the equaliser, which has minimum phase so that it delays no onset."""
        rng = np.random.default_rng(self.seed)
        times_s = np.arange(int(self.reverb_s * mels.RATE_HZ)) / mels.RATE_HZ
        noise = rng.normal(size=len(times_s))
        dark = scipy.signal.lfilter([0.35], [1, -0.65], noise)
        # The treble dies twice as fast.
        decay = level.amplitude(-60 * times_s / self.reverb_s)
        room = (dark + (noise - dark) * decay) * decay * (times_s > rng.uniform(0.005, 0.03))
        room *= level.amplitude(self.reverb_db) / np.linalg.norm(room)
        room[0] = 1
        (curve,) = random_equalisers(rng, spread_db=np.array([[self.equaliser_db]]))
        bins_hz = scipy.fft.rfftfreq(_EQUALISER_TAPS, 1 / mels.RATE_HZ)
        cepstrum = scipy.fft.irfft(np.interp(bins_hz, mels.BAND_HZ, curve))
        cepstrum[1 : _EQUALISER_TAPS // 2] *= 2
        cepstrum[_EQUALISER_TAPS // 2 + 1 :] = 0
        equaliser = scipy.fft.irfft(np.exp(scipy.fft.rfft(cepstrum)))
        return scipy.signal.fftconvolve(room, equaliser).astype(np.float32)

    def play(self, rng: np.random.Generator, notes: Notes, *, samples: int) -> Samples:
        """With a root mean square of 1."""
        # A soundfont may have nothing beyond the piano's keys.
        shift = self.timbre_semitones * bool(
            notes.transposed(-self.timbre_semitones).in_range.all()
        )
        speed = 2 ** ((shift + self.tuning_semitones) / 12)
        dry = synthesise(notes.transposed(-shift), self.soundfont, samples=samples, speed=speed)
        audio = scipy.signal.oaconvolve(dry, self._response())[:samples]
        hiss = scipy.signal.lfilter([0.6], [1, -0.8], rng.standard_normal(samples, np.float32))
        return (audio / audio.std() + level.amplitude(self.noise_db) * hiss).astype(np.float32)
