import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from listening import CLIPS, Listener, build, recognise, served, write_study, write_tone
from signals import SOURCE, band_db, load, noise, rms_db

import unisynth_jax
from unisynth_jax.cli.main import main
from unisynth_jax.errors import UnisynthError
from unisynth_jax.evaluation.listening import stimuli
from unisynth_jax.evaluation.listening.design import Design
from unisynth_jax.evaluation.listening.stimuli import Stimulus
from unisynth_jax.evaluation.listening.techniques import (
    PAPER_TECHNIQUES,
    find_candidates,
    technique_of,
)


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_study(tmp_path)


def heard(folder, name):
    return recognise((folder / "audio" / name).read_bytes())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def tone(peak, rate=48000, hz=997):
    return Stimulus(peak * np.sin(2 * np.pi * hz * np.arange(rate) / rate)[:, None], rate)


@given(st.floats(-70, 6), st.sampled_from([8000, 22050, 96000]))
def test_any_level_and_rate_comes_to_the_same_loudness(peak_db, rate):
    # BS.1770: a 997 Hz sine in one channel measures its RMS level.
    for each in stimuli.matched([tone(10 ** (peak_db / 20), rate), tone(0.1)]):
        assert each.rate_hz == 48000
        assert rms_db(each.samples) == pytest.approx(-23, abs=0.1)


def test_a_peak_turns_the_whole_clip_down_and_nothing_clips():
    clicked = tone(0.01)
    clicked.samples[100] = 1
    spiky, plain = stimuli.matched([clicked, tone(0.5)])
    assert np.abs(spiky.samples).max() == pytest.approx(10 ** (-2 / 20))
    assert rms_db(plain.samples) < -40
    assert rms_db(spiky.samples) == pytest.approx(rms_db(plain.samples), abs=1)


@pytest.mark.parametrize("rate", [16000, 48000])
def test_the_anchor_meets_bs_1534(rate):
    before = noise(2, -20, rate)
    after = stimuli.low_passed(Stimulus(before[:, None], rate)).samples[:, 0]
    passed, stopped = (
        band_db(after, *band, rate) - band_db(before, *band, rate)
        for band in ((3000, 3500), (4100, 8000))
    )
    assert abs(passed) < 0.1
    assert stopped < -50
    assert np.corrcoef(before, after)[0, 1] > 0.35  # A delay would leave none.


def test_one_long_recording_is_cut_at_its_pauses_into_three_excerpts(tmp_path):
    audio = noise(15, -20, 8000)
    for second in (5.6, 9.5):
        audio[int(second * 8000) :][:800] = 0
    soundfile.write(tmp_path / "voice.wav", audio, 8000)
    excerpts = stimuli.draw_excerpts([tmp_path / "voice.wav"], random.Random(0))
    seconds = sorted(len(each.samples) / 8000 for each in excerpts)
    assert seconds == pytest.approx([3.9, 5.45, 5.65], abs=0.06)


def test_one_command_gives_a_mushra_with_the_vocoded_reference(study, capsys):
    soundfile.write("source/clip-one.flac", load(SOURCE, 16000)[8000:24000], 16000)
    (study / "one.tsv").write_text(
        "name\tsource\tvoice\nclip-one\tsource/clip-one.flac\tcheck.flac"
    )
    assert main(["listen", "build", "one.tsv", "alpha", "-o", "test"]) == 0
    assert "unisynth listen serve test" in capsys.readouterr().out
    (trial,) = Design.read(study / "test").trials
    assert list(trial.stimuli) == ["hidden reference", "alpha", "low-pass anchor"]
    assert trial.references == (trial.stimuli["hidden reference"],)
    reference, _, anchor = (load(f"test/audio/{each}", 16000) for each in trial.stimuli.values())
    vocoded = unisynth_jax.resynth_array(load("source/clip-one.flac", 16000), 16000).samples
    assert np.corrcoef(reference, vocoded)[0, 1] > 0.999
    assert band_db(anchor, 4500, 8000, 16000) < band_db(reference, 4500, 8000, 16000) - 20


def test_a_system_can_be_the_anchor(study):
    design = build(study, "test", anchor="bravo")
    assert design.systems == ("hidden reference", "alpha", "bravo (anchor)")
    files = design.trials[0].stimuli.values()
    assert [heard(study / "test", each) for each in files] == ["ceiling", "alpha", "bravo"]


@pytest.mark.parametrize(
    ("kind", "options", "pages", "references", "rated"),
    [
        ("similarity", {}, 3, ["voice"] * 3, 2),
        ("mos", {"include": ["source"]}, 9, [], 1),
        ("mos", {"ask": ["quality", "similarity"], "clips": 2}, 4, ["voice"] * 3, 1),
        ("ab", {"include": ["source"], "clips_per_listener": 2}, 6, [], 2),
    ],
)
def test_each_kind_has_its_pages(study, kind, options, pages, references, rated):
    design = build(study, "test", kind, **options)
    assert design.pages_per_listener == pages
    for trial in design.trials:
        assert [heard(study / "test", each) for each in trial.references] == references
        assert len(trial.stimuli) == rated
        for system, file in trial.stimuli.items():
            assert system.startswith(heard(study / "test", file))


