"""Brain RDMs that noise cannot fool. All responses are simulated, but for those of haxby2001."""

import tracemalloc
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
import rsatoolbox
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist, pdist, squareform

from benchmarks.bold_simulation import NAMES, Design, misleading_models
from neurocomp import InputError, RDMs, run_glm, run_rsa, run_searchlight
from neurocomp.glm import design_matrix
from neurocomp.rsa import compare, evaluate
from neurocomp.rsa.noise import precision_of
from neurocomp.rsa.patterns import TrialDistances
from notebooks.simulation import AFFINE, save_volume


def slow_precision(residuals, dof):
    """rsatoolbox's estimate, which writes out every (voxels, voxels) matrix."""
    return rsatoolbox.data.noise.prec_from_residuals(residuals, dof, "shrinkage_diag")


def centred(x):
    return x - x.mean(axis=-2, keepdims=True)


def slow_crossnobis(trials, shown, runs, precision):
    """The mean over the pairs of runs that hold both images. NaN if there is no such pair."""
    cells = pd.DataFrame(trials).groupby([runs, shown]).mean()
    rdm = []
    for i, j in combinations(range(shown.max() + 1), 2):
        both = [m for m in set(runs) if (m, i) in cells.index and (m, j) in cells.index]
        gaps = [(cells.loc[m, i] - cells.loc[m, j]).to_numpy() for m in both]
        products = [a @ precision @ b for a, b in permutations(gaps, 2)]
        rdm.append(np.mean(products) / trials.shape[1] if products else np.nan)
    return np.array(rdm)


def table_of(trials, shown, runs):
    return pd.DataFrame(trials).add_prefix("v").assign(image=np.take(NAMES, shown), run=runs + 1)


def rsa(responses, model, **options):
    labels = tuple(NAMES[: len(squareform(model))])
    models = RDMs(1.0 * model[None], ("model",), labels)
    return run_rsa(model_rdms=models, responses=responses, **{"bootstrap": 0} | options)


def full_design(n_images, n_runs):
    return np.tile(np.arange(n_images), n_runs), np.repeat(np.arange(n_runs), n_images)


@pytest.mark.parametrize("n_voxels", [6, 50])
def test_the_precision_equals_rsatoolboxs_with_few_and_with_many_voxels(rng, n_voxels):
    residuals = centred(rng.normal(size=(30, n_voxels))) @ rng.random((n_voxels, n_voxels))
    np.testing.assert_allclose(
        precision_of(residuals, 30)(np.eye(n_voxels)), slow_precision(residuals, 30), atol=1e-9
    )


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_crossnobis_equals_rsatoolboxs_under_the_same_precision(rng):
    shown, runs = full_design(8, 5)
    trials, residuals = centred(rng.normal(size=(2, 40, 12))) @ rng.random((12, 12))
    data = rsatoolbox.data.Dataset(trials, obs_descriptors={"image": shown, "run": runs})
    theirs = rsatoolbox.rdm.calc_rdm_crossnobis(
        data, "image", slow_precision(residuals, 40), "run"
    ).dissimilarities[0]
    np.testing.assert_allclose(TrialDistances(shown, runs, None, True)(trials, residuals), theirs)


@given(st.integers(0, 10**6))
def test_any_design_gives_the_mean_over_the_runs_that_hold_both_images(seed):
    rng = np.random.default_rng(seed)
    shown, runs = full_design(5, 4)
    picked = rng.permutation([*np.flatnonzero(runs < 2), *rng.integers(10, 20, size=12)])
    shown, runs = shown[picked], np.unique(runs[picked], return_inverse=True)[1]
    trials, residuals = centred(rng.normal(size=(2, len(picked), 6)))
    np.testing.assert_allclose(
        TrialDistances(shown, runs, None, True)(trials, residuals),
        slow_crossnobis(trials, shown, runs, slow_precision(residuals, len(picked))),
    )


@pytest.mark.parametrize("n_runs", [2, 3, 4, 9])
def test_noise_has_a_mean_distance_of_0_whatever_whitens_it(rng, n_runs):
    shown, runs = full_design(12, n_runs)
    trials = rng.normal(size=(300, len(shown), 20)) @ rng.random((20, 20))
    distances = TrialDistances(shown, runs, None, False)
    assert distances.methods == ["other runs" if n_runs > 3 else "unwhitened"]
    assert stats.ttest_1samp(distances.with_noise(trials, None).mean(axis=1), 0).pvalue > 0.01


