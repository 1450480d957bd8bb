"""The saved networks of `clarify`: loaded once, checked and kept warm."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Any, Generic, TypeVar

import jax
import numpy as np

from unisynth_jax import runtime
from unisynth_jax.audio import mel as mels
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.duta_vc import DutaVc
from unisynth_jax.models.fuzzy_em import Clusters
from unisynth_jax.models.repairer import Repairer
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.store.checksums import checksum_of
from unisynth_jax.store.network_folder import NetworkFolder
from unisynth_jax.store.tensors import check_version, read_tensors, write_tensors

CLUSTERS_NAME = "clusters.safetensors"
CLUSTERS_VERSION = 1

Network = TypeVar("Network", Repairer, DutaVc)


@dataclasses.dataclass(frozen=True, eq=False)
class Saved(Generic[Network]):
    """`model_id` is a digest of its weights."""

    folder: Path
    model: Network
    weights: Any
    model_id: str

    @property
    def clusters_file(self) -> Path:
        return self.folder / CLUSTERS_NAME

    def write_clusters(self, clusters: Clusters) -> None:
        metadata = {"format_version": str(CLUSTERS_VERSION), "model_id": self.model_id}
        write_tensors(self.clusters_file, clusters._asdict(), metadata)

    def read_clusters(self) -> Clusters:
        advice = "fit them with `unisynth dysarthria cluster`, or use --method duta"
        if not os.path.exists(path := self.clusters_file):
            raise UnisynthError(f"{self.folder}: has no clusters; {advice}")
        arrays, metadata = read_tensors(path)
        check_version(path, metadata.get("format_version"), supported=CLUSTERS_VERSION)
        if metadata.get("model_id") != self.model_id or arrays.keys() != set(Clusters._fields):
            raise UnisynthError(f"{path}: holds no clusters of these weights; {advice}")
        return Clusters(**arrays)


def load(kind: type[Network], folder: PathLike | None) -> Saved[Network]:
    """The shipped one by default, which only the repairer has."""
    if folder is None and kind is DutaVc:
        raise UnisynthError(
            "model: duta and fuzzy have no shipped weights; train fuzzy_vc.gin and name its export"
        )
    runtime.keep_compilations()
    path = NetworkFolder(kind.KIND).shipped if folder is None else Path(folder)
    changed = tuple(file.stat().st_mtime_ns for file in sorted(path.glob("*.*")))
    return _load(kind, path, path.absolute(), changed)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=2)
def _load(kind: Any, folder: Path, absolute: Path, changed: tuple[int, ...]) -> Saved[Any]:
    model, weights = NetworkFolder(kind.KIND).read(folder, kind)
    model = dataclasses.replace(model, dtype=runtime.fast_dtype())
    track = np.zeros((1, 8), np.float32)
    batch = {"mel": track[..., None].repeat(mels.BANDS, -1), "f0_hz": track, "phone_labels": track}
    wanted = jax.eval_shape(model.init, jax.random.key(0), batch)["params"]
    if jax.tree.map(np.shape, weights) != jax.tree.map(lambda each: each.shape, wanted):
        raise UnisynthError(f"{folder}: its weights do not fit its config.json")
    model_id = checksum_of(jax.tree.leaves(weights)).tobytes().hex()
    return Saved(folder, model, jax.device_put(weights), model_id)
