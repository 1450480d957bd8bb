"""A saved transcriber: a folder of safetensors weights, a versioned config and a model card."""

import os
from pathlib import Path
from typing import Any

import jax
import numpy as np
from etils import epath

from unisynth_jax.atomic import replacing
from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.model_folder import CONFIG_NAME, STARTER
from unisynth_jax.store.notes import read_note, write_note
from unisynth_jax.store.tensors import read_tensors, write_tensors

SHIPPED = STARTER.parent / "transcriber"
WEIGHTS_NAME = "transcriber.safetensors"
FILE_NAMES = (WEIGHTS_NAME, CONFIG_NAME, "README.md")


def write_transcriber(
    folder: Path, settings: dict[str, Any], weights: dict[str, Any], *, card: str
) -> None:
    write_tensors(folder / WEIGHTS_NAME, jax.tree.map(lambda x: np.asarray(x, np.float16), weights))
    write_note(epath.Path(folder / CONFIG_NAME), settings)
    with replacing(folder / "README.md") as temporary:
        temporary.write_text(card, encoding="utf-8")


def read_transcriber(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings and the weights."""
    if not os.path.isfile(folder / WEIGHTS_NAME):
        raise UnisynthError(f"{folder}: not a saved transcriber (it has no {WEIGHTS_NAME})")
    settings = read_note(epath.Path(folder / CONFIG_NAME))
    weights, _ = read_tensors(folder / WEIGHTS_NAME)
    return settings, jax.tree.map(lambda each: each.astype(np.float32), weights)
