"""T5-All and a target voice, ready to make a mix again from its roll, pitch and phones."""

import dataclasses
import logging
from collections.abc import Callable, Sequence

import numpy as np

from unisynth_jax.audio import gain, level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.channels import at_mel_rate, whole_sound, whole_track
from unisynth_jax.audio.passages import find_passages
from unisynth_jax.audio.phrases import Phrases
from unisynth_jax.audio.reading import Recording, read_recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.stems import Stems, rest_of
from unisynth_jax.conditions import WITH_INSTRUMENTS
from unisynth_jax.diffusion import windows
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.chords import key_strengths
from unisynth_jax.features.rough_vocal import rough_vocal
from unisynth_jax.features.separation import Demucs
from unisynth_jax.features.transposition import Register, accompaniment_shift, choose_song_shift
from unisynth_jax.models.system import System
from unisynth_jax.models.t5_all import T5All
from unisynth_jax.models.transcriber import transcribe_audio
from unisynth_jax.pipelines.band import Band
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.converter import Converter, Melody
from unisynth_jax.pipelines.edits import F0, Edits
from unisynth_jax.pipelines.polyphony import is_music
from unisynth_jax.pipelines.rendering import Advance, Part, Rendered
from unisynth_jax.pipelines.settings import Settings, whole_semitones
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.roll import piano_roll
from unisynth_jax.store.voice_file import Voice
from unisynth_jax.vocoders.embedded import EmbeddedVocoder

# Gives a recording's vocal, as mono at the mel's rate.
Isolate = Callable[[Recording], Spool]

_log = logging.getLogger(__name__)


def choose_isolation(vocals: PathLike | None, demucs: PathLike | None) -> Isolate | None:
    if vocals is not None and demucs is not None:
        raise UnisynthError("demucs: a vocal stem needs no separating, so drop --demucs")
    if vocals is not None:
        stem = read_recording(vocals)
        return lambda mix: whole_sound(Stems.within(mix, stem).vocal)
    if demucs is not None:
        separator = Demucs(demucs, instead="--vocals")
        return lambda mix: whole_sound(separator.stems(mix, lambda share: None).vocal)
    return None


def _alone(mix: Phrases, stem: Spool) -> tuple[Phrases, float]:
    """A stem on the mix's timeline, raised toward the standard level by the gain beside it."""
    audio = mix.alike(stem)
    levels_db = level.frame_levels_db(audio)
    activity, gain_db = level.find_activity(levels_db), level.stem_gain_db(levels_db)
    gains = np.full(len(mix), level.amplitude(gain_db))
    raised = dataclasses.replace(
        mix,
        audio=Spool.from_blocks(gain.apply(audio, gains, hop=mels.HOP_SAMPLES)),
        levels_db=levels_db + gain_db,
        active=level.active_frames(levels_db + gain_db, background=activity.background),
    )
    return raised, gain_db


def _summed(voice: np.ndarray, band: np.ndarray) -> np.ndarray:
    return np.logaddexp(2 * voice, 2 * band) / 2


