"""Trainable systems: each has an init, a loss and a way to generate."""
