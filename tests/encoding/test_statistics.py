"""Splits, ceilings, scores, fits and tests, each against a slow twin. All is simulated."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, stats
from sklearn.linear_model import Ridge

from neurocomp import InputError
from neurocomp.encoding.engines import Engine
from neurocomp.encoding.fields import Cells, grid_of_fields, nearest, overlap, representatives
from neurocomp.encoding.fitting import Fitter, stacked
from neurocomp.encoding.inference import Estimates, partition
from neurocomp.encoding.joint import sets_of
from neurocomp.encoding.layers import Layer, design_of
from neurocomp.encoding.repeats import targets_of
from neurocomp.encoding.scores import HeldOut
from neurocomp.encoding.splits import Trials, into_folds, with_test_set
from neurocomp.storage.scratch import Scratch


def kept(array):
    return array


def targets(values, shown, runs=None):
    trials = Trials(np.asarray(shown), runs)
    splits = into_folds(trials, np.arange(trials.n_images), 5, 0)
    return targets_of(values, np.arange(values.shape[1]), splits, kept)


@given(st.integers(2, 12), st.integers(13, 20), st.integers(1, 3), st.integers(0, 99))
def test_whole_runs_are_held_out_and_repeats_stay_together(n_sets, size, n_repeats, seed):
    shown = np.tile(np.arange(n_sets * size), n_repeats)
    runs = np.arange(len(shown)) // size
    splits = into_folds(Trials(shown, runs), np.arange(n_sets * size), 5, seed)
    assert splits.holds_out_runs and splits.n_folds == min(n_sets, 5)
    assert all(len({*splits.folds[shown[runs == run]]}) == 1 for run in range(runs.max() + 1))


@given(st.integers(25, 200), st.integers(0, 99))
def test_runs_that_share_all_images_leave_even_random_folds(n, seed):
    trials = Trials(np.tile(np.arange(n), 3), np.repeat(np.arange(3), n))
    splits = into_folds(trials, np.arange(n), 5, seed)
    assert not splits.holds_out_runs
    assert np.ptp(np.bincount(splits.folds)) <= 1


def test_too_few_images_are_refused():
    with pytest.raises(InputError, match="at least 25 images, and has 24"):
        into_folds(Trials(np.arange(24)), np.arange(24), 5, 0)
    with pytest.raises(InputError, match="--folds 6 at most"):
        into_folds(Trials(np.arange(30)), np.arange(30), 7, 0)
    with pytest.raises(InputError, match="4 test images and 26 others"):
        with_test_set(Trials(np.arange(30)), np.arange(30) < 4)


@pytest.mark.parametrize("noise", [0.5, 2])
def test_the_ceiling_is_what_the_true_signal_scores_with_unequal_repeats(rng, noise):
    signal = rng.normal(size=(400, 200))
    shown = np.repeat(np.arange(400), rng.choice([1, 1, 2, 9], 400))
    values = signal[shown] + noise * rng.normal(size=(len(shown), 200))
    values[rng.random(values.shape) < 0.02] = np.nan
    result = targets(values, shown)
    means = result.read(slice(0, 200), None)
    best = [
        np.corrcoef(a[np.isfinite(a)], b[np.isfinite(a)])[0, 1]
        for a, b in zip(means, signal.T, strict=True)
    ]
    assert result.ceiling.mean() == pytest.approx(np.mean(best), abs=0.015)


def test_the_ceiling_is_the_anovas_and_pure_noise_has_none_whatever_the_runs(rng):
    shown, runs = np.tile(np.arange(60), 4), np.repeat(np.arange(4), 60)
    values = rng.normal(size=(240, 1000))
    f = stats.f_oneway(*values.reshape(4, 60, -1).swapaxes(0, 1))
    plain = targets(values, shown)
    np.testing.assert_allclose(plain.ceiling * abs(plain.ceiling), 1 - 1 / f.statistic.clip(0.5))
    np.testing.assert_array_equal(plain.is_reliable, f.pvalue < 0.05)
    # Each half of the images has runs of its own, whose offsets would pass for a signal.
    runs = 2 * runs + (shown < 30)
    offset = targets(values + 3 * rng.normal(size=(8, 1000))[runs], shown, runs)
    assert abs(offset.ceiling.mean()) < 0.08 and offset.is_reliable.mean() < 0.07


@pytest.mark.parametrize("design", ["within runs of 4", "scattered", "anchors"])
@pytest.mark.parametrize("lost", ["nothing", "runs", "trials"])
def test_the_ceiling_is_what_the_true_signal_scores_without_the_runs_means(rng, design, lost):
    shown = np.tile(np.arange(200), 2)
    runs = rng.permutation(400) // 8 if design == "scattered" else shown // 4
    if design == "anchors":
        shown, runs = np.append(shown, [0] * 50), np.append(runs, np.arange(50))
    signal = rng.normal(size=(200, 256))
    values = (
        signal[shown]
        + 1.5 * rng.normal(size=(len(shown), 256))
        + 5 * rng.normal(size=(50, 256))[runs]
    )
    is_lost = (runs >= 30) if lost == "runs" else rng.random(len(runs)) < 0.2 * (lost == "trials")
    values[is_lost] = np.nan
    result, best = targets(values, shown, runs), []
    clean = targets(np.where(np.isnan(values), np.nan, signal[shown]), shown, runs)
    for fold in range(5):
        n = result.splits.order(fold)[1]
        measured, true = (x.read(slice(0, 256), fold).T[n:] for x in (result, clean))
        best.append(stats.pearsonr(*(x[~np.isnan(x[:, 0])] for x in (measured, true))).statistic)
    squared = np.mean(result.ceiling * abs(result.ceiling))  # A root of noisy values is too low.
    assert np.sqrt(squared) == pytest.approx(np.mean(best), abs=0.025)


def test_scores_skip_missing_responses_and_influences_are_the_jackknifes(rng):
    predicted, noise = rng.normal(size=(2, 3, 400))
    y = predicted + noise * (1 + abs(predicted))
    y[0, :50] = np.nan
    fold = HeldOut(y)
    for method, score in [
        (fold.correlation, lambda a, b: stats.pearsonr(a, b).statistic),
        (fold.explained, lambda a, b: 1 - ((a - b) ** 2).sum() / (a**2).sum()),
    ]:
        values, influences = method(predicted)
        a, b = y[0, 50:], predicted[0, 50:]
        assert values[0] == pytest.approx(score(a, b))
        changes = [values[0] - score(np.delete(a, k), np.delete(b, k)) for k in range(350)]
        np.testing.assert_allclose(influences[0, 50:], changes, rtol=0.15, atol=1e-4)
        assert not influences[0, :50].any()


@pytest.mark.parametrize("width", [6, 60])
def test_a_training_image_is_predicted_by_a_fit_without_it(rng, width):
    x = rng.normal(size=(40, width)).astype("f4") / np.arange(1, width + 1, dtype="f4")
    y = (x[:30, :2] + 0.5 * rng.normal(size=(30, 2))).T.astype("f4")
    y -= y.mean(axis=1, keepdims=True)
    design = design_of(Layer([x[None]], Engine()), np.arange(40), 30, None, None, kept)
    [basis] = design.bases.values()
    choice, _ = basis.spectrum.choose(y @ basis.components[:30], (y**2).sum(axis=1))
    oracle = Ridge(basis.spectrum.alphas[choice], solver="svd")
    expected = [
        oracle.fit(x[:30][others], y.T[others]).predict(x[[k]])[0] - y.T[others].mean(axis=0)
        for k, others in enumerate(~np.eye(30, dtype=bool))
    ]
    expected += [*oracle.fit(x[:30], y.T).predict(x[30:])]
    fit = Fitter(slice(0, 2), Engine()).layer(design, y, needs_training=True)
    np.testing.assert_allclose(fit.predicted.T, expected, atol=2e-3)


def test_layers_get_the_weights_that_a_general_optimiser_finds(rng):
    y = rng.normal(size=(1, 200))
    layers = [k * y + rng.normal(size=y.shape) / 2 for k in (0.9, 0.7, 0.6, -0.5)]
    errors = np.vstack(layers) - y
    penalty = 10 / 200 * (errors**2).sum(axis=1).min()
    best = optimize.minimize(
        lambda w: (((w @ errors) ** 2).sum() + penalty * w @ w) / 200,
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(stacked(layers, y)[1][0], best.x, atol=1e-4)


@given(st.lists(st.floats(-1, 1), min_size=7, max_size=7))
def test_the_parts_of_three_models_are_found_again(parts):
    sets = sets_of(3)
    explained = [sum(x for b, x in zip(sets, parts, strict=True) if {*a} & {*b}) for a in sets]
    np.testing.assert_allclose(partition(sets) @ explained, parts, atol=1e-12)


@pytest.mark.parametrize(("of_subjects", "of_images"), [(0, 0), (0.3, 0), (0, 1), (0.2, 0.7)])
def test_a_mean_over_subjects_and_images_is_calibrated(rng, of_subjects, of_images):
    def p():
        x = rng.normal(size=(6, 80)) + of_subjects * rng.normal(size=(6, 1))
        x += of_images * rng.normal(size=80)
        means = x.mean(axis=1, keepdims=True)
        return Estimates(means.T, (x - means)[None] / 80).test(np.eye(1), "two-sided")[0].p

    assert 0.005 < np.mean([p() < 0.05 for _ in range(500)]) < 0.075


def test_fields_are_gaussians_and_measured_ones_are_exact_until_they_are_many(rng):
    cells = Cells(np.linspace(-1, 1, 201), np.linspace(1, -1, 201))
    prfs = np.vstack([rng.uniform(-0.4, 0.4, (2, 500)), rng.uniform(0.08, 0.2, 500)])
    weights = cells.weights(prfs[:, :5]).astype(float)
    centres = weights @ np.reshape(np.meshgrid(cells.x, cells.y), (2, -1)).T
    np.testing.assert_allclose(centres.T, prfs[:2, :5], atol=3e-3)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    np.testing.assert_allclose(
        overlap(prfs[:, :5], prfs[:, 0], cells), weights @ weights[0], atol=3e-3
    )
    few = representatives(prfs[:, :40], cells, 512)
    np.testing.assert_array_equal(few[:, nearest(prfs[:, :40], few, cells)[0]], prfs[:, :40])
    many = representatives(prfs, cells, 512)
    assert many.shape == (3, 64) and nearest(prfs, many, cells)[1].min() > 0.8
    assert [grid_of_fields(cells, n, 1).shape[1] for n in (1, 64, 512)] == [536, 136, 36]


def test_arrays_come_back_from_disk_also_on_another_machine(rng):
    scratch, arrays = Scratch(500), [*rng.normal(size=(3, 4, 5, 2))]
    stored = [scratch.keep(x.swapaxes(1, 2)) for x in arrays]
    assert [isinstance(x, np.ndarray) for x in stored] == [True, False, False]
    for array, x in zip(arrays, stored, strict=True):
        np.testing.assert_array_equal(x[2], array[2].T)
        np.testing.assert_array_equal(x[1:], array[1:].swapaxes(1, 2))
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(x)), array.swapaxes(1, 2))
