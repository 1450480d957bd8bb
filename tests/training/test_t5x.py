"""Real T5X, where it can be imported. docs/t5x.md says what that takes."""

import importlib.util
import json
import shutil
import signal
from pathlib import Path

import jax
import numpy as np
import pytest
from commands import KILLED_IN_SAVE, finish, start
from etils import epath
from tiny_corpora import TINY_BASELINES, bindings, flags, write_own_run

import unisynth_jax
from unisynth_jax.training.checkpoints import weights_at

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("t5x"), reason="T5X is not installed")

VERSION_1 = Path(__file__).parents[1] / "store/version_1"

NAN_AT_STEP_17 = """
import numpy as np
from unisynth_jax.training.feed import Feed
batches = Feed.batches
def spoiled(self, shard, step):
    for number, batch in enumerate(batches(self, shard, step), step + 1):
        yield batch | {"mel": batch["mel"] * np.float32(np.nan if number == 17 else 1)}
Feed.batches = spoiled
"""


def t5x(script, gin_file, data_dir, *arguments, status=0, **options):
    files = f"--gin_file=unisynth_jax/configs/t5x/{gin_file}.gin", f"--tfds_data_dir={data_dir}"
    return finish(start(f"t5x.{script}", *files, *arguments, **options), status)


def train(data_dir, folder, changes=(), **options):
    arguments = f"--gin.MODEL_DIR='{folder}'", *flags(**dict(changes))
    return t5x("train", "smoke", data_dir, *arguments, **options)


def assert_alike(one, other, tolerance):
    weights = (weights_at(epath.Path(folder))[1] for folder in (one, other))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=tolerance, rtol=0), *weights)


