"""Takes out of a vocal stem what has leaked into it from the accompaniment.

What can be predicted is subtracted. Reverberation cannot, but its partials are still the
accompaniment's. So a frame is silenced if it resembles the accompaniment and has too few partials
of its own. No rule looks at the stem's own level, which is why soft singing stays.
"""

import numpy as np
from jaxtyping import Bool, Float
from scipy import ndimage, signal

from unisynth_jax.audio import gain, stft
from unisynth_jax.audio.decoding import BLOCK_SAMPLES
from unisynth_jax.audio.reading import Recording
from unisynth_jax.audio.resampling import resample_blocks
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.stems import Stems, holding
from unisynth_jax.diffusion import windows
from unisynth_jax.features import leaks
from unisynth_jax.features.leaks import LAG_FRAMES, TINY, Power, Spectra, power

_RATE_HZ = 11025
_HOP = 256
_FIT_FRAMES, _OVERLAP_FRAMES = 172, 44

# Power that is left after each frame, as in a hall that rings for 1.1 s.
_RINGING = 0.75
_ENVELOPE_BINS = 33
_PARTIAL_DB, _OWN_PARTIAL_DB = 7, 11
_MISSED_SHARE, _MOST_BURIED_GAIN = 0.05, 0.03
# Low, so that one loud partial in unison with an instrument cannot decide.
_WEIGHT_POWER = 0.3

_LEAST_LIKENESS = 0.25
_SURE_OWN_SHARE, _LEAST_OWN_SHARE = 0.16, 0.03
_SMOOTHED_FRAMES = 7
_BRIDGED_FRAMES, _PHRASE_GAP_FRAMES = 13, 65
_ONSET_FRAMES, _CONSONANT_FRAMES = 2, 6

_Frames = Float[np.ndarray, " frames"]


def _ringing(band: Power) -> Power:
    return np.maximum(signal.lfilter([1 - _RINGING], [1, -_RINGING], band), band / 2).astype("f")


def _over_envelope_db(spectrum: Power) -> Power:
    decibels = 10 * np.log10(spectrum + 1e-6 * spectrum.max(0) + TINY)
    return decibels - ndimage.uniform_filter1d(decibels, _ENVELOPE_BINS, axis=0)


def _likeness(heard: Power, band: Power) -> _Frames:
    """How well the two spectra's partials correlate."""
    ours, theirs = _over_envelope_db(heard), _over_envelope_db(band)
    weights = heard**_WEIGHT_POWER
    spreads = (weights * ours**2).sum(0) * (weights * theirs**2).sum(0)
    return (weights * ours * theirs).sum(0) / (np.sqrt(spreads) + TINY)


def _own_share(left: Power, band: Power, *, filtered: Power, masked: Power) -> _Frames:
    """Of the partials that are `left` after a subtraction, the share that is not the band's."""
    # With a trace of what was taken, the last remains of a leak are a small share of something.
    traced = left + 0.01 * filtered + 0.2 * masked
    # A bin that the filter left alone is not a partial just because its neighbours were taken.
    heights_db = np.where(
        filtered > 0, _over_envelope_db(traced), _over_envelope_db(traced + filtered)
    )
    is_own = heights_db - _over_envelope_db(band).clip(0) * (left < band) > _OWN_PARTIAL_DB
    # What a subtraction misses lies under and beside the partials that it took.
    is_own &= left > ndimage.maximum_filter(_MISSED_SHARE * filtered + masked, (3, 5))
    # Where other instruments bury the one that leaks, its phase cannot be seen.
    mask_gain = masked.sum(0) / ((band * (masked > 0)).sum(0) + TINY)
    is_own &= left > np.minimum(4 * mask_gain, _MOST_BURIED_GAIN) * band
    partials = traced**_WEIGHT_POWER * (heights_db > _PARTIAL_DB)
    return (partials * is_own).sum(0) / (partials.sum(0) + TINY)


def _examine(
    heard: Spectra, taps: list[Spectra], direct: Spectra
) -> tuple[Spectra, _Frames, _Frames]:
    """The stem less the leak that fits each frame best, its likeness and its own share."""
    filtered = leaks.through_filter(heard, np.concatenate(taps, axis=2))
    masked, is_masked = leaks.through_mask(heard, direct)
    # A mask also takes some of the voice, so it must do clearly better than a filter that fits.
    to_beat = power(heard - filtered) - _MISSED_SHARE * power(filtered)
    by_mask = (power(heard - masked).sum(0) < to_beat.sum(0))[:, None]
    filtered, masked = filtered * ~by_mask, masked * by_mask
    rest, whole, band = heard - filtered - masked, power(heard), _ringing(power(direct))
    own_share = _own_share(
        np.minimum(power(rest), whole), band, filtered=power(filtered), masked=power(masked)
    )
    return rest, np.maximum(_likeness(whole, band), is_masked), own_share


