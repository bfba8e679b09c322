"""Real data against values computed independently, with rsatoolbox, SciPy and timm."""

import numpy as np
import pytest

from neurocomp import load_rdms, run_features, run_rsa

# Best block (and its place), last block, NNLS, SEM.
TABLE = {
    ("wrn_light", "kriegeskorte92"): (0.1280, 14, 0.1029, 0.120, 0.026),
    ("wrn_heavier", "kriegeskorte92"): (0.1765, 14, 0.1349, 0.167, 0.024),
    ("wrn_light", "cichy92"): (0.0845, 14, 0.0726, 0.082, 0.015),
    ("wrn_heavier", "cichy92"): (0.1543, 15, 0.1458, 0.149, 0.020),
    ("resnet50_light", "cichy92"): (0.1117, 16, 0.1117, 0.107, 0.015),
    ("resnet50_heavier", "cichy92"): (0.1215, 16, 0.1215, 0.113, 0.016),
}


@pytest.mark.parametrize(("name", "dataset"), TABLE)
def test_the_named_checkpoints(real_data, checkpoints, name, dataset):
    real_data("kriegeskorte92", dataset)
    checkpoints(name)
    [model] = run_rsa(name, dataset=dataset, bootstrap=0).models
    best, place, last, combined, sem = TABLE[name, dataset]
    assert len(model.layers) == 16 and model.best_layer is model.layers[place - 1]
    assert model.best_layer.score == pytest.approx(best, abs=0.002)
    assert model.layers[-1].score == pytest.approx(last, abs=0.002)
    assert model.score == pytest.approx(combined, abs=0.01)
    assert model.sem == pytest.approx(sem, abs=0.002)


@pytest.mark.parametrize(("pair", "differs"), [("wrn", True), ("resnet50", False)])
def test_heavier_against_light(real_data, checkpoints, pair, differs):
    real_data("kriegeskorte92", "cichy92")
    checkpoints(*(names := [f"{pair}_heavier", f"{pair}_light"]))
    result = run_rsa(names, dataset="cichy92", bootstrap=200)
    [gain] = result.comparisons
    assert (gain.p_subjects < 0.001) if differs else (gain.p_subjects > 0.1)
    assert (gain.ci[0] > 0) == differs
    assert "optimiser and schedule" in result.caveats[0]


def test_a_timm_name_gives_the_same_checkpoint_and_bf16_is_close(checkpoints, pictures):
    checkpoints("resnet50_heavier", "timm:resnet50.a1_in1k")
    options = {"images": pictures, "input_size": 64}
    named = run_features("resnet50_heavier", **options).rdms.values
    np.testing.assert_allclose(run_features("timm:resnet50.a1_in1k", **options).rdms.values, named)
    half = run_features("resnet50_heavier", precision="bf16", **options).rdms.values
    assert 0 < np.abs(half - named).max() < 0.06


@pytest.mark.parametrize(
    ("dataset", "roi", "n_subjects", "ceiling"),
    [
        ("kriegeskorte92", "IT", 4, (0.254, 0.477)),
        ("cichy92", "it", 15, (0.316, 0.384)),
        ("cichy92", "EVC", 15, (0.1635, 0.2679)),
    ],
)
def test_ceilings(real_data, dataset, roi, n_subjects, ceiling):
    real_data("kriegeskorte92", dataset)
    result = run_rsa("pixels", dataset=dataset, roi=roi, bootstrap=0)
    assert result.n_subjects == n_subjects
    assert tuple(vars(result.noise_ceiling).values()) == pytest.approx(ceiling, abs=5e-4)
    assert any("--dataset cichy92" in note for note in result.notes) == (dataset != "cichy92")


def test_ready_made_rdms(real_data):
    models = real_data("kriegeskorte92", "cichy92") / "92_modelRDMs.mat"
    separate = run_rsa(model_rdms=models, separate=True, dataset="cichy92", bootstrap=0)
    scores = {model.name: model.score for model in separate.models}
    assert [scores["animacy"], scores["monkeyIT"]] == pytest.approx([0.1470, 0.1855], abs=1e-4)

    network = real_data("khaligh2014") / "convNetRDMs.mat"
    result = run_rsa(model_rdms=[network, f"{models}:animacy"], dataset="cichy92", bootstrap=0)
    expected = [0.0205, 0.1098, 0.1224, 0.1100, 0.0816, 0.1322, 0.1247]
    assert [x.score for x in result.models[0].layers[:7]] == pytest.approx(expected, abs=1e-4)
    assert result.models[1].layers[0].score == scores["animacy"]


def test_the_owners_file_as_a_users_own(real_data):
    path = real_data("kriegeskorte92") / "92_brainRDMs.mat"
    assert len(load_rdms(path)) == 8
    result = run_rsa("pixels", dataset="kriegeskorte92", brain=path, bootstrap=0)
    assert result.subjects == ("hIT | BE", "hIT | KO", "hIT | SN", "hIT | TI")


@pytest.mark.parametrize(
    ("roi", "ceiling", "percent"), [("EVC", 0.0640, 6.5794), ("IT", 0.0647, 8.2250)]
)
def test_the_algonauts_baseline(real_data, cli, roi, ceiling, percent):
    root = real_data("algonauts78")
    files = ["--brain", f"{root}/target_fmri.mat:{roi}_RDMs", "--images", root / "images"]
    files += ["--model-rdms", f"{root}/submit_fmri.mat:{roi}_RDMs"]
    result = cli("rsa", *files, "--metric", "spearman", "--bootstrap", 0, "--json")
    explained = np.mean(np.square(result["models"][0]["subject_scores"]))
    assert 100 * explained / ceiling == pytest.approx(percent, abs=0.01)
