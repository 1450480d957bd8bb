"""Models and batches small enough to train in a test."""

import dataclasses

import numpy as np

from unisynth_jax.features import reference
from unisynth_jax.models.flowmac import FlowMac
from unisynth_jax.models.pad_vc import PadVc
from unisynth_jax.models.t5_voice import Sampling, T5Voice
from unisynth_jax.networks.forward_tacotron import TacotronConfig
from unisynth_jax.networks.matcha import UNetConfig
from unisynth_jax.networks.t5 import T5Config

_NETWORK = T5Config(16, 2, 8, 32, encoder_layers=1, decoder_layers=1, style_width=8)
TINY_PAPER = T5Voice(_NETWORK, segment_frames=20, overlap_frames=8, sampling=Sampling(steps=2))
TINY_STARTER = dataclasses.replace(
    TINY_PAPER,
    network=dataclasses.replace(
        _NETWORK, convolution_taps=3, distance_bias=True, cross_attention=False
    ),
    channels=("content", "ppg", "pitch_curve", "level", "periodicity", "hint"),
    process="flow",
    coarse_prior=True,
)
_TACOTRON = TacotronConfig(16, 1, lstm_width=8, postnet_width=8, postnet_bank=2, highways=1)
TINY_PAD = PadVc(network=_TACOTRON, segment_frames=20, overlap_frames=8)
TINY_MAC = FlowMac(
    network=_TACOTRON,
    decoder=UNetConfig((16,), middle_blocks=0, heads=2, head_depth=4, input_skip=True),
    segment_frames=20,
    overlap_frames=8,
)


def random_batch(rng, batch=8, frames=32):
    def uniform(low, high, *shape):
        return rng.uniform(low, high, (batch, *shape)).astype(np.float32)

    conditions = dict(  # noqa: C408
        f0_hz=uniform(80, 400, frames),
        periodicity=uniform(0, 1, frames),
        level_db=uniform(-30, 0, frames),
        content=uniform(-1, 1, frames, 128),
        ppg=uniform(0, 0.05, frames, 40),
        hint=uniform(-1, 1, frames, reference.HINT_CHANNELS),
        performer=uniform(-1, 1, reference.PERFORMER_CHANNELS),
    )
    return conditions | {
        "mel": uniform(-1, 1, frames, 80) + np.linspace(-1, -9, 80, dtype=np.float32),
        "band_weights": uniform(1, 1, 80),
        "frame_weights": uniform(1, 1, frames),
    }
