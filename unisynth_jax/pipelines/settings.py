"""A user's options, checked before any work is done."""

import dataclasses
import numbers
from typing import Any

from unisynth_jax import runtime
from unisynth_jax.audio.channels import ChannelMode
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.transposition import Transpose, parse_transpose
from unisynth_jax.models.acoustic import PERFORMER, AcousticModel
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.polyphony import SourceKind, check_kind
from unisynth_jax.pipelines.vocoders import check_vocoder


def check_range(name: str, value: Any, kind: Any, lowest: int, highest: int) -> None:
    if not (isinstance(value, kind) and lowest <= value <= highest):
        what = "a whole number" if kind is numbers.Integral else "a number"
        raise UnisynthError(f"{name}: expected {what} from {lowest} to {highest}, not {value!r}")


def check_seed(seed: int) -> None:
    check_range("seed", seed, numbers.Integral, 0, 2**31 - 1)


def whole_semitones(transpose: Any) -> int:
    shift = parse_transpose(transpose)
    if isinstance(shift, str) or shift % 1:
        raise UnisynthError(f"transpose: notes move by whole semitones, not by {transpose!r}")
    return int(shift)


@dataclasses.dataclass(frozen=True)
class Settings:
    """None stands for the model's own choice."""

    transpose: Transpose
    channels: ChannelMode
    vocoder: PathLike | None
    steps: int | None
    guidance: float | None
    seed: int
    kind: SourceKind = "auto"

    def __post_init__(self) -> None:
        check_seed(self.seed)
        check_kind(self.kind)
        if self.steps is not None:
            check_range("steps", self.steps, numbers.Integral, 1, 1000)
        if self.guidance is not None:
            check_range("guidance", self.guidance, numbers.Real, 0, 10)
        check_vocoder(self.vocoder)

    def applied_to(self, model: AcousticModel) -> AcousticModel:
        if self.guidance not in (None, 1) and not model.can_do_without(PERFORMER):
            raise UnisynthError("guidance: this model was never trained without its performer")
        chosen = {"steps": self.steps, "performer_guidance": self.guidance}
        changes = {name: value for name, value in chosen.items() if value is not None}
        sampling = dataclasses.replace(model.sampling, **changes)  # type: ignore[arg-type]
        return dataclasses.replace(model, sampling=sampling, dtype=runtime.fast_dtype())
