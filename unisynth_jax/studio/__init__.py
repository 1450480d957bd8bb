"""One local page for the pipelines. `unisynth_jax.studio(...)` serves it."""
