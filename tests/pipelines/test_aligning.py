import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from praatio import textgrid
from signals import RATE, SOURCE, load, melody
from tiny_corpora import write

import unisynth_jax
from unisynth_jax.cli.main import main
from unisynth_jax.data import layouts
from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines import prepare
from unisynth_jax.scores.phones import NOTE_START, PHONE_START, PHONES, WORD_START

STORE = Path(__file__).parent.parent / "store"
WORDS = (
    "And Mister John Dashwood had then leisure to consider how much "
    "there might be prudently in his power to do for them."
)
TUNE = [57, 64, 61, 69, 59, 66]


def takes_of(corpus):
    return list(tfds.as_numpy(tfds.builder_from_directory(corpus.folder).as_dataset(split="all")))


def write_song(root, name, written):
    """As CSD lays one out. `TUNE` is sung on "ah", half a second a note."""
    write(root / f"english/wav/{name}.wav", melody(440 * 2 ** ((np.array(TUNE) - 69) / 12)))
    (root / f"english/wav/{name}.lab").write_text("0 30000000 aa\n")
    rows = [f"{i / 2},{i / 2 + 0.5},{pitch},a" for i, pitch in enumerate(written)]
    for folder, suffix, text in (
        ("csv", "csv", "start,end,pitch,syllable"),
        ("lyric", "txt", "ah"),
    ):
        (root / "english" / folder).mkdir(exist_ok=True)
        lines = [text, *rows] if folder == "csv" else [text]
        (root / f"english/{folder}/{name}.{suffix}").write_text("\n".join(lines))


def test_speech_is_aligned_from_its_transcript_and_keeps_its_marks_when_sung(tmp_path):
    for name, text in (("ana", "And Mister John Dashwood had then leisure"), ("ben", "Seven fish")):
        write(tmp_path / f"in/{name}/a.wav", load(SOURCE)[: round(2.72 * RATE)])
        (tmp_path / f"in/{name}/a.{'lab' if name == 'ana' else 'txt'}").write_text(text)
    corpus = unisynth_jax.prepare(
        tmp_path / "in", name="read", data_dir=tmp_path, align=True, sing_every=1
    )
    (line,) = corpus.skipped
    assert "ben/a.wav: is unlabelled: " in line
    assert json.loads((corpus.folder / "corpus.json").read_text())["format_version"] == 3
    takes = {(take["performer_name"], take["sung"]): take for take in takes_of(corpus)}
    assert (takes[b"ben", False]["phones"] == -1).all()
    for take in (takes[b"ana", False], takes[b"ana", True]):
        assert take["marks"][0] & PHONE_START and not take["note_pitches"].any()
        firsts = take["phones"][take["marks"] & WORD_START > 0]
        assert [PHONES[phone] for phone in firsts[1:]] == ["M", "JH", "D", "HH", "DH", "L"]
    spoken = takes[b"ana", False]
    assert np.mean(spoken["ppg"][0].argmax(1) == spoken["phones"]) > 0.7


def test_the_check_names_what_is_wrong_and_only_matching_scores_become_labels(tmp_path, capsys):
    root, tune = tmp_path / "CSD", np.array(TUNE)
    scores = {"en001a": tune, "en002a": tune + 12, "en003a": tune + 10, "en004a": np.sort(tune)}
    for name, written in scores.items():
        write_song(root, name, written)
    write_song(root, "en005a", tune)
    (root / "english/wav/en005a.lab").write_text("0 1 aa\n")
    (root / "english/csv/en005a.csv").write_text("start,end\n")
    (root / "english/lyric/en005a.txt").write_text("")
    command = ["prepare", str(root), "--name=csd", f"--data-dir={tmp_path}", "--align"]
    assert main([*command, "--validation-share=0"]) == 0
    said = capsys.readouterr().err
    assert "en001a" not in said and "1 of 5 scores match as written" in said
    assert "en002a.wav: sung 1 octave below its score\n" in said
    assert "en003a.wav: sung 2 semitones above and 1 octave below its score; see " in said
    assert "en004a.wav: does not match english/csv/en004a.csv: " in said
    assert "en005a.lab: ends 2.0 s of sound before" in said and "en005a.wav: is unlabelled" in said
    assert "en005a.wav: not checked: " in said
    plots = sorted(path.name for path in (tmp_path / "csd/score_check").rglob("*.png"))
    assert plots == ["en003a.wav.png", "en004a.wav.png"]
    corpus = unisynth_jax.PreparedCorpus.open(tmp_path, "csd")
    assert (corpus.layout, corpus.kind) == ("CSD", "singing")
    (take,) = takes_of(corpus)
    starts = take["marks"] & NOTE_START > 0
    assert take["note_pitches"][starts].tolist() == TUNE * 3
    np.testing.assert_allclose(take["places"][starts][:6], np.arange(6) * RATE / 512, atol=3)
    assert not take["note_pitches"][-take["excerpts"]["frames"][-2:].sum() :].any()


