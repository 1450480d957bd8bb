"""The shipped model, end to end, through the Python API."""

import librosa
import numpy as np
import pytest
import scipy.signal
import soundfile
from signals import (
    RATE,
    SOURCE,
    VOICE,
    autocorrelation,
    band_db,
    cents,
    load,
    melody,
    noise,
    rms_db,
    vowel,
)

import unisynth_jax
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.audio.writing import read_comment


@pytest.fixture(scope="module")
def voice():
    return unisynth_jax.voice(VOICE)


@pytest.fixture(scope="module")
def convert(voice):
    return lambda audio, rate=RATE, **options: unisynth_jax.convert_array(
        audio, rate, voice, **options
    )


@pytest.fixture(scope="module")
def speech():
    return load(SOURCE)


@pytest.fixture(scope="module")
def converted(convert, speech):
    return convert(speech)


def silence(seconds, rate=RATE):
    return np.zeros(round(seconds * rate), np.float32)


def mel_db(audio):
    return librosa.power_to_db(
        librosa.feature.melspectrogram(y=audio, sr=RATE, n_mels=24, fmax=7000), top_db=50
    )


def pitch_hz(audio):
    return librosa.yin(audio, fmin=60, fmax=2000, sr=RATE)


def timbre(audio):
    bands = mel_db(audio)
    mean = bands[:, bands.max(0) > bands.max() - 20].mean(1)
    return mean - mean.mean()


def test_speech_takes_the_voices_pitch_and_timbre(speech, converted):
    # The examples' median pitches are 103 and 191 Hz.
    assert converted.semitones[0] == pytest.approx(12 * np.log2(191 / 103), abs=1.5)
    made = timbre(converted.samples)
    assert np.abs(made - timbre(load(VOICE))).mean() < 0.6 * np.abs(made - timbre(speech)).mean()


def test_timing_and_loudness_stay(speech, converted):
    assert converted.samples.shape == speech.shape
    assert rms_db(converted.samples) == pytest.approx(rms_db(speech), abs=0.3)
    before, after = (
        librosa.feature.rms(y=a, frame_length=512, hop_length=32)[0]
        for a in (speech, converted.samples)
    )
    lag = scipy.signal.correlate(after, before).argmax() - len(before) + 1
    assert abs(lag) * 32 / RATE < 0.006
    assert np.corrcoef(before, after)[0, 1] > 0.85


def test_the_seed_decides_the_result(convert, speech, converted):
    np.testing.assert_array_equal(convert(speech).samples, converted.samples)
    assert not np.array_equal(convert(speech, seed=1).samples, converted.samples)


@pytest.mark.parametrize("options", [{"steps": 1}, {"guidance": 2.5}])
def test_sampler_options_take_effect(convert, speech, converted, options):
    assert (
        0.02
        < np.abs(mel_db(convert(speech, **options).samples) - mel_db(converted.samples)).mean()
        < 6
    )


@pytest.mark.parametrize("tone_db", [-np.inf, -65])
def test_a_phrase_converts_the_same_inside_five_minutes_of_pause(
    convert, speech, converted, tone_db
):
    audio, start = noise(300, tone_db), 150 * RATE + 77
    audio[start : start + len(speech)] += speech
    result = convert(audio)
    inside = result.samples[start : start + len(speech)]
    assert result.semitones == pytest.approx(converted.semitones, abs=0.1)
    assert np.abs(mel_db(inside) - mel_db(converted.samples)).mean() < 1.5
    assert not result.samples[: start - RATE].any()
    assert not result.samples[start + len(speech) + RATE :].any()


def test_short_digital_silence_stays_silent(convert):
    speech = load(SOURCE, 48000)
    result = convert(np.concatenate([speech[:96000], silence(0.4, 48000), speech[96000:]]), 48000)
    assert np.abs(result.samples[96000 + 2400 : 96000 + 16800]).max() < 2**-16


def test_a_long_note_has_no_seams(convert):
    made = convert(vowel(220, 30)).samples[RATE:-RATE]
    assert np.abs(cents(pitch_hz(made)[4:-4], 220)).max() < 20
    levels_db = rms_db(librosa.util.frame(made, frame_length=1002, hop_length=256))
    assert np.abs(np.diff(levels_db)).max() < 1.5