def _more_than_bleed(likeness: _Frames, own_share: _Frames) -> Bool[np.ndarray, " frames"]:
    likeness, own_share = (
        ndimage.median_filter(each, _SMOOTHED_FRAMES) for each in (likeness, own_share)
    )
    # A doubtful frame counts between sure ones, so that no phrase trails off into bleed.
    is_sure = own_share > _SURE_OWN_SHARE
    in_phrase = ndimage.grey_closing(ndimage.maximum_filter1d(is_sure, 5), _PHRASE_GAP_FRAMES)
    is_voice = ndimage.binary_propagation(is_sure, mask=in_phrase & (own_share > _LEAST_OWN_SHARE))
    return ndimage.grey_closing(is_voice | (likeness < _LEAST_LIKENESS), _BRIDGED_FRAMES)


def _gate(is_open: Bool[np.ndarray, " frames"], *, margin: int) -> _Frames:
    widened = ndimage.maximum_filter1d(is_open, 2 * margin + 1)
    return ndimage.convolve1d(widened.astype(float), [0.25, 0.5, 0.25])


def _at_low_rate(recording: Recording, *, as_mono: bool = False) -> Spool:
    blocks = recording.samples.blocks(BLOCK_SAMPLES)
    if as_mono:
        blocks = (block.mean(1, keepdims=True) for block in blocks)
    low = resample_blocks(blocks, recording.rate_hz, _RATE_HZ)
    return Spool.from_blocks(low, (1 if as_mono else recording.channels,))


def _spectra(audio: Spool, first: int, stop: int) -> Spectra:
    found = stft.spectra_at(audio, _HOP * np.arange(first, stop), size=stft.HOPS_PER_WINDOW * _HOP)
    return np.ascontiguousarray(found.transpose(2, 0, 1))


def _subtracted(vocal: Spool, band: Spool) -> tuple[Spool, Bool[np.ndarray, " frames"]]:
    """The vocal less its leaks, and the frames in which more than bleed sounds."""
    is_mono = all((block == block[:, :1]).all() for block in vocal.blocks(BLOCK_SAMPLES))

    def compute(window: windows.Window) -> np.ndarray:
        """A row for each hop: its samples, its likeness to the band and its own share."""
        first, stop = window.start - 1, window.stop + 2
        heard = _spectra(vocal, first, stop)
        played = _spectra(band, first - max(LAG_FRAMES), stop - min(LAG_FRAMES))
        taps = [played[:, max(LAG_FRAMES) - lag :][:, : stop - first] for lag in LAG_FRAMES]
        direct = taps[LAG_FRAMES.index(0)]
        if is_mono:
            direct = direct.mean(2, keepdims=True)
        rest, likeness, own_share = _examine(heard, taps, np.broadcast_to(direct, heard.shape))
        hops = stft.overlap_add(rest.transpose(1, 2, 0)).reshape(window.size, -1)
        return np.column_stack([hops, likeness[1:-2], own_share[1:-2]])

    rest, verdicts = Spool(vocal.row_shape), []
    frames, overlap = len(vocal) // _HOP + 1, _OVERLAP_FRAMES
    for rows in windows.stream(compute, frames, sizes=[_FIT_FRAMES], overlap=overlap, fade=overlap):
        rest.append(rows[:, :-2].reshape(-1, *vocal.row_shape))
        verdicts.append(rows[:, -2:].copy())
    return rest, _more_than_bleed(*np.concatenate(verdicts).T)


def without_bleed(stems: Stems) -> Recording:
    """The vocal. A clean one comes back all but unchanged."""
    vocal, band = stems.vocal, stems.accompaniment
    low = _at_low_rate(vocal)
    rest, sounds = _subtracted(low, _at_low_rate(band, as_mono=band.channels > 2))
    kept = Spool.from_blocks(
        gain.apply(rest, _gate(sounds, margin=_ONSET_FRAMES), hop=_HOP), low.row_shape
    )
    removed = (
        low.read(start, start + BLOCK_SAMPLES) - kept.read(start, start + BLOCK_SAMPLES)
        for start in range(0, len(kept), BLOCK_SAMPLES)
    )
    cleaned = Spool(low.row_shape)
    for block in resample_blocks(removed, _RATE_HZ, vocal.rate_hz):
        block = block[: len(vocal.samples) - len(cleaned)]
        cleaned.append(vocal.samples.read(len(cleaned), len(cleaned) + len(block)) - block)
    # Above the band that was compared, the gate stays open for consonants. No pitch is left there.
    gains = _gate(sounds, margin=_CONSONANT_FRAMES)
    return holding(vocal, gain.apply(cleaned, gains, hop=_HOP * vocal.rate_hz / _RATE_HZ))
