"""Restyles a voice in its own waveform: pitch by reading faster and slower, tone by a filter."""

import dataclasses
from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio import retouching
from unisynth_jax.audio.retouching import Samples, Timeline
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion import windows
from unisynth_jax.features import spectra, voice_quality
from unisynth_jax.pipelines.styles import Style
from unisynth_jax.pipelines.technique_listener import Sung

_Curve = Float[np.ndarray, " frames"]
_Mel = Float[np.ndarray, "frames bands"]
# The gains that give a window of a voice its new tone, at a strength of 1.
Tone = Callable[[windows.Window], _Mel]

SIGNAL_TECHNIQUES = ("belt", "breathy", "straight", "vibrato", "vocal_fry")

# The presence to reach, and the least and the most press that it may take, all in decibels.
_PRESS_DB = {
    "belt": (-4.0, 8.0, 18.0),
    "breathy": (-34.0, -20.0, -6.0),
    "vocal_fry": (-12.0, 0.0, 6.0),
}
# How much of the source's own noise and roughness goes.
_CLEARING = {"belt": 0.8, "straight": 0.7}
_WINDOW_FRAMES = 512
_NOISE_BLOCK = 1 << 17
# The mel of white noise with a variance of 1.
_WHITE = np.log(np.sqrt(np.pi / 4 * np.sum(mels.WINDOW**2)) * mels.FILTERBANK.sum(0))


def signal_tone(sung: Sung, style: Style) -> Tone | None:
    """The further the voice is from a technique's brightness, the further it is moved."""
    if not any(style.shares.get(name) for name in _PRESS_DB):
        return None
    presence_db = np.concatenate(
        [voice_quality.presence_db(block) for block in sung.part.mel.blocks(_WINDOW_FRAMES)]
    )
    presence_db = voice_quality.phrase_mean(presence_db, sung.voiced)
    press_db = np.sum(
        [
            style.shares.get(name, 0) * np.clip(wanted_db - presence_db, least_db, most_db)
            for name, (wanted_db, least_db, most_db) in _PRESS_DB.items()
        ],
        axis=0,
    )
    return lambda window: voice_quality.pressed(window.cut(press_db), window.cut(sung.pitch.f0_hz))


@dataclasses.dataclass(frozen=True)
class Retoucher:
    """`chosen` is 1 in the frames to restyle, and fades to 0 around them."""

    sung: Sung
    style: Style
    tone: Tone | None
    chosen: _Curve
    strength: float
    seed: int

    def retouch(self, audio: Spool, scales: Float[np.ndarray, " channels"]) -> Spool:
        """For the channels that hold the voice, each at its scale."""
        timeline = Timeline(self.sung.part.phrases.places, self.sung.part.recording.rate_hz)
        removed, moved = self._pitch_changes()
        cycles = voice_quality.Cycles(self.sung.pitch.f0_hz, timeline, self.seed)
        voiced = self.chosen * ndimage.uniform_filter1d(1.0 * self.sung.voiced, 3)
        amount, shares = self.strength * voiced, self.style.shares
        gains, breath = self._spectra(removed, moved, amount)

        def remade(make: Callable[[np.ndarray], Samples]) -> Spool:
            blocks = (make(numbers) for numbers, _ in retouching.numbered_blocks(audio))
            return Spool.from_blocks(blocks, audio.row_shape)

        if clearing := sum(shares.get(name, 0) * each for name, each in _CLEARING.items()):
            cleared = voiced * min(clearing * self.strength, 1)
            audio = remade(lambda at: cycles.cleared(audio, at, cleared))
        if shares.get("vocal_fry"):
            creak = shares["vocal_fry"] * amount
            audio = remade(lambda at: cycles.creaky(audio, at, creak))
        if moved.any():
            bend = retouching.Bend(moved, self.chosen, timeline)
            audio = remade(lambda at: retouching.read_at(audio, bend.places(at)))
        if moved.any() or self.tone:
            audio = Spool.from_blocks(retouching.equalise(audio, timeline, gains), audio.row_shape)
        if shares.get("breathy"):
            noise = Spool.from_blocks(self._noise(len(audio), cycles, timeline.rate_hz), (1,))
            shaped = (block * scales for block in retouching.equalise(noise, timeline, breath))
            audio = Spool.from_blocks(audio.added_to(shaped), audio.row_shape)
        return audio

    def _pitch_changes(self) -> tuple[_Curve, _Curve]:
        """The cents of the old vibrato that go, and all that the pitch moves by."""
        line, style = self.sung.line, self.style
        removed = min(self.strength, 1) * self.chosen * line.beyond(style.kept_cents)
        if style.vibrato is None:
            return removed, -removed
        return removed, self.strength * self.chosen * line.drawn(style.vibrato) - removed

    def _spectra(self, removed: _Curve, moved: _Curve, amount: _Curve) -> tuple[Spool, Spool]:
        """The gains for the voice, and those that turn white noise into its breath."""
        part, f0_hz = self.sung.part, self.sung.pitch.f0_hz
        breath_share = self.style.shares.get("breathy", 0) * amount

        def compute(window: windows.Window) -> np.ndarray:
            mel = window.cut(part.mel)
            envelope, gains = spectra.envelope_of(mel, window.cut(f0_hz)), np.zeros_like(mel)
            if self.tone:
                gains = window.cut(amount)[:, None] * self.tone(window)
                gains = voice_quality.at_same_level(gains, mel)
            breath = voice_quality.breath(envelope + gains / 2) - _WHITE
            breath += np.log(window.cut(breath_share) + 1e-6)[:, None]
            breath -= window.cut(part.phrases.gains_db)[:, None] / mels.DB_PER_NEPER
            if window.cut(moved).any():
                gains += voice_quality.steadied(envelope, window.cut(removed), window.cut(moved))
            return np.stack([gains, breath], 1)

        gains, breath = Spool((mels.BANDS,)), Spool((mels.BANDS,))
        overlap, sizes = 2 * voice_quality.REACH_FRAMES, [_WINDOW_FRAMES]
        for rows in windows.stream(compute, len(f0_hz), sizes=sizes, overlap=overlap, fade=16):
            gains.append(rows[:, 0])
            breath.append(rows[:, 1])
        return gains, breath

    def _noise(
        self, length: int, cycles: voice_quality.Cycles, rate_hz: int
    ) -> Iterator[np.ndarray]:
        """As dense at any rate as noise with a variance of 1 is at the mel's."""
        rng, scale = np.random.default_rng(self.seed), np.sqrt(rate_hz / mels.RATE_HZ)
        for start in range(0, length, _NOISE_BLOCK):
            numbers = np.arange(start, min(start + _NOISE_BLOCK, length))
            yield (scale * rng.standard_normal(len(numbers)) * cycles.puffs(numbers))[:, None]
