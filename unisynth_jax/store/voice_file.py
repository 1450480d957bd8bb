"""A saved voice: one safetensors file with the reference's audio and what was measured in it."""

import dataclasses
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.tensors import check_version, read_tensors, write_tensors

FORMAT_VERSION = 1
SUFFIX = ".voice"
_KIND = "unisynth voice"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Voice:
    """An analysed reference. A model with another `extractor_id` measures `audio` again."""

    extractor_id: str
    audio: Float[np.ndarray, " samples"]
    levels_db: Float[np.ndarray, " frames"]
    active: Bool[np.ndarray, " frames"]
    f0_hz: Float[np.ndarray, " frames"]
    periodicity: Float[np.ndarray, " frames"]
    content: Float[np.ndarray, "frames content"]

    @property
    def seconds(self) -> float:
        return len(self.audio) / mels.RATE_HZ

    def __repr__(self) -> str:
        return f"<Voice of {self.seconds:.1f} s>"


def write_voice(path: Path, voice: Voice) -> None:
    arrays = dict(vars(voice))
    metadata = {"kind": _KIND, "format_version": str(FORMAT_VERSION)}
    write_tensors(path, arrays, metadata | {"extractor_id": arrays.pop("extractor_id")})


def read_voice(path: Path) -> Voice:
    arrays, metadata = read_tensors(path)
    if metadata.get("kind") != _KIND:
        raise UnisynthError(f"{path}: not a saved voice")
    check_version(path, metadata.get("format_version"), supported=FORMAT_VERSION)
    try:
        voice = Voice(metadata["extractor_id"], **arrays)
    except (KeyError, TypeError) as error:
        raise UnisynthError(f"{path}: is damaged ({error})") from error
    tracks = (voice.levels_db, voice.active, voice.f0_hz, voice.periodicity)
    frames = voice.audio.size / mels.HOP_SAMPLES
    if {each.shape for each in tracks} | {voice.content.shape[:-1]} != {(frames,)}:
        raise UnisynthError(f"{path}: is damaged (its arrays differ in length)")
    return voice
