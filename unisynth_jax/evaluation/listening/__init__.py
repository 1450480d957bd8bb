"""Blind listening tests: their design, stimuli, server, ratings and report."""
