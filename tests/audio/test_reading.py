import io
import os
import subprocess
import sys

import av
import numpy as np
import pytest
import soundfile

from unisynth_jax.audio import reading
from unisynth_jax.audio.reading import read_recording, recording_from_array
from unisynth_jax.audio.writing import write_audio
from unisynth_jax.errors import UnisynthError


def chirp(length, rate_hz, channels=1):
    """A sweep, so that a shift in time shows."""
    t = np.arange(length)[:, None] / rate_hz
    sweep = np.sin(2 * np.pi * t * (200 + 30 * np.arange(channels) + 300 * t))
    return (0.3 * sweep * np.hanning(length)[:, None]).astype(np.float32)


def samples_of(recording):
    return recording.samples.read(0, len(recording.samples))


def encode(target, container, codec, samples, *, tags=None, **options):
    with av.open(target, "w", container, options=options) as output:
        output.metadata.update(tags or {})
        stream = output.add_stream(codec, rate=48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", "mono")
        frame.sample_rate, frame.pts = 48_000, 0
        output.mux(stream.encode(frame))
        output.mux(stream.encode(None))


def assert_refused(path, cause, capfd):
    with pytest.raises(UnisynthError) as caught:
        read_recording(path)
    name, _, message = str(caught.value).partition(": ")
    assert name == str(path)
    assert cause in message
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("container", "subtype", "rate_hz", "channels", "kept", "error"),
    [
        ("WAV", "PCM_U8", 8_000, 1, "PCM_U8", 1e-2),
        ("WAV", "PCM_32", 192_000, 2, "PCM_32", 1e-7),
        ("WAV", "FLOAT", 44_100, 64, "FLOAT", 0),
        ("WAV", "ULAW", 8_000, 1, None, 2e-2),
        ("WAVEX", "PCM_24", 96_000, 6, "PCM_24", 1e-6),
        ("RF64", "PCM_16", 48_000, 2, "PCM_16", 1e-4),
        ("AIFF", "PCM_24", 44_100, 2, "PCM_24", 1e-6),
        ("FLAC", "PCM_16", 22_050, 1, "PCM_16", 1e-4),
        ("MP3", "MPEG_LAYER_III", 44_100, 2, None, 3e-2),
        ("OGG", "VORBIS", 44_100, 2, None, 3e-2),
        ("OGG", "OPUS", 48_000, 1, None, 0.15),
    ],
)
def test_a_tenth_of_a_second_under_a_misleading_name(
    tmp_path, capfd, container, subtype, rate_hz, channels, kept, error
):
    signal = chirp(rate_hz // 10, rate_hz, channels)
    path = tmp_path / "歌 é.raw"
    soundfile.write(path, signal, rate_hz, subtype, format=container)
    recording = read_recording(path)
    assert (recording.rate_hz, recording.channels, recording.subtype) == (rate_hz, channels, kept)
    assert (recording.name, recording.seconds) == (str(path), 0.1)
    np.testing.assert_allclose(samples_of(recording), signal, atol=error)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("container", "codec", "options", "padding"),
    [
        ("ipod", "aac", {}, 0),
        ("webm", "libopus", {}, 0),
        ("webm", "libopus", {"live": "1"}, 0),  # No duration, as from a browser.
        ("mp4", "aac", {"movflags": "empty_moov", "frag_duration": "200000"}, 2_048),
        ("adts", "aac", {}, 2_048),
        ("mp3", "libmp3lame", {"write_xing": "0"}, 2_304),
    ],
)
def test_length_is_exact_where_the_container_states_it(
    tmp_path, container, codec, options, padding
):
    signal = chirp(48_000, 48_000)
    encode(str(tmp_path / "clip"), container, codec, signal, **options)
    decoded = samples_of(read_recording(tmp_path / "clip"))
    assert 48_000 <= len(decoded) <= 48_000 + padding
    if not padding:
        assert np.std(decoded - signal) < 0.01


def test_apples_gapless_tag_sets_the_length(tmp_path):
    signal = chirp(10_000, 48_000)
    tags = {"iTunSMPB": " 00000000 00000400 000000F0 0000000000002710 00000000"}
    options = {"use_editlist": "0", "movflags": "use_metadata_tags"}
    encode(str(tmp_path / "a.m4a"), "mp4", "aac", signal, tags=tags, **options)
    assert len(read_recording(tmp_path / "a.m4a").samples) == 10_000


@pytest.mark.parametrize(("container", "codec"), [("wav", "pcm_s16le"), ("flac", "flac")])
def test_a_file_that_was_written_to_a_pipe(tmp_path, container, codec):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

    encode(pipe := Pipe(), container, codec, chirp(9_000, 48_000))
    (tmp_path / "piped").write_bytes(pipe.getvalue())
    assert len(read_recording(tmp_path / "piped").samples) == 9_000


def test_junk_after_an_mp3_is_ignored(tmp_path, capfd):
    path = tmp_path / "a.mp3"
    soundfile.write(path, chirp(20_000, 44_100), 44_100)
    path.write_bytes(path.read_bytes() + b"LYRICSBEGIN" + b"la " * 50)
    assert len(read_recording(path).samples) == 20_000
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems need valid Unicode names")
def test_a_name_that_is_not_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.wav")
    write_audio(path, [chirp(800, 8_000)], rate_hz=8_000, channels=1, subtype=None, comment="")
    assert read_recording(path).seconds == 0.1


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "mp3", "ogg", "opus", "m4a", "webm"])
def test_a_truncated_file_is_refused(tmp_path, capfd, suffix):
    path = tmp_path / f"a.{suffix}"
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, (48_000, 1))
    write_audio(path, [noise], rate_hz=16_000, channels=1, subtype=None, comment="")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert_refused(path, "truncated", capfd)


