"""What a reference recording says of a voice: a performer embedding, and a hint for each frame.

The hint is the mean envelope of the reference's frames that are most like the frame to be made,
with those frames' own content, pitch and level, so that the model can correct for the difference.
"""

import dataclasses

import numpy as np
from jaxtyping import Bool, Float

from unisynth_jax.audio import mel as mels
from unisynth_jax.conditions import Conditions

ENVELOPE_CENTRE = -4.0
ENVELOPE_SPREAD = 2.0
_NEIGHBOURS = (6, 32)
_KEY_CHANNELS = 96
_ECHOED_CHANNELS = 24
_BREATHINESS_EDGES = (0, 12, 24, 36, 48)
_TRAITS = 3 + len(_BREATHINESS_EDGES) - 1
_VALUE_CHANNELS = mels.BANDS + _TRAITS + _ECHOED_CHANNELS
HINT_CHANNELS = len(_NEIGHBOURS) * _VALUE_CHANNELS
PERFORMER_CHANNELS = 2 * mels.BANDS + _TRAITS
# Neighbouring frames overlap by three quarters.
BANK_STRIDE = 2


@dataclasses.dataclass(frozen=True)
class Bank:
    """A reference's frames. Envelopes in `values` are relative to their frame's level."""

    keys: Float[np.ndarray, "frames key"]
    values: Float[np.ndarray, "frames value"]
    active: Bool[np.ndarray, " frames"]

    def select(self, rows: np.ndarray) -> "Bank":
        return Bank(self.keys[rows], self.values[rows], self.active[rows])


def _plain_traits(conditions: Conditions) -> Float[np.ndarray, "frames 3"]:
    """Voicing, octaves above 200 Hz, and level in units of 20 dB."""
    f0_hz = np.asarray(conditions.f0_hz)
    octaves = np.log2(np.where(f0_hz > 0, f0_hz, 200) / 200)
    return np.stack([f0_hz > 0, octaves, np.maximum(conditions.level_db, -60) / 20], 1)


KEY = dict(ppg=0.7, traits=(0.35, 0.5, 0.5), decay=32.0)


def _keys(conditions: Conditions) -> Float[np.ndarray, "frames key"]:
    content = np.asarray(conditions.content)[:, :_KEY_CHANNELS]
    content = content / np.sqrt(1 + np.arange(content.shape[1]) / KEY["decay"])
    content /= np.linalg.norm(content, axis=1, keepdims=True) + 1e-6
    traits = _plain_traits(conditions) * KEY["traits"]
    return np.hstack([content, KEY["ppg"] * np.sqrt(conditions.ppg), traits], dtype=np.float32)


def build_bank(
    conditions: Conditions,
    *,
    mel: Float[np.ndarray, "frames bands"],
    envelope: Float[np.ndarray, "frames bands"],
    filled_bands: int,
    active: Bool[np.ndarray, " frames"],
) -> Bank:
    conditions = conditions.map_frames(lambda rows: rows[::BANK_STRIDE])
    mel, envelope = (each[::BANK_STRIDE].astype(np.float32) for each in (mel, envelope))
    # The deeper the valleys between harmonics, the less breathy the voice.
    valleys = np.split(np.minimum(envelope - mel, 4), _BREATHINESS_EDGES[1:], axis=1)[:-1]
    # An empty top band is the recording's doing, not the voice's.
    envelope[:, filled_bands:] = envelope[:, filled_bands - 1 : filled_bands]
    traits = _plain_traits(conditions)
    shape = (envelope - traits[:, 2:] * 20 / mels.DB_PER_NEPER - ENVELOPE_CENTRE) / ENVELOPE_SPREAD
    depths = np.stack([valley.mean(1) for valley in valleys], 1)
    values = np.hstack([shape, traits, depths, conditions.content[:, :_ECHOED_CHANNELS]], dtype=np.float32)
    keys = _keys(conditions)
    # With this column, a dot product ranks frames by Euclidean distance.
    keys = np.hstack([keys, -0.5 * (keys**2).sum(1, keepdims=True)])
    return Bank(keys, values, active[::BANK_STRIDE])


def find_hint(conditions: Conditions, bank: Bank) -> Float[np.ndarray, "frames hint"]:
    """A wide and a narrow neighbourhood. Weights fall to 0 at its edge, so the hint never jumps."""
    closeness = _keys(conditions) @ bank.keys[:, :-1].T + bank.keys[:, -1]
    ranked = np.sort(closeness, axis=1)
    means = []
    for count in sorted(_NEIGHBOURS, reverse=True):
        edge = ranked[:, -min(count + 1, ranked.shape[1]), None] - np.float32(1e-5)
        weights = np.maximum(closeness - edge, 0)
        means.append(weights @ bank.values / weights.sum(1, keepdims=True))
    return np.hstack(means)


def performer_embedding(bank: Bank) -> Float[np.ndarray, " performer"]:
    """The mean and spread of the envelope, and the mean traits, over active voiced frames."""
    voiced = bank.active & (bank.values[:, mels.BANDS] > 0)
    rows = bank.values[voiced if voiced.any() else slice(None), : mels.BANDS + _TRAITS]
    return np.concatenate([rows.mean(0), 3 * rows[:, : mels.BANDS].std(0) - 1.5])


def equalised(conditions: Conditions, curve: Float[np.ndarray, " bands"]) -> Conditions:
    """The conditions had `curve` been added to the reference's mel."""
    assert conditions.hint is not None and conditions.performer is not None
    shift = curve / ENVELOPE_SPREAD
    in_hint = np.tile(np.pad(shift, (0, _VALUE_CHANNELS - mels.BANDS)), len(_NEIGHBOURS))
    in_performer = np.pad(shift, (0, PERFORMER_CHANNELS - mels.BANDS))
    return conditions._replace(
        hint=conditions.hint + in_hint, performer=conditions.performer + in_performer
    )
