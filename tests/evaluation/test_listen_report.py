import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from listening import Listener, build, served, write_study
from scipy import stats

from unisynth_jax import UnisynthError, listen_report
from unisynth_jax.cli.main import main
from unisynth_jax.evaluation.listening.scores import Score
from unisynth_jax.evaluation.listening.statistics import holm, summarise, wilcoxon_p


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return write_study(tmp_path_factory.mktemp("study"))


def rating(**by_page):
    return lambda page, aspect, names: [by_page[names[0]][page]]


def table(folder):
    with open(folder / "report/ratings.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_mushra_is_screened_and_tested_as_in_the_paper(study, tmp_path):
    build(study, tmp_path, anchor=study / "bravo")
    alpha, bravo = [[70, 62, 55], [80, 41, 66], [90]], [[20, 30, 56], [10, 43, 5], [15]]
    with served(tmp_path) as url:
        Listener(url).take(rating(ceiling=[95, 95, 95], alpha=alpha[0], bravo=bravo[0]))
        Listener(url).take(rating(ceiling=[100, 40, 100], alpha=alpha[1], bravo=bravo[1]))
        Listener(url).take(rating(ceiling=[94, 100, 94], alpha=[1, 1, 1], bravo=[99, 99, 99]))
        early = Listener(url).take(rating(ceiling=[90], alpha=alpha[2], bravo=bravo[2]), pages=1)
        for number in range(3):
            early.call("PUT", f"pages/1/answers/{number}", [0])
        Listener(url)
        results = listen_report(tmp_path)
    verdicts = [each["verdict"] for each in results["listeners"]]
    assert verdicts == ["counted", "counted", "post-screened", "counted", "no page finished"]
    systems, comparisons = results["aspects"]["naturalness"].values()
    ours, theirs = np.concatenate(alpha), np.concatenate(bravo)
    assert systems["alpha"]["mean"] == pytest.approx(464 / 7)
    assert systems["alpha"]["deviation"] == pytest.approx(ours.std(ddof=1))
    assert (comparisons[2]["first"], comparisons[2]["second"]) == ("alpha", "bravo (anchor)")
    # The two negative differences have ranks 1 and 2, and 5 of 128 sign patterns sum to 3 or less.
    assert comparisons[2]["p"] == pytest.approx(10 / 128)
    assert comparisons[2]["p"] == pytest.approx(stats.wilcoxon(ours, theirs).pvalue)
    assert comparisons[2]["p_by_listener"] == pytest.approx(2 / 8)
    assert [len(table(tmp_path)), sum(int(row["counted"]) for row in table(tmp_path))] == [33, 21]
    assert json.loads((tmp_path / "report/results.json").read_text()) == results
    assert (tmp_path / "report/index.html").read_text().count("data:image/png") == 1

    with pytest.raises(UnisynthError, match="--overwrite"):
        listen_report(tmp_path)
    alone = listen_report(tmp_path, exclude=[1], finished_only=True, overwrite=True)
    summary = alone["aspects"]["naturalness"]["systems"]["alpha"]
    assert (summary["median"], summary["listeners"], summary["margin_95"]) == (66, 1, None)


def test_mos_has_a_histogram_for_each_aspect(study, tmp_path):
    build(study, tmp_path, "mos", ask=["naturalness", "intelligibility"])
    given = {"naturalness": {"alpha": 4, "bravo": 2}, "intelligibility": {"alpha": 5, "bravo": 5}}
    with served(tmp_path) as url:
        Listener(url).take(lambda page, aspect, names: [given[aspect][names[0]]])
    natural, clear = listen_report(tmp_path)["aspects"].values()
    assert natural["systems"]["alpha"]["histogram"] == [0, 0, 0, 3, 0]
    assert natural["systems"]["bravo"]["histogram"] == [0, 3, 0, 0, 0]
    assert (clear["systems"]["bravo"]["mean"], clear["comparisons"][0]["p"]) == (5, 1)
    assert (tmp_path / "report/index.html").read_text().count("data:image/png") == 4


def test_votes_are_counted_for_each_pair(study, tmp_path):
    build(study, tmp_path, "ab", include=["source"])
    with served(tmp_path) as url:
        for order in (["alpha", "source", "bravo"], ["source", "alpha", "bravo"]):
            Listener(url).take(
                lambda page, aspect, names, order=order: [
                    int(name == min(names, key=order.index)) for name in names
                ]
            )
    systems, comparisons = listen_report(tmp_path)["aspects"]["naturalness"].values()
    assert [each["mean"] for each in systems.values()] == [0.75, 0.75, 0]
    assert [each["first_preferred"] for each in comparisons] == [0.5, 1, 1]
    assert [each["p"] for each in comparisons] == pytest.approx([1, 2 / 64, 2 / 64])


def test_s_shares_each_answer_among_its_choices(study, tmp_path):
    build(study, tmp_path, "technique", systems=[study / "alpha"])
    with served(tmp_path) as url:
        Listener(url).take(lambda page, aspect, names: [int(each == "belt") for each in names])
        Listener(url).take(lambda page, aspect, names: [int(each != "breathy") for each in names])
        unsure = Listener(url)
        assert unsure.call("PUT", "pages/0/answers/0", [0, 0, 0])[0] == 204
        assert unsure.call("POST", "pages/0/done")[0] == 422
    with pytest.raises(UnisynthError, match=r"no column 'age' .*subset, target technique"):
        listen_report(tmp_path, by=["age"])
    summary = listen_report(tmp_path, by=["Subset"])["aspects"]["technique"]["systems"]["alpha"]
    by_target, by_subset = (
        {label: each["mean"] for label, each in parts.items()} for parts in summary["by"].values()
    )
    assert by_subset == {"<i>test": (1 + 1 / 2) / 2, "train": (1 / 2) / 4}
    assert "subset: &lt;i&gt;test" in (tmp_path / "report/index.html").read_text()
    assert by_target == {"belt": (1 + 1 / 2) / 2, "breathy": 0, "vocal_fry": (0 + 1 / 2) / 2}
    assert (summary["mean"], summary["chance"]) == pytest.approx((2 / 6, 1 / 3))


def test_without_listeners_the_report_says_so(study, tmp_path, capsys):
    build(study, tmp_path, "similarity", clips=1)
    assert main(["listen", "report", str(tmp_path)]) == 0
    assert "0 started, 0 counted" in capsys.readouterr().out
    assert "no results yet" in (tmp_path / "report/index.html").read_text()
    assert table(tmp_path) == []


@pytest.mark.filterwarnings("error:Glyph")
def test_names_stay_text_in_the_page_the_plots_and_the_table(study, tmp_path):
    name = "=1+1;声<img src=x>$\\oops$"
    (tmp_path / name).symlink_to(study / "alpha")
    build(study, tmp_path / "test", "similarity", systems=[tmp_path / name], clips=1)
    with served(tmp_path / "test") as url:
        Listener(url).take(lambda *question: [4])
    listen_report(tmp_path / "test")
    assert "&lt;img src=x&gt;" in (page := (tmp_path / "test/report/index.html").read_text())
    assert "<img src=x" not in page
    assert [row["system"] for row in table(tmp_path / "test")] == [f"'{name}"]


@given(st.integers(2, 9), st.integers(1, 5), st.integers(0, 99))
def test_the_interval_is_student_s_over_listeners(listeners, clips, seed):
    values = np.random.default_rng(seed).uniform(0, 100, (listeners, clips))
    scores = [Score(n, str(clip), "", "", value) for (n, clip), value in np.ndenumerate(values)]
    low, high = stats.ttest_1samp(values.mean(1), 0).confidence_interval()
    assert summarise(scores)["margin_95"] == pytest.approx((high - low) / 2)


def test_holm_and_tied_fractions_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    thirds = np.array([1 - 1 / 3, -2 / 3, 1 / 3, 1, 1])
    assert wilcoxon_p(thirds) == stats.wilcoxon([2, -2, 1, 3, 3]).pvalue
