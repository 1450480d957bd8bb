"""A saved network of one kind: a folder of safetensors weights, a versioned config and a card."""

import dataclasses
import os
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
import pydantic
from etils import epath

from unisynth_jax.atomic import replacing
from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.model_folder import CONFIG_NAME, STARTER
from unisynth_jax.store.notes import read_note, write_note
from unisynth_jax.store.tensors import read_tensors, write_tensors

_Config = TypeVar("_Config")


@dataclasses.dataclass(frozen=True)
class NetworkFolder:
    """`kind`, such as `transcriber`, names the weights' file and the shipped one's folder.

    The config holds the `network`'s settings, and perhaps the `extractor_id` of its conditions.
    """

    kind: str

    @property
    def shipped(self) -> Path:
        return STARTER.parent / self.kind

    @property
    def file_names(self) -> tuple[str, str, str]:
        return f"{self.kind}.safetensors", CONFIG_NAME, "README.md"

    def write(
        self, folder: Path, settings: dict[str, Any], weights: dict[str, Any], *, card: str
    ) -> None:
        halved = jax.tree.map(lambda each: np.asarray(each, np.float16), weights)
        write_tensors(folder / self.file_names[0], halved)
        write_note(epath.Path(folder / CONFIG_NAME), settings)
        with replacing(folder / "README.md") as temporary:
            temporary.write_text(card, encoding="utf-8")

    def read(
        self, folder: Path, config_type: type[_Config], *, extractor_id: str | None = None
    ) -> tuple[_Config, dict[str, Any]]:
        """The settings and the weights. With an `extractor_id`, it must have been trained on it."""
        if not os.path.isfile(path := folder / self.file_names[0]):
            raise UnisynthError(f"{folder}: not a saved {self.kind} (it has no {path.name})")
        settings = read_note(epath.Path(folder / CONFIG_NAME))
        try:
            config = pydantic.TypeAdapter(config_type).validate_python(settings.get("network"))
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            setting = ".".join(map(str, ("network", *first["loc"])))
            raise UnisynthError(f"{folder}: {setting}: {first['msg']}") from error
        if extractor_id not in (None, settings.get("extractor_id")):
            raise UnisynthError(f"{folder}: was trained with other extractors than the model's")
        weights, _ = read_tensors(path)
        return config, jax.tree.map(lambda each: each.astype(np.float32), weights)
