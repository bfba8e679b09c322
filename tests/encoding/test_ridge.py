"""Ridge on arrays, against scikit-learn, himalaya and the formulas themselves. All is simulated."""

import subprocess
import sys

import numpy as np
import pytest
from himalaya.kernel_ridge import KernelRidgeCV
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.utils.estimator_checks import check_estimator

from benchmarks.encoding_simulation import linear_responses, mean_r
from neurocomp import InputError
from neurocomp.encoding import VoxelwiseRidge, regression, ridge
from neurocomp.encoding.engines import TorchEngine


@given(st.integers(3, 30), st.integers(1, 45), st.integers(0, 999))
def test_each_voxel_gets_the_ridge_solution_of_its_own_penalty(n, n_features, seed):
    rng = np.random.default_rng(seed)
    x, new = rng.normal(5, 2, (2, n, n_features))
    y = x[:, :1] * [0, 1, 30] + rng.normal(100, 1, (n, 3))
    fit = ridge(x, y)
    oracle = Ridge(fit.alphas, solver="svd").fit(x, y)
    np.testing.assert_allclose(fit.predict(new), oracle.predict(new), rtol=1e-7, atol=1e-6)
    np.testing.assert_allclose(fit.weights, oracle.coef_.T, atol=1e-6)
    np.testing.assert_allclose(fit.intercept, oracle.intercept_, atol=1e-5)


@pytest.mark.parametrize("n_features", [10, 39, 100])
def test_the_penalty_is_that_of_gcv_with_the_hat_matrix(rng, n_features):
    x, y = linear_responses(40, n_features, 30, rng, dtype=float)
    alphas, errors = np.geomspace(1e-3, 1e3, 9), []
    centring = np.eye(40) - 1 / 40
    kernel = centring @ x @ x.T @ centring
    for alpha in alphas:
        rest = centring - kernel @ np.linalg.inv(kernel + alpha * np.eye(40))
        square = rest @ rest
        correction = 1 + 2 * np.trace(square @ square) / np.trace(square) ** 2
        errors.append(((rest @ y) ** 2).sum(axis=0) / np.trace(rest) ** 2 * correction)
    np.testing.assert_array_equal(ridge(x, y, alphas).alphas, alphas[np.argmin(errors, axis=0)])


@pytest.mark.parametrize("n_features", [30, 195, 200, 900])
def test_it_predicts_as_well_as_leave_one_out_and_as_himalaya(rng, n_features):
    x, y = linear_responses(600, n_features, 200, rng)
    alphas, training, test = np.geomspace(1e-3, 1e4, 20), slice(200), slice(200, None)
    ours = mean_r(ridge(x[training], y[training]).predict(x[test]), y[test])
    peers = (
        RidgeCV(alphas, alpha_per_target=True),
        KernelRidgeCV(alphas, fit_intercept=True, warn=False),
    )
    for peer in peers:
        theirs = peer.fit(x[training].astype(float), y[training].astype(float)).predict(x[test])
        assert ours > mean_r(theirs, y[test]) - 0.002


@pytest.mark.parametrize("n_features", [40, 400])
def test_single_precision_bears_huge_features_offsets_and_copies(rng, n_features):
    x, y = linear_responses(400, n_features, 20, rng, dtype=float)
    x = np.hstack([x + 50, x[:, :5], np.ones((400, 1)), rng.normal(0, 300, (400, 1))])
    x[1], y = x[0], y + 1e4
    double, single = (
        ridge(x[:200].astype(kind), y[:200].astype(kind)).predict(x[200:]) for kind in ("f8", "f4")
    )
    assert single.dtype == np.float32
    assert mean_r(single, y[200:]) > mean_r(double, y[200:]) - 0.003 > 0.2


def test_constant_features_and_responses_give_the_mean(rng):
    y = np.column_stack([rng.normal(size=20), np.full(20, 3.0)])
    np.testing.assert_allclose(ridge(np.ones((20, 4)), y).predict(np.eye(4)), [y.mean(0)] * 4)
    np.testing.assert_allclose(ridge(rng.normal(size=(20, 4)), y).predict(np.eye(4))[:, 1], 3)


@pytest.mark.parametrize("n_features", [20, 90])
def test_torch_and_blocks_of_voxels_change_nothing(rng, n_features, monkeypatch):
    x, y = linear_responses(50, n_features, 600, rng, dtype=float)
    expected = ridge(x, y).predict(x)
    monkeypatch.setattr(regression, "engine_on", TorchEngine)
    monkeypatch.setattr(regression, "_VALUES_AT_ONCE", 1)
    np.testing.assert_allclose(ridge(x, y).predict(x), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((5, 2)), np.ones((6, 2))), "have 5 and 6"),
        ((np.ones(5), np.ones((5, 2))), "a row an image"),
        ((np.ones((5, 2)), [1, 2, np.nan, 4, 5]), r"responses must be finite, and \[2, 0\]"),
        ((np.ones((5, 2)), np.ones(5), [0]), "above 0"),
        ((np.ones((5, 2)), np.ones(5), None, "tpu"), "not available"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        ridge(*arguments)


def test_the_estimator_passes_scikit_learns_checks():
    outcomes = check_estimator(VoxelwiseRidge(), on_skip=None)
    assert sum(x["status"] == "passed" for x in outcomes) > 40


def test_ridge_loads_neither_torch_nor_scikit_learn():
    code = "import sys, neurocomp as n; n.encoding.ridge([[1], [2], [4]], [1, 2, 3]);"
    code += "print({'torch', 'sklearn'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
