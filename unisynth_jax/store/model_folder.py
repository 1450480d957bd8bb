"""A saved model: a folder of `config.json`, two safetensors files, its performers and a card."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import jax
import numpy as np

from unisynth_jax.atomic import replacing
from unisynth_jax.errors import UnisynthError
from unisynth_jax.store import performers
from unisynth_jax.store.tensors import check_version, read_tensors, write_tensors

# Version 2 adds the paper's extractors, and vocoders other than the embedded one.
# Version 3 adds other families of model than T5.
FORMAT_VERSION = 3
SHIPPED = {
    name: Path(__file__).parent.parent / "weights" / name.replace("-", "_")
    for name in ("starter", "t5-all")
}
STARTER = SHIPPED["starter"]
CONFIG_NAME = "config.json"
# In the order of writing. The config comes last, since it is what makes the folder a model.
FILE_NAMES = (
    "weights.safetensors",
    "features.safetensors",
    performers.FILE_NAME,
    "README.md",
    CONFIG_NAME,
)


@dataclasses.dataclass(frozen=True)
class ModelFolder:
    """`weights` are the acoustic model's, and `features` what its extractors learned."""

    config: dict[str, Any]
    weights: dict[str, Any]
    features: dict[str, Any]
    version: int
    performers: frozenset[str]


def folder_of(model: str | os.PathLike[str] | None) -> Path:
    """A shipped model's name, None for the starter, or any saved model's folder."""
    return STARTER if model is None else SHIPPED.get(model, Path(model))  # type: ignore[arg-type]


def write_model(folder: Path, model: ModelFolder, *, card: str) -> None:
    halved = jax.tree.map(lambda each: np.asarray(each, np.float16), model.weights)
    write_tensors(folder / "weights.safetensors", halved)
    write_tensors(folder / "features.safetensors", model.features)
    config = json.dumps({"format_version": model.version, **model.config}, indent=2)
    heard = "".join(f"{digest}\n" for digest in sorted(model.performers))
    for name, text in zip(FILE_NAMES[2:], (heard, card, config + "\n"), strict=True):
        with replacing(folder / name) as temporary:
            temporary.write_text(text, encoding="utf-8")


def read_model(folder: Path) -> ModelFolder:
    path = folder / CONFIG_NAME
    try:
        config = dict(json.loads(path.read_bytes()))
    except OSError as error:
        raise UnisynthError(
            f"{folder}: not a saved model ({CONFIG_NAME}: {error.strerror})"
        ) from error
    except (ValueError, TypeError) as error:
        raise UnisynthError(f"{path}: not a model's JSON config ({error})") from error
    if "format_version" not in config:
        raise UnisynthError(f"{folder}: not a UniSynth model ({CONFIG_NAME} has no format_version)")
    version = check_version(path, config.pop("format_version"), supported=FORMAT_VERSION)
    weights, _ = read_tensors(folder / "weights.safetensors")
    features, _ = read_tensors(folder / "features.safetensors")
    weights = jax.tree.map(lambda each: each.astype(np.float32), weights)
    return ModelFolder(config, weights, features, version, performers.read_digests(folder))
