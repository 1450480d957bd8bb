"""What a gin file says of a run that trains one network with examples of its own."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from unisynth_jax import runtime
from unisynth_jax.data.prepared import PreparedCorpus
from unisynth_jax.errors import UnisynthError
from unisynth_jax.store.network_folder import NetworkFolder
from unisynth_jax.training.run import BaseRun


@pydantic.dataclasses.dataclass(
    frozen=True, kw_only=True, config=pydantic.ConfigDict(extra="forbid")
)
class NetworkRun(BaseRun):
    """`start` is the folder of a saved network of the same kind, to begin as.

    `network` is a frozen dataclass with a `dtype` field, `init`, `loss` and `predict`. Its `KIND`
    names its `NetworkFolder`, and its `EXAMPLES` one of `data.cutting.CUTTERS`. `predict` gives a
    mel, for examples with `f0_hz`; or else a picture from 0 to 1, which should equal `wanted`'s.
    """

    network: Any
    start: str | None = None

    @property
    def model(self) -> Any:
        return dataclasses.replace(self.network, dtype=self.dtype or runtime.fast_dtype())

    @property
    def preview_frames(self) -> int:
        return self.crop.frames

    def lengths(self, frames: int) -> dict[str, int]:
        return {"mel": frames, self.network.EXAMPLES: frames}

    def first_params(self) -> dict[str, Any]:
        if self.start is None:
            return {}
        # Gin strings get no `~` from a shell.
        folder = Path(os.path.expanduser(self.start))
        return NetworkFolder(self.network.KIND).read(folder, type(self.network))[1]

    def fixed(self) -> dict[str, Any]:
        settings = dataclasses.asdict(self.network)
        del settings["dtype"]
        return {"kind": self.network.KIND, "network": settings, "start": self.start}

    def fixed_by(self, corpora: Mapping[str, PreparedCorpus]) -> dict[str, Any]:
        (first, found), *others = [(each, each.system().extractor_id) for each in corpora.values()]
        for corpus, own in others:
            if own != found:
                raise UnisynthError(
                    f"{corpus.folder}: was prepared with other extractors than `{first.name}`"
                )
        return {"extractor_id": found}
