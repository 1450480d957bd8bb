"""A model fitted to one acoustic version: notes in, their mel out."""

import numpy as np
from jaxtyping import Float

from unisynth_jax.audio.passages import find_passages
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import QUIETEST_DB, WITH_INSTRUMENTS, Conditions
from unisynth_jax.data.records import Widths
from unisynth_jax.diffusion import windows
from unisynth_jax.features.reference import HINT_CHANNELS
from unisynth_jax.features.version import version_of
from unisynth_jax.models.acoustic import PERFORMER
from unisynth_jax.models.system import System
from unisynth_jax.pipelines.sampler import Mel, Sampler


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
        if like is not None:
            self._version = version_of(like, name)
            if system.paper:
                self._version = system.paper.trill.performer(find_passages(like).audio)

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
