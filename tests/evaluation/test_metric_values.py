"""Each metric against a case worked by hand or a reference library."""

import mir_eval
import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, jensenshannon

from unisynth_jax.audio import mel as mels
from unisynth_jax.evaluation import embedding, fad, mcd, similarity
from unisynth_jax.evaluation.bootstrap import estimate_mean
from unisynth_jax.evaluation.pitch_accuracy import estimate_shift, pitch_accuracies, tagged_shift
from unisynth_jax.evaluation.ppg_distance import jensen_shannon, ppg_distances, wasserstein
from unisynth_jax.evaluation.word_errors import (
    can_be_spelled,
    recognised_words,
    word_errors,
    words_of,
)

seeds = st.integers(0, 2**32 - 1)


def gaussian(*clips):
    return fad.Gaussian.of(fad.moments_of(np.array(clip, float) for clip in clips))


def test_fad_by_hand():
    # Means 1 and 6, deviations 1 and 2: 25 + 1.
    assert fad.frechet_distance(gaussian([[0], [1]], [[2]]), gaussian([[4], [6], [8]])) == (
        pytest.approx(26)
    )


@given(seeds)
def test_fad_is_scipys_and_symmetric(seed):
    rng = np.random.default_rng(seed)
    one, other = (rng.normal(size=(30, 4)) @ rng.normal(size=(4, 4)) + i for i in range(2))
    a, b = np.cov(one.T), np.cov(other.T)
    wanted = np.sum((one.mean(0) - other.mean(0)) ** 2)
    wanted += np.trace(a + b - 2 * scipy.linalg.sqrtm(a @ b).real)
    both = gaussian(one[:7], one[7:]), gaussian(other)
    assert fad.frechet_distance(*both) == pytest.approx(wanted, rel=1e-5)
    assert fad.frechet_distance(*both[::-1]) == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("rows", [1, 3, 100])
def test_fad_of_a_set_with_itself_is_zero_however_few_its_rows(rows):
    same = gaussian(np.random.default_rng(0).normal(size=(rows, 8)))
    assert fad.frechet_distance(same, same) == pytest.approx(0, abs=1e-5)


def test_fads_interval_holds_its_value_and_groups_hold_every_clip_once():
    clips = np.random.default_rng(0).normal(size=(95, 3, 8))
    groups = fad.in_groups(range(95))
    assert sorted(clip for group in groups for clip in group) == list(range(95))
    real = gaussian(*clips[:50])
    found = fad.estimate_fad([fad.moments_of(clips[list(group)]) for group in groups], real)
    assert found.value == pytest.approx(fad.frechet_distance(gaussian(*clips), real))
    assert 0 <= found.interval[0] < found.value < found.interval[1]


def test_the_embedding_has_five_rows_a_second_on_the_main_axes():
    ramp = np.arange(mels.frames_in(3), dtype=float)[:, None]
    np.testing.assert_allclose(embedding.pooled(ramp)[:, 0], 42.5 + 17 * np.arange(11))
    np.testing.assert_allclose(embedding.pooled(ramp[:5]), [[2]])
    seconds = np.random.default_rng(0).normal(size=(500, 3)) * [1, 9, 0.1]
    matrix = embedding.fit_embedding(seconds, channels=2)["matrix"]
    assert list(np.abs(matrix).argmax(0)) == [1, 0]
    assert (seconds @ matrix).var(0, ddof=1).sum() == pytest.approx(1)


def test_pitch_accuracy_by_hand():
    # In tune, 30 cents off, 70 off, dropped, rightly unvoiced, wrongly voiced, past the end.
    source = np.array([100, 100, 100, 100, 0, 0, 100.0])
    output = np.array([200, 200 * 2 ** (30 / 1200), 200 * 2 ** (-70 / 1200), 0, 0, 200])
    wanted = {"rpa": 2 / 5, "oa50": 3 / 7, "oa25": 2 / 7}
    assert pitch_accuracies(source, output, 12) == pytest.approx(wanted)
    assert estimate_shift(source, output) == pytest.approx(12)
    assert pitch_accuracies(np.zeros(4), np.zeros(9), 0) == {"oa50": 1, "oa25": 1}
    assert estimate_shift(source, np.zeros(3)) == 0


@given(seeds)
def test_pitch_accuracy_is_mir_evals_whole_evaluation(seed):
    rng = np.random.default_rng(seed)
    line, times = rng.uniform(100, 400, 60), np.arange(60) / 100
    source = line * (rng.random(60) < 0.8)
    output = line * 2 ** (rng.normal(3, 0.5, 60) / 12) * (rng.random(60) < 0.8)
    found = pitch_accuracies(source, output, 3)
    for cents in (25, 50):
        wanted = mir_eval.melody.evaluate(
            times, source * 2**0.25, times, output, cent_tolerance=cents
        )
        assert found[f"oa{cents}"] == pytest.approx(wanted["Overall Accuracy"])
    assert found["rpa"] == pytest.approx(wanted["Raw Pitch Accuracy"])


@pytest.mark.parametrize(
    ("comment", "shift"),
    [
        ("Synthetic audio made by UniSynth; transpose=-3.25", -3.25),
        ("transpose=+12.00,+12.00", 12),
        ("transpose=7", 7),
        ("transpose=+12.00,+0.00", None),
        ("transpose=auto", None),
        ("transpose=99999", None),
        ("", None),
    ],
)
def test_a_tag_gives_one_shift_or_none(comment, shift):
    assert tagged_shift(comment) == shift


