"""Flax modules and pure layers: arrays in, arrays out, no files."""
