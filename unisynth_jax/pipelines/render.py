"""`unisynth render`: a score, played by the model."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from unisynth_jax.audio import gain, level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.channels import whole_sound
from unisynth_jax.audio.decoding import BLOCK_SAMPLES
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.writing import check_extension, write_audio
from unisynth_jax.diffusion import windows
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.chords import key_strengths, lately_played
from unisynth_jax.pipelines.band import Band, plays_notes
from unisynth_jax.pipelines.batch import PathLike, check_output
from unisynth_jax.pipelines.rendering import synthetic_comment
from unisynth_jax.pipelines.sampler import Sampler
from unisynth_jax.pipelines.settings import Settings, whole_semitones
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.pipelines.vocoders import load_vocoder
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.reading import checked, read_notes
from unisynth_jax.scores.roll import piano_roll

_TAIL_S = 1.0
_LEVEL_DB = -20.0
_SHORTEST_EXAMPLE_S = 0.25
_TRUST_IN_OTHER_NOTES = 0.6

_log = logging.getLogger(__name__)


def _playable(score: PathLike | Notes, semitones: int) -> Notes:
    name, notes = ("score", score) if isinstance(score, Notes) else (str(score), read_notes(score))
    moved = checked(notes, name).transposed(semitones)
    if not moved.in_range.any():
        raise UnisynthError(f"{name}: --transpose {semitones} moves every note outside A0 to C8")
    if lost := len(notes) - int(moved.in_range.sum()):
        _log.warning("%s: %d of its notes lie outside A0 to C8, and are left out", name, lost)
    return moved.select(moved.in_range)


def _example(like: PathLike) -> Spool:
    recording = read_recording(like)
    if recording.seconds < _SHORTEST_EXAMPLE_S:
        raise UnisynthError(f"{like}: is too short; --like needs {_SHORTEST_EXAMPLE_S} s at least")
    return whole_sound(recording)


def play(
    score: PathLike | Notes,
    settings: Settings,
    *,
    like: PathLike | None = None,
    model: PathLike | None = None,
    report: Callable[[float], None] = lambda done: None,
) -> Spool:
    """Mono at the mel's rate, with a second for the last notes to die away."""
    seed, vocoder = settings.seed, settings.vocoder
    notes = _playable(score, int(settings.transpose))
    system = load_system("t5-all" if model is None else model)
    if not plays_notes(system):
        raise UnisynthError(f"{model}: has no piano roll among its conditions; use t5-all")
    sampler = Sampler(settings.applied_to(system.config.model), system.weights, seed)
    band = Band(system, sampler, None if like is None else _example(like), name=str(like))
    chosen = load_vocoder(vocoder or system.config.vocoder)
    places = np.arange(mels.frames_in(notes.seconds + _TAIL_S))

    def compute(window: windows.Window) -> np.ndarray:
        return band.mel(piano_roll(notes, np.arange(window.start, window.stop)), window)

    mel = Spool((mels.BANDS,))
    for block in sampler.stream(compute, len(places)):
        mel.append(block)
        report(0.5 * len(mel) / len(places))
    unvoiced, keys = np.zeros(len(places), np.float32), key_strengths(notes, places)
    mel, mono = band.corrected(mel, trust=_TRUST_IN_OTHER_NOTES), Spool()
    for block in chosen.synthesise(mel, unvoiced, seed=seed, keys=keys):
        mono.append(block)
        report(0.5 + 0.5 * len(mono) / mels.HOP_SAMPLES / len(places))
    made_db = level.find_activity(level.frame_levels_db(mono)).level_db
    gains = level.amplitude(_LEVEL_DB - made_db) * lately_played(notes, len(places), _TAIL_S)
    return Spool.from_blocks(gain.apply(mono, gains, hop=mels.HOP_SAMPLES))


def render(
    score: PathLike | Notes,
    output: PathLike,
    *,
    like: PathLike | None = None,
    transpose: int = 0,
    model: PathLike | None = None,
    vocoder: PathLike | None = None,
    steps: int | None = None,
    guidance: float | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> float:
    """Plays a score, and returns the seconds that were written. Other arguments: `convert`.

    Args:
        score: A MIDI or MusicXML file, or what `transcribe_array` returns.
        output: The audio file to write.
        like: A recording whose sound to take: its tone, decay and room.
        transpose: Whole semitones.
        model: A T5-All model's folder; the shipped one by default.
        guidance: Classifier-free guidance toward `like`, where 1 is none.
        progress: Called with the share that is done.
    """
    semitones = whole_semitones(transpose)
    settings = Settings(semitones, "mix", vocoder, steps, guidance, seed)
    output, report = Path(output), progress or (lambda done: None)
    check_extension(output)
    inputs = [each for each in (score, like) if not isinstance(each, Notes | None)]
    check_output(output, overwrite=overwrite, inputs=inputs)
    mono = play(score, settings, like=like, model=model, report=report)
    audio = Spool.from_blocks((block[:, None] for block in mono.blocks(BLOCK_SAMPLES)), (1,))
    write_audio(
        output,
        gain.limit_peaks(audio, rate_hz=mels.RATE_HZ),
        rate_hz=mels.RATE_HZ,
        channels=1,
        subtype=None,
        comment=synthetic_comment([semitones]),
    )
    return len(audio) / mels.RATE_HZ
