"""The default way to clarify: the speech's own envelope, pitch and timing, each put right."""

import dataclasses
import functools
import operator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage, special

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion import windows
from unisynth_jax.models.repairer import HEARD_BANDS, Manner, Repairer, manner_of
from unisynth_jax.pipelines.clarify_rendering import (
    Remade,
    Speech,
    Track,
    blocks_of,
    retimed,
    retimed_pitch,
    voiced_spool,
)
from unisynth_jax.scores.phones import PHONES, UNLABELLED

Phones = Int[np.ndarray, " frames"]

WINDOW_FRAMES = 256
_OVERLAP_FRAMES = 64

P = dict(healthy=0.1, unsure=0.3, sure=0.5, gain=1.0, rate=1.0, steady=0.03)
_STRETCH_RANGE = (0.8, 3.5)
_MOST_GAIN = 30 / mels.DB_PER_NEPER
_MOST_GAIN_ABOVE = 12 / mels.DB_PER_NEPER
_SMOOTHING_FRAMES = 5


class Heard(NamedTuple):
    """The repairer's outputs for a whole recording. Its `severity` is one mean."""

    gains: Spool
    posteriors: Spool
    log_stretch: Track
    tremor_semitones: Track
    severity: float

    @property
    def is_healthy(self) -> bool:
        return self.severity < P["healthy"]


def summed(manners: list[Manner]) -> Manner:
    return functools.reduce(functools.partial(jax.tree.map, operator.add), manners)


def manner_in(speech: Speech) -> Manner:
    total: list[Manner] = []
    for window in windows.plan(len(speech), sizes=[WINDOW_FRAMES], overlap=0):
        speaking = window.cut(speech.active) & (np.arange(window.start, window.stop) < len(speech))
        own = manner_of(window.cut(speech.envelope), window.cut(speech.f0_hz), speaking)
        total = [summed([*total, jax.tree.map(lambda each: np.asarray(each, np.float64), own)])]
    return jax.tree.map(lambda each: np.asarray(each, np.float32), total[0])


def hear(
    model: Repairer, weights: Any, speech: Speech, manner: Manner, phones: Phones | None = None
) -> Heard:
    told = np.full(len(speech), UNLABELLED, np.int8) if phones is None else phones.astype(np.int8)

    def compute(window: windows.Window) -> np.ndarray:
        inputs = map(window.cut, (speech.envelope, speech.f0_hz, told))
        gains, logits, *tracks = jax.device_get(model.hear(weights, *inputs, manner))
        return np.column_stack([gains, special.softmax(logits, axis=1), *tracks])

    gains, posteriors, tracks = Spool((HEARD_BANDS,)), Spool((len(PHONES),)), []
    for block in windows.stream(
        compute, len(speech), sizes=[WINDOW_FRAMES], overlap=_OVERLAP_FRAMES, fade=16
    ):
        gains.append(block[:, :HEARD_BANDS])
        posteriors.append(block[:, HEARD_BANDS:-3])
        tracks.append(block[:, -3:].copy())
    log_stretch, tremor, severity = np.concatenate(tracks).T
    return Heard(gains, posteriors, log_stretch, tremor, float(severity[speech.active].mean()))


def sureness(posteriors: Spool) -> Track:
    """0 where no phone stands out, and 1 where one does."""
    likeliest = np.concatenate([block.max(1) for block in posteriors.blocks(WINDOW_FRAMES)])
    nearby = ndimage.uniform_filter1d(likeliest, _SMOOTHING_FRAMES)
    return np.interp(nearby, [P["unsure"], P["sure"]], [0, 1]).astype(np.float32)


_TILT = np.linalg.qr(np.vander(np.linspace(-1, 1, HEARD_BANDS), 2))[0].astype(np.float32)


def cautious_gains(
    gains: Float[np.ndarray, "frames heard"],
    *,
    colour: Float[np.ndarray, " heard"],
    sure: Track,
) -> Float[np.ndarray, "frames heard"]:
    """Where the phone is in doubt, only level, tilt and the long-term `colour` change.

    None of those moves a formant, so the sound stays the one that was said.
    """
    plain = colour + (gains - colour) @ _TILT @ _TILT.T
    return plain + sure[:, None] * (gains - plain)


def _repaired_envelope(speech: Speech, heard: Heard, strength: float) -> Spool:
    sure, filled, envelope = sureness(heard.posteriors), speech.filled_bands, Spool((mels.BANDS,))
    colour = sum(
        speech.active[b] @ heard.gains.read(b.start, b.stop) for b in blocks_of(len(speech))
    ) / speech.active.sum(dtype=np.float32)
    for block in blocks_of(len(speech)):
        gains = heard.gains.read(block.start, block.stop)
        gains = (
            strength
            * P["gain"]
            * cautious_gains(gains, colour=np.asarray(colour), sure=sure[block])
        )
        above = np.minimum(gains[:, -4:].mean(1, keepdims=True), _MOST_GAIN_ABOVE)
        gains = np.hstack([gains, above.repeat(mels.BANDS - HEARD_BANDS, 1)])
        # Past the recording's bandwidth there is only noise to lift.
        gains[:, filled:] = np.minimum(gains[:, filled:], 0)
        old = speech.envelope.read(block.start, block.stop)
        envelope.append(old + np.clip(gains, -_MOST_GAIN, _MOST_GAIN))
    return envelope


def steadied(f0_hz: Track, *, sigma_s: float) -> Track:
    """Smooths each voiced stretch by itself, so that no pitch leaks across a gap."""
    smooth = f0_hz.copy()
    for (run,) in ndimage.find_objects(ndimage.label(f0_hz > 0)[0]):
        sigma = max(sigma_s * mels.FRAME_RATE_HZ, 1e-3)
        smooth[run] = np.exp(ndimage.gaussian_filter1d(np.log(f0_hz[run]), sigma, mode="reflect"))
    return smooth


@dataclasses.dataclass(frozen=True, eq=False)
class Repairing:
    """`manner` is a known speaker's, and joins each recording's own."""

    model: Repairer
    weights: Any
    strength: float = 1.0
    manner: Manner | None = None

    def hear(self, speech: Speech, phones: Phones | None = None) -> Heard:
        manner = summed([manner_in(speech), *([self.manner] if self.manner else [])])
        return hear(self.model, self.weights, speech, manner, phones)

    def repair(self, speech: Speech, heard: Heard, *, keep_timing: bool) -> Remade:
        smooth = ndimage.gaussian_filter1d(heard.log_stretch, 1.5)
        stretch = np.clip(np.exp(self.strength * P["rate"] * smooth), *_STRETCH_RANGE)
        places = None if keep_timing else speech.places(stretch)
        f0_hz = speech.f0_hz * 2 ** (-min(self.strength, 1) * heard.tremor_semitones / 12)
        f0_hz = retimed_pitch(steadied(f0_hz, sigma_s=self.strength * P["steady"]), places)
        envelope = retimed(_repaired_envelope(speech, heard, self.strength), places)
        return Remade(voiced_spool(envelope, f0_hz), f0_hz, places)

    def stretch(self, speech: Speech, heard: Heard) -> Remade:
        """The baseline: one tempo for the whole, which gives it the length that `repair` would."""
        factor = 1 / np.exp(-self.strength * heard.log_stretch[speech.active]).mean()
        places = speech.places(np.clip(factor, *_STRETCH_RANGE))
        return Remade(retimed(speech.part.mel, places), retimed_pitch(speech.f0_hz, places), places)