@pytest.fixture(scope="module")
def t5x_run(data_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("t5x")
    train(data_dir, folder)
    return folder


def test_both_trainers_agree_on_the_loss_of_a_batch(data_dir, whole_run):
    from unisynth_jax.training import t5x_adapter
    from unisynth_jax.training.feed import Feed
    from unisynth_jax.training.gin_files import build_from_gin
    from unisynth_jax.training.sharding import Shard
    from unisynth_jax.training.step import Stepper

    run = build_from_gin("unisynth_jax/configs/runs/smoke.gin", "RUN", overrides=bindings())
    batch, params = (
        next(Feed(run, data_dir).batches(Shard(), 0)),
        weights_at(epath.Path(whole_run))[1],
    )
    stepper = Stepper(run.model, run.training, batch)
    _, metrics = stepper(stepper.initial_state(params), batch)
    rng = jax.random.fold_in(jax.random.split(jax.random.PRNGKey(0))[1], 0)
    loss, _ = jax.jit(t5x_adapter.VoiceModel(run).loss_fn)(params, batch, rng)
    assert float(loss) == pytest.approx(float(metrics["loss"]), rel=1e-6)


def test_both_trainers_end_with_the_same_weights(t5x_run, whole_run, tmp_path):
    assert_alike(t5x_run, whole_run, 1e-4)
    assert unisynth_jax.export(t5x_run, tmp_path) == 30


def test_they_agree_when_sharded_accumulated_and_rematerialised(data_dir, tmp_path):
    changes = {"MICROBATCHES": 2, "TRAIN_STEPS": 10}
    sharded = changes | {"SHARD_PARAMETERS": True, "TENSOR_PARALLELISM": 2, "REMATERIALISE": True}
    train(data_dir, tmp_path / "t5x", sharded, JAX_NUM_CPU_DEVICES="4")
    smoke, own = "unisynth_jax/configs/runs/smoke.gin", tmp_path / "own"
    unisynth_jax.train(smoke, model_dir=own, data_dir=data_dir, gin_bindings=bindings(**changes))
    assert_alike(tmp_path / "t5x", own, 1e-4)


def test_a_run_outlives_a_bad_batch_a_kill_and_a_truncated_checkpoint(data_dir, t5x_run, tmp_path):
    output = train(data_dir, tmp_path, before=NAN_AT_STEP_17, status=1)
    assert f"at step 17; the last good checkpoint is {tmp_path}/checkpoint_10" in output
    train(data_dir, tmp_path, before=KILLED_IN_SAVE.format(step=30), status=-signal.SIGKILL)
    files = (path for path in tmp_path.glob("checkpoint_20/**/d/*") if path.is_file())
    for path in files:
        path.write_bytes(path.read_bytes()[:100])
    assert "going back to step 10" in train(data_dir, tmp_path)
    assert_alike(tmp_path, t5x_run, 0)


def test_another_model_or_trainer_does_not_resume_a_run(data_dir, whole_run, tmp_path):
    folder = shutil.copytree(whole_run, tmp_path / "run")
    output = train(data_dir, folder, {"T5Config.width": 32}, status=1)
    assert "trainer was unisynth and is now t5x; model.network.width was 64" in output


def test_eval_reports_the_error_of_what_infer_writes(data_dir, t5x_run, tmp_path):
    checkpoint = f"--gin.CHECKPOINT_PATH='{t5x_run}'"
    t5x("eval", "eval", data_dir, checkpoint, f"--gin.EVAL_OUTPUT_DIR='{tmp_path}'")
    report = json.loads((tmp_path / "inference_eval/talkers-metrics.jsonl").read_text())
    t5x("infer", "infer", data_dir, checkpoint, f"--gin.INFER_OUTPUT_DIR='{tmp_path}'")
    lines = (tmp_path / "talkers-predict.jsonl-00000-of-00001").read_text().splitlines()
    made = np.concatenate([json.loads(line)["prediction"] for line in lines])

    import tensorflow_datasets as tfds

    held_out = tfds.builder_from_directory(data_dir / "talkers/1.0.0").as_dataset("validation")
    (take,) = tfds.as_numpy(held_out)
    error = np.abs(made[: len(take["f0_hz"])] - take["mel"][0])[:, : take["filled_bands"][0]]
    assert report == {"step": 30, "mel_error_db": pytest.approx(8.686 * error.mean(), rel=0.02)}


def test_resuming_in_a_bucket_deletes_no_other_folder(data_dir, t5x_run, tmp_path):
    folder = shutil.copytree(t5x_run, tmp_path / "bucket/run")
    (folder / "notes").mkdir()
    (folder / "notes/mine.txt").write_text("kept")
    logs = list(folder.glob("train/events*"))
    stand_in = {"before": "import stand_in_bucket", "STAND_IN_BUCKETS": str(tmp_path)}
    train(data_dir, "gs://bucket/run", {"TRAIN_STEPS": 40}, **stand_in)
    assert weights_at(epath.Path(folder))[0] == 40
    assert all(path.exists() for path in (*logs, folder / "notes/mine.txt"))


def test_ones_own_module_and_gin_file_train_into_a_relative_folder(data_dir, tmp_path):
    write_own_run(tmp_path)
    files = "--gin_file=mine.gin", "--gin_file=unisynth_jax/configs/t5x/train.gin"
    folders = f"--tfds_data_dir={data_dir}", "--gin.MODEL_DIR='run'"
    finish(start("t5x.train", *files, *folders, *flags(TRAIN_STEPS=1), cwd=tmp_path))
    assert unisynth_jax.export(tmp_path / "run", tmp_path / "model") == 1
    with pytest.raises(unisynth_jax.UnisynthError, match="no trained weights"):
        unisynth_jax.export(tmp_path / "run/checkpoint_0", tmp_path / "untrained")


@pytest.mark.parametrize("name", ["pad_voc", "mac_voc_performer"])
def test_both_trainers_train_a_baseline_alike(data_dir, tmp_path, name):
    files = [f"unisynth_jax/configs/runs/{each}.gin" for each in (name, "laptop")]
    changes = TINY_BASELINES | {"TRAIN_STEPS": 4, "SAVE_EVERY": 4, "REPORT_EVERY": 4, "FRAMES": 40}
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    changes |= {"WARMUP_STEPS": 1, "LEARNING_RATE": 1e-3}
    unisynth_jax.train(files, model_dir=ours, data_dir=data_dir, gin_bindings=bindings(**changes))
    arguments = f"--gin_file={files[1]}", f"--gin.MODEL_DIR='{theirs}'", *flags(**changes)
    t5x("train", name, data_dir, *arguments)
    assert_alike(ours, theirs, 1e-4)
    assert unisynth_jax.export(theirs, tmp_path / "model") == 4


def test_both_trainers_train_a_vocoder_alike(data_dir, tmp_path):
    gin_file = VERSION_1 / "vocoder_run.gin"
    unisynth_jax.train(gin_file, model_dir=tmp_path / "ours", data_dir=data_dir)
    arguments = f"--gin_file={gin_file}", f"--gin.MODEL_DIR='{tmp_path / 'theirs'}'"
    t5x("train", "vocoder_smoke", data_dir, *arguments)
    assert_alike(tmp_path / "ours", tmp_path / "theirs", 1e-4)


def test_what_t5x_cannot_do_with_a_vocoder_is_refused(tmp_path):
    from unisynth_jax.training import t5x_adapter
    from unisynth_jax.training.gin_files import build_from_gin

    start = f"START = {str(VERSION_1 / 'vocoder')!r}"
    run = build_from_gin(str(VERSION_1 / "vocoder_run.gin"), "RUN", overrides=[start])
    with pytest.raises(SystemExit, match="only from scratch"):
        t5x_adapter.training_batches(None, 0, 1, None, run, str(tmp_path))
    with pytest.raises(SystemExit, match="is a vocoder's run"):
        t5x_adapter.saved_run(str(VERSION_1 / "vocoder_run"), "all", 8)
