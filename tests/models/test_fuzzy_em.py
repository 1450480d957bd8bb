import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unisynth_jax.models import fuzzy_em


def test_memberships_follow_the_papers_formula():
    centres, points = np.array([[0.0], [4.0]]), np.array([[1.0], [2.0], [4.0]])
    # At distances 1 and 3, the first is 1 / (1 + (1 / 3) ** (2 / (m - 1))).
    wanted = [[0.9, 0.1], [0.5, 0.5], [0, 1]]
    np.testing.assert_allclose(fuzzy_em.memberships_of(points, centres, 2), wanted, atol=1e-12)
    np.testing.assert_allclose(fuzzy_em.memberships_of(points, centres, 3)[0], [0.75, 0.25])


@given(st.integers(0, 2**32), st.integers(2, 6), st.floats(1.05, 4), st.booleans())
def test_the_objective_never_worsens(seed, clusters, fuzziness, repeats):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(30, 3)) * rng.uniform(0.1, 10, 3)
    points = points.round(-1) if repeats else points
    normal = rng.normal(size=3)
    made = fuzzy_em.fit(
        points, normal, clusters=clusters, rng=rng, fuzziness=fuzziness, most_rounds=40
    )
    assert (np.diff(made.objectives) <= 1e-9 * (1 + made.objectives[0])).all()
    np.testing.assert_allclose(made.memberships.sum(1), 1)
    np.testing.assert_array_equal(made.centres[-1], normal)


@pytest.mark.parametrize("seed", range(5))
def test_it_recovers_known_clusters(seed):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(5, 30)) * 3
    blobs = centres[:, None] + rng.normal(size=(5, 40, 30))
    made = fuzzy_em.Clusters.fit(np.vstack(blobs[:-1]), blobs[-1], clusters=5, seed=seed)
    found = np.array([made.memberships(blob).argmax(1) for blob in blobs])
    assert (found == found[:, :1]).all()
    assert sorted(found[:-1, 0]) == [0, 1, 2, 3]
    assert [made.is_normal(each) for each in centres] == [False] * 4 + [True]
    wanted = (centres - made.mean) @ made.axes
    np.testing.assert_allclose(made.centres[found[:, 0]], wanted, atol=0.25)
