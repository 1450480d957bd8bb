"""Metrics, listening tests and their reports."""
