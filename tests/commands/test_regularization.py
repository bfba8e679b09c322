"""The study of chapter 4, on made-up accuracies."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from neurocomp import InputError, run_regularization


@pytest.fixture
def runs(rng):
    levels = [["allcnn", "allcnn-deeper"], [1, 0.1], ["none", "light", "heavier"], [False, True]]
    table = pd.DataFrame(
        product(*levels), columns=["architecture", "fraction", "augmentation", "regularize"]
    )
    return table.assign(accuracy=rng.uniform(0.6, 0.9, len(table)).round(4))


def test_the_three_analyses_follow_their_definitions(runs):
    improvement, less_data, other_depth = run_regularization(runs).analyses
    accuracy = runs.accuracy.to_numpy().reshape(2, 2, 3, 2)
    values = {
        "improvement": (100 * (1 - accuracy[:, :, :1, :1] / accuracy))[:, :, 1:],
        "less_data": 100 * accuracy[:, 1] / accuracy[:, 0],
        "other_depth": 100 * accuracy[1] / accuracy[0],
    }
    for found in (improvement, less_data, other_depth):
        expected = -np.diff(values[found.name]).ravel()
        np.testing.assert_allclose(sorted(found.differences), sorted(expected))
        interval = stats.bootstrap(
            [expected], np.mean, method="percentile", n_resamples=50_000, rng=0
        )
        np.testing.assert_allclose(
            found.ci, interval.confidence_interval, atol=0.03 * expected.std()
        )
    assert (len(improvement.means), len(less_data.means)) == (1_000_000, 6**6)
    means = np.mean([*product(less_data.differences, repeat=6)], axis=1)
    assert less_data.p == pytest.approx(2 * min(np.mean(means > 0), np.mean(means < 0)))


def test_a_table_as_a_spreadsheet_saves_it(cli, runs, tmp_path):
    typed = runs.assign(
        accuracy=100 * runs.accuracy, regularize=np.where(runs.regularize, "Yes", "No")
    )
    typed.rename(columns=str.title).to_csv(tmp_path / "runs.csv", sep=";", decimal=",", index=False)
    found = cli("regularization", tmp_path / "runs.csv", "--out", tmp_path / "out", "--json")
    assert found["analyses"][1]["ci"] == pytest.approx(run_regularization(runs).analyses[1].ci)
    assert len([*(tmp_path / "out").glob("*.png")]) == 3


def test_few_pairs_get_no_test_and_bad_tables_are_named(runs):
    result = run_regularization(runs[:6])
    assert np.isnan(result.analyses[0].p) and "2 pairs" in result.notes[0]
    for message, table in {
        "No comparison": runs[1:6],
        "alike": pd.concat([runs, runs[:1]]),
    }.items():
        with pytest.raises(InputError, match=message):
            run_regularization(table)


def test_mixed_scales_blank_cells_and_stray_runs_are_not_passed_over(runs):
    typed = runs.assign(fraction=runs.fraction.map({1: "1", 0.1: "10%"}), top5=runs.accuracy)
    found = run_regularization(
        typed.rename(columns={"accuracy": "top1"}).assign(top1=0.5), accuracy="top5"
    )
    assert found.analyses[1].ci == run_regularization(runs).analyses[1].ci
    faults = {
        "has both": runs.assign(accuracy=[0.75, *100 * runs.accuracy[1:]]),
        "Row 2 has no architecture": runs.assign(architecture=["allcnn", *[""] * 23]),
    }
    for message, table in faults.items():
        with pytest.raises(InputError, match=message):
            run_regularization(table)
    runs.loc[3, "architecture"] = "all-cnn"
    assert "all-cnn 100% light with" in run_regularization(runs).notes[-1]
