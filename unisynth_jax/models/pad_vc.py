"""PAD-VC, the voice conversion paper's baseline that is trained by L1 alone (its section 3.5)."""

import dataclasses
from typing import Any

import flax.linen as nn
import jax.numpy as jnp

from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import Conditions
from unisynth_jax.diffusion.processes import Process
from unisynth_jax.models.acoustic import AcousticModel, Encoded, Kept, Sampling
from unisynth_jax.networks.forward_tacotron import ForwardTacotron, TacotronConfig

UNGUIDED = Sampling(content_guidance=1.0, performer_guidance=1.0)


class PadNetwork(nn.Module):
    encoder: nn.Module


@dataclasses.dataclass(frozen=True, kw_only=True)
class PadVc(AcousticModel):
    """As published, it drops no condition, and so takes no guidance."""

    FAMILY = "pad_vc"

    network: TacotronConfig = dataclasses.field(default_factory=TacotronConfig)
    centre: float = -5.0
    spread: float = 2.0
    dropout: float = 0.0
    performer_dropout: float = 0.0
    joint_dropout: float = 0.0
    sampling: Sampling = UNGUIDED

    @property
    def _encoder(self) -> ForwardTacotron:
        kind = nn.remat(ForwardTacotron) if self.rematerialise else ForwardTacotron
        return kind(self.network, mels.BANDS, self.dtype, parent=None)

    @property
    def _module(self) -> nn.Module:
        return PadNetwork(self._encoder)

    @property
    def _process(self) -> Process | None:
        return None

    def _encode(self, module: Any, conditions: Conditions, kept: Kept) -> Encoded:
        channels, performer = self._told(conditions, kept)
        first, last = module.encoder(jnp.concatenate(list(channels.values()), -1), performer)
        estimates = {
            "lstm": self.centre + self.spread * first,
            "postnet": self.centre + self.spread * last,
        }
        return Encoded(last, performer, estimates["postnet"], estimates)
