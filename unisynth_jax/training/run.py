"""What a gin file says of a run: the same for both trainers."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import pydantic

from unisynth_jax import runtime
from unisynth_jax.data.crops import WIDE, CropConfig, for_channels
from unisynth_jax.models.acoustic import AcousticModel
from unisynth_jax.models.system import SystemConfig
from unisynth_jax.training.optimiser import TrainConfig
from unisynth_jax.training.sharding import Parallelism


@pydantic.dataclasses.dataclass(
    frozen=True, kw_only=True, config=pydantic.ConfigDict(extra="forbid")
)
class BaseRun(abc.ABC):
    """`mixture` names a seqio mixture or task. Without a `dtype`, the fastest is used."""

    crop: CropConfig
    training: TrainConfig
    parallelism: Parallelism
    mixture: str = "all"
    rates: Mapping[str, pydantic.NonNegativeFloat] = pydantic.Field(default_factory=dict)
    dtype: Literal["float32", "bfloat16"] | None = None
    rematerialise: bool = False

    @property
    @abc.abstractmethod
    def model(self) -> Any:
        """A `Trainable` that can also `predict(params, batch, rng)`."""

    @property
    @abc.abstractmethod
    def preview_frames(self) -> int: ...

    @abc.abstractmethod
    def lengths(self, frames: int) -> dict[str, int]:
        """seqio's feature lengths, which also tell the tasks what the model reads."""

    @abc.abstractmethod
    def fixed(self) -> dict[str, Any]:
        """The model's settings that a resumed run must keep."""

    def first_params(self) -> dict[str, Any]:
        """The top-level groups of weights that do not begin at random."""
        return {}


@pydantic.dataclasses.dataclass(
    frozen=True, kw_only=True, config=pydantic.ConfigDict(extra="forbid")
)
class Run(BaseRun):
    """That of an acoustic model."""

    system: SystemConfig

    def __post_init__(self) -> None:
        # A run whose settings `export` could not read back should not begin.
        SystemConfig.parse(self.system.settings(), where="gin")

    @property
    def model(self) -> AcousticModel:
        dtype = self.dtype or runtime.fast_dtype()
        return dataclasses.replace(self.system.model, dtype=dtype, rematerialise=self.rematerialise)

    @property
    def preview_frames(self) -> int:
        return self.system.model.segment_frames

    def lengths(self, frames: int) -> dict[str, int]:
        return for_channels(dict.fromkeys(("mel", *WIDE), frames), self.system.model.channels)

    def fixed(self) -> dict[str, Any]:
        model = self.system.settings()["model"]
        return {"model": {name: model[name] for name in model if name not in ("dtype", "sampling")}}
