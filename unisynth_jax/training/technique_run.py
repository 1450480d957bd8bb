"""What a gin file says of a run of the technique encoder, its adapter or AutoSTC."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from unisynth_jax.data.prepared import PreparedCorpus
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.autostc import ENCODER, AutoStc
from unisynth_jax.models.technique_adapter import TechniqueAdapter
from unisynth_jax.models.technique_encoder import TechniqueEncoder
from unisynth_jax.networks.technique import CHUNK_FRAMES
from unisynth_jax.store.network_folder import NetworkFolder
from unisynth_jax.training.network_run import NetworkRun

_ENCODERS = NetworkFolder(TechniqueEncoder.KIND)


@pydantic.dataclasses.dataclass(
    frozen=True, kw_only=True, config=pydantic.ConfigDict(extra="forbid")
)
class TechniqueRun(NetworkRun):
    """`encoder` is the saved technique encoder that AutoSTC hears; the shipped one by default."""

    encoder: str | None = None

    def __post_init__(self) -> None:
        network, frames = self.network, self.crop.frames
        if isinstance(network, TechniqueAdapter):
            network = network.with_checksum()
        elif frames < CHUNK_FRAMES:
            raise ValueError(f"FRAMES must be {CHUNK_FRAMES} or more, which is one chunk")
        if isinstance(network, AutoStc):
            if frames % network.sizes.downsampling:
                raise ValueError(f"FRAMES must be a multiple of {network.sizes.downsampling}")
            if self.training.weight_decay:
                raise ValueError("the frozen encoder would fade under weight decay; set that to 0")
            network = dataclasses.replace(network, encoder=self._saved_encoder()[0])
        object.__setattr__(self, "network", network)

    @property
    def techniques(self) -> tuple[str, ...]:
        return () if isinstance(self.network, AutoStc) else self.network.techniques

    def _saved_encoder(self) -> tuple[TechniqueEncoder, dict[str, Any]]:
        folder = Path(os.path.expanduser(self.encoder)) if self.encoder else _ENCODERS.shipped
        return _ENCODERS.read(folder, TechniqueEncoder)

    def first_params(self) -> dict[str, Any]:
        own = {ENCODER: self._saved_encoder()[1]} if isinstance(self.network, AutoStc) else {}
        return own | super().first_params()

    def fixed_by(self, corpora: Mapping[str, PreparedCorpus]) -> dict[str, Any]:
        fixed = super().fixed_by(corpora)
        is_adapter = isinstance(self.network, TechniqueAdapter)
        if is_adapter and fixed["extractor_id"] != self.network.system.extractor_id:
            raise UnisynthError(f"{self.network.base}: has other extractors than the data's")
        return fixed
