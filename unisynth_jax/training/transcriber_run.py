"""What a gin file says of a transcriber's run."""

import dataclasses
from typing import Any

import pydantic

from unisynth_jax import runtime
from unisynth_jax.audio import mel as mels
from unisynth_jax.features.partials import MARGIN_FRAMES
from unisynth_jax.models.transcriber_loss import TranscriberLoss
from unisynth_jax.training.run import BaseRun


@pydantic.dataclasses.dataclass(
    frozen=True, kw_only=True, config=pydantic.ConfigDict(extra="forbid")
)
class TranscriberRun(BaseRun):
    transcriber: TranscriberLoss

    def __post_init__(self) -> None:
        if self.crop.frames % 2 or self.crop.frames <= 4 * MARGIN_FRAMES:
            raise ValueError(f"FRAMES must be even, and over {4 * MARGIN_FRAMES}")

    @property
    def model(self) -> TranscriberLoss:
        return dataclasses.replace(self.transcriber, dtype=self.dtype or runtime.fast_dtype())

    @property
    def preview_frames(self) -> int:
        return 2 * mels.frames_in(2)

    def lengths(self, frames: int) -> dict[str, int]:
        return {"mel": frames, "roll": frames, "audio": frames * mels.HOP_SAMPLES}

    def fixed(self) -> dict[str, Any]:
        return {"transcriber": dataclasses.asdict(self.transcriber.network)}
