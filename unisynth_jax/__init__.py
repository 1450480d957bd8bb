"""Voice conversion for speech and singing. Names load on first use, so importing is instant."""

import importlib
import os
import types
from typing import TYPE_CHECKING, Any

from unisynth_jax import features, studio

if TYPE_CHECKING:
    from unisynth_jax.data.prepared import PreparedCorpus
    from unisynth_jax.errors import UnisynthError
    from unisynth_jax.pipelines.adapt import adapt
    from unisynth_jax.pipelines.align import align
    from unisynth_jax.pipelines.clarify import Clarified, clarify, clarify_array
    from unisynth_jax.pipelines.clarify_speaker import adapt_speaker
    from unisynth_jax.pipelines.convert import convert, convert_array
    from unisynth_jax.pipelines.cover import cover
    from unisynth_jax.pipelines.dysarthria_corpus import cluster_dysarthria
    from unisynth_jax.pipelines.dysarthria_evaluate import evaluate_dysarthria
    from unisynth_jax.pipelines.dysarthria_simulate import simulate_dysarthria
    from unisynth_jax.pipelines.embeddings import trill_embeddings
    from unisynth_jax.pipelines.evaluate import evaluate
    from unisynth_jax.pipelines.export import export
    from unisynth_jax.pipelines.extract_features import extract_features
    from unisynth_jax.pipelines.listen import listen_build, listen_report, listen_serve
    from unisynth_jax.pipelines.live import LiveConverter
    from unisynth_jax.pipelines.make_corpus import make_corpus
    from unisynth_jax.pipelines.prepare import prepare
    from unisynth_jax.pipelines.render import render
    from unisynth_jax.pipelines.restyle import Detected, detect_techniques, restyle, restyle_array
    from unisynth_jax.pipelines.results import Audio, BatchError, Written
    from unisynth_jax.pipelines.resynth import resynth, resynth_array
    from unisynth_jax.pipelines.sing import Sung, sing
    from unisynth_jax.pipelines.study import study
    from unisynth_jax.pipelines.train import train
    from unisynth_jax.pipelines.transcribe import Transcribed, transcribe, transcribe_array
    from unisynth_jax.pipelines.voice import voice
    from unisynth_jax.store.features_file import Features
    from unisynth_jax.store.voice_file import Voice

__all__ = [
    "Audio",
    "BatchError",
    "Clarified",
    "Detected",
    "Features",
    "LiveConverter",
    "PreparedCorpus",
    "Sung",
    "Transcribed",
    "UnisynthError",
    "Voice",
    "Written",
    "adapt",
    "adapt_speaker",
    "align",
    "clarify",
    "clarify_array",
    "cluster_dysarthria",
    "convert",
    "convert_array",
    "cover",
    "detect_techniques",
    "evaluate",
    "evaluate_dysarthria",
    "export",
    "extract_features",
    "features",
    "listen_build",
    "listen_report",
    "listen_serve",
    "make_corpus",
    "prepare",
    "render",
    "restyle",
    "restyle_array",
    "resynth",
    "resynth_array",
    "simulate_dysarthria",
    "sing",
    "studio",
    "study",
    "train",
    "transcribe",
    "transcribe_array",
    "trill_embeddings",
    "voice",
]

_HOMES = {
    "data.prepared": ("PreparedCorpus",),
    "errors": ("UnisynthError",),
    "pipelines.adapt": ("adapt",),
    "pipelines.clarify": ("Clarified", "clarify", "clarify_array"),
    "pipelines.clarify_speaker": ("adapt_speaker",),
    "pipelines.dysarthria_corpus": ("cluster_dysarthria",),
    "pipelines.dysarthria_evaluate": ("evaluate_dysarthria",),
    "pipelines.dysarthria_simulate": ("simulate_dysarthria",),
    "pipelines.align": ("align",),
    "pipelines.convert": ("convert", "convert_array"),
    "pipelines.embeddings": ("trill_embeddings",),
    "pipelines.export": ("export",),
    "pipelines.extract_features": ("extract_features",),
    "pipelines.prepare": ("prepare",),
    "pipelines.restyle": ("Detected", "detect_techniques", "restyle", "restyle_array"),
    "pipelines.results": ("Audio", "BatchError", "Written"),
    "pipelines.resynth": ("resynth", "resynth_array"),
    "pipelines.study": ("study",),
    "pipelines.train": ("train",),
    "pipelines.cover": ("cover",),
    "pipelines.evaluate": ("evaluate",),
    "pipelines.listen": ("listen_build", "listen_report", "listen_serve"),
    "pipelines.live": ("LiveConverter",),
    "pipelines.make_corpus": ("make_corpus",),
    "pipelines.render": ("render",),
    "pipelines.sing": ("Sung", "sing"),
    "pipelines.transcribe": ("Transcribed", "transcribe", "transcribe_array"),
    "pipelines.voice": ("voice",),
    "store.features_file": ("Features",),
    "store.voice_file": ("Voice",),
}

# In a checkout, `configs` and `tasks` lie beside this folder. `python -m t5x.train`, run from
# there, imports the checkout even when the package is installed.
_checkout = os.path.dirname(__path__[0])
if not os.path.isdir(os.path.join(__path__[0], "tasks")):
    __path__.append(_checkout)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


class _CallableFeatures(types.ModuleType):
    """`features` names a command and a subpackage, whose import would overwrite a function."""

    def __call__(self, *arguments: Any, **options: Any) -> "Features":
        return __getattr__("extract_features")(*arguments, **options)


class _CallableStudio(types.ModuleType):
    """So does `studio`. Its arguments are those of `studio.serving.serve_studio`."""

    def __call__(self, **options: Any) -> None:
        importlib.import_module(f"{self.__name__}.serving").serve_studio(**options)


features.__class__ = _CallableFeatures
studio.__class__ = _CallableStudio


def __dir__() -> list[str]:
    return __all__
