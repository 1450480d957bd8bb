"""Settings of the process: number formats and the compilation cache."""

import functools
import os

import jax
import numpy as np
import platformdirs


@functools.cache
def fast_dtype() -> str:
    """bfloat16 where the hardware multiplies it natively; `UNISYNTH_DTYPE` overrides that."""
    if chosen := os.environ.get("UNISYNTH_DTYPE"):
        return chosen
    if jax.default_backend() != "cpu":
        return "bfloat16"
    native = np._core._multiarray_umath.__cpu_features__.get("AVX512BF16")  # type: ignore[attr-defined]
    return "bfloat16" if native else "float32"


def keep_compilations() -> None:
    """Keeps compiled programs between runs, unless the caller has chosen a JAX cache already."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_path("unisynth") / "compiled"
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
