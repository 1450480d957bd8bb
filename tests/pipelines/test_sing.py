"""`unisynth sing`, with the shipped weights."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from notation import direction, note, score
from praatio import textgrid
from signals import VOICE

import unisynth_jax
from unisynth_jax import UnisynthError
from unisynth_jax.audio import level
from unisynth_jax.audio.resampling import resample
from unisynth_jax.audio.spool import Spool
from unisynth_jax.audio.writing import read_comment
from unisynth_jax.cli.main import main
from unisynth_jax.features.pitch import semitones, track_pitch
from unisynth_jax.features.transposition import Register
from unisynth_jax.pipelines import ensemble
from unisynth_jax.pipelines.performance_files import file_stems
from unisynth_jax.scores.contour import Expression
from unisynth_jax.scores.song_reading import read_song
from unisynth_jax.scores.songs import Line, SungNote

ROUND = Path(__file__).parents[2] / "examples/round.musicxml"
RATE = 22050
REST = "<note><rest/><duration>6</duration></note>"


def sung(name, quarters, text):
    return note(name, quarters, f"<lyric><syllabic>single</syllabic><text>{text}</text></lyric>")


@pytest.fixture(scope="module")
def voice():
    return unisynth_jax.voice(VOICE)


@pytest.fixture(scope="module")
def tune(tmp_path_factory):
    """At 120 a minute: a rest, three notes of 1 s, and a rest."""
    bar = REST + sung("C4", 2, "see") + sung("E4", 2, "fast") + sung("G4", 2, "stew") + REST
    path = tmp_path_factory.mktemp("scores") / "tune.musicxml"
    path.write_text(score([bar], [note("C3", 8)], listed=["<part-name>Voice</part-name>", ""]))
    return path


@pytest.fixture(scope="module")
def first(tune, voice, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    return unisynth_jax.sing(tune, voice, folder / "out.wav", export=folder / "edits")


def samples(path):
    return soundfile.read(path, dtype="float32")[0]


def pitches(path, *spans_s):
    f0_hz = track_pitch(Spool.of(samples(path))).f0_hz
    spans = (f0_hz[int(start * RATE / 256) : int(stop * RATE / 256)] for start, stop in spans_s)
    return [np.median(semitones(each[each > 0])) for each in spans]


SPANS_S = (0.5, 1.5), (1.5, 2.5), (2.5, 3.5)


def test_a_tune_is_sung_in_tune_in_time_and_at_its_length(first):
    audio = samples(first.output)
    assert (len(audio), first.seconds, first.semitones) == (4 * RATE, 4, 0)
    np.testing.assert_allclose(pitches(first.output, *SPANS_S), [60, 64, 67], atol=0.15)
    assert not audio[: RATE // 10].any()
    assert not audio[-RATE // 4 :].any()
    voiced = track_pitch(Spool.of(audio)).f0_hz > 0
    begins_s = (1 + np.flatnonzero(np.diff(voiced) & voiced[1:])) * 256 / RATE
    np.testing.assert_allclose(begins_s[:3], [0.5, 1.5, 2.5], atol=0.03)
    assert "Synthetic" in read_comment(first.output)


def test_the_vowels_are_heard_and_fill_most_of_their_notes(voice, tmp_path):
    vowels = {"see": "IY", "fast": "AE", "stew": "UW", "fed": "EH", "far": "AA", "sit": "IH"}
    (tmp_path / "a.xml").write_text(score([REST + "".join(sung("A3", 2, word) for word in vowels)]))
    made = unisynth_jax.sing(tmp_path / "a.xml", voice, tmp_path / "a.wav", export=tmp_path)
    heard = unisynth_jax.extract_features(made.output)
    middles = (heard.ppg[int((i + 0.7) * RATE / 256) :][:30].mean(0) for i in range(len(vowels)))
    ranked = ([heard.phones[i] for i in np.argsort(-each)[:2]] for each in middles)
    for wanted, (likeliest, second) in zip(vowels.values(), ranked, strict=True):
        # A held AE lies on the edge of EH: see the limits in docs/singing.md.
        assert likeliest == wanted or (wanted, likeliest, second) == ("AE", "EH", "AE")
    timed = textgrid.openTextgrid(str(made.files[1]), False).getTier("phones").entries
    assert min(end - start for start, end, name in timed if name in vowels.values()) > 0.5


def test_exported_files_give_the_same_sound_and_edits_are_sung(first, tune, voice, tmp_path):
    pitch_path, phones_path = first.files
    assert (pitch_path.name, phones_path.name) == ("1-voice.f0.csv", "1-voice.TextGrid")
    unisynth_jax.sing(tune, voice, tmp_path / "same.wav", edits=pitch_path.parent)
    assert np.abs(samples(tmp_path / "same.wav") - samples(first.output)).max() < 0.02

    (tmp_path / "1-Voice.F0.csv").write_text("time;f0\n1,5;220\n2,5;220\n")
    grid = textgrid.openTextgrid(str(phones_path), includeEmptyIntervals=True)
    tier = grid.getTier("phones")
    later = [(*(t + 0.25 * (0.2 < t < 0.6) for t in times), name) for *times, name in tier.entries]
    grid.replaceTier("phones", tier.new(entries=later), reportingMode="silence")
    grid.save(str(tmp_path / phones_path.name), "short_textgrid", includeBlankSpaces=True)
    unisynth_jax.sing(tune, voice, tmp_path / "edited.wav", edits=tmp_path)
    np.testing.assert_allclose(pitches(tmp_path / "edited.wav", *SPANS_S), [60, 57, 67], atol=0.15)
    voiced = track_pitch(Spool.of(samples(tmp_path / "edited.wav"))).f0_hz > 0
    assert voiced.argmax() * 256 / RATE == pytest.approx(0.75, abs=0.03)


def test_the_singer_makes_a_mel_of_its_own(first, tune, voice, tmp_path):
    made = unisynth_jax.sing(tune, voice, tmp_path / "out.wav", route="mel", transpose=-3)
    np.testing.assert_allclose(pitches(made.output, *SPANS_S), [57, 61, 64], atol=0.15)


def test_a_style_changes_the_sound(first, tune, voice, tmp_path):
    made = unisynth_jax.sing(tune, voice, tmp_path / "out.wav", style="0, 2 0,0")
    assert np.abs(samples(made.output) - samples(first.output)).max() > 0.05


def test_a_choir_is_spread_and_its_stems_add_up_with_the_band(first, tune, voice, tmp_path):
    options = {"choir": 3, "with_accompaniment": True, "stems": tmp_path / "stems"}
    made = unisynth_jax.sing(tune, voice, tmp_path / "out.flac", **options)
    assert [path.name for path in made.files] == ["1-voice.flac", "accompaniment.flac"]
    choir, band = map(samples, made.files)
    np.testing.assert_allclose(choir + band, samples(made.output), atol=1e-4)
    assert np.corrcoef(choir.T)[0, 1] < 0.8
    assert choir.std() == pytest.approx(samples(first.output).std(), rel=0.35)
    assert band[: RATE // 4].std() > 0.005


def test_every_line_of_a_choir_score_is_sung_in_its_own_voice(voice, tmp_path):
    her, rate = soundfile.read(VOICE)
    him = resample(her, rate, rate * 1.4), rate
    options = {"tempo": 220, "stems": tmp_path, "part_voices": {"BASS": him, "3": him}}
    made = unisynth_jax.sing(ROUND, voice, tmp_path / "out.wav", **options)
    lines = read_song(ROUND, tempo=220).lines
    assert len(made.files) == len(lines) == 4
    for path, line in zip(made.files, lines, strict=True):
        notes = [each for each in line.notes if each.offset_s - each.onset_s > 0.25]
        heard = pitches(path, *(each[:2] for each in notes))
        np.testing.assert_allclose(heard, [each.pitch for each in notes], atol=0.5)


def test_a_minute_with_no_rest_has_no_seam_and_dynamics_are_heard(voice, tmp_path):
    soft = direction("<dynamics><pp/></dynamics>") + sung("D4", 4, "ah")
    loud = direction("<dynamics><f/></dynamics>") + sung("D4", 120, "ah")
    (tmp_path / "long.xml").write_text(score([soft, loud]))
    made = unisynth_jax.sing(tmp_path / "long.xml", voice, tmp_path / "out.wav", vibrato=0)
    levels_db = level.frame_levels_db(Spool.of(samples(made.output)))
    assert 7 < levels_db[300:400].mean() - levels_db[50:150].mean() < 14
    assert np.abs(np.diff(levels_db[250:-100])).max() < 1
    assert np.ptp(levels_db[250:-100]) < 3


def test_the_command_lists_what_it_guessed(tmp_path, capsys):
    (tmp_path / "a.xml").write_text(score([sung("D4", 1, "la"), sung("C6", 1, "florp")]))
    arguments = tmp_path / "a.xml", "--voice", VOICE, "-o", tmp_path / "a.wav", "--transpose", 0
    assert main(["sing", *map(str, arguments), "--vibrato", "10"]) == 0
    tempo, guessed, high = capsys.readouterr().err.splitlines()
    assert tempo.startswith("no tempo is marked")
    assert guessed.startswith("bar 2: ")
    assert "florp" in guessed
    assert high == "bar 2: has notes above the voice's likely range"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"choir": 33}, "choir: expected a whole number from 1 to 32"),
        ({"vibrato": float("nan")}, "vibrato: expected a number"),
        ({"style": "1,2"}, "style: expected 4 weights"),
        ({"style": [0, 0, 0, 0]}, "style: expected 4 weights"),
        ({"transpose": 0.5}, "whole semitones"),
        ({"route": "other"}, "route: expected"),
        ({"part_voices": {"alto": VOICE}}, "'alto' is none of the lines that are sung: Voice"),
        ({"edits": ROUND.parent}, "holds no edits"),
        ({"singer": ROUND.parent}, "not a saved singer"),
    ],
)
def test_a_bad_option_is_named(tune, voice, tmp_path, options, cause):
    with pytest.raises(UnisynthError, match=cause):
        unisynth_jax.sing(tune, voice, tmp_path / "out.wav", **options)
    assert not any(tmp_path.iterdir())


def test_edits_are_never_replaced_or_passed_over(first, tune, voice, tmp_path):
    folder, output = first.files[0].parent, tmp_path / "out.wav"
    with pytest.raises(UnisynthError, match="input"):
        unisynth_jax.sing(tune, voice, output, edits=folder, export=folder, overwrite=True)
    with pytest.raises(UnisynthError, match=r"lasts 4\.0. s, and the score 8\.0"):
        unisynth_jax.sing(tune, voice, output, edits=folder, tempo=60)
    (tmp_path / "2-alto.f0.csv").write_text("0,220\n1,220")
    with pytest.raises(UnisynthError, match="is of no line that is sung"):
        unisynth_jax.sing(tune, voice, output, edits=tmp_path)


def test_a_reference_is_never_replaced_even_if_no_line_has_it(tune, voice, tmp_path):
    unused = shutil.copy(VOICE, tmp_path)
    with pytest.raises(UnisynthError, match="input"):
        unisynth_jax.sing(tune, unused, unused, part_voices={"1": voice}, overwrite=True)


def test_a_part_name_is_never_a_path():
    assert file_stems(["../Alto: 1", "…", "Ténor"]) == ["1-alto-1", "2", "3-ténor"]


@pytest.mark.parametrize(
    ("tune_at", "voice_at", "is_sung", "shift"),
    [(69, 45, False, -12), (69, 56, False, 0), (69, 53, True, -12), (50, 65, True, 12)],
)
def test_a_soloist_leaves_the_written_octave_only_if_it_is_far(tune_at, voice_at, is_sung, shift):
    line, register = Line("", (SungNote(0, 1, tune_at),)), Register(voice_at, 100, is_sung)
    assert ensemble.choose_octave([line], register) == shift
    assert ensemble.choose_octave([line, line], register) == 0


def test_a_note_past_any_voice_changes_octave_and_is_listed():
    line = Line("Bass", (SungNote(0, 1, 40, bar="1"), SungNote(1, 2, 60, bar="2")))
    moved, (remark,) = ensemble.transposed(line, -24)
    assert [each.pitch for each in moved.notes] == [40, 36]
    assert remark[:2] == ("Bass", "1")


@pytest.mark.parametrize("choir", [1, 3])
def test_a_divided_section_is_no_louder_than_another(choir):
    lines = [Line("Alto 1", (), 0.5), Line("Alto 2", (), 0.5), Line("Bass", ())]
    sections = (
        ensemble.members(np.full(4, 0.25), Expression(), lines, line=i, choir=choir, seed=0)
        for i in range(3)
    )
    powers = [sum(np.mean(each.gains**2) for each in section) for section in sections]
    np.testing.assert_allclose(powers, [0.25, 0.25, 0.5])


def test_a_voice_goes_to_the_lines_that_its_name_fits_best():
    lines = [Line(name, ()) for name in ("Alto 1", "Alto 2", "Alto 3", "Bass")]
    chosen = ensemble.by_line(lines, {"alto 2": "b", "ALTO": "a", "3": "c"})
    assert chosen == ["a", "b", "c", None]
