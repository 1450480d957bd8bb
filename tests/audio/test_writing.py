import time

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from unisynth_jax.audio import writing
from unisynth_jax.audio.reading import read_recording
from unisynth_jax.audio.writing import check_writable, read_comment, write_audio
from unisynth_jax.errors import UnisynthError

SUFFIXES = ["wav", "AIFF", "aif", "flac", "Mp3", "ogg", "opus", "m4a", "webm"]
COMMENT = "Synthetic voice made by UniSynth; transpose=+3.20 é"


def tones(length, channels=2, rate_hz=48_000):
    phase = 2 * np.pi * np.arange(length)[:, None] / rate_hz * (220 + 70 * np.arange(channels))
    return 0.3 * np.sin(phase) * np.hanning(length)[:, None]


def write(path, signal, *, rate_hz=48_000, subtype=None):
    blocks = np.array_split(signal, 3)
    write_audio(
        path, blocks, rate_hz=rate_hz, channels=signal.shape[1], subtype=subtype, comment=COMMENT
    )


def round_trip(path, signal, **options):
    write(path, signal, **options)
    recording = read_recording(path)
    return recording, recording.samples.read(0, len(recording.samples))


@pytest.mark.parametrize("length", [4_801, 70_001])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_keeps_length_timing_level_and_tag(tmp_path, capfd, suffix, length):
    path = tmp_path / "new" / f"声.{suffix}"
    signal = tones(length)
    recording, decoded = round_trip(path, signal)
    assert (recording.rate_hz, decoded.shape) == (48_000, signal.shape)
    assert np.std(decoded - signal) < 0.04 * np.std(signal)
    assert read_comment(path) == COMMENT
    assert list(path.parent.iterdir()) == [path]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_silence_stays_silent(tmp_path, suffix):
    _, decoded = round_trip(tmp_path / f"a.{suffix}", np.zeros((4_800, 1)))
    # libopus decodes silence to a tiny constant, which keeps its filters off denormal numbers.
    assert np.abs(decoded).max() <= (1e-30 if suffix == "opus" else 0)


def test_the_bytes_do_not_depend_on_the_clock(tmp_path):
    def write_all():
        for suffix in SUFFIXES:
            write(tmp_path / f"a.{suffix}", tones(4_800), subtype="FLOAT")
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    first = write_all()
    time.sleep(1.05)
    assert write_all() == first


@pytest.mark.parametrize(
    ("suffix", "subtype", "stored"),
    [
        ("wav", None, "PCM_16"),
        ("wav", "PCM_S8", "PCM_U8"),
        ("wav", "PCM_32", "PCM_32"),
        ("wav", "DOUBLE", "DOUBLE"),
        ("aiff", "PCM_U8", "PCM_S8"),
        ("aiff", "FLOAT", "FLOAT"),
        ("flac", "PCM_24", "PCM_24"),
        ("flac", "FLOAT", "PCM_24"),
        ("m4a", "PCM_U8", "PCM_16"),
        ("m4a", "PCM_24", "PCM_24"),
        ("m4a", None, None),
    ],
)
def test_bit_depth(tmp_path, suffix, subtype, stored):
    assert round_trip(tmp_path / f"a.{suffix}", tones(800), subtype=subtype)[0].subtype == stored


def test_integers_round_and_clip_and_floats_do_not(tmp_path):
    signal = np.array([[-2], [-0.4 / 32_768], [0.6 / 32_768], [0.5], [1], [2]])
    write(tmp_path / "a.wav", signal, subtype="PCM_16")
    stored = soundfile.read(tmp_path / "a.wav", dtype="int16")[0]
    assert stored.tolist() == [-32_768, 0, 1, 16_384, 32_767, 32_767]
    assert round_trip(tmp_path / "a.wav", signal, subtype="FLOAT")[1].max() == 2


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    suffix=st.sampled_from(["wav", "aiff", "flac", "m4a"]),
    depth=st.sampled_from([("PCM_U8", 8), ("PCM_16", 16), ("PCM_24", 24)]),
    rate_hz=st.sampled_from([8_000, 12_345, 44_100, 192_000]),
    shape=st.tuples(st.integers(800, 5_000), st.integers(1, 8)),
)
def test_lossless_formats_return_every_bit(tmp_path_factory, suffix, depth, rate_hz, shape):
    subtype, scale = depth[0], 2 ** (depth[1] - 1)
    signal = np.random.default_rng(0).integers(-scale, scale, shape) / scale
    path = tmp_path_factory.mktemp("lossless") / f"a.{suffix}"
    recording, decoded = round_trip(path, signal, rate_hz=rate_hz, subtype=subtype)
    assert recording.rate_hz == rate_hz
    np.testing.assert_array_equal(decoded, signal)


