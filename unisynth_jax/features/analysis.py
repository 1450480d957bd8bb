"""Everything that is measured in a recording's phrases, and the conditions that follow from it."""

import dataclasses
from collections.abc import Callable
from typing import Self

import numpy as np
from jaxtyping import Bool, Float

from unisynth_jax.audio import level
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import Conditions
from unisynth_jax.diffusion.windows import Window
from unisynth_jax.features.content import voice_offset
from unisynth_jax.features.pitch import Pitch

Posteriors = Callable[[Float[np.ndarray, "frames content"]], Float[np.ndarray, "frames phones"]]

_BLOCK_FRAMES = 4096


@dataclasses.dataclass(frozen=True)
class Analysis:
    """One value a frame stays in memory; the content, which is wide, is spooled."""

    pitch: Pitch
    levels_db: Float[np.ndarray, " frames"]
    content: Spool
    offset: Float[np.ndarray, " content"]

    @classmethod
    def of(
        cls,
        pitch: Pitch,
        levels_db: Float[np.ndarray, " frames"],
        content: Spool,
        *,
        active: Bool[np.ndarray, " frames"],
    ) -> Self:
        total = np.zeros(content.row_shape)
        for number, block in enumerate(content.blocks(_BLOCK_FRAMES)):
            total += block[active[number * _BLOCK_FRAMES :][: len(block)]].sum(0, dtype=np.float64)
        return cls(pitch, levels_db, content, voice_offset(total, int(active.sum())))

    def conditions(self, window: Window, posteriors: Posteriors) -> Conditions:
        content = window.cut(self.content).astype(np.float32)
        return Conditions(
            f0_hz=window.cut(self.pitch.f0_hz),
            periodicity=window.cut(self.pitch.periodicity),
            level_db=np.maximum(window.cut(self.levels_db) - level.STANDARD_DB, -90),
            content=content - self.offset,
            ppg=posteriors(content),
        )
