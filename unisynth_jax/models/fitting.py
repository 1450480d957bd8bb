"""One line, in place of Flax's traceback, for saved weights that are not their config's."""

import contextlib
from collections.abc import Iterator

import flax.errors

from unisynth_jax.errors import UnisynthError


@contextlib.contextmanager
def fitting_weights(option: str = "model") -> Iterator[None]:
    try:
        yield
    except flax.errors.FlaxError as error:
        raise UnisynthError(f"{option}: its weights do not fit its config.json") from error
