"""RDMs with missing entries, through every comparator, ceiling, fit and test. All are simulated."""

import numpy as np
import pandas as pd
import pytest
import rsatoolbox
from scipy import optimize, stats
from scipy.spatial.distance import squareform

from benchmarks.simulation import new_images_and_subjects
from neurocomp import InputError, load_rdms, load_result, run_rsa
from neurocomp.rsa import compare, evaluate, noise_ceiling
from neurocomp.rsa.comparators import METRICS
from neurocomp.rsa.splits import SubjectSplit
from neurocomp.stats.significance import signed_rank_p


def with_holes(rng, rdms, share=0.2):
    return np.where(rng.random(rdms.shape) < share, np.nan, rdms)


@pytest.fixture
def study(rng):
    models, brain = new_images_and_subjects(rng, n_subjects=7, n_layers=3, n_images=24)
    del models["b"]
    return models, brain


@pytest.mark.parametrize("metric", METRICS)
def test_each_score_is_rsatoolboxs_on_the_entries_that_both_have(rng, metric):
    a, b = with_holes(rng, rng.random((2, 3, 66)))
    method = {"pearson": "corr"}.get(metric, metric.replace("-cov", "_cov"))
    expected = [[rsatoolbox.rdm.compare(x + 0 * y, y + 0 * x, method).item() for y in b] for x in a]
    np.testing.assert_allclose(compare(a, b, metric), expected, atol=1e-4)


@pytest.mark.parametrize("metric", ["tau-a", "spearman", "pearson", "cosine"])
def test_the_ceiling_is_that_of_the_entries_that_are_left(rng, study, metric):
    brain, present = study[1], rng.random(276) < 0.7
    assert noise_ceiling(np.where(present, brain, np.nan), metric) == pytest.approx(
        noise_ceiling(brain[:, present], metric)
    )


def test_layer_weights_are_fitted_to_the_entries_that_are_left(rng, study):
    layers, brain, present = study[0]["a"], study[1], rng.random(276) < 0.7
    [model] = evaluate({"a": layers}, np.where(present, brain, np.nan), bootstrap=0).models
    x, y = layers[:, present].T, stats.zscore(brain[:, present], axis=1).mean(axis=0)
    weights, expected = [layer.weight for layer in model.layers], optimize.nnls(x - x.mean(0), y)[0]
    np.testing.assert_allclose(weights / np.sum(weights), expected / expected.sum())


@pytest.mark.parametrize("metric", ["tau-a", "pearson", "cosine-cov"])
def test_holes_of_each_subjects_own_change_little(rng, study, metric):
    models, brain = study
    whole, holed = (
        evaluate(models, x, metric=metric, bootstrap=30)
        for x in (brain, with_holes(rng, brain, 0.1))
    )
    assert holed.missing == pytest.approx(0.1, abs=0.02) and whole.missing == 0
    for a, b in zip(whole.models, holed.models, strict=True):
        assert b.score == pytest.approx(a.score, abs=0.04)
        assert b.se_bootstrap == pytest.approx(a.se_bootstrap, rel=0.4)
    assert vars(holed.model_ceiling) == pytest.approx(vars(whole.model_ceiling), abs=0.05)
    assert holed.models[0].p_subjects < 0.05 < holed.models[1].p_bootstrap


def test_what_one_model_lacks_is_left_out_for_all(rng, study):
    (whole, other), brain = rng.random((2, 276)), study[1]
    present = ~np.isnan(holed := with_holes(rng, other))
    result = evaluate({"whole": whole, "holed": holed}, brain, bootstrap=0)
    expected = compare([whole[present], other[present]], brain[:, present]).mean(axis=1)
    np.testing.assert_allclose([model.score for model in result.models], expected)


def test_an_image_that_a_subject_never_saw_goes_from_files_to_figures(cli, study, tmp_path):
    squares = [squareform(rdm) for rdm in study[1][:3]]
    squares[0][4] = squares[0][:, 4] = np.nan
    names = [f"im{k}" for k in range(24)]
    for k, square in enumerate(squares, 1):
        pd.DataFrame(square, names, names).to_csv(tmp_path / f"sub-{k}.csv")
    np.save(tmp_path / "model.npy", study[0]["a"])
    assert np.isnan(load_rdms(tmp_path / "sub-1.csv").values).sum() == 23
    options = ["--brain", tmp_path / "sub-*.csv", "--model-rdms", tmp_path / "model.npy"]
    summary = cli("rsa", *options, "--bootstrap", 10, "--out", tmp_path / "out", "--json")
    assert summary["missing"] == pytest.approx(23 / 276 / 3) and summary["models"][0]["score"] > 0
    assert np.isnan(load_result(tmp_path / "out").brain.values).sum() == 23


def test_a_file_that_says_crossnobis_is_scored_by_pearson(study):
    brain = rsatoolbox.rdm.RDMs(study[1], dissimilarity_measure="crossnobis")
    assert run_rsa(brain=brain, model_rdms=study[0]["a"], bootstrap=0).metric == "pearson"


def test_an_entry_that_is_missing_on_one_side_only_is_refused(study):
    square = squareform(study[1][0])
    square[2, 5] = np.nan
    with pytest.raises(InputError, match="not symmetric"):
        load_rdms(square)


@pytest.mark.parametrize("n", [3, 8, 15])
def test_no_two_subjects_fit_each_others_weights(rng, n):
    trains = SubjectSplit.one_way(rng.permutation(n)).training > 0
    assert not (trains & trains.T).any() and (trains.sum(axis=1) == (n - 1) // 2).all()


@pytest.mark.parametrize("alternative", ["greater", "two-sided"])
def test_signed_ranks_with_ties_and_zeros_equal_scipys(rng, alternative):
    values = rng.integers(-2, 4, size=(6, 7)).astype(float)
    expected = [stats.wilcoxon(row, alternative=alternative).pvalue for row in values]
    np.testing.assert_allclose(signed_rank_p(values, alternative), expected)


@pytest.mark.parametrize("absent", [0, 2, 5])
def test_an_absent_image_stays_in_text_with_empty_cells_and_in_a_masked_array(
    rng, tmp_path, absent
):
    square, names, file = squareform(rng.random(15)), [*"abcdef"], tmp_path / "rdm.csv"
    square[absent] = square[:, absent] = np.nan
    rdm = squareform(square, checks=False)
    for bare in (square, rdm[None], rdm[:, None]):
        pd.DataFrame(bare).to_csv(file, header=False, index=False)
        np.testing.assert_array_equal(load_rdms(file, 6).values[0], rdm)
    triangle = pd.DataFrame(square, names, names).where(~np.tri(6, dtype=bool))
    for source in (triangle, pd.DataFrame({"ann": rdm}), np.ma.fix_invalid(rdm, fill_value=0)):
        np.testing.assert_array_equal(load_rdms(source).values[0], rdm)
