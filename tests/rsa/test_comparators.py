import numpy as np
import pytest
import rsatoolbox
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.spatial.distance import pdist

from neurocomp import InputError
from neurocomp.rsa import compare, linear_cka, noise_ceiling
from neurocomp.rsa.comparators import METRICS
from neurocomp.stats.ranks import rank

THEIR_NAME = {metric: metric.replace("-cov", "_cov") for metric in METRICS} | {"pearson": "corr"}
tied_rows = st.integers(2, 150).flatmap(
    lambda m: arrays(float, (2, m), elements=st.integers(-3, 5))
)


def slow_tau_a(a, b):
    signs = np.sign(a[:, None] - a) * np.sign(b[:, None] - b)
    return signs.sum() / (len(a) * (len(a) - 1))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("decimals", [0, 2, 15])
@pytest.mark.parametrize("pairs", [10, 66, 4186])
def test_comparators_and_ceilings_equal_rsatoolbox(rng, metric, decimals, pairs):
    shared = rng.random(pairs)
    a, b = (shared + 3 * rng.random((2, 5, pairs))).round(decimals)
    expected = rsatoolbox.rdm.compare(a, b, THEIR_NAME[metric])
    np.testing.assert_allclose(compare(a, b, metric), expected, rtol=0, atol=1e-9)
    theirs = rsatoolbox.inference.boot_noise_ceiling(rsatoolbox.rdm.RDMs(b), THEIR_NAME[metric])
    np.testing.assert_allclose(noise_ceiling(b, metric), theirs, rtol=0, atol=1e-9)


@pytest.mark.parametrize("m", [63, 64, 65, 1024, 1025, 16384, 16385, 262144, 262145])
def test_kendall_at_the_edges_of_words_and_tree_levels(rng, m):
    for a, b in [rng.random((2, m)), rng.integers(50, size=(2, m))]:
        assert compare(a, a + b, "tau-b")[0, 0] == pytest.approx(stats.kendalltau(a, a + b)[0])


def test_threads_give_the_rows_in_order(rng):
    a, b = rng.random((70, 4186)), rng.random((15, 4186))
    np.testing.assert_array_equal(compare(a, b), [compare(row, b)[0] for row in a])


@given(tied_rows)
def test_tau_a_and_ranks_follow_their_definitions(x):
    assert compare(x[0], x[1])[0, 0] == pytest.approx(slow_tau_a(*x), abs=1e-12)
    np.testing.assert_array_equal(rank(x).average(), stats.rankdata(x, axis=1))


@given(tied_rows, st.sampled_from([k for k, x in METRICS.items() if not x.whole]), st.randoms())
def test_scores_ignore_order_and_scale_and_are_symmetric(x, metric, random):
    order = random.sample(range(x.shape[1]), x.shape[1])
    changed = compare(7 * x[1, order], x[0, order], metric)
    np.testing.assert_allclose(changed, compare(x[0], x[1], metric), atol=1e-12)


def test_ties_count_zero():
    assert compare([0, 0, 1, 1], [1, 2, 3, 4])[0, 0] == pytest.approx(2 / 3)


@pytest.mark.parametrize("metric", [name for name, x in METRICS.items() if x.centred])
def test_a_constant_model_scores_zero(rng, metric):
    assert compare(np.full(45, 0.1), rng.random(45), metric)[0, 0] == 0


@pytest.mark.parametrize("metric", METRICS)
def test_uint8_does_not_wrap_around(rng, metric):
    a, b = rng.integers(256, size=(2, 45), dtype=np.uint8)
    assert compare(a, b, metric) == compare(a.astype(float), b.astype(float), metric)


@pytest.mark.parametrize(
    ("a", "b", "metric", "message"),
    [
        ([1, np.nan, np.nan], [1, 2, 3], "tau-a", "fewer than two"),
        ([1, 2, np.inf], [1, 2, 3], "tau-a", "infinity"),
        ([1, 2, 3], [1, 2, 3, 4], "tau-a", "4 pairs"),
        (np.ones((2, 3, 3)), [1, 2, 3], "tau-a", "must be"),
        ([1, 2, 3], [1, 2, 3], "spearmann", "Did you mean spearman"),
    ],
)
def test_bad_input(a, b, metric, message):
    with pytest.raises(InputError, match=message):
        compare(a, b, metric)


def test_cka_equals_its_definition_on_features(rng):
    x = rng.normal(size=(20, 7)) + 5
    y = np.hstack([x[:, :3], rng.normal(size=(20, 30))])
    xc, yc = x - x.mean(axis=0), y - y.mean(axis=0)
    norm = np.linalg.norm
    expected = norm(xc.T @ yc) ** 2 / (norm(xc.T @ xc) * norm(yc.T @ yc))
    cka = linear_cka(pdist(x), [pdist(y), 3 * pdist(x)], estimator="plain")
    np.testing.assert_allclose(cka, [[expected, 1]])