@pytest.mark.parametrize(
    ("against", "options", "baseline"),
    [
        ("vocoded/", {"systems": ["alpha", "vocoded", "bravo"]}, "vocoded"),
        ("source", {}, "source recording"),
    ],
)
def test_each_system_can_be_compared_with_one_alone(study, against, options, baseline):
    shutil.copytree("ceiling", "vocoded")
    design = build(study, "test", "ab", against=against, clips=1, **options)
    pages = [set(trial.stimuli) for trial in design.trials]
    assert pages == [{"alpha", baseline}, {"bravo", baseline}]


def test_candidates_are_other_recordings_by_the_source_s_singer_if_it_has_labels(tmp_path):
    names = ["Belt/1.wav", "Belt/2.wav", "Vocal Fry/1.wav", "spoken/1.wav", "beltane/1.wav"]
    ana = [tmp_path / "ana" / name for name in names]
    ben = [tmp_path / f"ben/m1_{name}.wav" for name in ("trill_a", "trill_e", "belt", "lip_trill")]
    scan = {tmp_path / "ana": ana, tmp_path / "ben": ben}.get
    for source, candidates in (
        (tmp_path / "song.wav", {"belt": [ana[1]], "vocal_fry": [ana[2]]}),
        (ben[0], {"trill": [ben[1]], "belt": [ben[2]]}),
    ):
        assert find_candidates(source, ana[0], PAPER_TECHNIQUES, scan) == ("belt", candidates)
    with pytest.raises(UnisynthError, match="must be a recording of the target technique"):
        find_candidates(ben[0], ana[3], PAPER_TECHNIQUES, scan)
    with pytest.raises(UnisynthError, match="ana: needs real recordings of belt and of another"):
        find_candidates(ben[0], ana[0], ["belt"], scan)


@pytest.mark.parametrize(
    ("path", "technique"),
    [("mixed voice/1.wav", "mixed_voice"), ("a/Mixed2.wav", "mixed"), ("a/style-2.wav", "style2")],
)
def test_a_technique_s_name_may_hold_another_or_a_number(path, technique):
    assert technique_of(Path(path), ["mixed", "mixed_voice", "style1", "style2"]) == technique


def test_a_missing_or_silent_output_takes_its_clip_from_every_system(study):
    (study / "alpha/clip-one.wav").unlink()
    write_tone(study / "alpha/clip-two.wav", 500, peak=0)
    design = build(study, "test")
    assert design.clips == [CLIPS[2]]
    assert [line.split()[-1] for line in design.left_out] == ["missing", "silent"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("alpha --kind ab", "needs two systems"),
        ("alpha --kind mos --anchor bravo", "anchor: is for --kind mushra"),
        ("alpha --kind ab --against bravo", "against: expected source, vocoded or one of"),
        ("alpha --ask quality", "expected naturalness"),
        ("alpha --clips 0", "expected 1 or more"),
        ("absent", "absent: cannot be read"),
        ("singer", "no clip can be heard"),
        ("broken --kind mos", "clip-two.wav"),
        ("long --kind mos", "longer than a stimulus may be"),
        ("alpha --kind mos --overwrite -o bravo", "is not a listening test"),
        ("alpha --kind mos --overwrite -o pairs.tsv", "cannot be written"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(study, capsys, arguments, message):
    shutil.copytree("alpha", "broken")
    (study / "broken/clip-two.wav").write_text("not audio")
    (study / "long").mkdir()
    soundfile.write("long/clip-one.flac", np.zeros(121 * 8000, np.int16), 8000)
    before = contents(study)
    assert main(["listen", "build", "-o", "test", "pairs.tsv", *arguments.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert contents(study) == before
    assert not (study / "test").exists()


def test_a_rebuild_needs_overwrite_and_keeps_foreign_files(study):
    build(study, "test")
    (study / "test/audio/notes.txt").write_text("mine")
    with pytest.raises(UnisynthError, match="--overwrite"):
        build(study, "test", "mos")
    with served(study / "test") as url:
        early = Listener(url)
        design = build(study, "test", "mos", overwrite=True)
        assert early.call("PUT", "pages/0/answers/0", [70])[0] == 503
    assert {each.name for each in (study / "test/audio").iterdir()} == {*design.files, "notes.txt"}


def test_no_rebuild_loses_a_rating_even_one_that_comes_during_it(study):
    old = build(study, "test")
    with served(study / "test") as url:
        listener = Listener(url)

        def rate(done):
            listener.call("PUT", "pages/0/answers/0", [70])

        for progress in (rate, None):
            with pytest.raises(UnisynthError, match=r"holds 1 ratings .* never replaced"):
                build(study, "test", "mos", overwrite=True, progress=progress)
        assert listener.state()["questions"][0]["values"] == [70]
    assert Design.read(study / "test") == old
    assert {each.name for each in (study / "test/audio").iterdir()} == old.files
