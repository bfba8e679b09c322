from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from neurocomp.prf import identify, predict
from neurocomp.prf.estimation import candidate_prfs, fit_prfs
from neurocomp.prf.protocols import Estimated
from neurocomp.prf.selection import Rules, select_voxels
from neurocomp.prf.template import template_prfs
from neurocomp.stats.proportions import wilson_interval

ANY_PLACE = Rules(0, 99, 0.25, positive=False)


@given(n=st.integers(2, 12), n_voxels=st.integers(4, 30), seed=st.integers(0, 1000))
def test_accuracy_and_confidence_follow_the_equations(n, n_voxels, seed):
    predicted, noise = np.random.default_rng(seed).normal(size=(2, n, n_voxels))
    measured = predicted + 2 * noise
    r = np.array([[stats.pearsonr(m, p)[0] for p in predicted] for m in measured])
    found = identify(measured, predicted, permutations=10)
    np.testing.assert_allclose(found.correlations, r, atol=1e-12)
    assert found.accuracy == pytest.approx(np.mean(r.argmax(axis=1) == np.arange(n)))
    np.testing.assert_allclose(found.confidence, r.diagonal() - r.mean(axis=1), atol=1e-12)


def test_a_tie_is_never_correct(rng):
    predicted = rng.random((4, 20))
    predicted[1] = 3 * predicted[0] + 1
    assert identify(predicted, predicted).correct == [0, 0, 1, 1]
    assert identify(predicted, predicted[[0, 0, 0, 0]]).accuracy == 0


def test_a_constant_pattern_is_wrong_and_gives_no_nan(rng):
    patterns = rng.random((4, 20))
    patterns[2] = 0.1
    found = identify(patterns, patterns)
    assert found.correct == [1, 1, 0, 1] and found.ties == [0, 0, 1, 0]
    assert np.isfinite(found.confidence).all()


def test_few_images_have_every_order_counted(rng):
    predicted = rng.normal(size=(5, 10))
    measured = predicted + rng.normal(size=(5, 10))
    found = identify(measured, predicted)
    orders = [
        identify(measured, predicted[[*order]], 1).accuracy for order in permutations(range(5))
    ]
    assert found.p == pytest.approx(np.mean(np.array(orders) >= found.accuracy))
    assert identify(predicted, predicted).p == 1 / 120


def test_noise_is_rarely_significant(rng):
    p = [identify(*rng.normal(size=(2, 45, 20)), 200, k).p for k in range(400)]
    assert np.mean(np.array(p) <= 0.05) <= 0.06


@given(n=st.integers(2, 200), share=st.floats(0, 1))
def test_the_interval_is_wilsons(n, share):
    k = round(n * share)
    expected = stats.binomtest(k, n).proportion_ci(method="wilson")
    np.testing.assert_allclose(wilson_interval(k / n, n), expected, atol=1e-12)


def test_each_voxel_is_counted_under_the_first_rule_that_removes_it():
    voxels = [  # x, y, sigma, r2, response
        (0.5, 0, 1, 0.56, 1),
        (0, -4.5, 1, 0.9, 1),
        (1, 1, 0, 0.9, 1),
        (np.nan, 1, 1, 0.9, 1),
        (1, 1, 1, 0.9, np.nan),
        (0.3, 0.3, 1, 0.1, 1),
        (4, 4, 1, 0.9, 1),
        (1, 1, 1, 0.55, -1),
        (1, 1, 1, 0.9, 0),
    ]
    table = np.array(voxels).T
    kept, removed = select_voxels(table[:4], table[4:], Rules(0.5, 4.5, 0.55, positive=True))
    assert np.flatnonzero(kept).tolist() == [0, 1]
    assert removed == {"invalid": 3, "eccentricity": 2, "r2": 1, "response": 1}


def test_template_voxels_crowd_the_fovea_and_grow_with_eccentricity():
    x, y, sigma = template_prfs("V3", 500, 5)
    eccentricity = np.hypot(x, y)
    np.testing.assert_allclose(sigma, 0.264 * eccentricity + 0.342)
    assert eccentricity.max() < 5 and np.median(eccentricity) < 2.5 < 5 / np.sqrt(2)
    assert abs(x.mean()) < 0.05 and abs(y.mean()) < 0.05


def test_planted_prfs_are_recovered(rng):
    candidates = candidate_prfs(5)
    predicted = predict(rng.random((300, 8, 8)).repeat(4, 1).repeat(4, 2), *candidates, radius=5)
    planted = rng.choice(np.flatnonzero(np.isclose(candidates[2], 1)), 20)
    best, r2, found = fit_prfs(predicted, 7 * predicted[:200, planted] + 3, np.arange(200))
    assert best.tolist() == planted.tolist()
    np.testing.assert_allclose(r2, 1, atol=1e-4)
    np.testing.assert_allclose(found, predicted[:, planted], rtol=1e-5)


@pytest.mark.parametrize("normalize", [False, True])
def test_a_held_out_trial_has_no_say_in_how_the_others_of_its_image_fare(rng, normalize):
    predicted, shown = rng.random((6, 30)), np.repeat(np.arange(6), 4)
    measured = predicted[shown] + 0.1 * rng.normal(size=(24, 30))
    altered = measured.copy()
    altered[-1] = 50 * rng.normal(size=30)
    before, after = (
        Estimated(x, shown, np.ones((3, 30)), predicted, ANY_PLACE, normalize).leave_one_out()[0].r
        for x in (measured, altered)
    )
    np.testing.assert_array_equal(before[-4:-1], after[-4:-1])
    assert not np.allclose(before[:4], after[:4], equal_nan=True)


def test_prfs_fitted_to_noise_identify_nothing(rng):
    shown, hits = np.repeat(np.arange(10), 2), []
    for _ in range(12):
        measured, predicted = rng.normal(size=(10, 40))[shown], rng.random((10, 200))
        data = Estimated(measured, shown, np.ones((3, 200)), predicted, ANY_PLACE, True)
        hits.append(data.leave_one_out()[0].r.argmax(axis=1) == shown)
    assert np.mean(hits) < 0.2
