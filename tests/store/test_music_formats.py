"""`music` in `version_1` and `version_2` holds `recordings`, as each version prepared them.

Version 1 has no notes. Both were measured with the extractors of `version_1/model`.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
import seqio
from etils import epath

import unisynth_jax
from unisynth_jax import tasks
from unisynth_jax.conditions import QUIETEST_DB
from unisynth_jax.data.prepared import WORK_NAME, PreparedCorpus
from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores import roll
from unisynth_jax.training.feed import Feed
from unisynth_jax.training.gin_files import build_from_gin
from unisynth_jax.training.sharding import Shard

STORE = Path(__file__).parent
RECORDINGS = STORE / "version_1/recordings"


def prepare(data_dir, kind, **options):
    options |= {"name": kind, "kind": kind, "model": STORE / "version_1/model"}
    return unisynth_jax.prepare(RECORDINGS, data_dir=data_dir, **options)


def crop_of(data_dir, kind):
    tasks.configure(data_dir)
    task = seqio.get_mixture_or_task(kind)
    examples = task.get_dataset({"mel": 128, "roll": 128}, seed=0, trim_output_features=False)
    return next(examples.take(1).as_numpy_iterator())


def keys_of(crop):
    return (21 + np.nonzero(roll.onsets(crop["roll"]))[1]).tolist()


@pytest.mark.parametrize("kind", ["mix", "instrumental"])
@pytest.mark.parametrize(("version", "keys"), [(1, []), (2, [57, 64])])
def test_it_is_summarised_and_read(tmp_path, kind, version, keys):
    data = shutil.copytree(STORE / f"version_{version}/music", tmp_path / "data")
    before = PreparedCorpus.open(epath.Path(data), kind)
    assert prepare(data, kind) == before
    with pytest.raises(UnisynthError, match=r"begun differently \(validation_share is new\)"):
        prepare(data, kind, validation_share=0.2)
    crop = crop_of(data, kind)
    assert keys_of(crop) == keys
    assert (crop["voice_level_db"] > QUIETEST_DB).any() == crop["f0_hz"].any() == (kind == "mix")


def test_version_1_gains_notes_if_it_is_overwritten_or_was_not_finished(tmp_path):
    data = shutil.copytree(STORE / "version_1/music", tmp_path / "data")
    (data / "mix/1.0.0").rename(data / "mix" / WORK_NAME)
    (stale := data / "mix" / WORK_NAME / "bundles/0").mkdir(parents=True)
    (stale / "done.json").write_text('{"format_version": 1, "takes": [], "skipped": []}')
    prepare(data, "mix")
    prepare(data, "instrumental", overwrite=True)
    assert keys_of(crop_of(data, "mix")) == keys_of(crop_of(data, "instrumental")) == [57, 64]


def test_both_versions_feed_one_run(tmp_path):
    for version in (1, 2):
        for kind in ("mix", "instrumental"):
            source = STORE / f"version_{version}/music" / kind
            shutil.copytree(source, tmp_path / f"data/{kind}_{version}")
    run = build_from_gin(str(STORE / "version_1/run.gin"), "RUN", overrides=["BATCH_SIZE = 16"])
    feed = Feed(run, tmp_path / "data")
    assert feed.system and len(feed.corpora) == 4
    batch = next(feed.batches(Shard(), 0))
    assert all(np.isfinite(each).all() for each in batch.values())
    assert 0 < batch["f0_hz"].any(1).sum() < 16
