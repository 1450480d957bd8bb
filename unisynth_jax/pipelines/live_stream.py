"""One stream's way from the latest audio to the next step's result."""

import numpy as np
from jaxtyping import Float

from unisynth_jax.audio import gain, level, steps
from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.live_level import Hearing, LiveLevel
from unisynth_jax.audio.resampling import resample_span
from unisynth_jax.audio.spool import Spool
from unisynth_jax.diffusion.windows import Window
from unisynth_jax.features import spectra
from unisynth_jax.features.analysis import Analysis
from unisynth_jax.features.live_content import LiveContent
from unisynth_jax.features.live_shift import LiveShift
from unisynth_jax.features.pitch import Pitch, decide_pitch, measure_pitch
from unisynth_jax.features.transposition import Transpose
from unisynth_jax.models.system import System
from unisynth_jax.pipelines import finishing
from unisynth_jax.pipelines.rendering import air_gains
from unisynth_jax.pipelines.target import Target
from unisynth_jax.vocoders import live
from unisynth_jax.vocoders.live import LiveVocoder

_HOP = mels.HOP_SAMPLES
_WINDOW = steps.WINDOW_FRAMES
_HISTORY_FRAMES = mels.frames_in(1.5)
_REVISED_PITCH_FRAMES = steps.UNPLAYED_FRAMES + 2
# With the past that SwiftF0 listens to.
_PITCH_SAMPLES = (_REVISED_PITCH_FRAMES + 12) * _HOP
_FADE_FRAMES = 2
# For the limiter and the resampler.
_MARGIN_FRAMES = 2

_Samples = Float[np.ndarray, " samples"]
_Mel = Float[np.ndarray, "frames bands"]


def _scaled(audio: _Samples, gains: Float[np.ndarray, " frames"]) -> _Samples:
    return np.concatenate(list(gain.apply(Spool.of(audio), gains, hop=_HOP)))


def _without_rumble(audio: _Samples) -> _Samples:
    return np.concatenate(list(level.without_rumble(Spool.of(audio))))