def test_images_that_share_no_two_runs_still_have_their_true_distance(rng):
    shown, runs = np.array([0, 1, 0, 1, 2, 3, 2, 3]), np.repeat(np.arange(4), 2)
    patterns = rng.normal(size=(4, 9))
    found = TrialDistances(shown, runs, None, False)(patterns[shown], None)
    np.testing.assert_allclose(found, pdist(patterns, "sqeuclidean") / 9)


def test_a_table_with_runs_gets_crossnobis_and_pearson_though_an_image_is_missing(rng):
    shown, runs = (x[1:] for x in full_design(8, 3))
    trials, model = rng.normal(size=(23, 10)), rng.random(28)
    table = table_of(trials, shown, runs)
    lost = table_of(np.full((1, 10), np.nan), [0], np.array([0]))
    expected = slow_crossnobis(trials, shown, runs, np.eye(10))
    for responses in (table.sample(frac=1, random_state=1), pd.concat([lost, table])):
        result = rsa(responses, model)
        np.testing.assert_allclose(result.brain.values[0], expected)
        assert (result.metric, result.provenance["brain_distance"]) == ("pearson", "crossnobis")
    assert "Walther et al., 2016" in result.methods()
    faulty = {"needs repeats": table[7:15], "column `run`": table.drop(columns="run")}
    for message, responses in faulty.items():
        with pytest.raises(InputError, match=message):
            rsa(responses, model, brain_distance="crossnobis")


def test_mahalanobis_is_under_the_covariance_of_the_repeats(rng):
    shown, runs = full_design(8, 4)
    trials = rng.normal(size=(32, 10)) @ rng.random((10, 10))
    means = trials.reshape(4, 8, 10).mean(axis=0)
    expected = pdist(means, "mahalanobis", VI=slow_precision(trials - means[shown], 24)) ** 2 / 10
    found = rsa(table_of(trials, shown, runs), rng.random(28), brain_distance="mahalanobis")
    np.testing.assert_allclose(found.brain.values[0], expected)


def test_pairs_of_one_run_are_left_out_where_images_do_not_repeat(rng):
    shown, runs = np.arange(12), np.arange(12) // 4
    trials = rng.normal(size=(12, 30)) + rng.normal(size=(3, 30))[runs]
    table, is_across = table_of(trials, shown, runs), pdist(runs[:, None]) > 0
    result = rsa(table, rng.random(66))
    expected = np.where(is_across, pdist(trials, "correlation"), np.nan)
    np.testing.assert_allclose(result.brain.values[0], expected)
    assert result.metric == "tau-a" and result.missing == pytest.approx(18 / 66)
    for distance in (None, "correlation", "euclidean"):
        with pytest.raises(InputError, match="cannot be tested"):
            rsa(table, is_across, brain_distance=distance)
    with pytest.raises(InputError, match="All trials are of one run"):
        rsa(table.assign(run=1), is_across)
    assert rsa(table.assign(run=1), is_across, brain_distance="correlation").missing == 0


def test_a_few_repeats_add_their_trials_of_other_runs(rng):
    shown, runs = np.array([0, 1, 2, 3, 4, 0]), np.array([0, 0, 0, 1, 1, 1])
    trials = rng.normal(size=(6, 9))
    square = squareform(TrialDistances(shown, runs, None, False)(trials, None))
    between = cdist(trials, trials, "correlation")
    assert np.isnan(square[1, 2])
    assert (square[0, 1], square[0, 3]) == pytest.approx((between[5, 1], between[0, 3]))


@pytest.mark.parametrize("distance", ["crossnobis", "correlation", "cosine", "euclidean"])
def test_equal_patterns_tie_at_0(rng, distance):
    shown, runs = full_design(8, 2)
    trials = (1000 + rng.normal(size=(2, 30)))[shown % 2]
    brain = rsa(table_of(trials, shown, runs), rng.random(28), brain_distance=distance).brain
    assert np.sum(brain.values == 0) == 12
    is_across = pdist(np.arange(8)[:, None] % 2)
    result = rsa(table_of(trials, shown, runs), is_across, brain_distance=distance, metric="tau-b")
    assert result.models[0].score == pytest.approx(1)


