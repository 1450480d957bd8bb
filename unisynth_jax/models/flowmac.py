"""FlowMAC, the voice conversion paper's baseline: flow matching, given PAD-VC's mel (section 3.5).

Both stages train in one run. No gradient passes between them, so the first is a plain PAD-VC.
"""

import dataclasses
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import Conditions
from unisynth_jax.diffusion.processes import FlowMatching, Process
from unisynth_jax.models.acoustic import Encoded, Kept, Sampling
from unisynth_jax.models.pad_vc import UNGUIDED, PadNetwork, PadVc
from unisynth_jax.networks.matcha import UNet, UNetConfig

_MATCHA_SAMPLING = dataclasses.replace(UNGUIDED, steps=10, temperature=0.667)


class _FlowMacNetwork(PadNetwork):
    decoder: nn.Module


@dataclasses.dataclass(frozen=True, kw_only=True)
class FlowMac(PadVc):
    """`performer_in_decoder` is the variant that the paper's section 4.2.2 proposes."""

    FAMILY = "flowmac"

    decoder: UNetConfig = dataclasses.field(default_factory=UNetConfig)
    performer_in_decoder: bool = False
    sigma_min: float = 1e-4
    sampling: Sampling = _MATCHA_SAMPLING

    @property
    def _module(self) -> nn.Module:
        decoder = UNet(self.decoder, mels.BANDS, self.dtype, self.rematerialise, parent=None)
        return _FlowMacNetwork(self._encoder, decoder)

    @property
    def _process(self) -> Process:
        return FlowMatching(self.sigma_min)

    def _encode(self, module: Any, conditions: Conditions, kept: Kept) -> Encoded:
        coarse = super()._encode(module, conditions, kept)
        frames = jax.lax.stop_gradient(coarse.frames)
        return coarse._replace(frames=frames, prior=self._flat_prior(frames))

    def _decode(self, module: Any, noisy: Array, time: Array, encoded: Encoded) -> Array:
        performer = encoded.performer if self.performer_in_decoder else None
        return module.decoder(jnp.concatenate([noisy, encoded.frames], axis=-1), time, performer)
