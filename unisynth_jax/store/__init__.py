"""Saved models and voices: formats, versions and hub downloads."""