def test_unequal_repeats_in_noise_fool_a_plain_distance_but_not_the_default(rng):
    design, model = Design(odd_repeats=2), misleading_models()["odd near"]
    runs, scans = design.runs(rng), {}
    for subject in range(8):
        bold = [design.bold(rng, shown, np.ones((16, 100))) for shown in runs]
        scans[f"sub-{subject}"] = run_glm(bold, events=[*map(design.events, runs)], tr=2).responses
    assert rsa(scans, model, brain_distance="mahalanobis").models[0].p_subjects < 0.005
    assert rsa(scans, model).models[0].p_subjects > 0.05

    ranked, linear = (rsa(scans, model, metric=x, bootstrap=20) for x in ("tau-a", "pearson"))
    assert ranked.test_metric == "pearson" and ranked.models[0].score != linear.models[0].score
    assert ranked.models[0].p_bootstrap == linear.models[0].p_bootstrap
    assert ranked.models[0].p_subjects == linear.models[0].p_subjects


@pytest.mark.parametrize("metric", ["tau-a", "pearson", "cosine", "corr-cov", "cosine-cov"])
def test_the_tests_of_cross_validated_distances_are_linear_in_them(rng, metric):
    model, brain = rng.random(66), rng.normal(size=(9, 66)) * rng.lognormal(size=(9, 1))
    weights = model - model.mean()
    if metric.endswith("-cov"):
        images = np.eye(12)[[*combinations(range(12), 2)]].sum(axis=1)
        weights = np.linalg.solve(2 * np.eye(66) + images @ images.T, weights)
    result = evaluate(
        {"m": model}, brain, metric=metric, bootstrap=0, cross_validated_distances=True
    )
    expected = stats.wilcoxon(centred(brain.T).T @ weights, alternative="greater").pvalue
    assert result.models[0].p_subjects == expected
    assert result.models[0].score == pytest.approx(compare(model, brain, metric).mean())


def test_the_output_of_glm_needs_no_option_in_a_region_or_a_searchlight(cli, rng, tmp_path):
    design, files = Design(), []
    for k, shown in enumerate(design.runs(rng), 1):
        bold = design.bold(rng, shown[k == 1 :], np.zeros((16, 36)))
        files += [
            "--bold",
            save_volume(tmp_path / f"run-{k}.nii", bold.T.reshape(3, 4, 3, -1), tr=2),
        ]
        design.events(shown[k == 1 :]).to_csv(tmp_path / f"run-{k}.tsv", sep="\t", index=False)
    cli("glm", *files, "--events", tmp_path / "run-*.tsv", "--out", tmp_path / "glm")
    model, responses = rng.random(120), tmp_path / "glm/responses.h5"
    whole = rsa(responses, model)
    assert whole.provenance["brain_methods"] == ["residuals"] and whole.missing == 0
    by_run = rsa(tmp_path / "glm/responses_by_run.h5", model)
    np.testing.assert_array_equal(whole.brain.values, by_run.brain.values)

    spheres = run_searchlight(responses, model_rdms=model, radius=4)
    assert (spheres.brain_distance, spheres.metric) == ("crossnobis", "pearson")
    members = squareform(pdist(np.argwhere(np.ones((3, 4, 3))) @ AFFINE[:3, :3].T)) <= 4
    for centre in (0, 17, 35):
        mask = save_volume(tmp_path / "sphere.nii", members[centre].reshape(3, 4, 3))
        expected = compare(model, rsa(responses, model, mask=mask).brain.values, "pearson")
        assert spheres.scores[0, centre] == pytest.approx(expected.item(), abs=1e-6)


def test_a_searchlight_leaves_out_the_pairs_of_one_run(rng, tmp_path):
    betas, runs = np.float32(rng.normal(size=(3, 3, 3, 12))), np.arange(12) // 4
    conditions = pd.DataFrame({"image": NAMES[:12], "run": runs})
    options = {"responses": save_volume(tmp_path / "b.nii", betas), "conditions": conditions}
    model, is_across = rng.random(66), pdist(runs[:, None]) > 0
    rdm = pdist(betas.reshape(27, 12).T, "correlation")
    scores = run_searchlight(**options, model_rdms=model, radius=12).scores
    np.testing.assert_allclose(scores, compare(model[is_across], rdm[is_across]).item())
    with pytest.raises(InputError, match="cannot be tested"):
        run_searchlight(**options, model_rdms=1.0 * is_across)


def test_haxby2001_with_shuffled_labels_has_a_mean_distance_of_0(real_data, rng):
    folder = real_data("haxby2001")
    bold, events = (sorted(folder.glob(f"run-*_{x}.*")) for x in ("bold", "events"))
    by_run, model = run_glm(bold, events=events, mask=folder / "mask.nii.gz").by_run, rng.random(28)

    def mean_distance(responses):
        return run_rsa(model_rdms=model, responses=responses, bootstrap=0).brain.values.mean()

    for trials in (by_run, replace(by_run, noise=None)):
        shuffles = [rng.permuted(np.reshape(trials.images, (12, 8)), axis=1) for _ in range(40)]
        means = [mean_distance(replace(trials, images=tuple(x.ravel().tolist()))) for x in shuffles]
        assert abs(np.mean(means)) < 3 * stats.sem(means) < 0.1 * mean_distance(trials)


