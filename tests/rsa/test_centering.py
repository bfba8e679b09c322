"""Raw and centred features side by side, and the debiased CKA."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import pdist

from neurocomp import (
    InputError,
    Network,
    load_rdms,
    load_result,
    run_cka,
    run_features,
    run_rsa,
    run_sweep,
)
from neurocomp.report.rsa_figures import plot_scores
from neurocomp.rsa import evaluation, linear_cka, pairwise_distances
from neurocomp.rsa.centering import SideBySide
from neurocomp.stats.distances import DISTANCES
from neurocomp.stats.pairs import expand

STORED = Path(__file__).parents[1] / "stored"


def slow_centered(x, distance="correlation"):
    x = np.asarray(x, float).reshape(len(x), -1)
    return pdist(x - x.mean(axis=0), distance)


def slow_hsic(x, y):
    """Equation 5 of Song et al. (2012)."""
    n = len(x)
    a, b = (z @ z.T * (1 - np.eye(n)) for z in (x, y))
    total = np.trace(a @ b) + a.sum() * b.sum() / ((n - 1) * (n - 2)) - 2 * (a @ b).sum() / (n - 2)
    return total / (n * (n - 3))


@pytest.fixture
def network():
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Conv2d(3, 4, 3), torch.nn.ReLU(), torch.nn.Conv2d(4, 4, 3), torch.nn.ReLU()
    )


@pytest.fixture
def brain(rng, pictures):
    """Eight simulated subjects, who follow the centred pixels."""
    return slow_centered(pictures) + rng.normal(0, 0.1, (8, 91))


@pytest.fixture
def bootstraps(monkeypatch):
    """The number of draws of each evaluation that has been run."""
    counts, bootstrap_scores = [], evaluation.bootstrap_scores

    def counted(scorer, n_draws, *others):
        counts.append(n_draws)
        return bootstrap_scores(scorer, n_draws, *others)

    monkeypatch.setattr(evaluation, "bootstrap_scores", counted)
    return counts


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("kind", ["plain", "offset", "unit offsets", "gains", "a blank image"])
def test_centered_distances_equal_their_slow_twin(rng, distance, kind):
    x = rng.integers(-8, 9, (9, 5000)) + rng.integers(9, size=(9, 1))  # exact in float32
    x = {
        "plain": x,
        "offset": x + 1e6,
        "unit offsets": x + rng.integers(10**6, size=5000),
        "gains": (x + 20) * np.logspace(-4, 4, 9)[:, None],
        "a blank image": x * (np.arange(9) > 0)[:, None],
    }[kind].astype("f4")
    expected = slow_centered(x, distance)
    tolerance = 2e-3 * expected.max() if (kind, distance) == ("gains", "euclidean") else 1e-5
    centered = pairwise_distances(x, distance, center="units")
    np.testing.assert_allclose(centered, expected, rtol=1e-5, atol=tolerance)


def test_equal_patterns_tie_and_the_mean_pattern_is_uncorrelated(rng):
    a, b = rng.normal(size=(2, 300))
    square = expand(pairwise_distances([a, a, b, b, (a + b) / 2], center="units"))
    assert square[0, 1] == square[2, 3] == 0
    np.testing.assert_allclose(square[0, 2:], [2, 2, 1])
    assert not pairwise_distances([a, a, a], center="units").any()


def test_one_pass_gives_both_rdms(network, pictures, tmp_path):
    options = {"images": pictures, "input_size": 32}
    layers = run_features(network, export="activations", **options).activations.values()
    run_features(network, **options)
    tasks = []
    run_features(
        network, center="units", out=tmp_path / "x", progress=lambda *x: tasks.append(x), **options
    )
    assert not [task for task, *_ in tasks if task.startswith("Features")]
    expected = [*map(slow_centered, layers)]
    np.testing.assert_allclose(load_rdms(tmp_path / "x/rdms.h5").values, expected, atol=1e-5)
    with pytest.raises(InputError, match="--center goes with --export rdms"):
        run_features(network, export="activations", center="units", **options)
    with pytest.raises(InputError, match="none, units"):
        run_features(network, center="voxels", **options)


def test_a_layer_that_varies_by_rounding_alone_stays_constant(pictures):
    class Rounding(torch.nn.Module):
        def forward(self, x):
            return torch.linspace(1, 2, 50) + 1e-7 * x.flatten(1)[:, :50]

    model = Network(torch.nn.Sequential(Rounding()), input_size=32)
    assert not run_features(model, images=pictures, layers="0", center="units").rdms.values.any()


def test_each_score_is_that_of_the_other_run(network, pictures, brain, bootstraps, tmp_path):
    models = {"net": network, "pixels": "pixels", "map": "prf:luminance"}
    options = {"images": pictures, "brain": brain, "model_rdms": {"given": brain[0]}}
    options |= {"input_size": 32, "radius": 4, "bootstrap": 10}
    raw = run_rsa(models, out=tmp_path / "out", **options)
    centered = run_rsa(models, center="units", **options)
    assert bootstraps == [10, 10]  # The second command finds both evaluations in the cache.
    for a, b in zip(raw.models[:3], centered.models[:3], strict=True):
        assert a.score == a.score_uncentered == b.score_uncentered != b.score
        assert b.score == a.score_centered == b.score_centered
    assert np.isnan([raw.models[3].score_centered, centered.models[3].score_centered]).all()
    assert [x.q_centered for x in raw.comparisons] == [x.q_bootstrap for x in centered.comparisons]
    np.testing.assert_array_equal(raw.brain.values, centered.brain.values)
    table = pd.read_csv(tmp_path / "out/scores.csv")
    np.testing.assert_allclose(table.score_centered[:3], [x.score for x in centered.models[:3]])
    assert "Centred" in str(raw) and "Uncentred" in str(centered)
    for result in (raw, centered):
        caption = " ".join(text.get_text() for text in result.figures()["layers"].texts)
        assert ("was removed" in " ".join(caption.split())) == (result is centered)
    assert "scored as they are: given." in " ".join(centered.notes)
    assert "were not centred" in raw.methods()
    assert "mean over images was removed" in centered.methods()


def test_no_needless_bootstrap(pictures, brain, bootstraps):
    options = {"images": pictures, "brain": brain, "input_size": 32, "bootstrap": 10}
    run_rsa("pixels", **options)
    assert bootstraps == [10, 0]
    result = run_rsa("pixels", model_rdms=brain[0], distance="euclidean", **options)
    assert bootstraps == [10, 0, 10]
    assert result.models[0].score_centered == result.models[0].score


def test_a_blank_image_has_a_centered_score_only(pictures, brain):
    pictures[0] = 0
    blank = Network(torch.nn.Sequential(torch.nn.Flatten()), 32, mean=(0,) * 3, std=(1,) * 3)
    options = {"images": pictures, "brain": brain, "layers": "0", "bootstrap": 0}
    result = run_rsa(blank, center="units", **options)
    assert result.models[0].score > 0 and np.isnan(result.models[0].score_uncentered)
    assert "has no uncentred score" in str(result)
    with pytest.raises(InputError, match=r"layer 0.*is constant"):
        run_rsa(blank, **options)


@pytest.mark.parametrize(
    ("raw", "centered", "differs"),
    [
        ((0.1, 0.01), (0.02, 0.04), False),
        ((0.1, 0.3), (0.02, 0.6), False),
        ((0.1, 0.3), (-0.02, 0.6), False),
        ((0.1, 0.01), (0.02, 0.07), True),
        ((0.1, 0.3), (0.2, 0.01), True),
        ((0.1, 0.01), (-0.1, 0.01), True),
        ((0.1, np.nan), (-0.1, np.nan), True),
    ],
)
def test_a_note_names_a_verdict_that_differs(brain, raw, centered, differs):
    base = evaluation.evaluate({"a": brain[0], "b": brain[1]}, brain, bootstrap=2)
    both = (
        replace(base, comparisons=[replace(base.comparisons[0], difference=gap, q_bootstrap=q)])
        for gap, q in (raw, centered)
    )
    notes = SideBySide(*both, "none").evaluation().notes
    assert any("depends on centring: a − b is +0.100" in note for note in notes) == differs


def test_a_reversed_verdict_is_named_first(brain):
    base = evaluation.evaluate(dict(zip("abcd", brain, strict=False)), brain, bootstrap=2)
    raw = [replace(x, difference=0.1, q_bootstrap=0.001) for x in base.comparisons]
    centered = [replace(x, q_bootstrap=0.5) for x in raw]
    centered[-1] = replace(raw[-1], difference=-0.1, q_bootstrap=0.04)
    both = SideBySide(replace(base, comparisons=raw), replace(base, comparisons=centered), "none")
    first, *_, summary = both.notes(both.columns())
    assert "c − d" in first and "6 of 6 pairs, and reverses a significant one in 1." in summary


@pytest.mark.parametrize(("q_centered", "line"), [(0.04, "-"), (0.14, "--")])
def test_a_bracket_is_dashed_if_centring_undoes_it(pictures, brain, q_centered, line):
    options = {"images": pictures, "brain": brain, "input_size": 32, "bootstrap": 2}
    result = run_rsa("pixels", model_rdms=brain[0], **options)
    q = {"q_bootstrap": 0.01, "q_uncentered": 0.01, "q_centered": q_centered}
    pair = replace(result.comparisons[0], difference_uncentered=0.1, difference_centered=0.02, **q)
    assert plot_scores(replace(result, comparisons=[pair])).lines[-1].get_linestyle() == line


def test_a_sweep_agrees_with_rsa_and_can_grow(folder, brain, bootstraps, tmp_path):
    np.save(tmp_path / "brain.npy", brain)
    models = ["allcnn_light", "pixels"]
    for some in (models[:1], models):
        (tmp_path / "study.toml").write_text(
            f"[rsa]\nmodel = {some}\nimages = 'images'\ncenter = 'units'\nbootstrap = 10\n"
            "input_size = 32\n[rsa.brain]\nIT = 'brain.npy'"
        )
        sweep = run_sweep(tmp_path / "study.toml")
    assert bootstraps[:2] == [10, 0]
    rsa = run_rsa(models, images=folder, brain=brain, bootstrap=10, input_size=32)
    columns = ["score_centered", "score_uncentered"]
    swept = sweep.to_frame().set_index("model").loc[models]
    np.testing.assert_allclose(swept[columns], rsa.to_frame()[columns])
    np.testing.assert_array_equal(swept.score, swept.score_centered)
    pair = sweep.to_frame("comparisons").iloc[0]
    assert pair.q_uncentered == pytest.approx(rsa.comparisons[0].q_bootstrap)


def test_debiased_cka_equals_its_slow_twin(rng):
    x = rng.normal(size=(20, 7)) + 5
    y = np.hstack([x[:, :3], rng.normal(size=(20, 30))])
    expected = slow_hsic(x, y) / np.sqrt(slow_hsic(x, x) * slow_hsic(y, y))
    np.testing.assert_allclose(linear_cka(pdist(x), [pdist(y), 3 * pdist(x)]), [[expected, 1]])


def test_unrelated_wide_layers_are_not_similar(rng):
    a, b = ([pdist(x) for x in rng.normal(size=(5, 40, 4000))] for _ in range(2))
    assert abs(linear_cka(a, b).mean()) < 0.02
    assert linear_cka(a, b, estimator="plain").min() > 0.95
    assert linear_cka(pdist(np.eye(40)) / 3, a).tolist() == [[0] * 5]


def test_a_result_names_its_estimator(cli, folder, pictures):
    command = ("cka", "--model", "pixels", "--images", folder, "--input-size", 32, "--json")
    assert cli(*command)["estimator"] == "debiased"
    assert cli(*command, "--estimator", "plain")["estimator"] == "plain"
    for release in ("0.1.0", "0.2.0"):
        assert "(plain)" in str(load_result(STORED / release / "cka"))
    with pytest.raises(InputError, match="needs 4 images"):
        run_cka("pixels", images=pictures[:3])
