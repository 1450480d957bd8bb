"""A model and a target voice, ready to convert one recording after another."""

import dataclasses
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Array

from unisynth_jax import runtime
from unisynth_jax.audio import harmonics, level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.channels import ChannelMode, plan_channels
from unisynth_jax.audio.phrases import Phrases
from unisynth_jax.audio.reading import Recording
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import QUIETEST_DB
from unisynth_jax.diffusion import windows
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import reference, spectra
from unisynth_jax.features.analysis import Analysis
from unisynth_jax.features.pitch import Pitch, track_pitch
from unisynth_jax.features.transposition import Register, Transpose, choose_shift
from unisynth_jax.models.system import System
from unisynth_jax.models.t5_voice import T5Voice
from unisynth_jax.pipelines import finishing
from unisynth_jax.pipelines.rendering import Advance, Part, Rendered, check_seed, choose_vocoder
from unisynth_jax.store.voice_file import Voice

MOST_STEPS = 1000
MOST_GUIDANCE = 10
_SEGMENTS_PER_WINDOW = (2, 5)
_CONTENT_SHARE_OF_WORK = 0.7

_generate = jax.jit(T5Voice.generate, static_argnums=0)


@dataclasses.dataclass(frozen=True)
class Settings:
    """None stands for the model's own choice."""

    transpose: Transpose
    channels: ChannelMode
    vocoder: str | None
    steps: int | None
    guidance: float | None
    seed: int

    def __post_init__(self) -> None:
        check_seed(self.seed)
        choose_vocoder(self.vocoder)
        if self.steps is not None and not 1 <= self.steps <= MOST_STEPS:
            raise UnisynthError(f"steps: expected 1 to {MOST_STEPS}, not {self.steps}")
        if self.guidance is not None and not 0 <= self.guidance <= MOST_GUIDANCE:
            raise UnisynthError(f"guidance: expected 0 to {MOST_GUIDANCE}, not {self.guidance}")

    def applied_to(self, model: T5Voice) -> T5Voice:
        chosen = {"steps": self.steps, "performer_guidance": self.guidance}
        changes = {name: value for name, value in chosen.items() if value is not None}
        sampling = dataclasses.replace(model.sampling, **changes)  # type: ignore[arg-type]
        return dataclasses.replace(model, sampling=sampling, dtype=runtime.fast_dtype())


@dataclasses.dataclass(frozen=True)
class Melody:
    pitch: Pitch
    register: Register

    @classmethod
    def of(cls, phrases: Phrases) -> "Melody":
        pitch = track_pitch(phrases.audio)
        return cls(pitch, Register.of(pitch.f0_hz, phrases.active))


def find_parts(recording: Recording, channels: ChannelMode) -> list[Part]:
    return [Part.of(recording, track) for track in plan_channels(recording, channels)]


class Converter:
    def __init__(self, system: System, voice: Voice, settings: Settings) -> None:
        self._system, self._settings = system, settings
        self._model = settings.applied_to(system.config.model)
        self._vocoder = choose_vocoder(settings.vocoder or system.config.vocoder)
        self._register = Register.of(voice.f0_hz, voice.active)
        mel = spectra.mel_of(Spool.of(voice.audio.astype(np.float32)))
        self._filled_bands = spectra.filled_bands(mel, voice.active)
        pitch = Pitch(voice.f0_hz, voice.periodicity)
        analysis = Analysis.of(pitch, voice.levels_db, Spool.of(voice.content), active=voice.active)
        bank = reference.Bank.of(
            analysis.conditions(windows.Window(0, len(mel)), system.posteriors),
            mel=mel,
            envelope=spectra.envelope_of(mel, voice.f0_hz),
            filled_bands=self._filled_bands,
            active=voice.active,
        )
        sounding = voice.levels_db[:: reference.BANK_STRIDE] > level.STANDARD_DB + QUIETEST_DB
        self._profile = reference.Profile(bank.select(sounding), system.features["average_voice"])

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
        melodies = melodies or [Melody.of(part.phrases) for part in parts]
        together = together or [melody.register for melody in melodies]
        made = []
        for part, melody in zip(parts, melodies, strict=True):
            shift = choose_shift(
                melody.register,
                target=self._register,
                transpose=self._settings.transpose,
                together=together,
            )
            vocoded = self._perform(
                part, melody.pitch, shift, lambda share: advance(share / len(parts))
            )
            made.append((part.track, part.render(vocoded), shift))
        return Rendered.mix(recording, made)

    def _perform(self, part: Part, pitch: Pitch, shift: float, advance: Advance) -> Spool:
        phrases, system = part.phrases, self._system
        if not len(phrases):
            return Spool()
        content = Spool((system.config.content.channels,), np.float16)
        for block in system.content_extractor.extract(phrases.audio, phrases.active):
            content.append(block)
            advance(_CONTENT_SHARE_OF_WORK * len(block) / len(phrases))
        moved_hz = np.clip(
            pitch.f0_hz * 2 ** (shift / 12), harmonics.LOWEST_HZ, harmonics.HIGHEST_HZ
        )
        pitch = Pitch(np.where(pitch.f0_hz > 0, moved_hz, 0), pitch.periodicity)
        analysis = Analysis.of(pitch, phrases.levels_db, content, active=phrases.active)
        mel = Spool((mels.BANDS,))
        for block in self._mel_blocks(analysis):
            mel.append(block)
            advance((1 - _CONTENT_SHARE_OF_WORK) * len(block) / len(phrases))
        blocks = finishing.finish(
            mel, phrases, voice_bands=self._filled_bands, rate_hz=part.recording.rate_hz
        )
        finished = Spool.from_blocks(blocks, (mels.BANDS,))
        return Spool.from_blocks(
            self._vocoder.synthesise(finished, pitch.f0_hz, seed=self._settings.seed)
        )

    def _mel_blocks(self, analysis: Analysis) -> Iterator[np.ndarray]:
        model, rng = self._model, jax.random.key(self._settings.seed)

        def compute(window: windows.Window) -> Array:
            conditions = self._profile.inform(analysis.conditions(window, self._system.posteriors))
            return _generate(model, self._system.weights, conditions, rng, window.start)

        sizes = [model.window_frames(count) for count in _SEGMENTS_PER_WINDOW]
        overlap = model.overlap_frames
        return windows.stream(
            compute, len(analysis.content), sizes=sizes, overlap=overlap, fade=overlap
        )
