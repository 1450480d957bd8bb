"""Music in another key at the same length: a phase vocoder stretches it, and it is resampled.

Each spectral peak turns with the bins around it (Laroche and Dolson's identity phase locking),
and by one angle in all channels, which keeps the stereo image. Attacks are not stretched: the
time between them makes up for that.
"""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int
from scipy import fft, ndimage

from unisynth_jax.audio import stft
from unisynth_jax.audio.resampling import resample_blocks
from unisynth_jax.audio.spool import Spool

_HOP_S = 0.023
_BLOCK_FRAMES = 128
_ATTACK_STEP_S = 0.002
_ATTACK_SPAN_STEPS = 8
_ATTACK_GAP_STEPS = 40
_LEAST_ATTACK_RISE = 2.5
_NEW_PEAK_RISE = 2.0


def _attacks(audio: Spool, rate_hz: int) -> Int[np.ndarray, " attacks"]:
    """The samples at which the treble's power jumps."""
    step, span = round(_ATTACK_STEP_S * rate_hz), _ATTACK_SPAN_STEPS
    size, powers = 1024 * step, []
    for start in range(0, len(audio), size):
        slopes = np.diff(audio.read(start - 1, start + size), axis=0).reshape(1024, -1)
        powers.append(np.einsum("ij,ij->i", slopes, slopes))
    power = np.pad(np.concatenate(powers), span)
    sums = np.convolve(power, np.ones(span), "valid")
    rise = sums[span:] / (sums[:-span] + 1e-3 * sums.mean() + 1e-20)
    is_highest = rise == ndimage.maximum_filter1d(rise, 2 * _ATTACK_GAP_STEPS + 1)
    return step * np.flatnonzero(is_highest & (rise > _LEAST_ATTACK_RISE))


def _frame_centres(
    attacks: Int[np.ndarray, " attacks"], *, length: int, ratio: float, hop: int
) -> Int[np.ndarray, " frames"]:
    """Where in the source each frame of the stretched audio is taken, from frame -1 on."""
    size = stft.HOPS_PER_WINDOW * hop
    marks = np.union1d(attacks[attacks < length], [-4 * size, 0, length + 8 * size])
    gaps = np.pad(np.diff(marks), 1, mode="edge")
    reach = np.minimum(size / 2, 0.4 * min(ratio, 1) * np.minimum(gaps[1:], gaps[:-1]))
    sides = np.outer(reach, [-1, 1])
    stretched, source = ((scale * marks[:, None] + sides).ravel() for scale in (ratio, 1))
    places = hop * np.arange(-1, length * ratio // hop + 4)
    return places.astype(int) + np.rint(np.interp(places, stretched, source - stretched)).astype(
        int
    )


def _nearest_peaks(power: Float[np.ndarray, "frames bins"]) -> Int[np.ndarray, "frames bins"]:
    bins = np.arange(count := power.shape[1], dtype=np.int32)
    padded = np.pad(power, ((0, 0), (1, 1)))
    is_peak = (power >= padded[:, :-2]) & (power >= padded[:, 2:])
    below = np.maximum.accumulate(np.where(is_peak, bins, -count), axis=1)
    above = np.minimum.accumulate(np.where(is_peak, bins, 2 * count)[:, ::-1], axis=1)[:, ::-1]
    return np.where(bins - below <= above - bins, below, above)


def _stretched(audio: Spool, rate_hz: int, ratio: float) -> Iterator[np.ndarray]:
    hop = fft.next_fast_len(round(_HOP_S * rate_hz), real=True)
    size = stft.HOPS_PER_WINDOW * hop
    centres = _frame_centres(_attacks(audio, rate_hz), length=len(audio), ratio=ratio, hop=hop)
    centres = np.concatenate([centres[:1] - hop, centres])
    bin_speeds = (2 * np.pi * fft.rfftfreq(size)).astype(np.float32)
    turn = np.zeros_like(bin_speeds)
    held = np.zeros((0, *audio.row_shape, len(turn)), np.complex64)
    for first in range(0, len(centres) - 1, _BLOCK_FRAMES):
        places = centres[first : first + _BLOCK_FRAMES + 1]
        spectra = stft.spectra_at(audio, places, size=size)
        steps = np.diff(places)[:, None].astype(np.float32)
        power = stft.power_of(spectra).sum(1)
        surplus = np.angle((spectra[1:] * spectra[:-1].conj()).sum(1)) - bin_speeds * steps
        surplus -= 2 * np.pi * np.rint(surplus / (2 * np.pi))
        turns = (bin_speeds + surplus / np.maximum(steps, 1)) * (hop - steps)
        # What an attack brings in takes the source's phase. Notes that ring through it go on.
        goes_on = (steps != hop) | (power[1:] < _NEW_PEAK_RISE * power[:-1])
        for frame, peaks in enumerate(_nearest_peaks(power[1:])):
            turn = turns[frame] = ((turn + turns[frame]) * goes_on[frame])[peaks]
        turn = turn % (2 * np.pi)
        turned = spectra[1:] * (np.cos(turns) + 1j * np.sin(turns))[:, None]
        held = np.concatenate([held[1 - stft.HOPS_PER_WINDOW :], turned])
        yield stft.overlap_add(held)


def shift_pitch(audio: Spool, *, rate_hz: int, semitones: float) -> Spool:
    """For rows of channels, and shifts of up to half an octave."""
    ratio = 2 ** (semitones / 12)
    shifted = Spool(audio.row_shape)
    for block in resample_blocks(_stretched(audio, rate_hz, ratio), rate_hz * ratio, rate_hz):
        shifted.append(block[: len(audio) - len(shifted)])
    return shifted
