"""A model fitted to one acoustic version: notes in, their mel out."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.passages import find_passages
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import QUIETEST_DB, WITH_INSTRUMENTS, Conditions
from unisynth_jax.data.records import Widths
from unisynth_jax.diffusion import windows
from unisynth_jax.features import spectra
from unisynth_jax.features.reference import HINT_CHANNELS
from unisynth_jax.features.version import version_of
from unisynth_jax.models.acoustic import PERFORMER
from unisynth_jax.models.system import System
from unisynth_jax.pipelines.sampler import Mel, Sampler

_BLOCK_FRAMES = 2048
_BLUR_BANDS = 2.0
_MOST_CORRECTION = 12 / mels.DB_PER_NEPER


def _tone_of(mel: Iterable[Mel]) -> Float[np.ndarray, " bands"]:
    """The smoothed long-term spectrum, at a total power of 1."""
    power = np.sum([np.exp(2 * block).sum(0, dtype=np.float64) for block in mel], axis=0)
    # Blurred as power, a loud bass would spill over all the bands above it.
    # And a running sum's rounding could make the faintest of them negative.
    tone = ndimage.gaussian_filter1d(np.log(ndimage.convolve1d(power, np.ones(3))), _BLUR_BANDS)
    return (tone - np.log(np.exp(tone) @ mels.BAND_WIDTH_HZ)) / 2


def plays_notes(system: System) -> bool:
    return "roll" in system.config.model.channels


class Band:
    def __init__(
        self, system: System, sampler: Sampler, like: Spool | None, *, name: str = "audio"
    ) -> None:
        """`like` is mono at the mel's rate. Without it, the sound is the model's average one."""
        self._sampler, self._widths = sampler, Widths.of(system)
        self._without = (PERFORMER,) if like is None else ()
        self._version = np.zeros(self._widths.performer, np.float32)
        self._correction, self._tone = 0.0, np.zeros(mels.BANDS)
        if like is None:
            return
        self._version, heard = version_of(like, name), find_passages(like).audio
        if system.paper:
            self._version = system.paper.trill.performer(heard)
        self._correction = min(system.config.correction, 1)
        self._tone = _tone_of(spectra.mel_blocks(heard))

    def corrected(self, mel: Spool, *, trust: float) -> Spool:
        """Makes up what the model missed of the recording's long-term spectrum.

        `trust` is 1 for the recording's own notes; others differ partly by their register.
        """
        if not self._correction:
            return mel
        missed = self._tone - _tone_of(mel.blocks(_BLOCK_FRAMES))
        curve = np.clip(trust * self._correction * missed, -_MOST_CORRECTION, _MOST_CORRECTION)
        blocks = (block + curve for block in mel.blocks(_BLOCK_FRAMES))
        return Spool.from_blocks(blocks, mel.row_shape)

    def mel(
        self,
        roll: Float[np.ndarray, "frames packed"],
        window: windows.Window,
        level_db: Float[np.ndarray, " frames"] | None = None,
    ) -> Mel:
        """The voice's conditions are those of an instrumental in training."""

        def zeros(*width: int) -> np.ndarray:
            return np.zeros((window.size, *width), np.float32)

        silent = zeros() + QUIETEST_DB
        conditions = Conditions(
            f0_hz=zeros(),
            periodicity=zeros(),
            level_db=silent if level_db is None else level_db,
            content=zeros(self._widths.content),
            ppg=zeros(self._widths.ppg),
            hint=zeros(HINT_CHANNELS),
            performer=self._version,
            roll=roll,
            data_type=WITH_INSTRUMENTS,
            voice_level_db=silent,
        )
        return self._sampler.sample(conditions, window, self._without)
