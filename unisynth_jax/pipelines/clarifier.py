"""One way of clarifying with its networks, ready for one recording after another."""

import dataclasses
import numbers
from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

import numpy as np

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.channels import ChannelMode, mono_blocks
from unisynth_jax.audio.reading import Recording
from unisynth_jax.audio.retouching import Samples
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.stems import peak_of
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.duta_vc import DutaVc
from unisynth_jax.models.repairer import Repairer
from unisynth_jax.pipelines import clarify_models, clarify_speaker
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.clarify_diffusion import Diffusing
from unisynth_jax.pipelines.clarify_rendering import (
    Remade,
    Speech,
    envelope_spool,
    render,
    voiced_spool,
)
from unisynth_jax.pipelines.clarify_repair import Repairing
from unisynth_jax.pipelines.clarify_words import Words
from unisynth_jax.pipelines.rendering import Advance, Part, Rendered, find_parts
from unisynth_jax.pipelines.settings import check_range, check_seed
from unisynth_jax.pipelines.vocoders import load_vocoder
from unisynth_jax.vocoders import embedded

Method = Literal["repair", "stretch", "duta", "fuzzy"]

_LEAST_SPEECH_FRAMES = mels.frames_in(0.1)


@dataclasses.dataclass(frozen=True)
class Options:
    """Those of `clarify`, checked before any work. `hears_speaker` is for the paper's ablation."""

    method: Method = "repair"
    speaker: PathLike | None = None
    strength: float = 1.0
    keep_timing: bool = False
    always: bool = False
    channels: ChannelMode = "auto"
    model: PathLike | None = None
    vocoder: PathLike | None = None
    steps: int | None = None
    seed: int = 0
    hears_speaker: bool = True

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise UnisynthError(
                f"method: expected {', '.join(get_args(Method))}, not {self.method!r}"
            )
        check_seed(self.seed)
        check_range("strength", self.strength, numbers.Real, 0, 2)
        if self.steps is not None:
            check_range("steps", self.steps, numbers.Integral, 1, 1000)
        unused = {"steps": self.steps is not None}
        if self.diffuses:
            unused = {"speaker": self.speaker is not None, "strength": self.strength != 1}
        unused["keep_timing"] = self.keep_timing and self.method == "stretch"
        for name in filter(unused.get, unused):
            raise UnisynthError(f"{name}: does not go with the method {self.method}")

    @property
    def diffuses(self) -> bool:
        return self.method in ("duta", "fuzzy")


class Outcome(NamedTuple):
    """`rounds` of conversion: 0 if it was left as it was, and over 1 only with `fuzzy`."""

    rendered: Rendered
    rounds: int


class _Copied(Rendered):
    """The source's own samples, which are limited only if they would otherwise clip."""

    def blocks(self, *, as_floats: bool) -> Iterator[Samples]:
        if peak_of(self.samples) > 1:
            return super().blocks(as_floats=as_floats)
        return self.samples.blocks(1 << 18)


def _diffusing(options: Options) -> Diffusing:
    saved = clarify_models.load(DutaVc, options.model)
    model = dataclasses.replace(saved.model, steps=options.steps or saved.model.steps)
    clusters = saved.read_clusters() if options.method == "fuzzy" else None
    saved = dataclasses.replace(saved, model=model)
    return Diffusing(saved, clusters, options.seed, options.hears_speaker)


def _repairing(options: Options) -> Repairing:
    saved = clarify_models.load(Repairer, options.model)
    if options.speaker is None:
        return Repairing(saved.model, saved.weights, options.strength)
    weights, manner = clarify_speaker.adapted(saved, options.speaker)
    return Repairing(saved.model, weights, options.strength, manner)


class Clarifier:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._way = _diffusing(options) if options.diffuses else _repairing(options)
        self._vocoder = load_vocoder(options.vocoder or embedded.NAME)

    def clarify(
        self, recording: Recording, advance: Advance, words: Words | None = None
    ) -> Outcome:
        parts = find_parts(recording, self._options.channels)
        if words and len(parts) > 1:
            raise UnisynthError(
                f"{recording.name}: has {len(parts)} voices and one text; add --channels mix"
            )
        # Voices that each took their own time would no longer take turns.
        keep_timing = self._options.keep_timing or len(parts) > 1
        made, rounds, length = [], 0, None
        for part in parts:
            audio, own = self._perform(
                part, words, keep_timing, lambda share: advance(share / len(parts))
            )
            made.append((part.track, audio, 0.0))
            rounds, length = max(rounds, own), None if keep_timing else len(audio)
        if not rounds:
            return Outcome(_Copied(recording, recording.samples, (0.0,) * len(parts)), 0)
        return Outcome(Rendered.mix(recording, made, length=length), rounds)

    def _perform(
        self, part: Part, words: Words | None, keep_timing: bool, advance: Advance
    ) -> tuple[Spool, int]:
        if part.phrases.active.sum() >= _LEAST_SPEECH_FRAMES and not part.phrases.is_silent:
            speech = Speech.of(part)
            advance(0.3)
            if found := self._remake(speech, words, keep_timing):
                (mel, f0_hz, places), rounds, vocoded = *found, Spool()
                advance(0.3)
                for block in self._vocoder.synthesise(mel, f0_hz, seed=self._options.seed):
                    vocoded.append(block)
                    advance(0.4 * len(block) / mels.HOP_SAMPLES / len(mel))
                return render(speech, vocoded, places), rounds
        return Spool.from_blocks(mono_blocks(part.recording, part.track), (), np.float32), 0

    def _remake(
        self, speech: Speech, words: Words | None, keep_timing: bool
    ) -> tuple[Remade, int] | None:
        way, options = self._way, self._options
        if isinstance(way, Diffusing):
            remade, rounds = way.convert(speech, keep_timing=keep_timing)
            if isinstance(self._vocoder, embedded.EmbeddedVocoder):
                # It plays the source's pitch, whatever harmonics the decoder drew.
                envelope = envelope_spool(remade.mel, remade.f0_hz)
                remade = remade._replace(mel=voiced_spool(envelope, remade.f0_hz))
            return remade, rounds
        heard = way.hear(speech)
        if not options.strength:
            return None
        if options.method == "stretch":
            return None if keep_timing else (way.stretch(speech, heard), 1)
        if heard.is_healthy and not options.always:
            return None
        if words:
            heard = way.hear(speech, words.phones(speech, heard))
        return way.repair(speech, heard, keep_timing=keep_timing), 1
