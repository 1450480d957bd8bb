"""Noise processes, samplers, guidance and overlapping windows."""
