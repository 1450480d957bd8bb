"""Builds frozen configs from gin files, which may include `unisynth_jax/configs/...`."""

from collections.abc import Sequence
from typing import Any

import gin

from unisynth_jax.errors import UnisynthError


def build_from_gin(path: str, macro: str, *, overrides: Sequence[str] = ()) -> Any:
    """The value of the file's `macro`. An override is a line such as `TrainConfig.seed = 1`."""
    gin.clear_config()
    try:
        gin.parse_config_file(path)
        gin.parse_config(list(overrides))
        return gin.config.parse_value(f"%{macro}").scoped_configurable_fn()
    except (OSError, ValueError, SyntaxError, TypeError) as error:
        raise UnisynthError(f"{path}: {str(error).splitlines()[0]}") from error
