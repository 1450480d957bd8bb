import numpy as np
import pytest
import scipy.signal
from plucked import TUNE, pluck
from signals import RATE

from unisynth_jax.audio.passages import find_passages
from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.reference import PERFORMER_CHANNELS
from unisynth_jax.features.version import version_of


def version(audio):
    return version_of(Spool.of(audio.astype(np.float32)))


def test_the_version_follows_the_sound_more_than_the_notes_and_not_the_level():
    audio = pluck(TUNE)
    own = version(audio)
    assert own.shape == (PERFORMER_CHANNELS,)
    np.testing.assert_allclose(version(audio / 4), own, atol=0.05)
    brighter = scipy.signal.lfilter([1, -0.98], 1, audio)
    other_notes = pluck(TUNE.replace(pitch=np.roll(TUNE.pitch, 5)))
    far, near = (np.linalg.norm(version(each) - own) for each in (brighter, other_notes))
    assert far > 2 * near
    with pytest.raises(UnisynthError, match="audio: is silent"):
        version(np.zeros(RATE))


def test_music_keeps_its_dynamics_and_loses_only_silence():
    audio = pluck(TUNE)[: 350 * 256]
    passages = find_passages(Spool.of(np.concatenate([audio, 0 * audio, audio / 10])))
    levels_db = dict(zip(passages.places.tolist(), passages.levels_db, strict=True))
    assert levels_db[10] - levels_db[710] == pytest.approx(20, abs=0.1)
    assert 525 not in levels_db and set(range(350)) <= set(levels_db)
