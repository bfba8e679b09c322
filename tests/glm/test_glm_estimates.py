"""The units, the noise model and the combined runs of the GLM. All runs are simulated."""

import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import make_first_level_design_matrix
from scipy import linalg, signal, stats

from benchmarks.glm_null import NOISES, null_rate
from neurocomp import InputError, run_glm
from neurocomp.glm import design_matrix, fit_run
from neurocomp.glm.fitting import _COEFFICIENTS, _Model
from neurocomp.glm.spectrum import variance_factors
from notebooks.simulation import event_bold


def events_of(onsets, duration, names):
    return pd.DataFrame({"onset": onsets, "duration": duration, "trial_type": names})


def design_of(events, n_volumes, hrf="spm"):
    timing = 2.0 * np.arange(n_volumes), events.onset.to_numpy(), events.duration.to_numpy()
    return design_matrix(*timing, [*events.trial_type], np.empty((n_volumes, 0)), hrf)


def paradigm(rng, kind, n_volumes):
    step, duration, n_images = {"blocked": (30, 16, 4), "rapid": (6, 1, 12)}[kind]
    onsets = np.arange(4, 2 * n_volumes - 20, step)
    return events_of(onsets, duration, [f"i{k % n_images}" for k in rng.permutation(len(onsets))])


def ar_noise(rng, rho, n_volumes, n_voxels):
    return signal.lfilter([1], [1, -rho], rng.normal(size=(n_volumes + 30, n_voxels)), axis=0)[30:]


def lone_response(lags, duration, hrf):
    """The response to one event, with a peak of 1, from each HRF's published gamma densities."""
    shapes, scale, ratio = {"spm": ((6, 16), 1, 1 / 6), "glover": ((6 / 0.9, 12 / 0.9), 0.9, 0.48)}[
        hrf
    ]

    def response(t):
        edges = [stats.gamma.cdf([t, t - (duration or 1e-3)], a, scale=scale) for a in shapes]
        return np.subtract(*(edges[0] - ratio * edges[1]))

    return response(lags) / response(np.arange(0, 40, 0.01)).max()


@pytest.mark.parametrize("hrf", ["spm", "glover"])
@pytest.mark.parametrize("tr", [0.5, 2])
def test_a_response_that_peaks_at_one_percent_reads_one(rng, tr, hrf):
    events = events_of(10.3 + 60 * np.arange(10), [0, 0.05, 1, 4, 20] * 2, [*"abcde"] * 2)
    times = np.arange(0, 620, tr)
    percent = sum(lone_response(times - x.onset, x.duration, hrf) for x in events.itertuples())
    bold = 100 + percent[:, None] - percent.mean() + 0.002 * rng.normal(size=(len(times), 3))
    result = run_glm(bold, events=events, tr=tr, hrf=hrf, statistic="beta")
    np.testing.assert_allclose(result.responses.values, 1, atol=0.01)


def test_every_run_counts_in_events_of_the_images_median_duration(rng):
    logs = [events_of([10, 70, 130], duration, "a") for duration in (1, 2, 4)]
    courses = [event_bold(log, {"a": np.ones(3)}, 100, 2) for log in logs]
    runs = [100 + x + 0.001 * rng.normal(size=x.shape) for x in courses]
    peak = event_bold(logs[1], {"a": np.ones(1)}, 2000, 0.1).max()
    np.testing.assert_allclose(run_glm(runs, events=logs, tr=2).by_run.values, peak, rtol=0.02)


def test_the_design_is_nilearns_up_to_scale(rng):
    ours, names = design_of(events := paradigm(rng, "rapid", 150), 150)
    theirs = make_first_level_design_matrix(
        2.0 * np.arange(150), events, "spm", high_pass=1 / 128, oversampling=500
    )
    for k, name in enumerate(names):
        assert np.corrcoef(ours[:, k], theirs[name])[0, 1] > 0.9999
    assert ours.shape == theirs.shape
    assert linalg.subspace_angles(ours[:, len(names) :], theirs.drop(columns=names)).max() < 1e-6


