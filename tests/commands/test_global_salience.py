import csv
from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, roc_auc_score
from statsmodels.stats.anova import AnovaRM

from benchmarks.global_salience import dense, plain_gbvs, simulated
from neurocomp import InputError, run_global_salience, run_salience
from neurocomp.formats.trials import load_trials
from neurocomp.salience.gbvs import gbvs
from neurocomp.salience.metrics import binned_kl
from neurocomp.stats.anova import repeated_measures


@pytest.fixture
def table(rng):
    """Simulated."""
    found, _ = simulated(300, 8, 6)
    return found.assign(task=rng.integers(-1, 2, 300), familiarity=rng.integers(-1, 2, 300))


def test_the_thesiss_data(cli, real_data, tmp_path):
    authors = pd.read_csv(real_data("global_salience") / "coefficients_100runs.csv").mean()
    result = cli("global-salience", "--json", "--out", tmp_path)
    scores = [result["scores"][str(k)] for k in range(1, 201)]
    assert np.corrcoef(scores, authors.filter(like="zscores"))[0, 1] > 0.999
    found = [result[key] for key in ("n_trials", "c", "task", "familiarity", "share_left")]
    assert found == pytest.approx([9228, 2.15, -0.04, -0.10, 0.629], abs=0.006)
    expected = {"in_sample": [0.8888, 0.4309, 0.815], "held_out_trials": [0.869, 0.405, 0.797]}
    for name, values in expected.items():
        assert [*result["evaluation"][name].values()] == pytest.approx(values, abs=0.01)
    subjects = result["evaluation"]["held_out_subjects"]
    assert (subjects["auc"], subjects["accuracy"]) == pytest.approx((0.815, 0.70), abs=0.01)
    assert subjects["tjur_r2"] == pytest.approx(0.32, abs=0.01)  # it varies with the pairing
    assert result["evaluation"]["held_out_subjects_group_bias"]["accuracy"] == pytest.approx(
        0.73, abs=0.01
    )
    assert result["anovas"][0]["effects"][0]["f"] == pytest.approx(30.833, abs=1)
    assert [x["name"] for x in result["categories"]][::5] == ["faces", "noise"]
    rows = [*csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())]
    assert np.mean([float(x["divergence GBVS"]) for x in rows]) == pytest.approx(1.44, abs=0.005)
    assert len([*tmp_path.glob("*.png")]) == 5


@given(c=st.sampled_from([0.001, 1, 1000]), n_trials=st.integers(60, 300), seed=st.integers(0, 99))
def test_the_fit_and_its_intervals_equal_those_of_the_dense_design(c, n_trials, seed):
    table, _ = simulated(n_trials, 6, 3, seed)
    table["task"] = np.random.default_rng(seed).integers(-1, 2, n_trials)
    result, (x, y, _) = run_global_salience(table, c=c), dense(load_trials(table))
    model = LogisticRegression(
        alpha=1 / c, fit_intercept=False, solver="newton-cholesky", tol=1e-12
    ).fit(x, y)
    w, p = model.coef_[0], model.predict_proba(x)[:, 1]
    ours = [*result.scores.values(), result.task, *(subject.bias for subject in result.subjects)]
    np.testing.assert_allclose(ours, np.delete(w, 7), atol=2e-3)
    covariance, centring = np.linalg.inv(x.T * p * (1 - p) @ x + np.eye(11) / c), np.eye(6) - 1 / 6
    errors = np.sqrt([*np.diag(centring @ covariance[:6, :6] @ centring), covariance[6, 6]])
    widths = np.ptp([*result.intervals.values(), result.task_ci], axis=1)
    np.testing.assert_allclose(widths, 2 * 1.95996 * errors, rtol=2e-3)
    expected = (
        roc_auc_score(y, p),
        p[y > 0].mean() - p[y < 0].mean(),
        accuracy_score(y > 0, p > 0.5),
    )
    assert astuple(result.evaluation.in_sample) == pytest.approx(expected, abs=0.02)


def test_intervals_cover_the_truth_with_few_images():
    inside = []
    for seed in range(15):
        table, true = simulated(400, 8, 4, seed)
        low, high = np.transpose([*run_global_salience(table).intervals.values()])
        inside += [*(low < true) & (true < high)]
    assert np.mean(inside) > 0.88