class Stream:
    """Sample numbers count from the stream's start, at its own rate."""

    def __init__(
        self,
        system: System,
        target: Target,
        content: LiveContent,
        *,
        rate_hz: int,
        transpose: Transpose,
        seed: int,
    ) -> None:
        self._system, self._target, self._rate_hz = system, target, rate_hz
        self._content, self._level, self._vocoder = content, LiveLevel(), LiveVocoder(seed)
        self.shift = LiveShift(target.register, transpose)
        self._stop = 0
        self._recorded = np.zeros(self.sample_at(_WINDOW + _MARGIN_FRAMES), np.float32)
        self._measured = np.zeros((_HISTORY_FRAMES, 3), np.float32)
        self._f0_hz = np.zeros(_WINDOW, np.float32)
        self._loudness_db = np.full((_HISTORY_FRAMES, 2), level.SILENCE_DB, np.float32)
        self._tail = np.zeros(self.sample_at(_FADE_FRAMES), np.float32)

    def sample_at(self, frame: int) -> int:
        """The first sample of a mel frame."""
        return -(-frame * _HOP * self._rate_hz // mels.RATE_HZ)

    @property
    def wanted_samples(self) -> int:
        """How many the next step takes."""
        return self.sample_at(self._stop + steps.STEP_FRAMES) - self.sample_at(self._stop)

    def step(self, samples: _Samples) -> _Samples:
        """The next `STEP_FRAMES` of the result, which end `AHEAD_FRAMES` before `samples` do."""
        self._stop += steps.STEP_FRAMES
        self._recorded = np.concatenate([self._recorded[len(samples) :], samples])
        window = Window(self._stop - _WINDOW, self._stop)
        lows = resample_span(
            self._recorded,
            self._rate_hz,
            mels.RATE_HZ,
            first=self.sample_at(window.stop) - len(self._recorded),
            span=range(window.start * _HOP, window.stop * _HOP),
        )
        audio = _without_rumble(lows)
        recorded_db = level.frame_levels_db(Spool.of(audio))
        pitch = self._pitch(audio)
        hearing = self._level.step(recorded_db, voiced=pitch.f0_hz > 0, tonal=pitch.tonal)
        if not hearing.gate[steps.UNPLAYED].any():
            # As offline, a pause costs little and changes nothing.
            return self._play(np.zeros_like(lows), air=None)
        audio = _scaled(audio, level.amplitude(hearing.gains_db))
        source = np.asarray(spectra.log_mel(audio))
        self._content.step(audio, hearing.active)
        mel = self._voice_mel(source, pitch, recorded_db, hearing, window)
        made = self._vocode(mel, recorded_db, hearing)
        if self._rate_hz <= mels.RATE_HZ:
            return self._play(made, air=None)
        air = air_gains([np.asarray(spectra.log_mel(made))], [source], hearing.gains_db)
        air *= hearing.gate
        # The air is the recording less its lows. This way one resampling serves both.
        return self._play(made - _scaled(lows, air), air=air)

    def _pitch(self, audio: _Samples) -> Pitch:
        audio = audio[-_PITCH_SAMPLES:] * level.amplitude(self._level.gain_db)
        measured = np.asarray(measure_pitch(audio, len(audio)))
        self._measured = steps.advanced(self._measured, measured[-_REVISED_PITCH_FRAMES:])
        pitch = decide_pitch(self._measured)
        return Pitch(pitch.f0_hz[-_WINDOW:], pitch.periodicity[-_WINDOW:])

    def _voice_mel(
        self,
        source: _Mel,
        pitch: Pitch,
        recorded_db: Float[np.ndarray, " frames"],
        hearing: Hearing,
        window: Window,
    ) -> _Mel:
        shifts = self.shift.step(pitch.f0_hz, hearing.active)
        unplayed = Pitch(pitch.f0_hz[steps.UNPLAYED], pitch.periodicity[steps.UNPLAYED])
        self._f0_hz = steps.advanced(self._f0_hz, unplayed.moved(shifts).f0_hz)
        conditions = Analysis(
            Pitch(self._f0_hz, pitch.periodicity),
            recorded_db + hearing.gains_db,
            Spool.of(self._content.rows),
            self._content.offset,
        ).conditions(Window(0, _WINDOW), self._system.posteriors)
        return finishing.finish(
            self._target.mel(conditions, window),
            source,
            conditions,
            source_hz=pitch.f0_hz,
            voice_bands=self._target.filled_bands,
            rate_hz=self._rate_hz,
            keeps_breaths=True,
        )

    def _vocode(
        self, mel: _Mel, recorded_db: Float[np.ndarray, " frames"], hearing: Hearing
    ) -> _Samples:
        """A window of audio at the source's loudness."""
        made = _without_rumble(self._vocoder.step(mel, self._f0_hz, self._stop))
        made = np.pad(made, ((_WINDOW - live.FRAMES) * _HOP, 0))
        made_db = level.frame_levels_db(Spool.of(made)) - hearing.gains_db
        levels_db = np.stack([made_db, recorded_db], axis=1)
        revised = levels_db[-steps.UNPLAYED_FRAMES - _MARGIN_FRAMES :]
        self._loudness_db = steps.advanced(self._loudness_db, revised)
        gains = gain.follow_levels(self._loudness_db[:, 0], wanted_db=self._loudness_db[:, 1])
        return _scaled(made, gains[-_WINDOW:] * level.amplitude(-hearing.gains_db) * hearing.gate)

    def _play(self, made: _Samples, *, air: Float[np.ndarray, " frames"] | None) -> _Samples:
        """The step's part of a window, faded in over what the last step foresaw for it."""
        first, stop = self._stop - _WINDOW, self._stop
        playing = stop - steps.UNPLAYED_FRAMES
        span = range(self.sample_at(playing - _MARGIN_FRAMES), self.sample_at(stop))
        result = resample_span(made, mels.RATE_HZ, self._rate_hz, first=first * _HOP, span=span)
        if air is not None:
            centres = mels.centres_s(np.arange(first, stop)) * self._rate_hz
            curve = np.interp(np.arange(span.start, span.stop), centres, air)
            result += curve * self._recorded[-len(span) :]
        limited = gain.limit_peaks(Spool.of(result[:, None]), rate_hz=self._rate_hz)
        result = np.concatenate(list(limited))[self.sample_at(playing) - span.start :, 0]
        count = self.sample_at(playing + steps.STEP_FRAMES) - self.sample_at(playing)
        fade = len(self._tail)
        result[:fade] += np.linspace(1, 0, fade) * (self._tail - result[:fade])
        self._tail = result[count : count + fade]
        return result[:count]
