"""A singer in one voice: a performance in, its sound out."""

import dataclasses
from typing import Literal

import numpy as np
from jaxtyping import Float
from scipy import ndimage, special

from unisynth_jax.audio import gain, harmonics, level
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.conditions import QUIETEST_DB, Conditions
from unisynth_jax.diffusion import windows
from unisynth_jax.features.framing import interpolate_rows, spooled_rows_at
from unisynth_jax.models.saved_singer import SavedSinger, Style
from unisynth_jax.models.singer import TRACKS, Heard
from unisynth_jax.models.system import System
from unisynth_jax.pipelines.rendering import Advance
from unisynth_jax.pipelines.sampler import Mel, Sampler
from unisynth_jax.pipelines.settings import Settings
from unisynth_jax.pipelines.target import Target
from unisynth_jax.pipelines.vocoders import load_vocoder
from unisynth_jax.scores import phones, timing, tokens
from unisynth_jax.scores.contour import hertz
from unisynth_jax.scores.performance import Performance
from unisynth_jax.store.voice_file import Voice

Route = Literal["conditions", "mel"]

_SONORANTS = [phones.PHONES.index(name) for name in phones.SONORANTS]
_MAY_BE_VOICED = [phones.PHONES.index(name) for name in ("B", "D", "DH", "G", "JH", "V", "Z", "ZH")]
_VOWEL_EDGE_FRAMES = 4
_VOWEL_EVENNESS = 0.85
_SUNG_PERIODICITY = 0.95
_REST_FADE_FRAMES = 6
_TIMBRE_SHARE_OF_DYNAMICS = 0.5
_TOP_FALL_PER_BAND = 3 / mels.DB_PER_NEPER
_BLOCK_FRAMES = 4096
_MEL_SHARE_OF_WORK = 0.7


@dataclasses.dataclass(frozen=True)
class _Tracks:
    """`places` are those of each frame in `decoded`. `gate` falls to 0 in rests."""

    decoded: Spool
    places: Float[np.ndarray, " frames"]
    f0_hz: Float[np.ndarray, " frames"]
    periodicity: Float[np.ndarray, " frames"]
    level_db: Float[np.ndarray, " frames"]
    gate: Float[np.ndarray, " frames"]


class Vocalist:
    """On the `conditions` route the voice model sings; on the `mel` route the singer alone."""

    def __init__(
        self, singer: SavedSinger, system: System, voice: Voice, settings: Settings, route: Route
    ) -> None:
        self._singer, self._route = singer, route
        self._vocoder = load_vocoder(settings.vocoder or system.config.vocoder)
        model = settings.applied_to(system.config.model)
        self._sampler = Sampler(model, system.weights, settings.seed)
        self._target = Target(system, self._sampler, voice)

    def _tracks(self, performance: Performance, style: Style) -> _Tracks:
        """The network learned mostly from speech, so vowels are voiced and held level by rule."""
        (told, lengths), model = performance.tokens(), self._singer.model
        short, places = timing.held(told.phone, lengths, longest=model.longest_frames)
        decoded = self._singer.decode(self._singer.encode(told, style)[0], short, style)
        # The wide channels stay in the spool until their window is due.
        narrow = np.s_[:, model.network.width : model.network.width + TRACKS]
        heads = [block[narrow].copy() for block in decoded.blocks(_BLOCK_FRAMES)]
        made = Heard.of(interpolate_rows(np.concatenate(heads), places))

        own, share = tokens.owners(lengths), tokens.shares_done(lengths)
        phone, sounds = told.phone[own], told.phone[own] != tokens.SILENCE
        is_vowel = tokens.on_beat(told.phone, told.marks)[own] & sounds
        inside = np.minimum(share, 1 - share) * lengths[own] / _VOWEL_EDGE_FRAMES
        body = is_vowel * np.minimum(inside, 1)
        sings = is_vowel | np.isin(phone, _SONORANTS)
        voiced = (sings | (np.isin(phone, _MAY_BE_VOICED) & (made.voicing_logit > 0))) & ~np.isnan(
            performance.pitch
        )
        f0_hz = hertz(performance.pitch + (1 - body) * made.ripple)
        f0_hz = np.clip(f0_hz, harmonics.LOWEST_HZ, harmonics.HIGHEST_HZ)
        periodicity = made.periodicity + body * voiced * (_SUNG_PERIODICITY - made.periodicity)
        level_db = made.level_db * (1 - _VOWEL_EVENNESS * body)
        silent_for = ndimage.distance_transform_edt(~sounds)
        gate = np.cos(np.pi / 2 * np.minimum(silent_for / _REST_FADE_FRAMES, 1)).round(6) ** 2
        level_db = QUIETEST_DB + (gate > 0) * (level_db - QUIETEST_DB)
        level_db += _TIMBRE_SHARE_OF_DYNAMICS * performance.dynamics_db
        curves = np.array([np.where(voiced, f0_hz, 0), periodicity, level_db, gate], np.float32)
        return _Tracks(decoded, places, *curves)

    def _mel(self, tracks: _Tracks, window: windows.Window, seed: int) -> Mel:
        if not window.cut(tracks.gate).any():
            return np.full((window.size, mels.BANDS), np.log(mels.FLOOR), np.float32)
        rows = spooled_rows_at(tracks.decoded, window.cut(tracks.places))
        decoded, head = np.split(rows, [self._singer.model.network.width], axis=1)
        made = Heard.of(head)
        f0_hz, periodicity, level_db = map(
            window.cut, (tracks.f0_hz, tracks.periodicity, tracks.level_db)
        )
        ppg = special.softmax(made.phone_logits, axis=1)
        told = Conditions(f0_hz, periodicity, level_db, made.content, ppg)
        if self._route == "mel":
            told = told._replace(performer=self._target.performer)
            mel = self._singer.mel(decoded, told, window, seed=seed)
        else:
            mel = np.array(self._target.mel(told, window))
        # Above the reference's bandwidth nothing is known of the voice, and a guess would hiss.
        bands = self._target.filled_bands
        fall = _TOP_FALL_PER_BAND * np.arange(1, mels.BANDS - bands + 1)
        mel[:, bands:] = mel[:, bands - 1, None] - fall
        return mel

    def sing(self, performance: Performance, style: Style, *, seed: int, advance: Advance) -> Spool:
        """Mono at the mel's rate, with mezzo forte at the standard level."""
        tracks, frames = self._tracks(performance, style), len(performance.pitch)
        mel = Spool((mels.BANDS,))
        for block in self._sampler.stream(lambda window: self._mel(tracks, window, seed), frames):
            mel.append(block)
            advance(_MEL_SHARE_OF_WORK * len(block) / frames)
        made = Spool.from_blocks(self._vocoder.synthesise(mel, tracks.f0_hz, seed=seed))
        made = Spool.from_blocks(level.without_rumble(made))
        wanted_db = level.STANDARD_DB + tracks.level_db
        wanted_db += (1 - _TIMBRE_SHARE_OF_DYNAMICS) * performance.dynamics_db
        gains = gain.follow_levels(level.frame_levels_db(made), wanted_db=wanted_db) * tracks.gate
        advance(1 - _MEL_SHARE_OF_WORK)
        return Spool.from_blocks(gain.apply(made, gains, hop=mels.HOP_SAMPLES))