class Remixer(Converter):
    """With `isolate`, every source is a mix. Without, one with no chords is a vocal."""

    def __init__(
        self,
        system: System,
        voice: Voice,
        settings: Settings,
        edits: Edits,
        isolate: Isolate | None,
    ) -> None:
        super().__init__(system, voice, settings, edits)
        self._isolate = isolate

    def convert(
        self,
        recording: Recording,
        advance: Advance,
        *,
        melodies: Sequence[Melody] = (),
        together: Sequence[Register] = (),
    ) -> Rendered:
        track = whole_track(recording)
        audio = at_mel_rate(recording, track)
        stem = self._isolate(recording) if self._isolate else None
        if stem is None and not is_music(audio, self._settings.kind):
            return super().convert(recording, advance, melodies=melodies, together=together)
        mix = Part(recording, track, audio, find_passages(audio))
        self._edits.check_fits([mix])
        if mix.phrases.is_silent:
            return Rendered.mix(recording, [(track, Spool(), 0.0)])
        if stem is None:
            _log.warning(
                "%s: is a mix, and its vocal was only roughly found; --vocals or --demucs is better",
                recording.name,
            )
        rest, vocal = rest_of(audio, rough_vocal(audio) if stem is None else stem)
        shift, vocoded = self._remake(mix, vocal, mix.phrases.alike(rest), advance)
        return Rendered.mix(recording, [(track, mix.render(vocoded), shift)])

    def _shifts(self, register: Register) -> tuple[float, int]:
        """The voice's and the notes'. One that was not asked for moves the notes the short way."""
        transpose = 0.0 if F0 in self._edits.without else self._settings.transpose
        if not isinstance(transpose, str):
            return transpose, whole_semitones(transpose)
        shift = choose_song_shift([register], target=self._target.register, transpose=transpose)
        return shift, int(accompaniment_shift(shift))

    def _remake(
        self, mix: Part, vocal: Spool, rest: Spool, advance: Advance
    ) -> tuple[float, Spool]:
        phrases, gain_db = _alone(mix.phrases, vocal)
        sung = dataclasses.replace(mix, phrases=phrases)
        melody = Melody.of(phrases, self._system.track_pitch)
        shift, semitones = self._shifts(melody.register)
        analysis = self._analyse(sung, melody.pitch, shift, advance)
        notes = Notes.from_rows() if "roll" in self._edits.without else transcribe_audio(rest)
        notes = notes.transposed(semitones)
        band = Band(self._system, self._sampler, rest if len(notes) else None)
        band_db, mix_db = (
            each - level.STANDARD_DB
            for each in (level.frame_levels_db(rest), mix.phrases.levels_db)
        )
        source = sung.mel

        def compute(window: windows.Window) -> np.ndarray:
            roll = piano_roll(notes, np.arange(window.start, window.stop))
            conditions = self._conditions(analysis, window)
            voice = self._voice_mel(sung, conditions, melody.pitch.f0_hz, window)
            parts = [
                voice - gain_db / mels.DB_PER_NEPER,
                band.mel(roll, window, window.cut(band_db)),
            ]
            # The small model's whole is the sum of its parts. The paper's makes them as one, and
            # the parts then only say which of them each band belongs to.
            if not isinstance(self._sampler.model, T5All):
                told = conditions._replace(
                    roll=roll, data_type=WITH_INSTRUMENTS, level_db=window.cut(mix_db)
                )
                change = self._target.mel(told, window) - _summed(*parts)
                parts = [each + change for each in parts]
            return np.stack(parts, 1)

        voice, instruments = Spool((mels.BANDS,)), Spool((mels.BANDS,))
        for block in self._sampler.stream(compute, len(source)):
            voice.append(block[:, 0])
            instruments.append(block[:, 1])
            advance(self._MEL_SHARE_OF_WORK * len(block) / len(source))
        instruments = band.corrected(instruments, trust=1)
        return shift, self._vocode_parts(voice, analysis.pitch.f0_hz, instruments, notes)

    def _vocode_parts(
        self, voice: Spool, f0_hz: np.ndarray, instruments: Spool, notes: Notes
    ) -> Spool:
        if not isinstance(self._vocoder, EmbeddedVocoder):
            pairs = zip(voice.blocks(1024), instruments.blocks(1024), strict=True)
            whole = Spool.from_blocks((_summed(*pair) for pair in pairs), (mels.BANDS,))
            return self._vocode(whole, f0_hz)
        keys = key_strengths(notes, np.arange(len(voice)))
        played = self._vocoder.synthesise(
            instruments, 0 * f0_hz, seed=self._settings.seed + 1, keys=keys
        )
        return Spool.from_blocks(self._vocode(voice, f0_hz).added_to(played))
