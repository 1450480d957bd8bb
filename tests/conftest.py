import os
from pathlib import Path

import pytest
from hypothesis import settings

from unisynth_jax.cli.process import tune_process

tune_process()
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def corpora():
    """The folder of speech and singing corpora that docs/training.md describes."""
    if not (folder := os.environ.get("UNISYNTH_TEST_AUDIO")):
        pytest.skip("UNISYNTH_TEST_AUDIO is not set")
    return Path(folder)
