"""What TensorBoard shows of a run: losses, speed, and mels, audio or rolls beside the real ones."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import tensorflow as tf
from clu import metric_writers
from etils import epath
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.spool import Spool
from unisynth_jax.training.feed import Feed
from unisynth_jax.training.optimiser import final_weights
from unisynth_jax.training.run import BaseRun
from unisynth_jax.training.sharding import Shard
from unisynth_jax.training.step import Batch, Metrics, Stepper, TrainState
from unisynth_jax.training.vocoder_run import VocoderRun
from unisynth_jax.vocoders.embedded import EmbeddedVocoder

_BLACK, _WHITE = np.log(mels.FLOOR), 1.0


class Previews:
    """Every host takes part in making them, and the first one writes them."""

    def __init__(self, model: Any, batch: Batch, mesh: Mesh) -> None:
        self._model, self._batch, self._whole = model, batch, NamedSharding(mesh, PartitionSpec())
        self._predict = jax.jit(
            lambda params: model.predict(params, batch, jax.random.key(0)),
            out_shardings=self._whole,
        )

    def write(self, writer: metric_writers.MetricWriter, step: int, params: Any) -> None:
        made = np.asarray(self._predict(params))
        if jax.process_index():
            return
        if hasattr(self._model, "wanted"):
            rolls = np.concatenate([made, self._model.wanted(self._batch)], axis=2)
            picture = rolls.transpose(0, 2, 1)[:, ::-1, :, None]
            writer.write_images(step, {"roll/real_over_made": picture})
            return
        real, sounds = self._batch["mel"], {}
        if made.ndim == 2:  # A vocoder makes the sound, and its mel is measured.
            sounds = {"made": made, "real": self._batch["audio"]}
            made = np.asarray(jax.jit(jax.vmap(mels.log_mel))(made))
        # Past the end of a short take there is nothing to show.
        heard = self._batch["frame_weights"][..., None] > 0
        shown = {
            name: np.where(heard, np.clip(mel, _BLACK, 3), _BLACK).astype(np.float32)
            for name, mel in (("made", made), ("real", real))
        }
        stacked = np.concatenate(list(shown.values()), axis=2).transpose(0, 2, 1)[:, ::-1]
        picture = np.minimum((stacked - _BLACK) / (_WHITE - _BLACK), 1)
        writer.write_images(step, {"mel/real_over_made": picture[..., None]})
        sounds = sounds or {name: self._vocoded(mel) for name, mel in shown.items()}
        audios = {f"audio/{name}": np.clip(each, -1, 1)[..., None] for name, each in sounds.items()}
        writer.write_audios(step, audios, sample_rate=mels.RATE_HZ)

    def _vocoded(self, batch: np.ndarray) -> np.ndarray:
        clips = [
            np.concatenate(list(EmbeddedVocoder().synthesise(Spool.of(mel), f0_hz, seed=0)))
            for mel, f0_hz in zip(batch, self._batch["f0_hz"], strict=True)
        ]
        return np.array(clips, np.float32)


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise OSError(error.message.rpartition("; ")[2]) from error


class Board:
    """The native loop's observer. It uses the folders that T5X uses."""

    def __init__(
        self, folder: epath.Path, run: BaseRun, feed: Feed, mesh: Mesh, shard: Shard
    ) -> None:
        self._run = run
        self._train, self._held_out = (
            metric_writers.MultiWriter([])
            if jax.process_index()
            else metric_writers.SummaryWriter(str(folder / name))
            for name in ("train", f"training_eval/{run.mixture}")
        )
        self._previews = Previews(run.model, feed.previews(), mesh)
        self._validation = []
        if feed.has_validation:
            self._validation = list(feed.validation(shard).as_numpy_iterator())
        self._losses = jax.jit(self._measure)

    def _measure(self, params: Any, batch: Batch) -> Metrics:
        loss, (_, parts) = self._run.model.loss(params, {}, batch, jax.random.key(0))
        return {"loss": loss, **parts}

    def begin(self, stepper: Stepper, state: TrainState) -> None:
        # A vocoder may begin trained, and only step 0 then shows whether tuning it helps.
        if isinstance(self._run, VocoderRun):
            self.evaluate(0, stepper, state)

    @_as_os_errors()
    def report(self, step: int, means: dict[str, float], seconds_per_step: float) -> None:
        speeds = {
            "timing/steps_per_second": 1 / seconds_per_step,
            "timing/seqs_per_second": self._run.crop.batch_size / seconds_per_step,
            "learning_rate": float(self._run.training.rate(step - 1)),
        }
        self._train.write_scalars(step, means | speeds)

    @_as_os_errors()
    def evaluate(self, step: int, stepper: Stepper, state: TrainState) -> None:
        with stepper.on_mesh():
            losses = [self._losses(state.params, stepper.place(each)) for each in self._validation]
        if losses:
            means = jax.tree.map(lambda *each: np.mean(each), *jax.device_get(losses))
            self._held_out.write_scalars(step, means)
        self._previews.write(self._train, step, final_weights(state.params, state.optimiser))
        self._train.flush()
        self._held_out.flush()
