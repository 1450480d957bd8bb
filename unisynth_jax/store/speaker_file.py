"""What `clarify --adapt` learned of one speaker: a safetensors file that holds no audio."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.tensors import check_version, read_tensors, write_tensors

FORMAT_VERSION = 1
_KIND = "unisynth speaker"


@dataclasses.dataclass(frozen=True, eq=False)
class Speaker:
    """`manner` has long-term statistics. `offsets` are added to the weights of `model_id`."""

    model_id: str
    manner: dict[str, np.ndarray] = dataclasses.field(repr=False)
    offsets: dict[str, Any] = dataclasses.field(repr=False)


def write_speaker(path: Path, speaker: Speaker) -> None:
    metadata = {"kind": _KIND, "format_version": str(FORMAT_VERSION), "model_id": speaker.model_id}
    write_tensors(path, {"manner": speaker.manner, "offsets": speaker.offsets}, metadata)


def read_speaker(path: Path) -> Speaker:
    arrays, metadata = read_tensors(path)
    if metadata.get("kind") != _KIND:
        raise UnisynthError(f"{path}: not a saved speaker; make one with `clarify --adapt`")
    check_version(path, metadata.get("format_version"), supported=FORMAT_VERSION)
    try:
        return Speaker(metadata["model_id"], **arrays)
    except (KeyError, TypeError) as error:
        raise UnisynthError(f"{path}: is damaged ({error})") from error
