"""A model and a target voice, ready to convert one recording after another."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.phrases import Phrases
from unisynth_jax.audio.reading import Recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import Conditions
from unisynth_jax.diffusion import windows
from unisynth_jax.features.analysis import Analysis
from unisynth_jax.features.pitch import Pitch, track_pitch
from unisynth_jax.features.transposition import Register, choose_shift
from unisynth_jax.models.system import System
from unisynth_jax.pipelines import finishing
from unisynth_jax.pipelines.edits import F0, Edits, free_pitch
from unisynth_jax.pipelines.rendering import Advance, Part, Rendered, find_parts
from unisynth_jax.pipelines.sampler import Sampler
from unisynth_jax.pipelines.settings import Settings
from unisynth_jax.pipelines.target import Target
from unisynth_jax.pipelines.vocoders import load_vocoder
from unisynth_jax.store.voice_file import Voice


@dataclasses.dataclass(frozen=True)
class Melody:
    pitch: Pitch
    register: Register

    @classmethod
    def of(cls, phrases: Phrases, track: Callable[[Spool], Pitch] = track_pitch) -> "Melody":
        pitch = track(phrases.audio)
        return cls(pitch, Register.of(pitch.f0_hz, phrases.active))


class Converter:
    _MEL_SHARE_OF_WORK = 0.3

    def __init__(self, system: System, voice: Voice, settings: Settings, edits: Edits) -> None:
        self._system, self._settings, self._edits = system, settings, edits
        self._vocoder = load_vocoder(settings.vocoder or system.config.vocoder)
        model = settings.applied_to(system.config.model)
        self._sampler = Sampler(model, system.weights, settings.seed)
        self._target = Target(system, self._sampler, voice, without=edits.dropped_channels(model))

    def melodies(self, recording: Recording) -> list[Melody]:
        """Those of a recording's voices, if they may share a shift with a batch."""
        parts = find_parts(recording, self._settings.channels)
        return [Melody.of(part.phrases, self._system.track_pitch) for part in parts]

    def convert(
        self,
        recording: Recording,
        advance: Advance,
        *,
        melodies: Sequence[Melody] = (),
        together: Sequence[Register] = (),
    ) -> Rendered:
        """A batch passes this recording's `melodies`, and the registers of all its files."""
        parts = find_parts(recording, self._settings.channels)
        self._edits.check_fits(parts)
        melodies = melodies or [Melody.of(part.phrases, self._system.track_pitch) for part in parts]
        together = together or [melody.register for melody in melodies]
        made = []
        for found, melody in zip(parts, melodies, strict=True):
            phrases = found.phrases.with_soft_notes_lifted(melody.pitch.tonal)
            part = dataclasses.replace(found, phrases=phrases)
            shift = choose_shift(
                melody.register,
                target=self._target.register,
                transpose=0.0 if F0 in self._edits.without else self._settings.transpose,
                together=together,
            )
            vocoded = self._perform(
                part, melody.pitch, shift, lambda share: advance(share / len(parts))
            )
            made.append((part.track, part.render(vocoded), shift))
        return Rendered.mix(recording, made)

    def _perform(self, part: Part, pitch: Pitch, shift: float, advance: Advance) -> Spool:
        if not len(part.phrases):
            return Spool()
        analysis, frames = self._analyse(part, pitch, shift, advance), len(part.mel)

        def compute(window: windows.Window) -> np.ndarray:
            return self._voice_mel(part, self._conditions(analysis, window), pitch.f0_hz, window)

        mel = Spool((mels.BANDS,))
        for block in self._sampler.stream(compute, frames):
            mel.append(block)
            advance(self._MEL_SHARE_OF_WORK * len(block) / frames)
        return self._vocode(mel, analysis.pitch.f0_hz)

    def _analyse(self, part: Part, pitch: Pitch, shift: float, advance: Advance) -> Analysis:
        """With the pitch edited and moved."""
        phrases, system = part.phrases, self._system
        content = Spool((system.content_extractor.channels,), np.float16)
        for block in system.content_extractor.extract(phrases.audio, phrases.active):
            content.append(block)
            advance((1 - self._MEL_SHARE_OF_WORK) * len(block) / len(phrases))
        pitch = self._edits.pitch(pitch, part).moved(shift)
        return Analysis.of(pitch, phrases.levels_db, content, active=phrases.active)

    def _conditions(self, analysis: Analysis, window: windows.Window) -> Conditions:
        return self._edits.blanked(analysis.conditions(window, self._system.posteriors))

    def _voice_mel(
        self, part: Part, conditions: Conditions, source_hz: np.ndarray, window: windows.Window
    ) -> np.ndarray:
        return finishing.finish(
            self._target.mel(conditions, window),
            window.cut(part.mel),
            conditions,
            source_hz=window.cut(source_hz),
            voice_bands=self._target.filled_bands,
            rate_hz=part.recording.rate_hz,
            # A CTC blank also fills most of each word, so it marks no breath.
            keeps_breaths=not self._system.paper,
        )

    def _vocode(self, mel: Spool, f0_hz: np.ndarray) -> Spool:
        if F0 in self._edits.without:
            f0_hz = free_pitch(self._system.config.model, mel)
        return Spool.from_blocks(self._vocoder.synthesise(mel, f0_hz, seed=self._settings.seed))