def test_the_fit_is_generalised_least_squares_by_dense_matrices(rng):
    design, names = design_of(paradigm(rng, "rapid", 80), 80)
    n, k = len(design), len(names)
    projector = np.eye(n) - design @ np.linalg.pinv(design)
    covariances = [
        projector @ linalg.toeplitz(x ** np.arange(n)) @ projector for x in _COEFFICIENTS
    ]
    expected = np.array([x.trace(1) / x.trace() for x in covariances]) - 2 * _COEFFICIENTS / n
    np.testing.assert_allclose(_Model(design, np.eye(k), 0).expected, expected, atol=1e-10)

    bold = ar_noise(rng, 0.4, n, 5)
    fit, _ = _Model(design, np.eye(k), 0).fit(bold, np.arange(n))
    np.testing.assert_allclose(fit_run(bold, design, k).betas, fit.betas, rtol=1e-6)
    for voxel, y in enumerate(bold.T):
        e = projector @ y
        rho = np.interp(e[1:] @ e[:-1] / (e @ e), expected, _COEFFICIENTS)
        precision = np.linalg.inv(linalg.toeplitz(rho ** np.arange(n)))
        covariance = np.linalg.inv(design.T @ precision @ design)
        beta = covariance @ design.T @ precision @ y
        e = y - design @ beta
        variances = covariance.diagonal() * (e @ precision @ e) / (n - design.shape[1])
        np.testing.assert_allclose(fit.betas[:, voxel], beta[:k], rtol=1e-5)
        np.testing.assert_allclose(fit.variances[:, voxel], variances[:k], rtol=1e-5)


@pytest.mark.parametrize("kind", ["blocked", "rapid"])
@pytest.mark.parametrize("noise", ["white", "smoothed", "slow and white"])
def test_the_correction_is_the_sandwich_variance_by_dense_matrices(rng, kind, noise):
    design, names = design_of(paradigm(rng, kind, 200), 200)
    n, k, lags = len(design), len(names), np.arange(200)
    covariance = linalg.toeplitz(
        {
            "white": 1.0 * (lags == 0),
            "smoothed": np.exp(-(lags**2) / 4) + 0.01 * (lags == 0),
            "slow and white": 0.9**lags + (lags == 0),
        }[noise]
    )
    basis, weights = _Model(design, np.eye(k), 0).whitened(0.5)
    whitener = np.linalg.inv(np.linalg.cholesky(linalg.toeplitz(0.5**lags / 0.75)))
    np.testing.assert_allclose(weights.T, np.linalg.pinv(whitener @ design)[:k], atol=1e-10)

    whitened, projector = whitener @ covariance @ whitener.T, np.eye(n) - basis @ basis.T
    assumed = np.sum(weights**2, axis=0) * np.trace(projector @ whitened) / np.trace(projector)
    residuals = projector @ np.linalg.cholesky(whitened) @ rng.normal(size=(n, 3000))
    expected = np.diag(weights.T @ whitened @ weights) / assumed
    np.testing.assert_allclose(variance_factors(basis, weights, residuals), expected, rtol=0.06)


@pytest.mark.parametrize(("n_voxels", "repeats"), [(2000, 2), (10, 100)])
@pytest.mark.parametrize("timing", [(2, 120), (0.8, 300)])
@pytest.mark.parametrize("kind", ["blocks", "rapid"])
@pytest.mark.parametrize("noise", ["smoothed", "slow and white"])
def test_noise_that_is_not_ar1_passes_as_rarely(rng, noise, kind, timing, n_voxels, repeats):
    assert 0.03 < null_rate(rng, noise, kind, *timing, n_voxels, repeats) < 0.07


def test_each_kind_of_noise_in_a_scan_gets_its_own_correction_over_several_runs(rng):
    kinds = [NOISES[x] for x in ("white", "smoothed", "slow and white")]
    runs = [100 + np.hstack([noise(rng, (200, 1500)) for noise in kinds]) for _ in range(3)]
    result = run_glm(runs, events=[paradigm(rng, "blocked", 200) for _ in runs], tr=2)
    rates = np.mean(np.abs(result.responses.values.reshape(4, 3, -1)) > 1.96, axis=(0, 2))
    assert ((rates > 0.035) & (rates < 0.07)).all(), rates
    assert "spectrum" in result.methods()