@pytest.mark.parametrize("has_residuals", [True, False])
def test_10000_voxels_need_no_matrix_of_all_their_pairs(rng, has_residuals):
    shown, runs = full_design(20, 6)
    trials, residuals = rng.normal(size=(2, 120, 10_000))
    tracemalloc.start()
    TrialDistances(shown, runs, None, has_residuals)(trials, residuals if has_residuals else None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # That matrix would take 800 MB.


def test_trials_without_rest_keep_their_distances_and_give_none_in_noise(rng):
    """Undamped, the slow errors of each run's betas left a correlation of about 0.1."""
    patterns = 0.3 * rng.normal(size=(48, 3)) @ rng.normal(size=(3, 100))
    amplitudes = 2 + np.hstack([patterns, np.zeros((48, 400))])
    logs, runs = [], []
    for order in (rng.permutation(48) for _ in range(6)):
        logs.append(
            pd.DataFrame({"onset": 12 + 4 * np.arange(48), "duration": 4, "trial_type": order})
        )
        timing = 2.0 * np.arange(110), logs[-1].onset.to_numpy(), np.full(48, 4)
        design = design_matrix(*timing, [*map(str, order)], np.empty((110, 0)), "spm")[0][:, :48]
        signal = design @ amplitudes[order]
        runs.append(100 + signal - signal.mean(axis=0) + rng.normal(size=signal.shape))
    responses, truth = run_glm(runs, events=logs, tr=2).responses, pdist(patterns, "sqeuclidean")
    result = run_rsa(model_rdms=truth, responses=responses.at(np.arange(100)), bootstrap=0)
    assert result.models[0].score > 0.9
    by_run = responses.by_run
    distances = TrialDistances(
        np.array(by_run.images, int), np.array(by_run.runs, int) - 1, None, True
    )
    regions = (
        x[:, 100:].reshape(len(x), 40, 10).swapaxes(0, 1) for x in (by_run.values, by_run.noise)
    )
    assert stats.ttest_1samp(distances.with_noise(*regions).mean(axis=1), 0).pvalue > 0.01


def test_scattered_gaps_cost_no_voxel_and_give_no_distance(rng):
    shown, runs = full_design(12, 3)
    offsets = 5 * rng.normal(size=(3, 40))
    trials = offsets[runs] + rng.normal(size=(36, 40))
    trials[rng.integers(36, size=40), np.arange(40)] = np.nan
    trials[shown == 0, 0] = np.nan  # This voxel knows nothing of one image.
    result = rsa(table_of(trials, shown, runs), rng.random(66))
    assert "over 39 of 40 voxels" in str(result.notes) and "that run: 39." in str(result.notes)
    assert abs(result.brain.values.mean()) < 0.1


def test_an_image_that_one_subject_never_saw_gives_missing_entries(rng):
    shown, runs = full_design(8, 2)
    trials, model = rng.normal(size=(16, 10)), rng.random(28)
    whole, rest = table_of(trials, shown, runs), shown != 2
    blank = table_of(np.where(rest[:, None], trials, np.nan), shown, runs)
    is_lost = pdist(np.arange(8)[:, None] == 2, "hamming") > 0
    for lacking in (whole[rest], blank):
        result = rsa({"ann": lacking, "bob": whole}, model)
        ann, bob = result.brain.values
        np.testing.assert_allclose(ann, np.where(is_lost, np.nan, bob))
        assert "ann: There are no responses to" in str(result.notes)
    result = rsa({"ann": whole[rest], "bob": whole[shown != 3]}, model)
    np.testing.assert_allclose(result.brain.values[0], ann)
    assert rsa({"ann": whole.assign(image=shown, v0=0.5), "bob": whole}, model).missing == 0
    with pytest.raises(InputError, match="numbers of images differ"):  # A label is misspelled.
        rsa({"ann": whole.replace("image02", "imgae02"), "bob": whole}, model)


def test_repeats_of_unknown_runs_are_said_not_to_be_cross_validated(rng):
    table = table_of(rng.normal(size=(16, 10)), *full_design(8, 2)).drop(columns="run")
    assert "runs are unknown" in str(rsa(table, rng.random(28)).notes)