@pytest.mark.parametrize("design", ["between subjects", "one practised", "sixty", "empty"])
def test_odd_blocks_leave_the_test_of_side(table, design):
    blocks = {"between subjects": table.subject % 2, "one practised": table.index == 0}
    blocks |= {"sixty": table.index % 60, "empty": ""}
    found = run_global_salience(table.assign(block=blocks[design]), c=1).anovas[0]
    assert (found.n_subjects, [x.name for x in found.effects]) == (6, ["side"])


def test_intervals_cover_the_truth_and_noise_is_not_predicted(rng):
    table, true = simulated(3000, 150, 6)
    low, high = np.transpose([*run_global_salience(table).intervals.values()])
    assert 0.9 < np.mean((low < true) & (true < high)) < 0.99
    found = run_global_salience(table.assign(choice=rng.choice([-1, 1], 3000)), c=10).evaluation
    assert found.in_sample.auc > 0.6
    assert [found.held_out_trials.auc, found.held_out_subjects.auc] == pytest.approx(
        [0.5] * 2, abs=0.035
    )


@given(levels=st.tuples(st.integers(2, 4), st.integers(2, 3)), seed=st.integers(0, 99))
def test_the_anova_equals_statsmodels_and_boxs_epsilon(levels, seed):
    cells = np.random.default_rng(seed).random((7, *levels))
    index = pd.MultiIndex.from_product(map(range, cells.shape), names=["who", "a", "b"])
    long = pd.DataFrame({"y": cells.ravel()}, index).reset_index()
    expected, effects = (
        AnovaRM(long, "y", "who", ["a", "b"]).fit().anova_table,
        repeated_measures(cells, "a", "b"),
    )
    for effect, (f, df1, df2, _) in zip(effects, expected.to_numpy(), strict=True):
        assert (effect.f, *np.divide(effect.df, effect.epsilon)) == pytest.approx((f, df1, df2))
        assert effect.partial_eta_squared == pytest.approx(f * df1 / (f * df1 + df2))
    s = np.cov(cells.mean(axis=2).T)
    s = s - s.mean(axis=0) - s.mean(axis=1)[:, None] + s.mean()
    assert effects[0].epsilon == pytest.approx(np.trace(s) ** 2 / (levels[0] - 1) / np.sum(s**2))


@pytest.mark.parametrize(
    "words", [("left", "RIGHT"), (False, True), ("-1", "+1"), (0, 1), (1, 2), ("-1.0", "1.0"), None]
)
def test_choices_in_any_spelling_and_rows_in_any_order(table, tmp_path, words):
    expected, right = run_global_salience(table), table.choice == "R"
    choice = np.where(right, *(words[::-1] if words else (table.right, table.left)))
    other = table.assign(choice=choice, task=table.task.map({-1: "Left", 0: "", 1: "right"}))
    other = other.rename(columns={"subject": "Participant", "left": "Left image"}).sample(
        frac=1, random_state=0
    )
    (path := tmp_path / "trials.csv").write_text(
        "My study\n\n" + other.to_csv(sep=";", index=False)
    )
    found = run_global_salience(path)
    assert (found.scores, found.task, found.evaluation) == (
        expected.scores,
        expected.task,
        expected.evaluation,
    )


def test_a_column_of_left_choices_is_not_taken_for_right_ones(table):
    other = table.assign(chose_left=table.choice == "L").drop(columns="choice")
    assert np.array_equal(load_trials(other).choice, load_trials(table).choice)


def test_the_fixation_filter(table):
    duration, latency = np.full(300, 200.0), np.full(300, 240.0)
    duration[:4], latency[4] = [49, 50, 900, 260], 20
    duration[6] = latency[7] = np.nan
    table.loc[5, "choice"] = ""
    trials = load_trials(table.assign(fixation_duration=duration, latency=latency))
    assert np.flatnonzero(trials.choice == 0).tolist() == [0, 2, 4, 5]


