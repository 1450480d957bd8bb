import numpy as np
import pytest
import scipy.signal
from plucked import TUNE, pluck
from signals import RATE

from unisynth_jax.audio import mel as mels
from unisynth_jax.audio.passages import find_passages
from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.reference import ENVELOPE_SPREAD, PERFORMER_CHANNELS
from unisynth_jax.features.version import version_of
from unisynth_jax.scores.notes import Notes


def version(audio):
    return version_of(Spool.of(audio.astype(np.float32)))


def test_the_versions_spectrum_follows_the_sound_more_than_the_notes_and_not_the_level():
    keys = np.random.default_rng(0).integers(48, 84, (2, 80))
    onset_s = np.arange(80) / 8
    audio, other_notes = (pluck(Notes(onset_s, onset_s + 0.6, each, 80, 0, 0)) for each in keys)
    own = version(audio)
    assert own.shape == (PERFORMER_CHANNELS,)
    # Digital silence lies between these notes.
    np.testing.assert_allclose(version(pluck(TUNE) / 4), version(pluck(TUNE)), atol=0.05)
    brighter = scipy.signal.lfilter([1, -0.98], 1, audio)
    far, near = ((version(each) - own)[: mels.BANDS] for each in (brighter, other_notes))
    assert np.linalg.norm(far) > 2 * np.linalg.norm(near)
    gain = np.log(np.abs(1 - 0.98 * np.exp(2j * np.pi * mels.BAND_HZ / RATE)))
    assert np.ptp((far * ENVELOPE_SPREAD - gain)[8:60]) < 0.15 * np.ptp(gain[8:60])
    with pytest.raises(UnisynthError, match="audio: is silent"):
        version(np.zeros(RATE))


def test_music_keeps_its_dynamics_and_loses_only_silence():
    audio = pluck(TUNE)[: 350 * 256]
    passages = find_passages(Spool.of(np.concatenate([audio, 0 * audio, audio / 10])))
    levels_db = dict(zip(passages.places.tolist(), passages.levels_db, strict=True))
    assert levels_db[10] - levels_db[710] == pytest.approx(20, abs=0.1)
    assert 525 not in levels_db and set(range(350)) <= set(levels_db)