def test_a_mended_score_is_checked_again_and_a_corpus_stays_as_it_was_begun(tmp_path, monkeypatch):
    write_song(root := tmp_path / "CSD", "en001a", np.add(TUNE, 3))
    options = {"name": "csd", "data_dir": tmp_path, "model": STORE / "version_1/model"}
    with monkeypatch.context() as before:
        listing = layouts.list_corpus(root, newer_layouts=False)
        before.setattr(prepare, "list_corpus", lambda *_, **__: listing)
        begun = unisynth_jax.prepare(root, **options)
    assert (begun.layout, begun.kind) == ("folders", "speech")
    assert unisynth_jax.prepare(root, **options) == begun

    corpus = unisynth_jax.prepare(root, **options, overwrite=True)
    assert "sung 3 semitones below its score" in corpus.score_report()[0]
    assert "marks" not in takes_of(corpus)[0]
    write_song(root, "en001a", TUNE)
    (line,) = unisynth_jax.prepare(root, **options).score_report()
    assert line.startswith("1 of 1 scores match") and not list(tmp_path.rglob("*.png"))


def test_format_3_opens_and_resumes(tmp_path):
    data = shutil.copytree(STORE / "version_3/aligned", tmp_path / "data")
    corpus = unisynth_jax.prepare(
        STORE / "version_3/singing",
        name="tune",
        data_dir=data,
        kind="singing",
        model=STORE / "version_1/model",
        align=True,
    )
    assert corpus.aligned and corpus.score_report()[0].endswith("sung 1 octave below its score")
    (take,) = takes_of(corpus)
    starts = take["marks"] & NOTE_START > 0
    assert take["note_pitches"][starts].tolist() == [57, 64]
    assert [PHONES[phone] for phone in take["phones"][starts]] == ["AA", "AA"]


def test_align_writes_a_textgrid_on_the_recordings_own_clock(tmp_path):
    speech = load(SOURCE)
    write(tmp_path / "late.wav", np.concatenate([np.zeros(2 * RATE), speech]))
    output = tmp_path / "late.TextGrid"
    assert main(["align", str(tmp_path / "late.wav"), "--text", WORDS, "-o", str(output)]) == 0
    grid = textgrid.openTextgrid(str(output), False)
    words = grid.getTier("words").entries
    assert " ".join(word.label for word in words) == WORDS
    assert 2 < words[0].start < 2.4 and 8.5 < words[-1].end < grid.maxTimestamp
    john = grid.getTier("phones").crop(words[2].start, words[2].end, "strict", False)
    assert [each.label for each in john.entries] == ["JH", "AA1", "N"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"align": True, "kind": "mix"}, "align: only --kind speech and singing"),
        ({"language": "ja"}, "language: only --align reads the words"),
        ({"align": True, "language": "elvish"}, "'elvish' is not one of english"),
    ],
)
def test_options_that_cannot_be_meant(tmp_path, options, message):
    with pytest.raises(UnisynthError, match=message):
        unisynth_jax.prepare(STORE / "version_3/singing", name="a", data_dir=tmp_path, **options)