def test_dwell_time_is_a_share_in_any_unit(table, cli, tmp_path):
    table = table.assign(dwell_left=100 * (table.left + 1), dwell_right=100 * (table.right + 1))
    shares = [
        np.mean(
            [
                (k + 1) / (a + b + 2)
                for a, b in zip(table.left, table.right, strict=True)
                if k in (a, b)
            ]
        )
        for k in range(8)
    ]
    assert run_global_salience(table).image_measures["dwell"] == pytest.approx(shares)
    table.assign(subject="=me").to_csv(path := tmp_path / "mine.csv")
    text = cli("global-salience", "--trials", path, "--out", tmp_path / "out")
    assert "none can be held out" in text and "nan" not in text
    assert "'=me" in (tmp_path / "out/subjects.csv").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="right"), "no column right"),
        (lambda t: t.drop(columns="choice"), "no column choice"),
        (lambda t: t.assign(choice="up"), "has up. A choice is"),
        (lambda t: t.assign(choice=t.task), "has -1, 0, 1. A choice is"),
        (lambda t: t.assign(choice=t.left.mask(t.index == 6, 99)), "trial 7, the choice 99"),
        (
            lambda t: t.assign(left=t.index % 2, right=1 - t.index % 2, choice=t.left % 2),
            "sides or images",
        ),
        (lambda t: t.assign(left="x.png", right="x.jpg"), "share a name"),
        (lambda t: t.assign(left="NA"), "no image: 'NA'"),
        (lambda t: t.rename(columns={"choice": "response"}), "no column choice"),
        (lambda t: t.assign(choice="L"), "both sides"),
        (lambda t: t.assign(task=t.task.abs()), "must give a side"),
        (lambda t: t.assign(latency=0.24), "in ms"),
        (lambda t: t.assign(dwell_left=1), "both dwell_left and dwell_right"),
        (lambda t: t.assign(right=t.right.mask(t.index == 3)), "Trial 4 has no image"),
        (lambda t: t.assign(left="a/x.png", right="b/x.png"), "share a name"),
        (lambda t: pd.concat([t, t[:1].assign(left="cat", right="Cat.png")]), "themselves: cat"),
        (lambda t: pd.concat([t, t[:1].assign(left="cat", right="dog")]), "scale: cat, dog"),
    ],
)
def test_mistakes_are_named(table, change, message):
    with pytest.raises(InputError, match=message):
        run_global_salience(change(table))


def test_eq_7_6_equals_histograms_of_one_degree(rng):
    density, points = rng.random((40, 60)), rng.random((30, 2))
    counts = np.histogram2d(*points.T[::-1], bins=(4, 6), range=[(0, 1)] * 2)[0]
    binned = (
        gaussian_filter(x, 1).ravel()
        for x in (counts, density.reshape(4, 10, 6, 10).sum(axis=(1, 3)))
    )
    assert binned_kl(density, points, 10) == pytest.approx(entropy(*binned))


def test_own_images_give_salience_mass_and_divergence(table, tmp_path, rng):
    scores = np.array([*run_global_salience(table).scores.values()])
    greys = (128 + 40 * scores).astype(int)
    for k, grey in enumerate(greys):
        Image.new("L", (50, 40), int(grey)).save(tmp_path / f"0{k}.png")
    fixations = pd.DataFrame({"image": np.arange(80) % 8, "x": rng.random(80) * 50, "y": 20})
    result = run_global_salience(
        table, images=tmp_path, fixations=fixations, map="luminance", pixels_per_degree=5
    )
    divergence, mass = result.correlations
    left, right = greys[table.left], greys[table.right]
    np.testing.assert_allclose(mass.values, (left - right) / (left + right), atol=1e-5)
    assert mass.r > 0.95 and divergence.n == 8 and (divergence.values > 0).all()


@pytest.mark.parametrize("name", ["1001", "1002", "1003"])
def test_gbvs_matches_its_authors_and_power_iteration(real_data, name):
    picture = Image.open(path := real_data("osie", "gbvs_reference") / f"stimuli/{name}.jpg")
    with picture, np.load(real_data("gbvs_reference") / f"osie_{name}.npz") as reference:
        assert np.corrcoef(gbvs(picture).ravel(), reference["master_map"].ravel())[0, 1] > 0.97
        assert np.corrcoef(gbvs(picture).ravel(), plain_gbvs(picture).ravel())[0, 1] > 0.995
    assert run_salience(path, "gbvs").densities[name].sum() == pytest.approx(1)


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (10, 10), (300, 200, 3)])
def test_gbvs_of_any_shape_finds_a_spot_and_nothing_in_a_blank(shape):
    blank = np.full(shape, 90, np.uint8)
    spot = blank.copy()
    spot[60:90, 120:150, ...] = 255
    flat, found = run_salience([blank, spot], "gbvs").densities.values()
    assert np.ptp(flat) == 0 and found.sum() == pytest.approx(1)
    assert len(shape) == 2 or found[60:90, 120:150].max() == found.max()
