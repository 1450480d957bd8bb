"""The slow part of preparing a take: its pitch, its mels and its content."""

import dataclasses
import zlib
from collections.abc import Callable

import numpy as np
from jaxtyping import Bool, Float, Int

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.data import augment
from unisynth_jax.data.takes import Take
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features import spectra
from unisynth_jax.features.content import ContentExtractor
from unisynth_jax.features.paper import PaperExtractors
from unisynth_jax.features.pitch import Pitch, track_pitch

_LEAST_VOICED_S = 0.4


class NoVoiceError(UnisynthError):
    """A take with too little speech or singing to learn from."""


@dataclasses.dataclass(frozen=True)
class Measured:
    """One take on one timeline.

    `voices` are the take at several `scales` of pitch and formants, the first being 1: what the
    model must make. `views` are its content as recorded, then in other voices: what it is given.
    """

    scales: Float[np.ndarray, " voices"]
    mel: Float[np.ndarray, "voices frames bands"]
    envelope: Float[np.ndarray, "voices frames bands"]
    filled_bands: Int[np.ndarray, " voices"]
    content: Float[np.ndarray, "views frames channels"]
    f0_hz: Float[np.ndarray, " frames"]
    periodicity: Float[np.ndarray, " frames"]
    levels_db: Float[np.ndarray, " frames"]
    active: Bool[np.ndarray, " frames"]
    phones: Int[np.ndarray, " frames"]


def rng_for(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode(errors="surrogateescape")))


class Heard:
    """What the augmentations need to know of a take. Its name seeds them."""

    def __init__(self, take: Take, *, track: Callable[[Spool], Pitch] = track_pitch) -> None:
        self._take, self._audio = take, Spool.of(take.audio)
        self._levels_db = level.frame_levels_db(self._audio)
        background = level.find_activity(self._levels_db).background
        self.active = level.active_frames(self._levels_db, background=background)
        self._pitch = track(self._audio)
        if (self.active & (self._pitch.f0_hz > 0)).sum() < mels.frames_in(_LEAST_VOICED_S):
            raise NoVoiceError("holds too little voiced sound")
        self._mel = spectra.mel_of(self._audio)
        self._envelope = spectra.envelope_of(self._mel, self._pitch.f0_hz)

    def sung(self) -> Take:
        take = self._take
        audio, spoken = augment.as_song(
            rng_for(f"{take.name} song"), self._envelope, self._pitch.f0_hz, self._levels_db
        )
        aligned = take.aligned.at(spoken) if take.aligned else None
        return Take(take.excerpts, audio, take.places[spoken], take.phones[spoken], aligned=aligned)

    def content_views(
        self, extractor: ContentExtractor | PaperExtractors, count: int = 2
    ) -> Float[np.ndarray, "views frames channels"]:
        rng, envelope, f0_hz = (
            rng_for(f"{self._take.name} views"),
            self._envelope,
            self._pitch.f0_hz,
        )
        others = (Spool.of(augment.another_voice(rng, envelope, f0_hz)) for _ in range(count - 1))
        known = self._take.content
        views = [list(extractor.extract(self._audio, self.active)) if known is None else [known]]
        views += [list(extractor.extract(audio, self.active)) for audio in others]
        return np.stack([np.concatenate(blocks) for blocks in views])

    def measure(
        self, extractor: ContentExtractor | PaperExtractors, *, views: int = 2, scaled: bool = True
    ) -> Measured:
        drawn = rng_for(f"{self._take.name} voices").uniform([0.82, 1.05], [0.95, 1.22])
        scales = np.array([1, *drawn] if scaled else [1], np.float32)
        voices, envelopes, f0_hz = [self._mel], [self._envelope], self._pitch.f0_hz
        for scale in scales[1:]:
            voices.append(augment.scaled_voice_mel(self._take.audio, float(scale)))
            envelopes.append(spectra.envelope_of(voices[-1], f0_hz * scale))
        return Measured(
            scales=scales,
            mel=np.array(voices, np.float16),
            envelope=np.array(envelopes, np.float16),
            filled_bands=np.array([spectra.filled_bands(mel, self.active) for mel in voices]),
            content=self.content_views(extractor, views).astype(np.float16),
            f0_hz=f0_hz,
            periodicity=self._pitch.periodicity,
            levels_db=self._levels_db,
            active=self.active,
            phones=self._take.phones,
        )
