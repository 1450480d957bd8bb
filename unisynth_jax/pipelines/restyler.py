"""A style and a way to reach it, ready to restyle one recording after another."""

import dataclasses
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.reading import Recording
from unisynth_jax.audio.retouching import Samples, Timeline, numbered_blocks
from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines.rendering import Advance, Rendered, find_parts
from unisynth_jax.pipelines.retoucher import Retoucher, signal_tone
from unisynth_jax.pipelines.settings import Settings
from unisynth_jax.pipelines.styles import Style
from unisynth_jax.pipelines.technique_listener import Listener, Sung
from unisynth_jax.pipelines.technique_models import Adapted, Autoencoded
from unisynth_jax.pipelines.vocoders import load_vocoder
from unisynth_jax.vocoders import embedded

Method = Literal["signal", "starter"]

_GUIDANCE = 1.5
_JOIN_S = 0.08
_MARGIN_FRAMES = 4


class TimeRange(NamedTuple):
    start_s: float = 0.0
    end_s: float = np.inf

    def weights(
        self, times_s: Float[np.ndarray, " times"], length_s: float
    ) -> Float[np.ndarray, " times"]:
        """They fade inside the range, except where it meets an end of the recording."""
        start_s = self.start_s or -np.inf
        end_s = self.end_s if self.end_s < length_s else np.inf
        inside = np.clip(np.minimum(times_s - start_s, end_s - times_s) / _JOIN_S, 0, 1)
        return np.sin(np.pi / 2 * inside) ** 2


class _Splice(NamedTuple):
    """How much of the new sound some channels take in each frame."""

    channels: Bool[np.ndarray, " channels"]
    timeline: Timeline
    weights: Float[np.ndarray, " frames"]


@dataclasses.dataclass(frozen=True)
class _Restyled(Rendered):
    """It is spliced in after the limiter, which would otherwise touch what is to be kept."""

    splices: tuple[_Splice, ...]
    times: TimeRange

    def blocks(self, *, as_floats: bool) -> Iterator[Samples]:
        source, start = self.source, 0
        for new in super().blocks(as_floats=as_floats):
            numbers, weights = start + np.arange(len(new)), np.zeros_like(new)
            for channels, timeline, own in self.splices:
                weights[:, channels] = timeline.follow(own, numbers)[:, None]
            weights *= self.times.weights(numbers / source.rate_hz, source.seconds)[:, None]
            old, start = source.samples.read(start, start + len(new)), start + len(new)
            yield old + weights * (new - old)


@dataclasses.dataclass(frozen=True)
class Restyler:
    """Without a `learned` model, the tone too is a signal edit."""

    style: Style
    listener: Listener
    learned: Adapted | Autoencoded | None
    settings: Settings
    strength: float = 1.0
    times: TimeRange = dataclasses.field(default_factory=TimeRange)

    def restyle(self, recording: Recording, advance: Advance) -> Rendered:
        if self.times.start_s >= recording.seconds:
            raise UnisynthError(
                f"{recording.name}: ends at {recording.seconds:.2f} s, before the range starts"
            )
        parts, splices = find_parts(recording, self.settings.channels), []
        samples = recording.samples
        for part in parts:
            sung = Sung(part)
            advance(0.5 / len(parts))
            times_s = mels.centres_s(part.phrases.places)
            chosen = self.times.weights(times_s, recording.seconds)
            if self.strength and (chosen * sung.voiced).any():
                # Pauses, breaths and consonants stay as they were sung.
                near = ndimage.maximum_filter1d(1.0 * sung.voiced, 2 * _MARGIN_FRAMES + 1)
                near = ndimage.convolve1d(near, [0.25, 0.5, 0.25])
                channels = part.track.upmix != 0
                made = self._made(sung, channels, chosen * near)
                samples = Spool.from_blocks(_with(samples, channels, made), samples.row_shape)
                splices.append(
                    _Splice(channels, Timeline(part.phrases.places, recording.rate_hz), near)
                )
            advance(0.5 / len(parts))
        return _Restyled(recording, samples, (0.0,) * len(parts), tuple(splices), self.times)

    def _made(
        self,
        sung: Sung,
        channels: Bool[np.ndarray, " channels"],
        chosen: Float[np.ndarray, " frames"],
    ) -> Spool:
        part, settings, learned = sung.part, self.settings, self.learned
        scales = part.track.upmix[channels]
        if isinstance(learned, Autoencoded):
            vocoder = load_vocoder(settings.vocoder or embedded.NAME)
            mel = learned.mel(sung, self.style, self.strength)
            vocoded = Spool.from_blocks(
                vocoder.synthesise(mel, sung.pitch.f0_hz, seed=settings.seed)
            )
            blocks = part.render(vocoded).blocks(1 << 16)
            return Spool.from_blocks((block[:, None] * scales for block in blocks), scales.shape)
        if learned:
            guidance = _GUIDANCE if settings.guidance is None else settings.guidance
            tone = learned.tone(sung, self.style, self.listener, guidance)
        else:
            tone = signal_tone(sung, self.style)
        own = (block[:, channels] for _, block in numbered_blocks(part.recording.samples))
        retoucher = Retoucher(sung, self.style, tone, chosen, self.strength, settings.seed)
        return retoucher.retouch(Spool.from_blocks(own, scales.shape), scales)


def _with(
    samples: Spool, channels: Bool[np.ndarray, " channels"], made: Spool
) -> Iterator[Samples]:
    for numbers, block in numbered_blocks(samples):
        block[:, channels] = made.read(numbers[0], numbers[-1] + 1)
        yield block
