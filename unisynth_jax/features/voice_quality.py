"""Signal edits of how a voice is produced: its brightness, its breath and its creak.

Gains and mels are natural logs, with a row for each frame.
"""

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.retouching import Places, Samples, Timeline, read_at
from unisynth_jax.audio.spool import Spool

_Curve = Float[np.ndarray, " frames"]
_Mel = Float[np.ndarray, "frames bands"]

# How far `steadied` looks to each side.
REACH_FRAMES = 48

_PRESENCE = (mels.BAND_HZ > 1500) & (mels.BAND_HZ < 4000)
_PHRASE_FRAMES = mels.frames_in(0.7)
_MOST_RESHAPING = 6 / mels.DB_PER_NEPER
_PRESS_SHAPE = np.interp(mels.BAND_HZ, [0, 800, 2500, 6500, 10000], [0.4, 0.55, 1, 1.1, 0.5])
_BREATH_DB = np.interp(
    mels.BAND_HZ, [0, 500, 1500, 3000, 7000, 11000], [-25, -21, -14, -10, -8, -14]
)
_BREATH_CONTRAST = 0.7
_PUFF_DEPTH = 0.7
_BURSTS = 2048
_SHIMMER = 0.28
# In periods.
_JITTER = 0.016
_NEIGHBOURS = (-2, -1, 1, 2)


def _power(mel: _Mel) -> _Mel:
    return np.exp(2 * mel) * mels.BAND_WIDTH_HZ


def at_same_level(gains: _Mel, mel: _Mel) -> _Mel:
    ratio = _power(mel + gains).sum(1) / _power(mel).sum(1)
    return gains - np.log(ratio)[:, None] / 2


def presence_db(mel: _Mel) -> _Curve:
    """The share of the power that lies between 1.5 and 4 kHz."""
    power = _power(mel)
    return 10 * np.log10(power[:, _PRESENCE].sum(1) / power.sum(1))


def phrase_mean(values: _Curve, counted: Bool[np.ndarray, " frames"]) -> _Curve:
    """Slow enough to leave the contrast between vowels alone."""
    total, weight = ndimage.gaussian_filter1d([values * counted, 1.0 * counted], _PHRASE_FRAMES)
    return total / (weight + 1e-9)


def pressed(press_db: _Curve, f0_hz: _Curve) -> _Mel:
    """Vocal folds that close faster raise the upper harmonics against the first; slower, lower."""
    overtone = np.clip(mels.BAND_HZ / np.maximum(f0_hz, 1)[:, None] - 1.2, 0, 0.7) / 0.7
    return press_db[:, None] / mels.DB_PER_NEPER * overtone * _PRESS_SHAPE


def breath(envelope: _Mel) -> _Mel:
    """The mel of aspiration: it has the vowel's formants, and matters more the higher it lies."""
    return (
        _BREATH_CONTRAST * envelope
        + (1 - _BREATH_CONTRAST) * envelope.max(1, keepdims=True)
        + _BREATH_DB / mels.DB_PER_NEPER
    )


def steadied(envelope: _Mel, removed_cents: _Curve, moved_cents: _Curve) -> _Mel:
    """The gains for audio that was read faster or slower, to move its pitch by `moved_cents`.

    They put its formants back, and take out the tremolo that went with `removed_cents` of vibrato.
    """

    def local(values: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter1d(values, REACH_FRAMES / 6, axis=0, truncate=3)

    removed = removed_cents[:, None]
    slope = local((envelope - local(envelope)) * removed) / (local(removed**2) + 100)
    bands = np.interp(
        mels.BAND_HZ / 2 ** (moved_cents[:, None] / 1200), mels.BAND_HZ, np.arange(mels.BANDS)
    )
    frames = np.broadcast_to(np.arange(len(envelope))[:, None], bands.shape)
    moved = ndimage.map_coordinates(envelope, [frames, bands], order=1, mode="nearest")
    return np.clip(envelope - slope * removed - moved, -_MOST_RESHAPING, _MOST_RESHAPING)


class Cycles:
    """Changes that keep step with the vocal folds. `samples` are places in the recording."""

    def __init__(self, f0_hz: _Curve, timeline: Timeline, seed: int) -> None:
        carrier_hz = np.interp(np.arange(len(f0_hz)), np.flatnonzero(f0_hz), f0_hz[f0_hz > 0])
        self._count = np.cumsum(carrier_hz) / mels.FRAME_RATE_HZ
        self._period, self._timeline = timeline.rate_hz / carrier_hz, timeline
        rng = np.random.default_rng(seed)
        # A strong cycle, then a few that die away. Their number varies, so no lower pitch is heard.
        bursts = [np.geomspace(1, 0.15, size) for size in rng.integers(2, 6, _BURSTS)]
        creak = np.concatenate(bursts)
        creak *= rng.uniform(0.6, 1.4, len(creak))
        self._shimmer, self._jitter = creak / creak.mean() - 1, rng.standard_normal(len(creak))

    def _by_cycle(self, values: np.ndarray, samples: Places) -> Places:
        cycles = self._timeline.follow(self._count, samples)
        return ndimage.map_coordinates(values, [cycles], order=1, mode="grid-wrap")

    def puffs(self, samples: Places) -> Places:
        """Gains for breath, which passes once a cycle. Steady, it would sound like hiss."""
        swing = np.cos(2 * np.pi * self._timeline.follow(self._count, samples))
        return (1 + _PUFF_DEPTH * swing) / np.sqrt(1 + _PUFF_DEPTH**2 / 2)

    def creaky(self, audio: Spool, samples: Places, amount: _Curve) -> Samples:
        """Each cycle comes a little early or late, and at its own strength."""
        own = self._timeline.follow(amount, samples)
        late = _JITTER * own * self._by_cycle(self._jitter, samples)
        gains = np.maximum(1 + _SHIMMER * own * self._by_cycle(self._shimmer, samples), 0)
        gains /= np.sqrt(1 + (_SHIMMER * own) ** 2 * self._shimmer.var() * 2 / 3)
        places = samples + late * self._timeline.follow(self._period, samples)
        return gains[:, None] * read_at(audio, places)

    def cleared(self, audio: Spool, samples: Places, amount: _Curve) -> Samples:
        """Averaged with the cycles to each side, which keeps the harmonics and little else."""
        follow = self._timeline.follow
        steps = np.array(_NEIGHBOURS)[:, None]
        halfway = samples + steps / 2 * follow(self._period, samples)
        own = read_at(audio, samples)
        others = read_at(audio, samples + steps * follow(self._period, halfway))
        return own + follow(amount, samples)[:, None] * (others - own).sum(0) / (len(steps) + 1)
