"""Voice conversion for speech and singing. Names load on first use, so importing is instant."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unisynth_jax.errors import UnisynthError
    from unisynth_jax.pipelines.convert import convert, convert_array
    from unisynth_jax.pipelines.results import Audio, BatchError, Written
    from unisynth_jax.pipelines.resynth import resynth, resynth_array
    from unisynth_jax.pipelines.voice import voice
    from unisynth_jax.store.voice_file import Voice

__all__ = [
    "Audio",
    "BatchError",
    "UnisynthError",
    "Voice",
    "Written",
    "convert",
    "convert_array",
    "resynth",
    "resynth_array",
    "voice",
]

_HOMES = {
    "errors": ("UnisynthError",),
    "pipelines.convert": ("convert", "convert_array"),
    "pipelines.results": ("Audio", "BatchError", "Written"),
    "pipelines.resynth": ("resynth", "resynth_array"),
    "pipelines.voice": ("voice",),
    "store.voice_file": ("Voice",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
