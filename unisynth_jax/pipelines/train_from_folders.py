"""From folders of audio to a saved model: projection, records, phone head, acoustic model.

Each stage keeps its result in the work folder, so the same call resumes a stopped run.
"""

import dataclasses
import json
import logging
import re
from pathlib import Path

import jax
import numpy as np

from unisynth_jax import runtime
from unisynth_jax.atomic import check_creatable, replacing
from unisynth_jax.data import crops, records
from unisynth_jax.data.corpus import Corpus, measure_corpus, paired_views, performers_of
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.content import ContentExtractor, Projection, fit_projection
from unisynth_jax.features.reference import fit_average_voice
from unisynth_jax.models.system import System, SystemConfig
from unisynth_jax.store import performers
from unisynth_jax.store.model_folder import CONFIG_NAME
from unisynth_jax.store.tensors import read_tensors, write_tensors
from unisynth_jax.training.loop import seeded, train
from unisynth_jax.training.optimiser import TrainConfig, final_weights

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Recipe:
    system: SystemConfig
    corpora: tuple[Corpus, ...]
    crop: crops.CropConfig
    training: TrainConfig
    phone_training: TrainConfig
    projection_takes_per_corpus: int = 15


def _values_in(settings: str) -> list[str]:
    """Each `name=value` in a dataclass's repr; or the repr, for any other value."""
    return re.findall(r"\w+=(?:\([^()]*\)|[^,()]*)", settings) or [settings]


def _pin(path: Path, settings: dict[str, object]) -> None:
    """Refuses to resume work that was begun with other settings. Later releases may add some."""
    wanted = {name: repr(value) for name, value in settings.items()}
    if not path.exists():
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(wanted, indent=2), encoding="utf-8")
    for name, value in json.loads(path.read_bytes()).items():
        before = _values_in(value)
        known = {each.partition("=")[0] for each in before}
        now = [each for each in _values_in(wanted[name]) if each.partition("=")[0] in known]
        if now != before:
            raise UnisynthError(f"{path}: was begun with another `{name}`; use a new work folder")


def _projection(recipe: Recipe, audio_dir: Path, path: Path) -> Projection:
    if not path.exists():
        _log.info("fitting the content projection")
        content = recipe.system.content
        views = paired_views(
            audio_dir,
            recipe.corpora,
            ContentExtractor(content, None),
            takes_per_corpus=recipe.projection_takes_per_corpus,
        )
        write_tensors(path, fit_projection(views, channels=content.channels))
    return read_tensors(path)[0]


def _card(recipe: Recipe) -> str:
    corpora = "".join(f"- `{corpus.folder}`\n" for corpus in recipe.corpora)
    return f"# UniSynth model\n\nTrained for {recipe.training.steps:,} steps on:\n\n{corpora}"


def train_from_folders(recipe: Recipe, *, audio_dir: Path, work_dir: Path, output: Path) -> None:
    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise UnisynthError(f"{output}: exists already; choose a new folder for the model")
    check_creatable(output / CONFIG_NAME)
    if recipe.system.paper:
        raise UnisynthError("paper: its extractors are not fitted; use `prepare --preset paper`")
    if not any(corpus.aligned for corpus in recipe.corpora):
        raise UnisynthError("the recipe has no aligned corpus to train the phone head on")
    runtime.keep_compilations()
    config = recipe.system
    _pin(work_dir / "recipe.json", {"audio_dir": audio_dir.resolve(), **vars(recipe)})
    projection = _projection(recipe, audio_dir, work_dir / "projection.safetensors")
    extractor = ContentExtractor(config.content, projection)
    takes, weights = [], []
    for corpus in recipe.corpora:
        made = measure_corpus(audio_dir, corpus, extractor, cache=work_dir / "records")
        _log.info("%s: %d takes", corpus.folder, len(made))
        takes += made
        weights += [corpus.weight] * len(made)

    batches = seeded(crops.phone_batches(takes), recipe.phone_training.seed)
    head = train(config.phone_head, recipe.phone_training, batches, model_dir=work_dir / "phones")
    features = {"projection": projection, "phone_head": jax.device_get(head.params)}
    system = System(config, {}, features)
    features["average_voice"] = fit_average_voice(
        records.bank_of(take, records.heard_as(take, system.posteriors, view=0), voice=0)
        for take in takes
    )
    made_records = [
        crops.for_channels(
            records.make_record(np.random.default_rng(number), take, system), config.model.channels
        )
        for number, take in enumerate(takes)
    ]
    model = dataclasses.replace(config.model, dtype=runtime.fast_dtype())
    batches = seeded(crops.voice_batches(made_records, weights, recipe.crop), recipe.training.seed)
    trained = train(model, recipe.training, batches, model_dir=work_dir / "model")
    heard = frozenset(
        performers.digest(name)
        for each in recipe.corpora
        for name in performers_of(audio_dir, each)
    )
    System(config, final_weights(trained.params, trained.optimiser), features, heard).save(
        output, card=_card(recipe)
    )