@pytest.mark.parametrize("suffix", ["opus", "webm"])
def test_opus_resamples_and_keeps_duration_and_channel_order(tmp_path, suffix):
    signal = tones(22_050, 5, 44_100)
    recording, decoded = round_trip(tmp_path / f"a.{suffix}", signal, rate_hz=44_100)
    assert (recording.rate_hz, recording.seconds) == (48_000, 0.5)
    assert np.std(decoded - tones(24_000, 5)) < 0.01


@pytest.mark.parametrize("channels", [3, 5, 6, 7, 8])
def test_surround_ogg_has_the_order_that_ffmpeg_reads(tmp_path, channels):
    signal = tones(9_600, channels) * np.linspace(0.2, 1, channels)
    signal[:, 3:4] = 0  # The encoder keeps only the bass of a low-frequency channel.
    _, decoded = round_trip(tmp_path / "a.ogg", signal)
    with av.open(str(tmp_path / "a.ogg")) as file:
        packed = av.AudioResampler("flt")
        frames = [out for frame in file.decode(audio=0) for out in packed.resample(frame)]
    other = np.concatenate([frame.to_ndarray().reshape(-1, channels) for frame in frames])
    for result in (decoded, other):
        np.testing.assert_allclose(result.std(axis=0), signal.std(axis=0), atol=0.005)


def test_past_the_size_limit_wav_becomes_rf64_and_aiff_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_MAX_RIFF_BYTES", 4_000)
    for length, magic in [(1_000, b"RIFF"), (1_001, b"RF64")]:
        assert len(round_trip(tmp_path / "a.wav", tones(length))[1]) == length
        assert (tmp_path / "a.wav").read_bytes()[:4] == magic
        assert read_comment(tmp_path / "a.wav") == COMMENT
    with pytest.raises(UnisynthError, match="4 GB"):
        write(tmp_path / "a.aiff", tones(1_001))


@pytest.mark.parametrize(
    ("name", "rate_hz", "channels", "cause"),
    [
        ("a.txt", 48_000, 1, "unknown output extension"),
        ("a", 48_000, 1, "unknown output extension"),
        ("a.mp3", 96_000, 1, "96000 Hz"),
        ("a.mp3", 48_000, 3, "at most 2 channels"),
        ("a.flac", 48_000, 9, "at most 8 channels"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(name, rate_hz, channels, cause):
    with pytest.raises(UnisynthError, match=f"{name}: .*{cause}"):
        check_writable(name, rate_hz, channels)


@pytest.mark.parametrize("rate_hz", [8_000, 16_000, 22_050, 32_000, 48_000])
@pytest.mark.parametrize("name", ["a.mp3", "a.m4a"])
def test_a_lossy_file_is_neither_late_nor_longer_at_any_rate(tmp_path, name, rate_hz):
    click = np.zeros((5000, 1), np.float32)
    click[2000:2009, 0] = 0.5 * np.hanning(9)
    write_audio(tmp_path / name, [click], rate_hz=rate_hz, channels=1, subtype=None, comment="")
    samples = read_recording(tmp_path / name).samples
    assert (len(samples), samples.read(0, 5000).argmax()) == (5000, 2004)


def test_nan_is_never_written(tmp_path):
    with pytest.raises(UnisynthError, match="NaN"):
        write(tmp_path / "a.wav", np.full((9, 1), np.nan))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("share", [0.3, 0.99])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_full_disk_keeps_the_old_file(tmp_path, suffix, share):
    resource = pytest.importorskip("resource")
    path = tmp_path / f"a.{suffix}"
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, (24_000, 1))
    write(path, noise)
    old = path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(len(old) * share), limits[1]))
    try:
        with pytest.raises(UnisynthError, match="cannot be written"):
            write(path, noise)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == old
