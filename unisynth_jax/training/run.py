"""What a gin file says of a run: the same for both trainers."""

import abc
import dataclasses
import functools
import os
from collections.abc import Mapping
from typing import Any, Literal

import pydantic

from unisynth_jax import runtime
from unisynth_jax.data.crops import WIDE, CropConfig, for_channels
from unisynth_jax.data.prepared import PreparedCorpus
from unisynth_jax.models.acoustic import AcousticModel
from unisynth_jax.models.system import System, SystemConfig
from unisynth_jax.store.model_folder import folder_of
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

    @property
    def techniques(self) -> tuple[str, ...]:
        """If there are any, each corpus must have a clip that is sung in one of them."""
        return ()

    def first_params(self) -> dict[str, Any]:
        """The top-level groups of weights that do not begin at random."""
        return {}

    def fixed_by(self, corpora: Mapping[str, PreparedCorpus]) -> dict[str, Any]:
        """What the saved network must say of the data that it was trained on."""
        return {}


@pydantic.dataclasses.dataclass(
    frozen=True, kw_only=True, config=pydantic.ConfigDict(extra="forbid")
)
class Run(BaseRun):
    """That of an acoustic model.

    `start` names a saved model to begin as, like `--model`. `frozen` names top-level groups of
    weights that stay as they are there.
    """

    system: SystemConfig
    start: str | None = None
    frozen: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # A run whose settings `export` could not read back should not begin.
        SystemConfig.parse(self.system.settings(), where="gin")
        if self.frozen and self.training.weight_decay:
            raise ValueError("frozen weights would fade under weight decay; set that to 0")
        if unknown := set(self.frozen) - (self.first_params().keys() if self.frozen else set()):
            raise ValueError(f"START gives no weights called {min(unknown)!r} to freeze")

    @functools.cached_property
    def started_from(self) -> System | None:
        # Gin strings get no `~` from a shell.
        return System.load(folder_of(os.path.expanduser(self.start))) if self.start else None

    def first_params(self) -> dict[str, Any]:
        if not (start := self.started_from):
            return {}
        return self.system.model.weights_from(start.config.model, start.weights)

    @property
    def model(self) -> AcousticModel:
        dtype = self.dtype or runtime.fast_dtype()
        return dataclasses.replace(
            self.system.model, dtype=dtype, rematerialise=self.rematerialise, frozen=self.frozen
        )

    @property
    def preview_frames(self) -> int:
        return self.system.model.segment_frames

    def lengths(self, frames: int) -> dict[str, int]:
        channels = self.system.model.channels
        names = ["mel", *WIDE, *["roll"] * ("roll" in channels)]
        return for_channels(dict.fromkeys(names, frames), channels)

    def fixed(self) -> dict[str, Any]:
        model = self.system.settings()["model"]
        fixed = {name: model[name] for name in model if name not in ("dtype", "sampling")}
        return {"model": fixed} | (
            {"start": self.start, "frozen": self.frozen} if self.start else {}
        )