def test_voxels_without_noise_and_empty_contrasts_leave_the_others_alone(rng):
    design, names = design_of(paradigm(rng, "rapid", 100), 100)
    bold, k = ar_noise(rng, 0.3, 100, 20), len(names)
    padded = np.hstack([bold, np.full((100, 3), [0, 7, np.nan])])
    fit = fit_run(padded, design, k, contrasts=np.eye(k + 1, k))
    np.testing.assert_allclose(fit.variances[:k, :20], fit_run(bold, design, k).variances, 1e-5)
    assert not fit.variances[k, :20].any()


@pytest.mark.parametrize(("n_volumes", "most"), [(80, 0.07), (300, 0.06)])
@pytest.mark.parametrize("kind", ["blocked", "rapid"])
@pytest.mark.parametrize("rho", [0, 0.3, 0.6])
def test_noise_exceeds_the_threshold_as_often_as_it_should(rng, rho, kind, n_volumes, most):
    bold = 100 + ar_noise(rng, rho, n_volumes, 4000)
    result = run_glm(bold, events=paradigm(rng, kind, n_volumes), tr=2)
    assert 0.04 < np.mean(np.abs(result.responses.values) > 1.96) < most
    noise = result.by_run.noise
    assert noise.std() == pytest.approx((1 - rho**2) ** -0.5, rel=0.1)
    assert np.mean(noise[1:] * noise[:-1]) / noise.var() < 0.05


def test_unsteady_volumes_and_edge_voxels_are_left_out_and_counted(rng):
    events = paradigm(rng, "rapid", 150)
    amplitudes = {name: rng.uniform(1, 5, 40) for name in events.trial_type}
    clean = 10 * (100 + event_bold(events, amplitudes, 150, 2) + 0.1 * rng.normal(size=(150, 40)))
    bold = np.hstack([clean, 0.5 + rng.normal(size=(150, 3))])
    bold[:2] *= [[1.2], [1.05]]
    flags = pd.DataFrame({"rot_x": rng.normal(size=150), "non_steady_state_outlier00": 0})
    flags.iloc[0, 1] = 1
    for confounds in (None, flags):
        result, expected = (
            run_glm(x, events=events, confounds=confounds, tr=2) for x in (bold, clean)
        )
        np.testing.assert_allclose(result.by_run.values[:, :40], expected.by_run.values, atol=0.08)
        assert result.n_voxels == 40 and not expected.notes
        assert result.notes[0].endswith("2 of run 1.") and result.notes[1].endswith(": 3.")


def test_a_run_may_have_no_outliers(rng):
    calm = pd.DataFrame({"rot_x": rng.normal(size=80)})
    restless = calm.assign(motion_outlier00=np.eye(80)[9])
    runs = [*rng.normal(100, 1, (2, 80, 5))]
    options = {"events": paradigm(rng, "blocked", 80), "tr": 2}
    for tables, used in [([calm, restless], ["motion_outlier00"]), ([calm, calm], [])]:
        assert (
            run_glm(runs, confounds=tables, regress="motion_outlier*", **options).confounds == used
        )
    with pytest.raises(InputError, match="No confound matches motion_outleir"):
        run_glm(runs, confounds=[calm, restless], regress="motion_outleir*", **options)


@pytest.mark.parametrize("statistic", ["t", "beta"])
@pytest.mark.parametrize(("n_volumes", "n_betas"), [(106, 288), (96, 282)])
def test_trials_without_blanks_give_sound_patterns(rng, statistic, n_volumes, n_betas):
    """In the shorter run, the last trial comes too late to be measured."""
    truth = rng.normal(2, 1, (48, 200))
    amplitudes = {f"i{k}": 5 * row for k, row in enumerate(truth)}
    logs = [events_of(4 * np.arange(48), 1, rng.permutation([*amplitudes])) for _ in range(6)]
    runs = [
        100 + event_bold(log, amplitudes, n_volumes, 2) + ar_noise(rng, 0.3, n_volumes, 200)
        for log in logs
    ]
    result = run_glm(runs, events=logs, tr=2, statistic=statistic)
    assert len(result.by_run.values) == n_betas and "weighted" in result.notes[-1]
    patterns = [x - x.mean(axis=0) for x in (result.responses.values, truth)]
    assert np.corrcoef(*map(np.ravel, patterns))[0, 1] > 0.85

    noise = [100 + ar_noise(rng, 0.3, n_volumes, 2000) for _ in logs]
    t = run_glm(noise, events=logs, tr=2).responses.values
    assert np.mean(np.abs(t) > 1.96) < 0.06
