"""T5-All and a target voice, ready to make a mix again from its roll, pitch and phones."""

import dataclasses
import logging
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from unisynth_jax.audio import gain, level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.alignment import aligned
from unisynth_jax.audio.channels import at_mel_rate, whole_sound, whole_track
from unisynth_jax.audio.passages import find_passages
from unisynth_jax.audio.phrases import Phrases
from unisynth_jax.audio.reading import Recording, read_recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.stems import Stems, energy_of, rest_of
from unisynth_jax.conditions import WITH_INSTRUMENTS
from unisynth_jax.diffusion import windows
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import spectra
from unisynth_jax.features.chords import key_strengths
from unisynth_jax.features.rough_vocal import rough_vocal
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

_BLOCK_FRAMES = 1024
_LEAST_PART_SHARE = 0.002

_log = logging.getLogger(__name__)


def choose_isolation(vocals: PathLike | None, demucs: PathLike | None) -> Isolate | None:
    if vocals is not None and demucs is not None:
        raise UnisynthError("demucs: a vocal stem needs no separating, so drop --demucs")
    if vocals is not None:
        stem = read_recording(vocals)
        return lambda mix: whole_sound(Stems.within(mix, stem).vocal)
    if demucs is not None:
        from unisynth_jax.features.separation import Demucs  # Slow to load, for every `convert`.

        separator = Demucs(demucs, instead="--vocals")
        return lambda mix: whole_sound(separator.stems(mix, lambda share: None).vocal)
    return None


def _alone(mix: Phrases, audio: Spool) -> tuple[Phrases, float]:
    """A stem on the mix's timeline, raised toward the standard level by the gain beside it."""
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


def _power_db(mel: Iterable[np.ndarray]) -> np.ndarray:
    return level.decibels(np.concatenate([np.exp(2 * each) @ mels.BAND_WIDTH_HZ for each in mel]))


def _as_loud_as(part: Spool, stem: Spool) -> Spool:
    """A part's mel, following its stem's loudness, so that the mix keeps its balance."""
    gains = gain.follow_levels(
        _power_db(part.blocks(_BLOCK_FRAMES)), wanted_db=_power_db(spectra.mel_blocks(stem))
    )
    changes = Spool.of(np.log(gains)[:, None])
    return Spool.from_blocks(changes.added_to(part.blocks(_BLOCK_FRAMES)), part.row_shape)


def _split(mix: Spool, stem: Spool | None, name: str) -> tuple[Spool, Spool]:
    """The instruments and the vocal, with a notice wherever they are in doubt."""
    if stem is None:
        rest, vocal = rest_of(mix, rough_vocal(mix))
        found = "its vocal was only roughly found" if energy_of(vocal) else "no vocal was found"
        _log.warning("%s: is a mix, and %s; --vocals or --demucs is better", name, found)
        return rest, vocal
    rest, vocal = rest_of(mix, aligned(stem, mix))
    least = _LEAST_PART_SHARE * energy_of(mix)
    if energy_of(vocal) < least:
        _log.warning("%s: its vocal stem is silent or not part of it, so little is sung", name)
    if energy_of(rest) < least:
        _log.warning("%s: its vocal stem is nearly all of it, so little is played", name)
    return rest, vocal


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

    def _is_mix(self, recording: Recording) -> bool:
        return bool(self._isolate) or is_music(whole_sound(recording), self._settings.kind)

    def melodies(self, recording: Recording) -> list[Melody]:
        """A song stays in its own key, and its band's pitch must not move a batch's vocals."""
        return [] if self._is_mix(recording) else super().melodies(recording)

    def convert(
        self,
        recording: Recording,
        advance: Advance,
        *,
        melodies: Sequence[Melody] = (),
        together: Sequence[Register] = (),
    ) -> Rendered:
        if melodies or not self._is_mix(recording):
            return super().convert(recording, advance, melodies=melodies, together=together)
        if not isinstance(self._settings.transpose, str):
            whole_semitones(self._settings.transpose)  # Refused before the slow separation.
        track = whole_track(recording)
        audio = at_mel_rate(recording, track)
        stem = self._isolate(recording) if self._isolate else None
        mix = Part(recording, track, audio, find_passages(audio, margins=True))
        self._edits.check_fits([mix])
        if mix.phrases.is_silent:
            return Rendered.mix(recording, [(track, Spool(), 0.0)])
        rest, vocal = map(mix.phrases.alike, _split(audio, stem, recording.name))
        shift, vocoded = self._remake(mix, vocal, rest, advance)
        return Rendered.mix(recording, [(track, mix.render(vocoded), shift)])

    def _shifts(self, register: Register) -> tuple[float, int]:
        """The voice's and the notes'. One that was not asked for moves the notes the short way."""
        transpose = 0.0 if F0 in self._edits.without else self._settings.transpose
        if not isinstance(transpose, str):
            return transpose, int(transpose)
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
        frames, is_summed = len(sung.mel), isinstance(self._sampler.model, T5All)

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
            if not is_summed:
                told = conditions._replace(
                    roll=roll, data_type=WITH_INSTRUMENTS, level_db=window.cut(mix_db)
                )
                change = self._target.mel(told, window) - _summed(*parts)
                parts = [each + change for each in parts]
            return np.stack(parts, 1)

        voice, instruments = Spool((mels.BANDS,)), Spool((mels.BANDS,))
        for block in self._sampler.stream(compute, frames):
            voice.append(block[:, 0])
            instruments.append(block[:, 1])
            advance(self._MEL_SHARE_OF_WORK * len(block) / frames)
        instruments = band.corrected(instruments, trust=1)
        if is_summed:
            voice, instruments = _as_loud_as(voice, vocal), _as_loud_as(instruments, rest)
        return shift, self._vocode_parts(voice, analysis.pitch.f0_hz, instruments, notes)

    def _vocode_parts(
        self, voice: Spool, f0_hz: np.ndarray, instruments: Spool, notes: Notes
    ) -> Spool:
        if not isinstance(self._vocoder, EmbeddedVocoder):
            pairs = zip(voice.blocks(_BLOCK_FRAMES), instruments.blocks(_BLOCK_FRAMES), strict=True)
            whole = Spool.from_blocks((_summed(*pair) for pair in pairs), (mels.BANDS,))
            return self._vocode(whole, f0_hz)
        keys = key_strengths(notes, np.arange(len(voice)))
        played = self._vocoder.synthesise(
            instruments, 0 * f0_hz, seed=self._settings.seed + 1, keys=keys
        )
        return Spool.from_blocks(self._vocode(voice, f0_hz).added_to(played))
