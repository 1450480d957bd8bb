"""`unisynth export` for a transcriber's run."""

import functools
from collections.abc import Callable

from etils import epath

from unisynth_jax.models.transcriber import Transcriber
from unisynth_jax.networks.onsets_frames import NetworkConfig
from unisynth_jax.pipelines.batch import PathLike
from unisynth_jax.pipelines.systems import check_model_output, save_folder
from unisynth_jax.store.transcriber_folder import FILE_NAMES
from unisynth_jax.training import checkpoints


def export_transcriber(
    source: epath.Path,
    output: PathLike,
    network: NetworkConfig,
    *,
    card: Callable[[int], str],
    overwrite: bool,
) -> int:
    """Returns the step that it saved, of which `card` makes the model card."""
    check_model_output(output, overwrite=overwrite, kind="transcriber", names=FILE_NAMES)
    step, weights = checkpoints.weights_at(source)
    save = functools.partial(Transcriber(network, weights).save, card=card(step))
    save_folder(save, FILE_NAMES, output)
    return step
