"""Gin files, installed as `unisynth_jax.configs`."""