def test_ppg_distances_by_hand():
    # Equal, disjoint, inactive, and a letter past the output's end.
    source = np.array([[0.5, 0.5, 0], [0, 1, 0], [1, 0, 0], [0, 0, 1]])
    output = np.array([[0.5, 0.5, 0], [0, 0, 1], [0, 1, 0]])
    found = ppg_distances(source, output, active=np.array([1, 1, 0, 1], bool), blank=0)
    assert found == pytest.approx({"ppg_js": 2 / 3, "ppg_wasserstein": 2 / 3})


@pytest.mark.parametrize("seed", range(4))
def test_ppg_distances_are_scipys(seed):
    one, other = np.random.default_rng(seed).dirichlet(np.full(5, 0.5), (2, 1))
    assert jensen_shannon(one, other)[0] == pytest.approx(jensenshannon(one[0], other[0], 2) ** 2)
    corners = np.eye(5) / np.sqrt(2)  # Any two are 1 apart.
    wanted = scipy.stats.wasserstein_distance_nd(corners, corners, one[0], other[0])
    assert wasserstein(one, other)[0] == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(
    ("wanted", "heard", "errors"),
    [
        ("the cat sat", "The cat, sat!", 0),
        ("the cat sat on it", "a cat on it now", 3),
        ("the cat", "", 2),
        ("cat", "a b cat c", 3),
        ("Café isn\N{RIGHT SINGLE QUOTATION MARK}t 'well-known'", "CAFE ISN'T WELL KNOWN", 0),
    ],
)
def test_word_errors_by_hand(wanted, heard, errors):
    assert word_errors(words_of(wanted), words_of(heard)) == errors


@given(*[st.lists(st.sampled_from("abc"), max_size=9)] * 2)
def test_word_errors_are_the_edit_distance(wanted, heard):
    assert word_errors(wanted, heard) == pytest.importorskip("editdistance").eval(wanted, heard)


def test_the_best_path_spells_words_and_other_scripts_cannot_be_spelled():
    letters, path = ("<pad>", "|", "O", "T", "<unk>"), [3, 3, 2, 0, 2, 1, 1, 4, 0, 3, 2, 2]
    assert recognised_words(np.eye(5)[path], letters=letters, blank=0) == ["TOO", "TO"]
    assert can_be_spelled(words_of("Güle güle"))
    assert not any(can_be_spelled(words_of(text)) for text in ("さくら さくら", "", "..."))


def test_mcd_by_hand_ignores_level_and_tempo():
    bands = int(np.sum(mels.BAND_HZ < 7000))
    ripple = 2 * 0.3 * np.cos(np.pi * 2 * (np.arange(mels.BANDS) + 0.5) / bands)  # c2 is 0.3.
    mel = np.random.default_rng(0).normal(size=(6, mels.BANDS)) * 9
    slow = mel.repeat([1, 3, 1, 2, 1, 1], axis=0)
    one = mcd.cepstra(mel)
    assert mcd.mel_cepstral_distortion(one, mcd.cepstra(slow + 5)) == pytest.approx(0, abs=1e-9)
    wanted = 10 / np.log(10) * np.sqrt(2 * 0.3**2)
    assert mcd.mel_cepstral_distortion(one, mcd.cepstra(slow + ripple)) == pytest.approx(wanted)


@given(seeds, st.integers(1, 9), st.integers(1, 9))
def test_mcd_takes_the_cheapest_path(seed, rows, columns):
    one, other = np.split(np.random.default_rng(seed).normal(size=(rows + columns, 3)), [rows])
    best = {(-1, -1): (0, 0)}
    for (i, j), cost in np.ndenumerate(cdist(one, other)):
        total, steps = min(best[p] for p in ((i - 1, j), (i, j - 1), (i - 1, j - 1)) if p in best)
        best[i, j] = total + cost, steps + 1
    wanted = 10 / np.log(10) * np.sqrt(2) * np.divide(*best[rows - 1, columns - 1])
    assert mcd.mel_cepstral_distortion(one, other) == pytest.approx(wanted)


def test_similarity_and_its_error_rate_by_hand():
    # The mean is 3 and the deviation 4.
    plain = {"mean": np.zeros(2), "matrix": np.eye(2)}
    found = similarity.voiceprint(np.array([[3.0], [25.0]]), plain)
    np.testing.assert_allclose(found, [0.6, 0.8])
    assert similarity.cosine(found, np.array([7.0, 0])) == pytest.approx(0.6)
    same = np.array([0, 0, 0, 1, 0, 1, 1, 1], bool)
    assert similarity.equal_error_rate(np.arange(8.0), same) == 0.25


def test_voiceprints_keep_what_differs_between_performers_and_not_within_one():
    rng = np.random.default_rng(0)
    means = rng.normal(size=(30, 1, 2)) + rng.normal(size=(30, 8, 2)) * [10, 0.1]
    performers = np.stack([means, means**2 + 1], axis=2)
    matrix = similarity.fit_voiceprints(performers, channels=1, ridge=0.01)["matrix"]
    assert abs(matrix[1, 0]) > 50 * abs(matrix[0, 0])


def test_the_bootstrap_agrees_with_the_standard_error():
    values = np.random.default_rng(0).normal(size=400)
    found = estimate_mean(values)
    wanted = values.mean() + np.array([-1.96, 1.96]) * scipy.stats.sem(values)
    np.testing.assert_allclose(found.interval, wanted, atol=0.015)
    assert estimate_mean([1, 0], [1, 3]).value == 0.25
    assert estimate_mean([2]).interval is None