def test_no_octave_jumps_up_to_1400_hz(convert):
    notes_hz = [98, 196, 392, 523, 784, 1047, 1400]
    made = convert(melody(notes_hz, 0.8), transpose=0).samples
    for note_hz, note in zip(notes_hz, np.array_split(pitch_hz(made), len(notes_hz)), strict=True):
        assert np.abs(cents(note[6:-6], note_hz)).max() < 30


def test_a_breath_survives_unvoiced(convert, speech):
    band = scipy.signal.butter(2, [500, 4000], "bandpass", fs=RATE, output="sos")
    breath = scipy.signal.sosfilt(band, noise(0.5, -42)).astype(np.float32)
    made = convert(np.concatenate([speech, silence(1), breath, silence(1), speech])).samples
    made = made[len(speech) + RATE :][: len(breath)]
    assert rms_db(made) == pytest.approx(rms_db(breath), abs=2)
    assert autocorrelation(made)[40:400].max() < 0.3


def test_a_hot_source_keeps_its_loudness_and_does_not_clip(convert, speech):
    hot = np.tanh(speech * 4)
    made = convert(hot).samples
    assert np.abs(made).max() < 0.98
    assert rms_db(made) == pytest.approx(rms_db(hot), abs=1)


def test_full_band_input_is_neither_dull_nor_hissing(convert, corpora):
    paths = sorted((corpora / "speech/kathleen").rglob("*.opus"))[-3:]
    audio = np.concatenate([load(path, 48000) for path in paths])
    made = convert(audio, 48000).samples
    high_pass = scipy.signal.butter(8, 8000, "highpass", fs=48000, output="sos")
    before, after = (
        rms_db(
            librosa.util.frame(
                scipy.signal.sosfilt(high_pass, a), frame_length=2048, hop_length=2048
            )
        )
        for a in (audio, made)
    )
    for band in ((8000, 11000), (11000, 16000)):
        assert band_db(made, *band, 48000) == pytest.approx(band_db(audio, *band, 48000), abs=9)
    assert np.percentile(after, 20) < np.percentile(before, 20) + 6
    assert np.corrcoef(before, after)[0, 1] > 0.8


def test_an_empty_top_band_stays_empty(convert):
    made = convert(load(SOURCE, 48000), 48000).samples
    assert band_db(made, 8500, 24000, 48000) < band_db(made, 0, 8000, 48000) - 55


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "gains"),
    [
        ("ünï 声.wav", 8000, "PCM_16", [1]),
        ("b.aiff", 192000, "PCM_24", [1, -0.5]),
        ("c.WAV", 44100, "FLOAT", [0.3, 0, 1]),
    ],
)
def test_the_result_can_replace_the_source(voice, tmp_path, name, rate, subtype, gains):
    source, output = tmp_path / name, tmp_path / "out" / name
    soundfile.write(source, load(SOURCE, rate)[: 3 * rate + 1, None] * gains, rate, subtype)
    (written,) = unisynth_jax.convert(source, voice, output)
    before, after = soundfile.info(source), soundfile.info(output)
    for field in ("samplerate", "frames", "subtype", "channels", "format"):
        assert getattr(after, field) == getattr(before, field)
    np.testing.assert_allclose(
        rms_db(soundfile.read(output)[0]), rms_db(soundfile.read(source)[0]), atol=0.5
    )
    assert (
        read_comment(output)
        == f"Synthetic audio made by UniSynth; transpose={written.semitones[0]:+.2f}"
    )


@pytest.mark.parametrize("suffix", [".mp3", ".ogg", ".m4a", ".webm"])
def test_compressed_files_go_out_and_in(voice, tmp_path, suffix):
    unisynth_jax.convert(SOURCE, voice, tmp_path / f"there{suffix}")
    unisynth_jax.resynth(tmp_path / f"there{suffix}", tmp_path / "back.flac")
    assert read_recording(tmp_path / "back.flac").seconds == pytest.approx(
        soundfile.info(SOURCE).duration, abs=1e-3
    )


