import dataclasses

import numpy as np
import pytest
import soundfile
from signals import RATE, SOURCE, VOICE, load, noise

import unisynth_jax
from unisynth_jax import UnisynthError


def converted(voice):
    return unisynth_jax.convert_array(load(SOURCE)[: 2 * RATE], RATE, voice).samples


def test_a_saved_voice_an_array_and_a_folder_equal_the_file(tmp_path):
    wanted = converted(VOICE)
    saved = unisynth_jax.voice(VOICE, tmp_path / "é.voice")
    soundfile.write(tmp_path / "clip.wav", *soundfile.read(VOICE))
    for same in (tmp_path / "é.voice", soundfile.read(VOICE), [tmp_path]):
        np.testing.assert_array_equal(converted(same), wanted)
    # A voice from another model is measured again from its audio.
    foreign = dataclasses.replace(saved, extractor_id="other", content=0 * saved.content)
    np.testing.assert_array_equal(converted(foreign), wanted)


def test_a_folders_conversions_and_silent_files_are_not_the_voice(tmp_path):
    soundfile.write(tmp_path / "clip.wav", *soundfile.read(VOICE))
    soundfile.write(tmp_path / "blank.wav", np.zeros(RATE), RATE)
    unisynth_jax.convert(SOURCE, tmp_path, tmp_path / "converted.wav")
    np.testing.assert_array_equal(
        unisynth_jax.voice(tmp_path).audio, unisynth_jax.voice(VOICE).audio
    )


def test_references_add_up():
    one, other = unisynth_jax.voice(VOICE), unisynth_jax.voice(SOURCE)
    assert unisynth_jax.voice([one, SOURCE]).seconds == pytest.approx(one.seconds + other.seconds)


def test_three_seconds_are_enough_and_a_long_reference_is_sampled():
    audio = load(VOICE)
    assert converted((audio[: 3 * RATE], RATE)).std() > 0.01
    assert 85 < unisynth_jax.voice((np.tile(audio, 20), RATE)).seconds <= 90


@pytest.mark.parametrize(
    ("audio", "cause"),
    [
        (np.zeros(5 * RATE), "silent"),
        (noise(5, -90), "silent"),
        (noise(5, -20), "too little voiced"),
        (load(VOICE)[:RATE], "too short"),
        (np.pad(load(VOICE)[:RATE], 9 * RATE), "too short"),
    ],
)
def test_useless_references_are_refused(tmp_path, audio, cause):
    soundfile.write(tmp_path / "ref.wav", audio, RATE)
    with pytest.raises(UnisynthError, match=rf"ref\.wav: .*{cause}"):
        unisynth_jax.voice(tmp_path / "ref.wav", tmp_path / "ref.voice")
    assert not (tmp_path / "ref.voice").exists()
