from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from unisynth_jax.audio.channels import mono_blocks, plan_channels
from unisynth_jax.audio.reading import recording_from_array
from unisynth_jax.errors import UnisynthError

RATE_HZ = 16_000
LENGTH = 6 * RATE_HZ
EXAMPLES = Path(__file__).parents[2] / "examples"
ANN, BOB = (
    0.05 * speech / speech.std()
    for speech in (soundfile.read(EXAMPLES / n, LENGTH)[0] for n in ("voice.flac", "source.flac"))
)


def noise(level, length=LENGTH, seed=0):
    return np.random.default_rng(seed).normal(0, level, length)


def reverb(dry, seed):
    tail = noise(1, RATE_HZ // 2, seed) * np.logspace(0, -3, RATE_HZ // 2)
    return dry + signal.fftconvolve(dry, 0.7 * tail / np.linalg.norm(tail))[: len(dry)]


def sing(semitones):
    """The same tune and rhythm at any pitch."""
    notes = np.repeat([0, 2, 4, 5, 7, 4], RATE_HZ) + semitones
    phase = 2 * np.pi * np.cumsum(220 * 2 ** (notes / 12)) / RATE_HZ
    envelope = np.abs(np.sin(np.pi * np.arange(LENGTH) / RATE_HZ))
    return 0.1 * envelope * sum(np.sin(k * phase) / k for k in range(1, 9))


def interview(bleed):
    turn = np.arange(LENGTH) < LENGTH // 2
    ann, bob = ANN * turn, BOB * ~turn
    return ann + bleed * np.roll(bob, 50), bob + bleed * np.roll(ann, 50)


def plan(channels, mode="auto"):
    """The tracks, and the output if conversion were to change nothing."""
    recording = recording_from_array(np.stack(channels, axis=1), RATE_HZ)
    tracks = plan_channels(recording, mode)
    monos = [np.concatenate(list(mono_blocks(recording, track))) for track in tracks]
    return tracks, sum(np.outer(t.upmix, mono) for t, mono in zip(tracks, monos, strict=True))


ONE_VOICE = {
    "delay": (ANN, 0.7 * np.roll(ANN, 40)),
    "reverb": (reverb(BOB, 1), reverb(BOB, 2)),
    "close and far": (ANN, 0.3 * reverb(ANN, 1)),
    "sung reverb": (reverb(sing(0), 1), reverb(sing(0), 2)),
    "dull": (BOB, signal.lfilter([0.2], [1, -0.8], BOB)),
    "room noise": (ANN, noise(0.003)),
    "hum": (ANN, 0.003 * np.sin(2 * np.pi * 120 * np.arange(LENGTH) / RATE_HZ)),
}
TWO_VOICES = {
    "interview": interview(0),
    "interview with bleed": interview(0.25),
    "at once": (ANN, 0.2 * BOB),
    "duet": (sing(0), sing(4)),
    "duet with bleed": (sing(0) + 0.15 * sing(7), sing(7) + 0.15 * sing(0)),
}


@pytest.mark.parametrize("mode", ["auto", "mix", "separate"])
def test_mono_and_silence(mode):
    np.testing.assert_allclose(plan([ANN], mode)[1], [ANN], atol=1e-6)
    tracks, output = plan([0 * ANN, 0 * ANN], mode)
    assert len(tracks) == 1
    assert not output.any()


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(
    gains=st.lists(st.sampled_from([-1, -0.3, 0, 0.01, 0.5, 1]), min_size=2, max_size=6),
    mode=st.sampled_from(["auto", "mix"]),
    length=st.sampled_from([1_600, 20_001]),
)
def test_copies_return_at_their_own_level_and_polarity(gains, mode, length):
    channels = np.outer(gains, BOB[8_000:][:length])
    tracks, output = plan(list(channels), mode)
    assert len(tracks) == 1
    np.testing.assert_allclose(output, channels, rtol=1e-3)


@pytest.mark.parametrize("case", ONE_VOICE)
def test_one_voice_is_one_track_from_one_microphone(case):
    (track,), output = plan(ONE_VOICE[case])
    assert np.count_nonzero(track.downmix) == 1
    np.testing.assert_allclose(output.std(axis=1), np.std(ONE_VOICE[case], axis=1), rtol=0.3)


def test_a_delayed_inverted_microphone_keeps_its_polarity():
    (track,), _ = plan([ANN, -0.5 * np.roll(ANN, 37)])
    np.testing.assert_allclose(track.upmix, [1, -0.5], atol=0.01)


@pytest.mark.parametrize("case", TWO_VOICES)
def test_two_voices_are_two_tracks(case):
    tracks, _ = plan(TWO_VOICES[case])
    assert [track.downmix.tolist() for track in tracks] == [[1, 0], [0, 1]]
    assert [track.upmix.tolist() for track in tracks] == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("channels", "count"), [(ONE_VOICE["reverb"], 1), (TWO_VOICES["interview with bleed"], 2)]
)
def test_minutes_of_room_tone_change_nothing(channels, count):
    padded = [noise(0.001, 120 * RATE_HZ, seed) for seed in range(2)]
    for room, phrase in zip(padded, channels, strict=True):
        room[500_123:][:LENGTH] += phrase
    alone, inside = plan(channels)[0], plan(padded)[0]
    assert len(alone) == len(inside) == count
    np.testing.assert_allclose(np.sort(alone[0].upmix), np.sort(inside[0].upmix), rtol=0.05)


def test_channels_are_grouped_by_voice():
    tracks, _ = plan([0.5 * ANN, BOB, 0 * ANN, ANN, -0.25 * BOB])
    expected = [[0.5, 0, 0, 1, 0], [0, 1, 0, 0, -0.25]]
    np.testing.assert_allclose([track.upmix for track in tracks], expected, atol=1e-4)


def test_mix_holds_both_voices_and_keeps_each_level():
    (track,), output = plan([ANN, 0.5 * BOB], "mix")
    assert track.downmix.tolist() == [0.5, 0.5]
    np.testing.assert_allclose(output.std(axis=1), [0.05, 0.025], rtol=0.05)


def test_separate_skips_only_silent_channels():
    tracks, _ = plan([ANN, 0 * ANN, ANN], "separate")
    assert [track.upmix.tolist() for track in tracks] == [[1, 0, 0], [0, 0, 1]]


def test_an_unknown_mode_is_refused():
    with pytest.raises(UnisynthError, match="auto, mix or separate"):
        plan([ANN], "both")