@pytest.mark.parametrize("samples", [1, 100, 2205])
def test_very_short_clips(convert, speech, samples):
    clip = speech[30000 : 30000 + samples]
    made = convert(clip).samples
    assert made.shape == clip.shape
    assert np.abs(made).max() < 4 * np.abs(clip).max()


def test_silence_gives_silence(convert):
    result = convert(np.zeros((44100, 2)), 44100)
    assert result.semitones == (0,)
    assert not result.samples.any()


def test_each_voice_of_an_interview_gets_its_own_shift(convert, speech):
    other = load(VOICE)[: len(speech)]
    stereo = np.stack([np.concatenate([speech, 0 * other]), np.concatenate([0 * speech, other])], 1)
    result = convert(stereo)
    assert result.semitones == pytest.approx((10.7, 0), abs=1.5)
    assert not result.samples[len(speech) + RATE :, 0].any()
    assert len(convert(stereo, channels="mix").semitones) == 1


def test_the_sung_files_of_a_call_share_one_octave(voice, tmp_path):
    sources = tmp_path / "takes"
    sources.mkdir()
    soundfile.write(sources / "low.wav", melody([98, 110, 123, 131]), RATE)
    soundfile.write(sources / "high.wav", melody([196, 220, 247, 262]), RATE)
    alone = [
        unisynth_jax.convert(path, voice, f"{tmp_path}/alone/")[0] for path in sources.iterdir()
    ]
    assert {each.semitones for each in alone} == {(0,), (12,)}

    high, low, spoken = unisynth_jax.convert([sources, SOURCE], voice, tmp_path / "together")
    assert high.semitones == low.semitones
    assert low.semitones[0] % 12 == 0
    assert spoken.semitones[0] % 12 != 0


def test_a_batch_finishes_its_good_files(voice, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    shares = []
    with pytest.raises(unisynth_jax.BatchError, match=r"bad\.wav") as raised:
        unisynth_jax.convert(
            [tmp_path / "bad.wav", SOURCE],
            voice,
            tmp_path / "out",
            progress=lambda done, _: shares.append(done),
        )
    assert [each.output for each in raised.value.written] == list((tmp_path / "out").iterdir())
    assert shares == pytest.approx(sorted(shares))
    assert shares[-1] == 1


def test_resynth_keeps_the_spectrum(speech):
    assert (
        np.abs(mel_db(unisynth_jax.resynth_array(speech, RATE).samples) - mel_db(speech)).mean() < 1
    )


def test_a_soft_passage_keeps_its_level(convert, speech):
    made = convert(
        np.concatenate([speech, silence(1), speech * 0.05, silence(1), vowel(220, 4, rms=0.004)])
    ).samples
    assert rms_db(made[len(speech) + RATE :][: len(speech)]) == pytest.approx(
        rms_db(speech * 0.05), abs=0.5
    )
    note = made[-2 * RATE : -RATE // 2]
    assert rms_db(note) == pytest.approx(20 * np.log10(0.004), abs=0.5)
    assert autocorrelation(note)[40:400].max() > 0.95


def test_a_float_stem_may_pass_full_scale(convert, speech):
    hot = speech * 4 / np.abs(speech).max()
    assert rms_db(convert(hot).samples) == pytest.approx(rms_db(hot), abs=0.5)


def test_borrowed_bands_follow_the_transposition():
    telephone = (load(VOICE, 8000), 8000)
    made = unisynth_jax.convert_array(vowel(700, 2), RATE, telephone, transpose=12).samples
    assert band_db(made, 4850, 4950, RATE) < band_db(made, 5550, 5650, RATE) - 12


@pytest.mark.parametrize(
    "options", [{"seed": 1.5}, {"steps": 2.0}, {"guidance": "2"}, {"channels": "both"}]
)
def test_options_of_the_wrong_kind_are_refused(convert, speech, options):
    with pytest.raises(unisynth_jax.UnisynthError, match=f"{next(iter(options))}: expected"):
        convert(speech, **options)
