import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from signals import SOURCE, VOICE, load, melody, vowel

from unisynth_jax.audio.phrases import Phrases
from unisynth_jax.audio.spool import Spool
from unisynth_jax.errors import UnisynthError
from unisynth_jax.features.transposition import Register, choose_shift, parse_transpose
from unisynth_jax.pipelines.converter import Melody

SINGER = Register(67.0, 500, sung=True)


def shift(source, transpose="auto", target=SINGER, others=()):
    return choose_shift(source, target=target, transpose=transpose, together=[source, *others])


def is_sung(audio):
    return Melody.of(Phrases.find(Spool.of(audio))).register.sung


def test_the_mean_is_taken_in_semitones_over_active_voiced_frames():
    register = Register.of(np.array([110.0, 440, 0, 880]), np.array([True, True, True, False]))
    assert (register.mean, register.frames) == (57, 2)


@pytest.mark.parametrize(
    ("sung", "transpose", "wanted"),
    [
        (False, "auto", 16.5),
        (True, "auto", 12),
        (True, "range", 16.5),
        (False, "octave", 12),
        (True, -3.0, -3),
    ],
)
def test_each_mode(sung, transpose, wanted):
    assert shift(Register(50.5, 100, sung), transpose) == wanted


def test_a_talker_is_taken_to_sing_higher_than_they_speak():
    assert shift(Register(56, 100, True), target=Register(48, 100, False)) == 0
    assert shift(Register(56, 100, True), target=Register(48, 100, True)) == -12


@given(
    st.lists(
        st.builds(Register, st.floats(30, 90), st.integers(0, 9000), st.booleans()), min_size=1
    )
)
def test_sung_sources_share_whole_octaves(sources):
    shifts = {
        choose_shift(s, target=SINGER, transpose="auto", together=sources)
        for s in sources
        if s.sung
    }
    assert len(shifts) <= 1
    assert all(each % 12 == 0 for each in shifts)


@pytest.mark.parametrize(
    ("text", "wanted"), [("Range", "range"), ("+3", 3), ("-0.5", -0.5), (7, 7)]
)
def test_parsing(text, wanted):
    assert parse_transpose(text) == wanted


@pytest.mark.parametrize("text", ["up", "nan", "inf", "37", ""])
def test_bad_values_are_refused(text):
    with pytest.raises(UnisynthError, match="transpose"):
        parse_transpose(text)


def test_speech_is_speech_unless_it_breaks_into_song():
    speech = np.concatenate([load(SOURCE), load(VOICE)])
    assert not is_sung(load(SOURCE))
    assert not is_sung(load(VOICE))
    assert is_sung(np.concatenate([speech, melody([220, 247, 262, 294] * 2), speech]))


def test_wide_vibrato_and_short_clips_might_be_singing():
    assert is_sung(vowel(330 * 2 ** (np.sin(np.linspace(0, 2 * np.pi * 5.5 * 3, 600)) / 12), 3))
    assert is_sung(load(SOURCE)[20000:26000])


@pytest.mark.parametrize(
    ("folder", "sung"), [("singing/turkish-makam", True), ("speech/librispeech-many", False)]
)
def test_real_recordings(corpora, folder, sung):
    paths = sorted((corpora / folder).rglob("*.opus"))
    assert [is_sung(load(path)) for path in paths[:: len(paths) // 8][:8]] == [sung] * 8
