import numpy as np
import pytest
import scipy.signal
from bands import band
from signals import RATE, SOURCE, load, rms_db, vowel

from unisynth_jax.audio.reading import recording_from_array
from unisynth_jax.features.bleed import without_bleed

BAND = band(11)
PAUSES = np.r_[: int(1.7 * RATE), int(5.3 * RATE) : int(6.7 * RATE), int(9.3 * RATE) : 11 * RATE]
SOFT = slice(7 * RATE, 9 * RATE)


@pytest.fixture(scope="module")
def vocal():
    """Speech, and then a held note 30 dB under the band."""
    audio = np.zeros(11 * RATE, np.float32)
    audio[2 * RATE : 5 * RATE] = load(SOURCE)[: 3 * RATE]
    audio[SOFT] = vowel(220 + 3 * np.sin(np.arange(200) / 3), 2, rms=0.002)
    return np.outer(audio, np.float32([1, 0.7]))


def cleaned(vocal, accompaniment=BAND):
    stems = (recording_from_array(each, RATE) for each in (vocal, accompaniment))
    return without_bleed(*stems).samples.read(0, len(vocal))


@pytest.mark.parametrize(
    "leak",
    [
        0.18 * BAND,
        0.01 * BAND.mean(1, keepdims=True),
        0.1 * scipy.signal.lfilter(np.r_[np.zeros(300), 0.3], [1, -0.7], BAND[:, ::-1], axis=0),
    ],
    ids=["loud", "faint and mono", "late, dull and crossed"],
)
def test_pauses_become_silent_and_a_soft_note_stays(vocal, leak):
    made = cleaned(vocal + leak)
    assert not made[PAUSES].any()
    np.testing.assert_allclose(rms_db(made[SOFT]), rms_db(vocal[SOFT]), atol=1.5)
    assert rms_db((made - vocal)[SOFT].ravel()) < rms_db(leak[SOFT].ravel()) - 10


@pytest.mark.parametrize("share_of_band", [0, 1])
@pytest.mark.parametrize("share_of_vocal", [0, 0.05, 1])
def test_a_clean_vocal_stays_even_if_the_band_holds_it_too(vocal, share_of_band, share_of_vocal):
    made = cleaned(vocal, share_of_band * BAND + share_of_vocal * vocal)
    for part in (slice(None), SOFT):
        assert rms_db((made - vocal)[part].ravel()) < rms_db(vocal[part].ravel()) - 30
