"""Takes out of a vocal stem what has leaked into it from the accompaniment.

Bleed is a quiet, filtered copy of the accompaniment, locked to it in phase, as no singer is even
in unison. So a short filter for each frequency is fitted every few seconds, and what it predicts
is subtracted. Where nothing else is left, the stem is silenced. No rule looks at the vocal's
own level, which is why soft singing stays.
"""

import numpy as np
from jaxtyping import Bool, Complex, Float
from scipy import ndimage

from unisynth_jax.audio import gain, stft
from unisynth_jax.audio.decoding import BLOCK_SAMPLES
from unisynth_jax.audio.reading import Recording
from unisynth_jax.audio.resampling import resample_blocks
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.stems import holding
from unisynth_jax.diffusion import windows

_RATE_HZ = 11025
_HOP = 256
_FIT_FRAMES, _OVERLAP_FRAMES = 172, 44
_LAG_FRAMES = (-1, 0, 1, 2)
_FITS = 3
# Ratios of power. A stronger path is the singer leaking the other way, into the accompaniment.
_MOST_PATH_GAIN = 0.15
_FAINTEST_BLEED = 1e-6
_LEAST_CANCELLATION = 1.5
_LEAST_VOICE_SHARE = 0.002
_MISSED_SHARE = 0.1

_LEAST_COSINE = 0.6
_IN_PHASE_FRAMES = 15
_POOLED_BINS = 17
_SHORTEST_SOUND_FRAMES = 4
_MARGIN_FRAMES = 6
_TINY = 1e-12

_Spectra = Complex[np.ndarray, "bins frames _channels"]


def _power(spectra: _Spectra) -> Float[np.ndarray, "bins frames"]:
    return np.einsum("bfc->bf", stft.power_of(spectra))


def _predict(vocal: _Spectra, taps: _Spectra) -> _Spectra:
    """Least squares, weighted against what is left over, so that singing hardly counts."""
    heard, band = _power(vocal), _power(taps) / len(_LAG_FRAMES)
    # Bleed may come and go, so a silent frame says nothing of its neighbours.
    counts = heard.sum(0) > _FAINTEST_BLEED * band.sum(0)
    floor = 1e-2 * _FAINTEST_BLEED * band.mean(1, keepdims=True) + _TINY
    adjoint, left = np.ascontiguousarray(taps.conj().swapaxes(1, 2)), heard
    for _ in range(_FITS):
        weighted = adjoint * (counts / (ndimage.uniform_filter(left, 3).clip(0) + floor))[:, None]
        gram = weighted @ taps
        ridge = 1e-4 * np.einsum("bii->b", gram).real / taps.shape[2] + 1
        gram += ridge[:, None, None] * np.eye(taps.shape[2], dtype=np.float32)
        paths = np.linalg.solve(gram, weighted @ vocal)
        bleed = taps @ paths
        left = _power(vocal - bleed)
    cancelled = np.log((heard + floor) / (left + floor)) @ counts / max(counts.sum(), 1)
    is_quiet = stft.power_of(paths).sum(1).max(1) < _MOST_PATH_GAIN
    pooled = ndimage.uniform_filter1d(cancelled * is_quiet, _POOLED_BINS)
    is_real = pooled > np.log(_LEAST_CANCELLATION)
    bleed *= (is_real & is_quiet)[:, None, None]
    return bleed * (_power(vocal - bleed).sum(0) < heard.sum(0))[:, None]


def _outweighs(rest: _Spectra, bleed: _Spectra) -> Bool[np.ndarray, " frames"]:
    """What the subtraction misses lies under the bleed's own partials, and a voice between them."""
    left, taken = _power(rest), _power(bleed)
    apart = (left * (left > _MISSED_SHARE * ndimage.maximum_filter(taken, (3, 5)))).sum(0)
    return apart >= np.maximum(_LEAST_VOICE_SHARE * taken.sum(0), _MISSED_SHARE * left.sum(0))


def _is_in_phase(rest: _Spectra, played: _Spectra) -> Bool[np.ndarray, " frames"]:
    """A separator leaks one instrument, or for a moment. That fits no filter, but keeps phase."""
    left, band = _power(rest), _power(played)
    cosines = np.einsum("bfc->bf", (rest * played.conj()).real) / (np.sqrt(left * band) + _TINY)
    # Under 1, so that one partial in unison with an instrument cannot decide.
    weights = left**0.7
    votes = (weights * cosines * (left < _MOST_PATH_GAIN * band)).sum(0) / (weights.sum(0) + _TINY)
    return np.abs(ndimage.median_filter(votes, _IN_PHASE_FRAMES)) > _LEAST_COSINE


def _at_low_rate(recording: Recording, *, as_mono: bool = False) -> Spool:
    blocks = recording.samples.blocks(BLOCK_SAMPLES)
    if as_mono:
        blocks = (block.mean(1, keepdims=True) for block in blocks)
    low = resample_blocks(blocks, recording.rate_hz, _RATE_HZ)
    return Spool.from_blocks(low, (1 if as_mono else recording.channels,))


def without_bleed(vocal: Recording, accompaniment: Recording) -> Recording:
    low = _at_low_rate(vocal)
    band = _at_low_rate(accompaniment, as_mono=accompaniment.channels > 2)

    def spectra(audio: Spool, first: int, stop: int) -> _Spectra:
        found = stft.spectra_at(audio, _HOP * np.arange(first, stop), size=4 * _HOP)
        return np.ascontiguousarray(found.transpose(2, 0, 1))

    def compute(window: windows.Window) -> np.ndarray:
        """A row for each hop: the bleed's samples, and then 1 if more than bleed sounds."""
        first, stop = window.start - 1, window.stop + 2
        heard = spectra(low, first, stop)
        played = spectra(band, first - max(_LAG_FRAMES), stop - min(_LAG_FRAMES))
        taps = [played[:, max(_LAG_FRAMES) - lag :][:, : stop - first] for lag in _LAG_FRAMES]
        bleed = _predict(heard, np.concatenate(taps, axis=2))
        hops = stft.overlap_add(bleed.transpose(1, 2, 0)).reshape(window.size, -1)
        rest, direct = heard - bleed, np.broadcast_to(taps[_LAG_FRAMES.index(0)], heard.shape)
        sounds = _outweighs(rest, bleed) & ~_is_in_phase(rest, direct)
        return np.column_stack([hops, sounds[1:-2]])

    bleed, verdicts = Spool((vocal.channels,)), []
    frames, overlap = len(low) // _HOP + 1, _OVERLAP_FRAMES
    for rows in windows.stream(compute, frames, sizes=[_FIT_FRAMES], overlap=overlap, fade=overlap):
        bleed.append(rows[:, :-1].reshape(-1, vocal.channels))
        verdicts.append(rows[:, -1] > 0.5)
    sounds = ndimage.minimum_filter1d(np.concatenate(verdicts), _SHORTEST_SOUND_FRAMES)
    # The margin keeps consonants, which may lie above the band that was compared.
    kept = ndimage.maximum_filter1d(sounds, _SHORTEST_SOUND_FRAMES + 2 * _MARGIN_FRAMES)
    gains = ndimage.convolve1d(kept.astype(float), [0.25, 0.5, 0.25])

    rest = Spool((vocal.channels,))
    for block in resample_blocks(bleed.blocks(BLOCK_SAMPLES), _RATE_HZ, vocal.rate_hz):
        block = block[: len(vocal.samples) - len(rest)]
        rest.append(vocal.samples.read(len(rest), len(rest) + len(block)) - block)
    return holding(vocal, gain.apply(rest, gains, hop=_HOP * vocal.rate_hz / _RATE_HZ))
