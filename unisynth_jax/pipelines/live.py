"""Live conversion: blocks of audio in, and as many samples out, a fixed delay later."""

import copy
import gc

import numpy as np
from jaxtyping import Float, Float32

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio import steps
from unisynth_jax.audio.reading import check_rate
from unisynth_jax.audio.resampling import resample
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.content import ContentExtractor
from unisynth_jax.features.live_content import LiveContent
from unisynth_jax.features.transposition import parse_transpose
from unisynth_jax.pipelines.band import plays_notes
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.live_stream import Stream
from unisynth_jax.pipelines.sampler import Sampler
from unisynth_jax.pipelines.settings import Settings
from unisynth_jax.pipelines.systems import load_system
from unisynth_jax.pipelines.target import Target
from unisynth_jax.pipelines.voice import References, build_voice

# 24 dB over full scale. Anything louder is on another scale, such as that of 16-bit integers.
_HIGHEST_PEAK = 16.0
_WARM_UP_S = 1.0


def _checked(block: Float[np.ndarray, "samples *channel"]) -> Float32[np.ndarray, " samples"]:
    if block.dtype.kind != "f":
        raise UnisynthError(f"block: samples must be floats from -1 to 1, not {block.dtype}")
    if block.ndim == 0 or block.shape[1:] not in ((), (1,)):
        raise UnisynthError(
            f"block: expected one channel, as [samples] or [samples, 1], not {list(block.shape)}"
        )
    if not np.isfinite(block).all():
        raise UnisynthError("block: has NaN or infinite samples")
    if (peak := np.abs(block).max(initial=0)) > _HIGHEST_PEAK:
        raise UnisynthError(f"block: peaks at {peak:.3g}, but full scale is 1")
    return block.astype(np.float32).reshape(-1)


class LiveConverter:
    """Converts one mono stream as it arrives. Call it from one thread at a time.

    Args:
        voice: A file, a folder, a saved voice, a `Voice` or `(samples, rate_hz)`; or a list.
        rate_hz: The sample rate of the blocks, in and out.
        transpose: "auto", "range", "octave" or a number of semitones.
        model: A saved model's folder; the starter by default.
        seed: The same seed gives the same result.

    Raises:
        UnisynthError: For bad input.
    """

    def __init__(
        self,
        voice: References,
        *,
        rate_hz: int,
        transpose: str | float = "auto",
        model: PathLike | None = None,
        seed: int = 0,
    ) -> None:
        check_rate("rate_hz", rate_hz)
        self._rate_hz = int(rate_hz)
        self._settings = Settings(parse_transpose(transpose), "mix", None, None, None, seed)
        self._system = system = load_system(model)
        if system.config.paper or plays_notes(system):
            raise UnisynthError(
                f"{model}: live conversion needs a vocal model with the starter's extractors"
            )
        built = build_voice(voice, system)
        sampler = Sampler(self._settings.applied_to(system.config.model), system.weights, seed)
        self._target = Target(system, sampler, built)
        assert isinstance(system.content_extractor, ContentExtractor)
        reference = built.audio.astype(np.float32)
        self._content = LiveContent(system.content_extractor, reference, built.active)
        first_voiced = np.argmax(built.active & (built.f0_hz > 0))
        self._warm_up(reference[first_voiced * mels.HOP_SAMPLES :])

    def _warm_up(self, reference: Float32[np.ndarray, " samples"]) -> None:
        """Compiles every stage, and leaves no full garbage collection due."""
        self.reset()
        self.process(
            resample(reference[: int(_WARM_UP_S * mels.RATE_HZ)], mels.RATE_HZ, self._rate_hz)
        )
        self.reset()
        gc.collect()

    @property
    def delay_s(self) -> float:
        """How much later a sound leaves than it came: a step's buffering and the look-ahead.

        It is a whole number of samples. The time that `process` takes comes on top.
        """
        return self._delay_samples / self._rate_hz

    @property
    def _delay_samples(self) -> int:
        return self._stream.sample_at(steps.UNPLAYED_FRAMES)

    @property
    def semitones(self) -> float:
        """The shift of the latest output."""
        return self._stream.shift.semitones

    @property
    def settled(self) -> bool:
        """Whether the shift is final."""
        return self._stream.shift.settled

    def reset(self) -> None:
        """Drops what is not yet played, and forgets the source's level, voice and range."""
        self._stream = Stream(
            self._system,
            self._target,
            copy.copy(self._content),
            rate_hz=self._rate_hz,
            transpose=self._settings.transpose,
            seed=self._settings.seed,
        )
        self._waiting = np.zeros(0, np.float32)
        # The first step's result begins `AHEAD_FRAMES` before the stream does.
        early = -self._stream.sample_at(-steps.AHEAD_FRAMES)
        self._ready = np.zeros(self._delay_samples - early, np.float32)

    def process(
        self, block: Float[np.ndarray, "samples *channel"]
    ) -> Float32[np.ndarray, "samples *channel"]:
        """Returns a block of the same shape. A refused block leaves the stream as it was."""
        block = np.asarray(block)
        waiting, made = np.concatenate([self._waiting, _checked(block)]), [self._ready]
        while len(waiting) >= (wanted := self._stream.wanted_samples):
            made.append(self._stream.step(waiting[:wanted]))
            waiting = waiting[wanted:]
        ready = np.concatenate(made)
        self._waiting, self._ready = waiting.copy(), ready[len(block) :].copy()
        return ready[: len(block)].reshape(block.shape)

    def flush(self) -> Float32[np.ndarray, " samples"]:
        """The last `delay_s` of the result. The stream may go on, as it would after a pause."""
        return self.process(np.zeros(self._delay_samples, np.float32))
