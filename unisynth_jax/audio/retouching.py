"""Changes to a recording's own waveform, at its own rate, that follow curves over mel frames."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int
from scipy import fft, integrate, ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio import stft
from unisynth_jax.audio.spool import Spool

Samples = Float[np.ndarray, "samples channels"]
Places = Float[np.ndarray, " samples"]
_Curve = Float[np.ndarray, " frames"]

# Over all channels.
_BLOCK_SAMPLES = 1 << 17
_FILTER_HOP_S = 0.008
_SPLINE_REACH = 32
_DRIFT_FRAMES = mels.frames_in(0.15)


class Timeline:
    """Where a recording's samples lie among frames, which come from its frames at `places`."""

    def __init__(self, places: Int[np.ndarray, " frames"], rate_hz: int) -> None:
        self.rate_hz = rate_hz
        self._centres, self._frames = mels.centres_s(places) * rate_hz, np.arange(len(places)) * 1.0

    def frames_at(self, samples: Places) -> Places:
        return np.interp(samples, self._centres, self._frames)

    def follow(self, curve: _Curve, samples: Places) -> Places:
        return ndimage.map_coordinates(curve, [self.frames_at(samples)], float, 1, "nearest")


def numbered_blocks(audio: Spool) -> Iterator[tuple[Int[np.ndarray, " samples"], Samples]]:
    """Each block after its samples' numbers."""
    size = _BLOCK_SAMPLES // audio.row_shape[0]
    for number, block in enumerate(audio.blocks(size)):
        yield number * size + np.arange(len(block)), block


class Bend:
    """Moves the pitch by `cents`, which swing about 0, by reading a little ahead or behind.

    Whatever they add up to is given back slowly, so the result never drifts from its source.
    Where `allowed` is 0, it reads the source as it is.
    """

    def __init__(self, cents: _Curve, allowed: _Curve, timeline: Timeline) -> None:
        hop_samples = timeline.rate_hz / mels.FRAME_RATE_HZ
        lead = integrate.cumulative_trapezoid(2 ** (cents / 1200) - 1, dx=hop_samples, initial=0)
        lead -= ndimage.gaussian_filter1d(lead, _DRIFT_FRAMES)
        # Straight lines between the frames would make the pitch a staircase.
        self._spline, self._timeline = ndimage.spline_filter1d(lead * allowed), timeline

    def places(self, samples: Int[np.ndarray, " samples"]) -> Places:
        frames = [self._timeline.frames_at(samples)]
        return samples + ndimage.map_coordinates(
            self._spline, frames, mode="mirror", prefilter=False
        )


def read_at(
    audio: Spool, places: Float[np.ndarray, "*shape"]
) -> Float[np.ndarray, "*shape channels"]:
    """Between its samples too. The places lie near each other."""
    first = int(places.min()) - _SPLINE_REACH
    near = audio.read(first, int(places.max()) + _SPLINE_REACH)
    return np.stack(
        [ndimage.map_coordinates(each, [places - first], order=5) for each in near.T], -1
    )


def equalise(audio: Spool, timeline: Timeline, gains: Spool) -> Iterator[Samples]:
    """`gains` has a natural log for each frame and band. The top band's holds above the mel."""
    hop = fft.next_fast_len(round(_FILTER_HOP_S * timeline.rate_hz), real=True)
    size = stft.HOPS_PER_WINDOW * hop
    to_bins = mels.triangles(mels.BAND_HZ, fft.rfftfreq(size, 1 / timeline.rate_hz))
    hops = max(_BLOCK_SAMPLES // (hop * audio.row_shape[0]), stft.HOPS_PER_WINDOW)
    for start in range(0, len(audio), hops * hop):
        centres = start + hop * np.arange(-1, hops + 2)
        centres = centres[centres < len(audio) + 2 * hop]
        frames = timeline.frames_at(centres)
        below = frames.astype(int)
        rows, along = (
            gains.read(below[0], below[-1] + 2),
            (frames - below).astype(np.float32)[:, None],
        )
        curves = (1 - along) * rows[below - below[0]] + along * rows[below - below[0] + 1]
        spectra = stft.spectra_at(audio, centres, size=size) * np.exp(curves @ to_bins)[:, None]
        yield stft.overlap_add(spectra)[: len(audio) - start]
