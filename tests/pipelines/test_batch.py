import os
from pathlib import Path

import pytest

from unisynth_jax.errors import UnisynthError
from unisynth_jax.pipelines.batch import check_output, find_audio, plan_jobs, run_jobs


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("audio")


def pairs(sources, output, *, overwrite=False, **options):
    jobs = plan_jobs(sources, output, overwrite=overwrite, **options)
    return [(job.source.as_posix(), job.output.as_posix()) for job in jobs]


def assert_refused(cause, sources, output, **options):
    before = sorted(Path().rglob("*"))
    with pytest.raises(UnisynthError, match=cause):
        pairs(sources, output, **options)
    assert sorted(Path().rglob("*")) == before


def test_scans_are_sorted_and_pass_over_what_is_hidden_or_skipped():
    make("in/b.WAV", "in/a/z.mp3", "in/._b.wav", "in/.git/c.wav", "in/a.txt", "in/out/d.wav")
    Path("in/a/loop").symlink_to("..")
    found = find_audio(["named.bin", "in", "in/b.WAV"], skip=["in/out"])
    assert [path.as_posix() for path in found] == ["named.bin", "in/a/z.mp3", "in/b.WAV"]


def test_one_source():
    make("a.v2.flac", "old/x")
    assert pairs(["a.v2.flac"], "new/b.MP3") == [("a.v2.flac", "new/b.MP3")]
    assert pairs(["a.v2.flac"], "old") == [("a.v2.flac", "old/a.v2.wav")]
    assert pairs(["a.v2.flac"], "new/") == [("a.v2.flac", "new/a.v2.wav")]
    assert not Path("new").exists()


def test_several_sources_or_a_folder():
    make("in/a.flac", "in/out/a.wav", "b.mp3")
    expected = [("in/a.flac", "in/out/a.wav"), ("b.mp3", "in/out/b.wav")]
    assert pairs(["in", "b.mp3"], "in/out") == expected
    assert pairs(["in"], "in/out", overwrite=True) == expected[:1]


def test_an_existing_output_needs_overwrite():
    make("a.wav", "b.wav")
    assert_refused("b.wav: exists already", ["a.wav"], "b.wav")
    assert pairs(["a.wav"], "b.wav", overwrite=True) == [("a.wav", "b.wav")]


@pytest.mark.parametrize(
    "output", ["a.wav", ".", "new/../a.wav", "soft.wav", "hard.wav", "voice/v.wav"]
)
def test_an_input_is_never_replaced(output):
    make("a.wav", "voice/v.wav")
    os.symlink("a.wav", "soft.wav")
    os.link("a.wav", "hard.wav")
    assert_refused("also an input", ["a.wav"], output, overwrite=True, other_inputs=["voice"])


def test_a_batch_cannot_replace_its_own_folder_or_the_voice():
    make("in/a.wav", "voices/a.wav")
    assert_refused("also an input", ["in"], "in", overwrite=True)
    assert_refused("also an input", ["in"], "voices", overwrite=True, other_inputs=["voices"])


@pytest.mark.parametrize(
    "names",
    [("a.wav", "a.mp3"), ("x/Take.wav", "y/take.wav"), ("x/\u00e9.wav", "y/e\u0301.wav")],
)
def test_two_sources_cannot_share_a_name(names):
    make(*names)
    assert_refused("both .* and .* would be written", names, "out")


def test_other_refusals():
    make("a.wav", "b.wav", "notes/a.txt")
    assert_refused("no source", [], "out")
    assert_refused("gone.wav: no such file", ["gone.wav"], "out.wav")
    assert_refused("unknown output extension", ["a.wav"], "out.xyz")
    assert_refused("notes: the folder has no audio", ["notes"], "out")
    assert_refused("must be a folder", ["a.wav", "b.wav"], "out.wav")
    assert_refused("cannot be written", ["a.wav"], "b.wav/out.wav")


@pytest.mark.skipif(not hasattr(os, "seteuid"), reason="needs POSIX permissions")
def test_an_unwritable_folder(tmp_path):
    make("a.wav")
    Path("locked").mkdir(mode=0o555)
    tmp_path.chmod(0o755)
    user = os.geteuid()
    os.seteuid(user or 65_534)  # Permissions do not bind root.
    try:
        assert_refused(r"cannot be written \(Permission denied", ["a.wav"], "locked/out.wav")
    finally:
        os.seteuid(user)


def test_a_batch_finishes_the_good_files_and_lists_the_bad():
    make("bad.wav", "done.wav", "good.wav", "out/done.wav")

    def work(job):
        if job.source.stem == "bad":
            raise UnisynthError("bad.wav: not audio")
        return job.output.name

    jobs = plan_jobs(["bad.wav", "gone.wav", "done.wav", "good.wav"], "out", overwrite=False)
    assert [outcome.result or str(outcome.error) for outcome in run_jobs(jobs, work)] == [
        "bad.wav: not audio",
        "gone.wav: no such file",
        f"{Path('out/done.wav')}: exists already; pass --overwrite to replace it",
        "good.wav",
    ]


def test_a_bug_is_not_taken_for_a_bad_file():
    make("a.wav")
    with pytest.raises(ZeroDivisionError):
        list(run_jobs(plan_jobs(["a.wav"], "b.wav", overwrite=False), lambda job: 1 / 0))


def test_check_output():
    make("in/a.wav", "old.voice")
    check_output("new.voice", overwrite=False, inputs=["in"])
    check_output("old.voice", overwrite=True, inputs=["in"])
    for output, overwrite, inputs, cause in [
        ("old.voice", False, ["in"], "exists already"),
        ("old.voice", True, ["old.voice"], "also an input"),
        ("in", True, ["old.voice"], "is a folder"),
    ]:
        with pytest.raises(UnisynthError, match=cause):
            check_output(output, overwrite=overwrite, inputs=inputs)
