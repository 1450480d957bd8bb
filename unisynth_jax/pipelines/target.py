"""A model fitted to one voice: conditions in, that voice's mel out."""

import operator

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from unisynth_jax.audio import level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import QUIETEST_DB, Conditions
from unisynth_jax.diffusion import windows
from unisynth_jax.features import spectra
from unisynth_jax.features.analysis import Analysis
from unisynth_jax.features.correction import Correction
from unisynth_jax.features.pitch import Pitch
from unisynth_jax.features.reference import BANK_STRIDE, Bank, Profile, keys_of, mean_of_nearest
from unisynth_jax.features.transposition import Register
from unisynth_jax.models.acoustic import PERFORMER
from unisynth_jax.models.system import System
from unisynth_jax.pipelines.sampler import Mel, Sampler
from unisynth_jax.store.voice_file import Voice

_SOUNDS_ALIKE = 6
_FOLDS = 5
_FOLD_FRAMES = mels.frames_in(0.75)


class Target:
    def __init__(
        self,
        system: System,
        sampler: Sampler,
        voice: Voice,
        *,
        without: tuple[str, ...] = (),
    ) -> None:
        """`sampler` runs the system's model, with the user's settings. It drops `without`."""
        self._system, self._sampler, self._without = system, sampler, without
        self.register = Register.of(voice.f0_hz, voice.active)
        audio = Spool.of(voice.audio.astype(np.float32))
        mel = spectra.mel_of(audio)
        self.filled_bands = spectra.filled_bands(mel, voice.active)
        if system.paper:
            self._embedding = system.paper.trill.performer(audio)
        else:
            self._fit_profile(voice, mel)

    def _fit_profile(self, voice: Voice, mel: Mel) -> None:
        """What the starter's extractors draw from a reference: hints, sounds and a correction."""
        system, without = self._system, self._without
        pitch = Pitch(voice.f0_hz, voice.periodicity)
        analysis = Analysis.of(pitch, voice.levels_db, Spool.of(voice.content), active=voice.active)
        conditions = analysis.conditions(windows.Window(0, len(mel)), system.posteriors)
        envelope = spectra.envelope_of(mel, voice.f0_hz)
        bank = Bank.of(
            conditions,
            mel=mel,
            envelope=envelope,
            filled_bands=self.filled_bands,
            active=voice.active,
        )
        sounding = voice.levels_db[::BANK_STRIDE] > level.STANDARD_DB + QUIETEST_DB
        self._profile = Profile(bank.select(sounding), system.features["average_voice"])
        self._keys, self._content = (
            bank.keys[sounding],
            np.asarray(conditions.content)[::BANK_STRIDE][sounding],
        )
        self._correction = None
        if system.config.correction and PERFORMER not in without:
            made = self._imitate(conditions, bank, sounding)
            mel[:, self.filled_bands :] = made[:, self.filled_bands :]
            self._correction = Correction(conditions, real=mel, made=made, kept=sounding)

    def _imitate(
        self, conditions: Conditions, bank: Bank, sounding: Bool[np.ndarray, " rows"]
    ) -> Mel:
        """The reference as the model makes it, each part hinted by the other parts alone."""
        folds = np.arange(len(conditions.f0_hz)) // _FOLD_FRAMES % _FOLDS
        hints = []
        for fold in range(_FOLDS):
            others = bank.select(sounding & (folds[::BANK_STRIDE] != fold))
            held_out = conditions.map_frames(operator.itemgetter(folds == fold))
            hints.append(Profile(others, self._system.features["average_voice"]).hint(held_out))
        hint = np.concatenate(hints)[np.argsort(np.argsort(folds, kind="stable"))]
        told = conditions._replace(hint=hint, performer=self._profile.performer)
        blocks = self._sampler.stream(
            lambda window: self._sampler.sample(told.map_frames(window.cut), window), len(hint)
        )
        return np.concatenate(list(blocks))

    @property
    def performer(self) -> Float[np.ndarray, " performer"]:
        return self._embedding if self._system.paper else self._profile.performer

    def _in_own_words(self, conditions: Conditions) -> Conditions:
        """Content still carries some of the source's way of saying each sound."""
        nearest = mean_of_nearest(
            keys_of(conditions), self._keys, self._content, count=_SOUNDS_ALIKE
        )
        pull = ndimage.uniform_filter1d(nearest, 3, axis=0) - conditions.content
        return conditions._replace(
            content=conditions.content + self._system.config.pronunciation * pull
        )

    def mel(self, conditions: Conditions, window: windows.Window) -> Mel:
        """The mel for one of the sampler's windows."""
        if self._system.paper:
            told = conditions._replace(performer=self._embedding)
            return self._sampler.sample(told, window, self._without)
        if {PERFORMER, "content"}.isdisjoint(self._without):
            conditions = self._in_own_words(conditions)
        mel = self._sampler.sample(self._profile.inform(conditions), window, self._without)
        if self._correction is None:
            return mel
        return mel + self._system.config.correction * self._correction.of(conditions)
