"""RSA from response patterns, in regions and in searchlights."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import rsatoolbox
from scipy.spatial.distance import pdist, squareform

from neurocomp import InputError, RDMs, run_rsa, run_searchlight
from neurocomp.rsa import compare, evaluate, noise_ceiling
from neurocomp.rsa.comparators import METRICS
from neurocomp.rsa.scoring import FixedScorer
from neurocomp.stats.pairs import pair_index
from notebooks.simulation import AFFINE, save_surface, save_volume

NAMES = [f"im{k}" for k in range(8)]


@pytest.fixture
def model(rng):
    return RDMs(rng.random((1, 28)), ("m",), tuple(NAMES))


def brain(model, **options):
    result = run_rsa(model_rdms=model, bootstrap=0, **options)
    return result.brain.subset([*map(result.images.index, NAMES)]).values


def test_every_form_of_betas_gives_one_rdm(rng, model, tmp_path):
    betas, inside = rng.normal(size=(8, 60)), rng.random(60) < 0.6
    expected = pdist(betas[:, inside], "correlation")
    mask = save_volume(tmp_path / "mask.nii", inside.reshape(3, 4, 5))
    volumes = betas.T.reshape(3, 4, 5, 8)
    (tmp_path / "each").mkdir()
    for k, name in enumerate(NAMES):
        save_volume(tmp_path / f"each/{name}.nii", volumes[..., k])
    (tmp_path / "order.txt").write_text("\n".join(["Condition", *NAMES[::-1]]))
    for side, some in [("lh", slice(25)), ("rh", slice(25, None))]:
        save_surface(tmp_path / f"{side}.betas.func.gii", betas[:, some])
        nib.MGHImage(np.float32(inside[some]).reshape(-1, 1, 1), np.eye(4)).to_filename(
            tmp_path / f"{side}.V1.mgz"
        )
    forms = [
        {"responses": betas[:, inside]},
        {"responses": pd.DataFrame(betas[:, inside], NAMES)[::-1]},
        {"responses": save_volume(tmp_path / "b.nii", volumes), "mask": mask},
        {"responses": save_volume(tmp_path / "masked.nii", volumes * inside.reshape(3, 4, 5, 1))},
        {"responses": tmp_path / "each", "mask": mask},
        {
            "responses": save_volume(tmp_path / "c.nii", volumes[..., ::-1]),
            "conditions": tmp_path / "order.txt",
            "mask": mask,
        },
        {"responses": tmp_path / "?h.betas.func.gii", "mask": tmp_path / "?h.V1.mgz", "roi": "V1"},
    ]
    for options in forms:
        np.testing.assert_allclose(brain(model, **options)[0], expected, atol=1e-6)
    with pytest.raises(InputError, match="grids differ"):
        brain(model, responses=tmp_path / "b.nii", mask=tmp_path / "lh.V1.mgz")


@pytest.mark.parametrize("metric", ["corr-cov", "cosine-cov"])
def test_whitened_comparators_and_their_draws_equal_rsatoolboxs(rng, metric):
    models, subjects = rng.random((2, 91)), rsatoolbox.rdm.RDMs(rng.random((4, 91)))
    method, values = metric.replace("-", "_"), subjects.dissimilarities
    np.testing.assert_allclose(
        compare(models, values, metric), rsatoolbox.rdm.compare(models, values, method)
    )
    np.testing.assert_allclose(
        noise_ceiling(values, metric), rsatoolbox.inference.boot_noise_ceiling(subjects, method)
    )
    assert compare([0 * models[0], models[1]], values, metric)[:, 0] == pytest.approx(
        [0, compare(models[1], values[0], metric).item()]
    )
    sample = np.sort(rng.integers(14, size=14))
    drawn = (x.subsample_pattern("index", sample) for x in (rsatoolbox.rdm.RDMs(models), subjects))
    scorer = FixedScorer(models, values, METRICS[metric], pair_index(14))
    found = scorer.resample(np.bincount(sample, minlength=14), np.ones(4), rng)[0, 0]
    np.testing.assert_allclose(found, rsatoolbox.rdm.compare(*drawn, method).mean(axis=1))
    fitted = evaluate(
        {"layers": [values.mean(axis=0), models[0]]}, values, metric=metric, bootstrap=10
    )
    assert fitted.models[0].score > 0.2 and fitted.models[0].se_bootstrap > 0


def test_the_algonauts_organisers_figures_follow_from_the_export(real_data, cli, tmp_path):
    folder = real_data("algonauts78")
    for roi, ceiling, published in [("EVC", 0.0640, 6.5794), ("IT", 0.0647, 8.2250)]:
        options = ["--brain", f"{folder}/target_fmri.mat:{roi}_RDMs", "--images", folder / "images"]
        options += ["--model-rdms", f"{folder}/submit_fmri.mat:{roi}_RDMs", "--metric", "spearman"]
        cli("rsa", *options, "--bootstrap", 0, "--out", tmp_path)
        scores = pd.read_csv(tmp_path / "subjects.csv").score
        assert 100 * np.mean(scores**2) / ceiling == pytest.approx(published, abs=1e-3)


@pytest.mark.parametrize(
    ("metric", "distance"),
    [
        *((metric, "correlation") for metric in METRICS),
        ("pearson", "cosine"),
        ("pearson", "euclidean"),
    ],
)
def test_a_searchlight_equals_its_slow_twin(rng, model, tmp_path, metric, distance):
    betas, inside = np.float32(100 + rng.normal(size=(4, 5, 3, 8))), rng.random((4, 5, 3)) < 0.7
    order = rng.permutation(8)
    result = run_searchlight(
        save_volume(tmp_path / "betas.nii", betas[..., order]),
        conditions=[NAMES[k] for k in order],
        mask=save_volume(tmp_path / "mask.nii", inside),
        model_rdms=model,
        radius=4,
        min_voxels=9,
        metric=metric,
        brain_distance=distance,
    )
    spheres = squareform(pdist(np.argwhere(inside) @ AFFINE[:3, :3].T)) <= 4
    rdms = [pdist(betas[inside][members].T, distance) for members in spheres]
    expected = np.where(spheres.sum(axis=1) >= 9, compare(model.values, rdms, metric), np.nan)
    assert 0 < result.n_spheres < inside.sum()
    np.testing.assert_allclose(result.scores, expected, atol=1e-8)


def test_a_planted_region_is_found(cli, rng, tmp_path):
    features, betas = rng.normal(size=(20, 4)), rng.normal(size=(16, 14, 12, 20))
    betas[2:6, 8:12, 3:7] += rng.normal(size=(4, 4, 4, 4)) @ features.T
    np.save(tmp_path / "true.npy", pdist(features, "cosine"))
    np.save(tmp_path / "layers.npy", rng.random((2, 190)))
    options = ["--responses", save_volume(tmp_path / "betas.nii.gz", betas)]
    options += ["--model-rdms", tmp_path / "true.npy", "--model-rdms", tmp_path / "layers.npy"]
    true, *noise = cli("searchlight", *options, "--radius", 4, "--out", tmp_path / "out", "--json")[
        "maps"
    ]
    i, j, k, _ = np.linalg.solve(AFFINE, [*true["peak_mm"], 1])
    assert 2 <= i < 6 and 8 <= j < 12 and 3 <= k < 7 and true["peak"] > 0.6 > 2 * noise[0]["peak"]
    found = nib.load(tmp_path / "out/maps/true.nii.gz")
    assert found.get_fdata()[round(i), round(j), round(k)] == pytest.approx(true["peak"])
    assert nib.load(tmp_path / "out/maps/layers.nii.gz").shape == (16, 14, 12, 2)
    assert "Raise --radius" in cli("searchlight", *options, "--radius", 1, status=2)


def test_shuffled_trials_of_numbered_images_are_put_in_their_order(rng):
    patterns, shown = rng.normal(size=(12, 30)), rng.permutation(np.arange(24) % 12)
    model = pdist(patterns, "correlation")
    result = run_rsa(
        model_rdms=model, responses=patterns[shown], conditions=[shown + 1], bootstrap=0
    )
    assert result.models[0].score == pytest.approx(1)
