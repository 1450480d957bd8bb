"""`unisynth clarify --adapt`: the repairer tuned to one speaker, from prompts that they read.

There is no healthy recording to aim for. So it learns to hear the prompts' phones in this voice,
and to repair them unprompted as it does when it is told the words.
"""

import functools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.diffusion import windows
from unisynth_jax.errors import UnisynthError
from unisynth_jax.models.repairer import HEARD_BANDS, Manner, Repairer
from unisynth_jax.pipelines import clarify_models
from unisynth_jax.pipelines.batch import PathLike, check_output, find_audio
from unisynth_jax.pipelines.clarify_models import Saved
from unisynth_jax.pipelines.clarify_rendering import Speech
from unisynth_jax.pipelines.clarify_repair import WINDOW_FRAMES, Repairing, manner_in, summed
from unisynth_jax.pipelines.clarify_words import Words
from unisynth_jax.pipelines.rendering import find_parts
from unisynth_jax.pipelines.results import Sources, listed
from unisynth_jax.pipelines.settings import check_seed
from unisynth_jax.scores.phones import PHONES, UNLABELLED
from unisynth_jax.store.speaker_file import Speaker, read_speaker, write_speaker

LEAST_SECONDS = 5
MOST_SECONDS = 600

_STEPS = 60
_BATCH = 4
_OPTIMISER = optax.adam(optax.cosine_decay_schedule(1e-2, _STEPS))
# The prompts' statistics count for this much speech, so a long recording's own prevail.
_MANNER_FRAMES = mels.frames_in(20)

_log = logging.getLogger(__name__)


def _tuned(weights: Any) -> dict[str, Any]:
    """The few weights that adapt: the biases, which include each norm's scale and shift."""
    flat = flatten_dict(weights)
    return unflatten_dict({path: each for path, each in flat.items() if path[-1] == "bias"})


def _with_offsets(weights: Any, offsets: dict[str, Any]) -> Any:
    flat = flatten_dict(weights)
    moved = {path: flat[path] + offset for path, offset in flatten_dict(offsets).items()}
    return unflatten_dict(flat | moved)


def adapted(saved: Saved[Repairer], path: PathLike) -> tuple[Any, Manner]:
    """The weights and the manner of a saved speaker. Other weights can use only the manner."""
    speaker, weights = read_speaker(Path(path)), saved.weights
    moments = dict.fromkeys(("sums", "squares", "changes"), (3, HEARD_BANDS))
    fits = jax.tree.map(np.shape, speaker.manner) == {"counts": (3,), "octaves": (1,)} | moments
    if is_own := speaker.model_id == saved.model_id:
        fits &= jax.tree.map(np.shape, speaker.offsets) == jax.tree.map(np.shape, _tuned(weights))
    if not fits:
        raise UnisynthError(f"{path}: is damaged (its arrays have other shapes)")
    arrays: dict[str, Any] = speaker.manner | {"octaves": speaker.manner["octaves"][0]}
    manner = Manner(**arrays)
    if is_own:
        return _with_offsets(weights, speaker.offsets), manner
    _log.warning(
        "%s: was adapted from other weights, so only its statistics are used; adapt again", path
    )
    return weights, manner


@functools.partial(jax.jit, static_argnums=0)
def _step(
    model: Repairer, weights: Any, manner: Manner, offsets: Any, state: Any, batch: Sequence[Any]
) -> tuple[Any, Any]:
    envelope, f0_hz, phones, gains, stretch = batch

    def loss(offsets: Any) -> jax.Array:
        hear = functools.partial(model.hear, _with_offsets(weights, offsets), manner=manner)
        made = jax.vmap(hear)(envelope, f0_hz, jnp.full_like(phones, UNLABELLED))
        entropy = optax.softmax_cross_entropy(
            made.phone_logits, jax.nn.one_hot(phones, len(PHONES))
        )
        errors = jnp.abs(made.gains - gains).mean(-1) + (made.log_stretch - stretch) ** 2
        return (errors + model.phone_weight * entropy).mean()

    updates, state = _OPTIMISER.update(jax.grad(loss)(offsets), state)
    return optax.apply_updates(offsets, updates), state


