"""The shipped model on a stream, through the Python API."""

import itertools

import jax
import librosa
import numpy as np
import pytest
from signals import SOURCE, VOICE, band_db, cents, load, noise, rms_db, vowel

import unisynth_jax
from unisynth_jax import UnisynthError

RATE = 48000


@pytest.fixture(scope="module")
def voice():
    return unisynth_jax.voice((load(VOICE, RATE)[: 5 * RATE], RATE))


@pytest.fixture(scope="module")
def live(voice):
    return unisynth_jax.LiveConverter(voice, rate_hz=RATE, transpose=3)


@pytest.fixture(scope="module")
def speech():
    return load(SOURCE, RATE)[: 2 * RATE]


def converted(live, audio):
    """In time with `audio`."""
    live.reset()
    return np.concatenate([live.process(audio), live.flush()])[round(live.delay_s * RATE) :]


def mel_db(audio):
    mel = librosa.feature.melspectrogram(y=audio, sr=RATE, n_mels=24, fmax=7000, hop_length=240)
    return librosa.power_to_db(mel, top_db=50)


def test_it_sounds_as_offline_does_and_at_the_stated_delay(live, voice, speech):
    result = converted(live, speech)
    offline = unisynth_jax.convert_array(speech, RATE, voice, transpose=3).samples
    ours, theirs = mel_db(result), mel_db(offline)
    errors = [np.abs(np.roll(ours, lag, 1) - theirs).mean() for lag in range(-3, 4)]
    assert len(result) == len(speech) and live.delay_s < 0.24
    assert np.argmin(errors) == 3
    assert min(errors) < 0.6 * np.abs(mel_db(speech) - theirs).mean()
    assert rms_db(result) == pytest.approx(rms_db(speech), abs=1)


def test_blocks_of_any_size_and_refused_blocks_change_nothing_and_compile_nothing(
    live, speech, caplog
):
    audio = speech[: int(0.8 * RATE)]
    with jax.log_compiles():
        live.reset()
        whole = live.process(audio)
    assert "Compiling" not in caplog.text
    live.reset()
    cuts = [0, 0, 1, 128, 3900, 3901, 3902, 20000, 20001, len(audio)]
    pieces = []
    for start, stop in itertools.pairwise(cuts):
        with pytest.raises(UnisynthError):
            live.process(np.array([0.1, np.nan]))
        pieces.append(live.process(audio[start:stop, None].astype(np.float64)))
        assert pieces[-1].shape == (stop - start, 1) and pieces[-1].dtype == np.float32
    assert whole.any()
    np.testing.assert_array_equal(np.concatenate(pieces)[:, 0], whole)


def test_a_loud_held_note_is_in_tune_seamless_and_under_full_scale(live):
    note = vowel(220, 1.5, RATE)
    result = converted(live, note / np.abs(note).max() * 1.5)
    held = result[RATE // 2 : -RATE // 4]
    wanted_hz = 220 * 2 ** (3 / 12)
    heard_hz = librosa.yin(held, fmin=100, fmax=800, sr=RATE, center=False)
    assert np.abs(cents(heard_hz, wanted_hz)).max() < 10
    # A jump in the pulses' phase between steps would smear the harmonics.
    power = np.abs(np.fft.rfft(held * np.hanning(len(held)))) ** 2
    hz = np.fft.rfftfreq(len(held), 1 / RATE)
    assert power[np.abs(hz - wanted_hz * np.round(hz / wanted_hz)) < 6].sum() > 0.95 * power.sum()
    assert 0.5 < np.abs(result).max() <= 0.971
    assert (live.semitones, live.settled) == (3, True)


def test_silence_room_noise_and_hum_give_silence(live):
    room = noise(1, -50, RATE) + vowel(100, 1, RATE, rms=0.002) + 0.01
    assert not converted(live, np.zeros(RATE, np.float32)).any()
    assert not converted(live, room)[RATE // 2 : -RATE // 2 + 1000].any()


def test_a_quiet_source_keeps_its_level_and_its_air(live, speech):
    quiet = 0.03 * speech[:RATE] * (1 + noise(1, -15, RATE))
    result = converted(live, quiet)
    assert rms_db(result) == pytest.approx(rms_db(quiet), abs=1.5)
    air = [band_db(each, 13000, 20000, RATE) for each in (result, quiet)]
    assert -25 < air[0] - air[1] < 6.1


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        (np.array([np.inf]), "NaN or infinite"),
        (np.array([0.0, -20000.0]), "full scale is 1"),
        (np.zeros(8, np.int16), "must be floats"),
        (np.zeros((8, 2)), "one channel"),
        (0.5, "one channel"),
        (b"\0\0", "must be floats"),
    ],
)
def test_bad_blocks_are_refused(live, block, cause):
    with pytest.raises(UnisynthError, match=f"^block: .*{cause}"):
        live.process(block)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rate_hz": 44.1}, "sample rate"),
        ({"rate_hz": None}, "sample rate"),
        ({"transpose": "up"}, "transpose"),
        ({"seed": -1}, "seed"),
        ({"model": "t5-all"}, "needs a vocal model"),
    ],
)
def test_bad_options_are_refused(voice, options, cause):
    with pytest.raises(UnisynthError, match=cause):
        unisynth_jax.LiveConverter(voice, **{"rate_hz": RATE} | options)
