import numpy as np
import pytest
import scipy.signal
from bands import band
from signals import RATE, SOURCE, load, noise, rms_db, vowel

from unisynth_jax.audio.reading import recording_from_array
from unisynth_jax.audio.stems import Stems
from unisynth_jax.features.bleed import without_bleed

TIMES_S = np.arange(11 * RATE) / RATE
LEAD = np.outer(
    vowel(np.repeat([330.0, 392, 349, 294, 440] * 2 + [330], 100), 11, rms=0.04), [1, 0.4]
)
BAND = band(11) + LEAD
ROOM = np.random.default_rng(0).normal(size=(RATE // 2, 2)) * np.logspace(0, -3, RATE // 2)[:, None]
SWELL = (1.2 + np.sin(2 * np.pi * TIMES_S / 1.3))[:, None] / 2
PAUSES = np.r_[: int(1.7 * RATE), int(5.3 * RATE) : int(6.7 * RATE), int(9.3 * RATE) : 11 * RATE]
SOFT = slice(7 * RATE, 9 * RATE)

COPIES = {
    "loud": 0.18 * BAND,
    "faint and mono": 0.01 * BAND.mean(1, keepdims=True),
    "late, dull and crossed": 0.1
    * scipy.signal.lfilter(np.r_[np.zeros(300), 0.3], [1, -0.7], BAND[:, ::-1], axis=0),
}
LEAKS = COPIES | {
    "reverberant": 0.03
    * scipy.signal.fftconvolve(BAND, ROOM / np.linalg.norm(ROOM, axis=0), axes=0)[: len(BAND)],
    "coming and going": 0.05 * SWELL * BAND,
    "one instrument": 0.05 * SWELL * LEAD,
}


@pytest.fixture(scope="module")
def vocal():
    """Speech, and then a held note 30 dB under the band."""
    audio = np.zeros(11 * RATE, np.float32)
    audio[2 * RATE : 5 * RATE] = load(SOURCE)[: 3 * RATE]
    audio[SOFT] = vowel(220 + 3 * np.sin(np.arange(200) / 3), 2, rms=0.002)
    return np.outer(audio, np.float32([1, 0.7]))


def cleaned(vocal, accompaniment=BAND):
    stems = Stems.matched(*(recording_from_array(each, RATE) for each in (vocal, accompaniment)))
    return without_bleed(stems).samples.read(0, len(vocal))


@pytest.mark.parametrize("kind", LEAKS)
def test_pauses_become_silent_and_a_soft_note_stays(vocal, kind):
    made = cleaned(vocal + LEAKS[kind])
    assert not made[PAUSES].any()
    np.testing.assert_allclose(
        np.sum(made[SOFT] * vocal[SOFT]), np.sum(vocal[SOFT] ** 2), rtol=0.15
    )
    if kind in COPIES:
        assert rms_db((made - vocal)[SOFT].ravel()) < rms_db(LEAKS[kind][SOFT].ravel()) - 10


@pytest.mark.parametrize("kind", LEAKS)
def test_a_stem_of_nothing_but_bleed_becomes_silent(kind):
    assert not cleaned(LEAKS[kind][: 5 * RATE], BAND[: 5 * RATE]).any()


@pytest.mark.parametrize("share_of_band", [0, 1])
@pytest.mark.parametrize("share_of_vocal", [0, 0.05, 0.3])
def test_a_clean_vocal_stays_even_if_it_leaks_into_the_band(vocal, share_of_band, share_of_vocal):
    made = cleaned(vocal, share_of_band * BAND + share_of_vocal * vocal)
    for part in (slice(None), SOFT):
        assert rms_db((made - vocal)[part].ravel()) < rms_db(vocal[part].ravel()) - 30


def test_a_whisper_has_no_partials_and_still_stays():
    whisper = noise(3, -55)
    made = cleaned(whisper, BAND[: 3 * RATE])[:, 0]
    assert rms_db(made - whisper) < -85


@pytest.mark.parametrize("shape", [(1, 1), (300, 2), (9000, 6)])
def test_any_shape_is_kept(shape):
    accompaniment = np.resize(BAND[:, 0], shape[::-1]).T
    assert cleaned(0.1 * accompaniment, accompaniment).shape == shape
