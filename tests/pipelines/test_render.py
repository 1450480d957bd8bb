import logging

import librosa
import numpy as np
import pytest
import scipy.signal
import soundfile
from plucked import TUNE, pluck
from signals import RATE, band_db, rms_db

import unisynth_jax
from unisynth_jax.audio import mel as mels
from unisynth_jax.cli.main import main
from unisynth_jax.pipelines import band
from unisynth_jax.scores.midi import write_midi
from unisynth_jax.scores.notes import Notes


@pytest.fixture(autouse=True)
def score(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_midi(TUNE, "tune.mid")


def rendered(score="tune.mid", **options):
    unisynth_jax.render(score, "out.wav", overwrite=True, **options)
    return soundfile.read("out.wav", dtype="float32")[0]


def strongest_classes(audio, start_s, stop_s):
    chroma = librosa.feature.chroma_stft(y=audio, sr=RATE, n_fft=8192, tuning=0)
    return set(
        chroma[:, int(start_s * RATE / 512) : int(stop_s * RATE / 512)].mean(1).argsort()[-3:]
    )


def test_the_command_plays_the_notes_on_time(capsys):
    assert main(["render", "tune.mid", "-o", "out.wav"]) == 0
    assert capsys.readouterr().out == "out.wav: 5.2 s\n"
    with soundfile.SoundFile("out.wav") as file:
        assert file.comment.startswith("Synthetic audio")
        audio = file.read(dtype="float32")
    assert strongest_classes(audio, 2.7, 3.1) == {5, 0, 9}
    assert strongest_classes(audio, 3.6, 4.0) == {0, 4, 7}
    assert -26 < rms_db(audio) < -18
    heard = unisynth_jax.transcribe_array(audio, RATE)
    near = (np.abs(heard.onset_s - np.c_[TUNE.onset_s]) < 0.05) & (heard.pitch == np.c_[TUNE.pitch])
    assert 2 * near.any(1).sum() / (len(heard) + len(TUNE)) >= 0.8
    np.testing.assert_array_equal(rendered(), audio)


def test_transposing_moves_the_chords():
    assert strongest_classes(rendered(transpose=2), 3.6, 4.0) == {2, 6, 9}


def test_long_rests_are_silent():
    audio = rendered(Notes([1.0, 6.0], [1.5, 6.5], 60, 80, 0, False))
    assert not audio[: int(0.95 * RATE)].any()
    assert not audio[int(2.6 * RATE) : int(5.9 * RATE)].any()
    assert rms_db(audio[6 * RATE : int(6.4 * RATE)]) > -30


def test_it_takes_the_tone_of_a_recording():
    def brightness_db(audio):
        return band_db(audio, 1500, 4000, RATE) - band_db(audio, 100, 700, RATE)

    made = {}
    for name, (top, bottom) in {"dark": ([0.05], [1, -0.95]), "bright": ([1, -0.95], [1])}.items():
        soundfile.write(f"{name}.wav", scipy.signal.lfilter(top, bottom, pluck(TUNE)), RATE)
        made[name] = brightness_db(rendered(like=f"{name}.wav"))
    assert made["dark"] + 3 < brightness_db(rendered()) < made["bright"] - 3


def test_a_tone_of_any_range_can_be_matched():
    mel = np.where(np.arange(mels.BANDS) < 9, np.sin(np.arange(mels.BANDS)) + 10, -11.0)
    assert np.isfinite(band._tone_of([mel[None]])).all()


def test_notes_beyond_the_keys_are_counted(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("unisynth_jax"), "propagate", True)
    rendered(Notes(0.0, 0.5, [10, 60, 120], 80, 0, False))
    assert "2 of its notes lie outside" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("empty.mid", "empty.mid: is empty"),
        ("cut.mid", "cut.mid: "),
        ("low.mid", "low.mid: has no notes in range"),
        ("tune.mid --transpose 0.5", "whole semitones"),
        ("top.mid --transpose 12", "top.mid: --transpose 12 moves every note outside"),
        ("tune.mid --like click.wav", "click.wav: is too short"),
        ("tune.mid --model starter", "starter: has no piano roll"),
        ("tune.mid --like silence.wav", "silence.wav: is silent"),
        ("tune.mid --like gone.wav", "gone.wav: no such file"),
    ],
)
def test_bad_input_gets_one_line_and_no_file(arguments, cause, tmp_path, capsys):
    (tmp_path / "empty.mid").touch()
    (tmp_path / "cut.mid").write_bytes((tmp_path / "tune.mid").read_bytes()[:30])
    write_midi(TUNE.replace(pitch=5), "low.mid")
    write_midi(TUNE.replace(pitch=100), "top.mid")
    soundfile.write("click.wav", pluck(TUNE)[RATE : RATE + 200], RATE)
    soundfile.write("silence.wav", np.zeros(RATE), RATE)
    assert main(["render", *arguments.split(), "-o", "out.wav"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "out.wav").exists()


def test_the_recording_is_never_replaced():
    soundfile.write("out.wav", pluck(TUNE), RATE)
    with pytest.raises(unisynth_jax.UnisynthError, match="also an input"):
        rendered(like="out.wav")
