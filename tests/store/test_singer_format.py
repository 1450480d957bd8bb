"""A singer of format version 1 opens, and does what it did when it was saved."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from unisynth_jax import UnisynthError
from unisynth_jax.models.saved_singer import SavedSinger
from unisynth_jax.scores.tokens import Tokens

SAMPLE = Path(__file__).parent / "version_1/singer"


def results(folder):
    saved = SavedSinger.load(folder)
    singer = dataclasses.replace(saved, model=dataclasses.replace(saved.model, dtype="float32"))
    phone, lengths, style = (
        np.array([0, 31, 1, 30]),
        np.array([8, 5, 12, 6]),
        np.eye(4, dtype="f4")[1],
    )
    tokens = Tokens.timed(phone, np.array([0, 2, 12, 0]), np.full(4, 62.0), lengths)
    encoded, predicted = singer.encode(tokens, style)
    return np.append(predicted, singer.decode(encoded, lengths, style).read(15, 16)[0, :12])


def test_it_gives_the_same_frames():
    np.testing.assert_allclose(results(SAMPLE), np.loadtxt(SAMPLE / "results.txt"), atol=1e-4)


def test_it_is_refused_beside_other_extractors():
    with pytest.raises(UnisynthError, match="other extractors"):
        SavedSinger.load(SAMPLE, extractor_id="other")