def _prompt(path: Path, words: Words, way: Repairing) -> tuple[Speech, list[np.ndarray]]:
    """With the rows that `_step` takes."""
    (part,) = find_parts(read_recording(path), "mix")
    if part.phrases.is_silent or not part.phrases.active.any():
        raise UnisynthError(f"{path}: is silent")
    speech = Speech.of(part)
    phones = words.phones(speech, way.hear(speech))
    told, frames = way.hear(speech, phones), len(speech)
    wanted = told.gains.read(0, frames), told.log_stretch
    return speech, [speech.envelope.read(0, frames), speech.f0_hz, phones, *wanted]


def adapt_speaker(
    prompts: Sources,
    output: PathLike,
    *,
    trust_text: bool = False,
    language: str | None = None,
    model: PathLike | None = None,
    seed: int = 0,
    overwrite: bool = False,
    progress: Callable[[float], None] | None = None,
) -> float:
    """Saves what `clarify` takes as its `speaker`, and returns the seconds of speech that it used.

    Args:
        prompts: Recordings of one speaker, or folders of them, each with its words in `NAME.txt`.
            One that cannot be used is logged as a warning.
        output: The file to write, such as `NAME.speaker`.
        trust_text: Whether to use a prompt even if the speech does not sound like it.
        language: That of the words; English by default.
        model: A saved repairer's folder; the shipped one by default.
        seed: The same seed gives the same result.
        overwrite: Whether an existing output may be replaced. An input never may.
        progress: Called with the share that is done.
    """
    check_seed(seed)
    files, report = find_audio(listed(prompts)), progress or (lambda done: None)
    check_output(
        output, overwrite=overwrite, inputs=[*files, *(f.with_suffix(".txt") for f in files)]
    )
    saved = clarify_models.load(Repairer, model)
    way, manners, clips, problems, seconds = Repairing(saved.model, saved.weights), [], [], [], 0.0
    for number, path in enumerate(files):
        try:
            speech, rows = _prompt(path, Words.beside(path, language, trusted=trust_text), way)
        except UnisynthError as error:
            problems.append(str(error))
            continue
        manners.append(manner_in(speech))
        clips.append(rows)
        report(0.3 * (number + 1) / len(files))
        if (seconds := seconds + speech.active.sum() / mels.FRAME_RATE_HZ) >= MOST_SECONDS:
            break
    if seconds < LEAST_SECONDS:
        short = f"prompts: hold {seconds:.1f} s of speech, and adapting needs {LEAST_SECONDS}"
        raise UnisynthError(problems[0] if problems else short)
    for problem in problems:
        _log.warning("skipped %s", problem)

    manner = summed(manners)
    share = min(_MANNER_FRAMES / np.asarray(manner.counts)[-1], 1)
    manner = jax.tree.map(lambda each: (share * each).astype(np.float32), manner)
    columns, rng = (
        [np.concatenate(each) for each in zip(*clips, strict=True)],
        np.random.default_rng(seed),
    )
    offsets = jax.tree.map(lambda each: np.zeros(each.shape, np.float32), _tuned(saved.weights))
    state = jax.jit(_OPTIMISER.init)(offsets)
    for step in range(_STEPS):
        starts = rng.integers(len(columns[0]) - WINDOW_FRAMES, size=_BATCH)
        cuts = [windows.Window(start, start + WINDOW_FRAMES) for start in starts]
        batch = [np.stack([window.cut(column) for window in cuts]) for column in columns]
        offsets, state = _step(saved.model, saved.weights, manner, offsets, state, batch)
        report(0.3 + 0.7 * (step + 1) / _STEPS)
    write_speaker(Path(output), Speaker(saved.model_id, manner._asdict(), jax.device_get(offsets)))
    return float(seconds)
