"""The default way to clarify: the speech's own envelope, pitch and timing, each put right."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int
from scipy import ndimage, special

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion import windows
from unisynth_jax.features.phone_loop import decode_phones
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
from unisynth_jax.scores.tokens import SILENCE

Phones = Int[np.ndarray, " frames"]

WINDOW_FRAMES = 256
_OVERLAP_FRAMES = 64

# Halting learners of English measure up to 0.27, and even speeding them up does harm.
_MOST_HEALTHY_SEVERITY = 0.3
# Their voices are steady, at up to 0.08 semitones, so one that shakes needs fewer other signs.
_MOST_STEADY_SEMITONES, _MOST_SHAKY_SEVERITY = 0.1, 0.1
# A phone's mean length in healthy reading: as a rule, and at leisure.
_PHONE_FRAMES, _UNHURRIED_PHONE_FRAMES = 7.0, 9.0
# A word or two says little of the rate.
_PRIOR_PHONES = 4
# The likeliest phone's probability, from where it counts for nothing to where it counts in full.
_DOUBT_RANGE = (0.3, 0.5)
_DOUBT_FRAMES = 5
# The whole correction would cost some likeness to the speaker, and gain few words.
_GAIN_SHARE = 0.9
_MOST_GAIN = 30 / mels.DB_PER_NEPER
_MOST_GAIN_ABOVE = 12 / mels.DB_PER_NEPER
_MOST_GRAIN_GAIN = 6 / mels.DB_PER_NEPER
_STRETCH_RANGE = (0.8, 3.5)
_HELD_FRAMES = mels.frames_in(0.6)
_FORMANT_BANDS = int(np.searchsorted(mels.BAND_HZ, 3500))
_MOST_HELD_UNREST = 3.5 / mels.DB_PER_NEPER
# The deviations of Gaussian blurs, in frames.
_JITTER_BLUR, _HELD_BLUR = 1.0, 5.0
_TILT = np.linalg.qr(np.vander(np.linspace(-1, 1, HEARD_BANDS), 2))[0].astype(np.float32)


class Heard(NamedTuple):
    """The repairer's outputs for a whole recording. Its `severity` is one mean.

    `shaking_semitones` is the tremor's root mean square over the voiced frames.
    """

    gains: Spool
    posteriors: Spool
    log_stretch: Track
    tremor_semitones: Track
    severity: float
    shaking_semitones: float

    @property
    def is_healthy(self) -> bool:
        shakes = self.shaking_semitones >= _MOST_STEADY_SEMITONES
        return self.severity < (_MOST_SHAKY_SEVERITY if shakes else _MOST_HEALTHY_SEVERITY)


def summed(manners: list[Manner]) -> Manner:
    return functools.reduce(functools.partial(jax.tree.map, operator.add), manners)


def manner_in(speech: Speech) -> Manner:
    total: list[Manner] = []
    for window in windows.plan(len(speech), sizes=[WINDOW_FRAMES], overlap=0):
        speaking = window.cut(speech.active) & (np.arange(window.start, window.stop) < len(speech))
        own = manner_of(window.cut(speech.envelope), window.cut(speech.f0_hz), speaking)
        total = [summed([*total, jax.tree.map(lambda each: np.asarray(each, np.float64), own)])]
    return jax.tree.map(lambda each: np.asarray(each, np.float32), total[0])


def _hear(
    model: Repairer, weights: Any, speech: Speech, manner: Manner, phones: Phones | None = None
) -> Heard:
    told = np.full(len(speech), UNLABELLED, np.int8) if phones is None else phones.astype(np.int8)

    def compute(window: windows.Window) -> np.ndarray:
        inputs = window.cut(speech.envelope), window.cut(speech.f0_hz), window.cut(told)
        gains, logits, *tracks = jax.device_get(model.hear(weights, *inputs, manner))
        phones = np.asarray(decode_phones(logits, np.full(len(PHONES), 1 / _PHONE_FRAMES)))
        marks = phones != SILENCE, np.diff(phones, prepend=phones[0]) != 0
        return np.column_stack([gains, special.softmax(logits, axis=1), *tracks, *marks])

    gains, posteriors, tracks = Spool((HEARD_BANDS,)), Spool((len(PHONES),)), []
    for block in _streamed(compute, len(speech)):
        gains.append(block[:, :HEARD_BANDS])
        posteriors.append(block[:, HEARD_BANDS:-5])
        tracks.append(block[:, -5:].copy())
    log_stretch, tremor, severity, spoken, onsets = np.concatenate(tracks).T
    # The network takes slowness for one symptom among others, and misses much of it alone.
    frames = spoken @ np.exp(-log_stretch) + _PRIOR_PHONES * _PHONE_FRAMES
    phone_frames = float(frames / (spoken @ onsets + _PRIOR_PHONES))
    log_stretch += np.log(max(phone_frames / _UNHURRIED_PHONE_FRAMES, 1))
    voiced = speech.f0_hz > 0
    shaking = float(np.sqrt(voiced @ tremor**2 / max(voiced.sum(), 1)))
    mean_severity = float(severity[speech.active].mean())
    return Heard(gains, posteriors, log_stretch, tremor, mean_severity, shaking)


def sureness(heard: Heard) -> Track:
    """0 where no phone stands out, and 1 where one does."""
    likeliest = np.concatenate([block.max(1) for block in heard.posteriors.blocks(WINDOW_FRAMES)])
    nearby = ndimage.uniform_filter1d(likeliest, _DOUBT_FRAMES)
    return np.interp(nearby, _DOUBT_RANGE, [0, 1]).astype(np.float32)


def cautious_gains(
    gains: Float[np.ndarray, "frames heard"], *, colour: Float[np.ndarray, " heard"], sure: Track
) -> Float[np.ndarray, "frames heard"]:
    """Where the phone is in doubt, only level, tilt and the long-term `colour` change.

    None of those moves a formant, so the sound stays the one that was said.
    """
    plain = colour + (gains - colour) @ _TILT @ _TILT.T
    return plain + sure[:, None] * (gains - plain)


def _repaired_envelope(speech: Speech, heard: Heard, strength: float) -> Spool:
    sure, envelope, blocks = sureness(heard), Spool((mels.BANDS,)), blocks_of(len(speech))
    totals = [speech.active[block] @ heard.gains.read(block.start, block.stop) for block in blocks]
    colour = np.sum(totals, axis=0) / speech.active.sum()
    for block in blocks:
        gains = heard.gains.read(block.start, block.stop)
        gains = strength * _GAIN_SHARE * cautious_gains(gains, colour=colour, sure=sure[block])
        above = np.minimum(gains[:, -4:].mean(1, keepdims=True), _MOST_GAIN_ABOVE)
        gains = np.hstack([gains, above.repeat(mels.BANDS - HEARD_BANDS, 1)])
        # Past the recording's bandwidth there is only noise to lift.
        most = _MOST_GAIN * (np.arange(mels.BANDS) < speech.filled_bands)
        old = speech.envelope.read(block.start, block.stop)
        envelope.append(old + np.clip(gains, -_MOST_GAIN, most))
    return envelope


def _streamed(compute: Callable[[windows.Window], np.ndarray], frames: int) -> Iterator[np.ndarray]:
    return windows.stream(compute, frames, sizes=[WINDOW_FRAMES], overlap=_OVERLAP_FRAMES, fade=16)


def _held(speech: Speech) -> Track:
    """1 well inside a long, even vowel, whose every quick change is a fault."""

    def unrest(window: windows.Window) -> np.ndarray:
        formants = window.cut(speech.envelope)[:, :_FORMANT_BANDS]
        return (formants - ndimage.uniform_filter1d(formants, _HELD_FRAMES, axis=0)).std(1)

    even = np.concatenate(list(_streamed(unrest, len(speech)))) < _MOST_HELD_UNREST
    long = ndimage.binary_opening(even & (speech.f0_hz > 0), np.ones(_HELD_FRAMES))
    reach = 2 * round(_HELD_BLUR) + 1
    return ndimage.uniform_filter1d(1.0 * ndimage.minimum_filter1d(long, reach), reach)


def steadied_pitch(f0_hz: Track, held: Track) -> Track:
    """Each voiced stretch is smoothed by itself, so that no pitch leaks across a gap."""
    smooth = f0_hz.copy()
    for (run,) in ndimage.find_objects(ndimage.label(f0_hz > 0)[0]):
        light, heavy = (
            ndimage.gaussian_filter1d(np.log(f0_hz[run]), blur)
            for blur in (_JITTER_BLUR, _HELD_BLUR)
        )
        smooth[run] = np.exp(light + held[run] * (heavy - light))
    return smooth


def _steadied_rows(rows: Spool, held: Track) -> Spool:
    def compute(window: windows.Window) -> np.ndarray:
        own = window.cut(rows)
        blurred = ndimage.gaussian_filter1d(own, _HELD_BLUR, axis=0)
        return own + window.cut(held)[:, None] * (blurred - own)

    return Spool.from_blocks(_streamed(compute, len(rows)), rows.row_shape)


def _grain(speech: Speech) -> Spool:
    """What the mel holds besides its envelope and its harmonics: breath, and much of the voice."""
    plain = voiced_spool(speech.envelope, speech.f0_hz)
    blocks = speech.part.mel.added_to(-block for block in plain.blocks(WINDOW_FRAMES))
    return Spool.from_blocks(blocks, (mels.BANDS,))


def with_grain(
    plain: Float[np.ndarray, "frames bands"], grain: Float[np.ndarray, "frames bands"]
) -> Float[np.ndarray, "frames bands"]:
    """At a leap in pitch, grain that filled a valley can land on a harmonic, and would pop."""
    mel = plain + grain
    was, now = (np.exp(2 * each) @ mels.BAND_WIDTH_HZ for each in (plain, mel))
    return mel + np.minimum(np.log(was / now) / 2 + _MOST_GRAIN_GAIN, 0)[:, None]


@dataclasses.dataclass(frozen=True, eq=False)
class Repairing:
    """`manner` is a known speaker's, and joins each recording's own."""

    model: Repairer
    weights: Any
    strength: float = 1.0
    manner: Manner | None = None

    def hear(self, speech: Speech, phones: Phones | None = None) -> Heard:
        manner = summed([manner_in(speech), *([self.manner] if self.manner else [])])
        return _hear(self.model, self.weights, speech, manner, phones)

    def repair(self, speech: Speech, heard: Heard, *, keep_timing: bool) -> Remade:
        smooth = ndimage.gaussian_filter1d(heard.log_stretch, 1.5)
        stretch = np.clip(np.exp(self.strength * smooth), *_STRETCH_RANGE)
        places = None if keep_timing else speech.places(stretch)
        # Overdone, the cure for a tremor would be another tremor.
        share = min(self.strength, 1)
        held, f0_hz = share * _held(speech), speech.f0_hz
        f0_hz = steadied_pitch(f0_hz * 2 ** (-share * heard.tremor_semitones / 12), held)
        f0_hz = retimed_pitch(f0_hz, places)
        envelope, grain = (
            retimed(_steadied_rows(rows, held), places)
            for rows in (_repaired_envelope(speech, heard, self.strength), _grain(speech))
        )
        plain = voiced_spool(envelope, f0_hz)
        mel = map(with_grain, plain.blocks(WINDOW_FRAMES), grain.blocks(WINDOW_FRAMES))
        return Remade(Spool.from_blocks(mel, (mels.BANDS,)), f0_hz, places)

    def stretch(self, speech: Speech, heard: Heard) -> Remade:
        """The baseline: one tempo for the whole, which gives it the length that `repair` would."""
        factor = 1 / np.exp(-self.strength * heard.log_stretch[speech.active]).mean()
        places = speech.places(np.clip(factor, *_STRETCH_RANGE))
        return Remade(retimed(speech.part.mel, places), retimed_pitch(speech.f0_hz, places), places)
