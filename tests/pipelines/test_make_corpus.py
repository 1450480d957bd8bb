"""With FluidSynth, and a soundfont that holds one sine wave."""

import shutil
import struct

import numpy as np
import pytest
import soundfile
from notation import note, score
from signals import RATE, melody
from tiny_corpora import write

import unisynth_jax
from unisynth_jax.cli.main import main
from unisynth_jax.data.music.playing import Sound
from unisynth_jax.errors import UnisynthError
from unisynth_jax.scores.notes import Notes
from unisynth_jax.scores.reading import read_notes

pytestmark = pytest.mark.skipif(not shutil.which("fluidsynth"), reason="needs FluidSynth")


def chunk(name, *contents):
    content = b"".join(contents)
    return name + struct.pack("<I", len(content)) + content


def table(name, layout, rows):
    return chunk(name, *(struct.pack(f"<{layout}", *row) for row in rows))


@pytest.fixture(scope="module")
def sine(tmp_path_factory):
    """Every program loops a sample of A4."""
    wave = (9000 * np.sin(np.arange(446) * 2 * np.pi / 100)).astype("<i2")
    sample = (b"a", 0, 400, 100, 300, 44000, 69, 0, 0, 1)
    preset_data = [
        table(b"phdr", "20s3H12x", [(b"p", i % 128, 0, i) for i in range(129)]),
        table(b"pbag", "2H", [(i, 0) for i in range(129)]),
        chunk(b"pmod", bytes(10)),
        table(b"pgen", "2H", [(41, 0)] * 128 + [(0, 0)]),
        table(b"inst", "20sH", [(b"i", 0), (b"EOI", 1)]),
        table(b"ibag", "2H", [(0, 0), (2, 0)]),
        chunk(b"imod", bytes(10)),
        table(b"igen", "2H", [(54, 1), (53, 0), (0, 0)]),
        table(b"shdr", "20s5I2B2H", [sample, (b"EOS", *[0] * 9)]),
    ]
    lists = [
        chunk(b"LIST", b"INFO", table(b"ifil", "2H", [(2, 1)])),
        chunk(b"LIST", b"sdta", chunk(b"smpl", wave.tobytes())),
        chunk(b"LIST", b"pdta", *preset_data),
    ]
    path = tmp_path_factory.mktemp("fonts") / "sine.sf2"
    path.write_bytes(chunk(b"RIFF", b"sfbk", *lists))
    return path


def loudest_pitch(audio, start_s, stop_s):
    piece = audio[round(start_s * RATE) : round(stop_s * RATE)]
    return 69 + 12 * np.log2(np.abs(np.fft.rfft(piece, RATE)).argmax() / 440)


@pytest.mark.parametrize("timbre", [-3, 0, 2])
def test_another_timbre_moves_no_note_in_pitch_or_time(sine, timbre):
    notes = Notes([0.2, 3], [1, 3.5], [60, 81], 90, 5, False)
    sound = Sound(sine, timbre, 0.1, 0.3, -20, 3, noise_db=-70, seed=0)
    audio = sound.play(np.random.default_rng(0), notes, samples=4 * RATE)
    for onset_s, offset_s, pitch in notes.rows[:, :3]:
        assert loudest_pitch(audio, onset_s, offset_s) == pytest.approx(pitch + 0.1, abs=0.05)
        around = np.abs(audio[round((onset_s - 0.1) * RATE) :][: RATE // 5])
        assert (around > around.max() / 10).argmax() / RATE == pytest.approx(0.1, abs=0.006)


def test_the_same_seed_makes_the_same_files_and_replaces_none(sine, tmp_path):
    options = {"soundfont": sine, "minutes": 0.4, "style": "piano"}
    for name, seed in [("a", 0), ("b", 0), ("b", 1)]:
        made = unisynth_jax.make_corpus(tmp_path / name, seed=seed, **options)
    assert made.pieces == 1 and made.seconds == pytest.approx(24, abs=5)
    one, same, other = (path.read_bytes() for path in sorted(tmp_path.glob("*/*/*.flac")))
    assert one == same != other
    with pytest.raises(UnisynthError, match="--overwrite"):
        unisynth_jax.make_corpus(tmp_path / "a", **options)


def test_good_scores_are_played_with_their_notes_and_bad_ones_listed(sine, tmp_path, capsys):
    (tmp_path / "scores").mkdir()
    (tmp_path / "scores/tune.musicxml").write_text(score([note("C4") + note("G4") + note("E4")]))
    (tmp_path / "scores/bad.mid").write_text("not a score")
    command = ["make-corpus", "-o", tmp_path / "out", "--soundfont", sine, "--plays=2"]
    assert main([*map(str, command), "--scores", str(tmp_path / "scores")]) == 0
    assert capsys.readouterr().err.count("bad.mid: not a MIDI file") == 1
    paths = sorted(tmp_path.glob("out/*/*.flac"))
    assert [path.name for path in paths] == ["tune.flac"] * 2
    for path in paths:
        notes, (audio, _) = read_notes(path.with_suffix(".mid")), soundfile.read(path)
        assert (np.diff(notes.pitch) % 12).tolist() == [7, 9]
        heard = [loudest_pitch(audio, *span) for span in notes.rows[:, :2]]
        np.testing.assert_allclose(heard, notes.pitch, atol=0.3)


def test_a_mix_is_the_sum_of_its_stems(sine, tmp_path):
    write(tmp_path / "vocals/dee/song.wav", melody([220, 247, 277, 294]))
    write(tmp_path / "vocals/dee/silence.wav", np.zeros(RATE))
    made = unisynth_jax.make_corpus(tmp_path / "out", soundfont=sine, vocals=tmp_path / "vocals")
    assert len(made.skipped) == 1 and "silence.wav: holds too little" in made.skipped[0]
    (path,) = made.folder.glob("dee/*.flac")
    stems = made.stems / "dee" / path.stem
    mix, vocal, band = (
        soundfile.read(each)[0]
        for each in (path, stems / "vocals.flac", stems / "accompaniment.flac")
    )
    np.testing.assert_allclose(mix, vocal + band, atol=2e-4)
    assert 0.3 < band.std() / vocal.std() < 1.2
    assert loudest_pitch(vocal, 0.1, 0.4) % 12 == pytest.approx(9, abs=0.1)


def test_requests_that_cannot_be_met_leave_nothing(sine, tmp_path):
    (tmp_path / "cut.sf2").write_bytes(sine.read_bytes()[:99])
    for change, message in [
        ({"soundfont": __file__}, "is not a soundfont"),
        ({"soundfont": tmp_path / "cut.sf2"}, "cut.sf2: FluidSynth could not play it"),
        ({"minutes": 0}, "pass --minutes or --scores"),
        ({"minutes": float("nan")}, "minutes: expected"),
        ({"scores": tmp_path}, "overlaps the input"),
        ({"scores": tmp_path / "none.mid"}, "no such file"),
    ]:
        with pytest.raises(UnisynthError, match=message):
            unisynth_jax.make_corpus(
                tmp_path / "out", **{"soundfont": sine, "minutes": 0.1} | change
            )
    assert not (tmp_path / "out").exists()