@pytest.mark.parametrize("suffix", ["flac", "mp3", "ogg", "opus", "m4a", "webm"])
def test_a_hole_is_refused(tmp_path, capfd, suffix):
    path = tmp_path / f"a.{suffix}"
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, (160_000, 1))
    write_audio(path, [noise], rate_hz=16_000, channels=1, subtype=None, comment="")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 3_000] = bytes(3_000)
    path.write_bytes(data)
    assert_refused(path, "corrupt", capfd)


def test_a_truncated_rf64_is_refused(tmp_path, capfd):
    path = tmp_path / "a.wav"
    soundfile.write(path, chirp(8_000, 8_000), 8_000, format="RF64")
    path.write_bytes(path.read_bytes()[:9_000])
    assert_refused(path, "truncated", capfd)


def test_what_is_not_audio_is_refused(tmp_path, capfd):
    path = tmp_path / "a.mp3"
    assert_refused(path, "no such file", capfd)
    assert_refused(tmp_path, "is a folder", capfd)
    path.touch()
    assert_refused(path, "empty", capfd)
    for content in (b"Dear diary,\n" * 99, np.random.default_rng(0).bytes(50_000)):
        path.write_bytes(content)
        assert_refused(path, "not audio", capfd)


def test_a_silent_film_is_refused(tmp_path, capfd):
    with av.open(str(tmp_path / "a.mp4"), "w") as output:
        stream = output.add_stream("mpeg4", rate=1, width=16, height=16)
        output.mux(stream.encode(av.VideoFrame(16, 16, "yuv420p")))
        output.mux(stream.encode(None))
    assert_refused(tmp_path / "a.mp4", "no audio stream", capfd)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(tmp_path, monkeypatch, capfd, playlist):
    monkeypatch.chdir(tmp_path)
    soundfile.write("real.mp3", chirp(8_000, 8_000), 8_000)
    (tmp_path / "list.m3u8").write_text(playlist)
    assert_refused(tmp_path / "list.m3u8", "not audio", capfd)


@pytest.mark.parametrize(
    ("samples", "rate_hz", "cause"),
    [
        (np.zeros(0), 8_000, "no samples"),
        (np.r_[np.zeros(4_000), np.nan], 8_000, "NaN or infinite samples, first at 0.50 s"),
        (np.array([0, np.inf]), 8_000, "NaN or infinite"),
        (np.zeros(9), 7_999, "7999 Hz"),
        (np.zeros(9), 384_000, "384000 Hz"),
        (np.zeros((99, 65)), 8_000, "65 channels"),
    ],
)
def test_files_and_arrays_meet_the_same_checks(tmp_path, capfd, samples, rate_hz, cause):
    soundfile.write(tmp_path / "a.wav", samples, rate_hz, "FLOAT")
    assert_refused(tmp_path / "a.wav", cause, capfd)
    with pytest.raises(UnisynthError, match=f"take: .*{cause}"):
        recording_from_array(samples, rate_hz, "take")


def test_an_overlong_file_is_refused_from_its_header(tmp_path, capfd):
    path = tmp_path / "a.flac"
    soundfile.write(path, np.zeros(800), 8_000)
    data = bytearray(path.read_bytes())
    data[22:26] = (7 * 3_600 * 8_000).to_bytes(4, "big")  # The sample count in STREAMINFO.
    path.write_bytes(data)
    assert_refused(path, "6 hours", capfd)


def test_an_overlong_file_of_unstated_length_is_refused(tmp_path, capfd, monkeypatch):
    monkeypatch.setattr(reading, "MAX_HOURS", 0.5 / 3_600)
    encode(str(tmp_path / "a.webm"), "webm", "libopus", chirp(48_000, 48_000), live="1")
    assert_refused(tmp_path / "a.webm", "longer than", capfd)


@pytest.mark.parametrize(
    ("array", "subtype"),
    [
        (np.array([-32_768, 0, 16_384], np.int16), "PCM_16"),
        (np.array([-(2**31), 0, 2**30], np.int32), "PCM_32"),
        (np.array([0, 128, 192], np.uint8), "PCM_U8"),
        (np.array([-1, 0, 0.5]), "FLOAT"),
    ],
)
def test_arrays_are_scaled(array, subtype):
    recording = recording_from_array(array, 16_000)
    assert samples_of(recording).tolist() == [[-1], [0], [0.5]]
    assert recording.subtype == subtype


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((2, 1_000)), "channels-first"),
        (np.zeros((9, 2, 2)), "expected shape"),
        (np.zeros(9, complex), "complex"),
        (np.zeros(9, np.int64), "int64"),
    ],
)
def test_bad_arrays_are_explained(array, cause):
    with pytest.raises(UnisynthError, match=cause):
        recording_from_array(array, 16_000)


def test_ffmpeg_loads_only_when_needed():
    code = "import sys, unisynth_jax.audio.writing; sys.exit('av' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
