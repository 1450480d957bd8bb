"""`unisynth export`: a checkpoint of either trainer to a saved model, vocoder or other network."""

import dataclasses
import functools

from unisynth_jax.models.vocoder_gan import GENERATOR
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.systems import check_model_output, save_folder, save_system
from unisynth_jax.store.locations import locate
from unisynth_jax.store.network_folder import NetworkFolder
from unisynth_jax.store.notes import Note
from unisynth_jax.training import checkpoints
from unisynth_jax.training.run_folder import read_network_run, read_run, read_vocoder_run
from unisynth_jax.vocoders import exported


def _card(kind: str, step: int, seconds: Note, start: str | None = None) -> str:
    corpora = "".join(
        f"| `{name}` | {len(own)} | {sum(own.values()) / 3600:.2f} |\n"
        for name, own in seconds.items()
    )
    trained = f"Fine-tuned from `{start}`" if start else "Trained"
    return (
        f"# UniSynth {kind}\n\n{trained} for {step:,} steps on:\n\n"
        f"| Corpus | Performers | Hours |\n| --- | --- | --- |\n{corpora}"
    )


def export(model_dir: PathLike, output: PathLike, *, overwrite: bool = False) -> int:
    """Saves a run's weights, the averaged ones if it keeps any, and returns their step.

    Args:
        model_dir: A run's folder, for its newest whole checkpoint; or one checkpoint in it.
        output: The saved model's folder, or that of whatever else the run trained.
        overwrite: Whether a saved one of the same kind there may be replaced.
    """
    source = locate(model_dir)
    if vocoder := read_vocoder_run(source):
        names = exported.FILE_NAMES
        check_model_output(output, overwrite=overwrite, kind="vocoder", names=names)
        step, weights = checkpoints.weights_at(source)
        write = functools.partial(
            exported.write_vocoder,
            config=vocoder.generator,
            params=weights[GENERATOR],
            card=_card("vocoder", step, vocoder.seconds, vocoder.start),
        )
        save_folder(write, names, output)
        return step
    if network := read_network_run(source):
        folder = NetworkFolder(network.kind)
        check_model_output(output, overwrite=overwrite, kind=network.kind, names=folder.file_names)
        step, weights = checkpoints.weights_at(source)
        card = _card(network.kind, step, network.seconds, network.start)
        write = functools.partial(
            folder.write, settings=network.settings, weights=weights, card=card
        )
        save_folder(write, folder.file_names, output)
        return step
    check_model_output(output, overwrite=overwrite)
    system, seconds, start = read_run(source)
    step, weights = checkpoints.weights_at(source)
    card = _card("model", step, seconds, start)
    save_system(dataclasses.replace(system, weights=weights), output, card=card)
    return step
