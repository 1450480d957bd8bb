"""Corpus layouts, prepared records, crops and augmentation."""
