"""`neurocomp encode` on simulated voxels whose truth is known, and on real recordings."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from scipy.linalg import null_space
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import pdist
from sklearn.linear_model import RidgeCV
from torch import nn

from benchmarks.encoding_simulation import linear_responses, mean_r, responses_under_prfs
from neurocomp import InputError, Network, load_result, run_encode, run_sweep
from neurocomp.commands.encode import fitting
from neurocomp.encoding import ridge, tasks
from neurocomp.encoding.engines import TorchEngine
from neurocomp.networks.positions import cell_centres
from neurocomp.networks.runner import Runner
from neurocomp.options.models import Settings
from neurocomp.report.output import to_json
from notebooks.simulation import save_volume

PRFS = np.array([[0.5, -0.5, 0.4, -0.6, 0], [0.5, 0.4, -0.6, -0.3, 0], [0.2] * 5]).repeat(2, axis=1)


def smooth_images(n, rng, shape=(24, 24)):
    noise = gaussian_filter(rng.normal(size=(n, *shape, 3)), (0, 2, 2, 0))
    return (128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8)


def maps_of(images):
    return images.transpose(0, 3, 1, 2).astype(float)


def trials(shown, runs):
    return pd.DataFrame({"image": np.add(shown, 1), "run": np.add(runs, 1)})


def test_unpooled_scores_are_those_of_scikit_learn_on_the_same_folds(rng):
    x, y = linear_responses(200, 30, 40, rng)
    result = run_encode(features=x, responses=y + 100)
    [folds] = result.folds.values()
    oracle, scores = RidgeCV(np.geomspace(0.01, 1e4, 30), alpha_per_target=True), []
    for test in folds == np.arange(1, 6)[:, None]:
        scores.append(mean_r(oracle.fit(x[~test], y[~test]).predict(x[test]), y[test]))
    [row] = result.results
    assert row.r == pytest.approx(np.mean(scores), abs=0.005)
    assert row.ci[0] < row.r < row.ci[1] and row.r == pytest.approx(row.layers[0].r)
    assert row.identification.n_candidates == 40 and row.identification.accuracy > 0.5


@pytest.mark.parametrize("shape", [(24, 24), (16, 32)])
def test_a_network_finds_planted_prfs_and_beats_ridge_on_all_units(rng, shape):
    images, prfs = smooth_images(200, rng, shape), PRFS * [[1], [shape[0] / shape[1]], [1]]
    y = responses_under_prfs(maps_of(images), prfs, rng, 0.7)
    torch.manual_seed(0)
    network = Network(timm.layers.ConvNormAct(3, 6, 3, 2, apply_act=False), 32)
    models = {"prf": network, "all": "pixels pool=none"}
    result = run_encode(models, images=images, responses=y, input_size=32, radius=10)
    errors = abs(result.voxels[0].prfs[:2] - 10 * prfs[:2])
    assert errors.mean() < 0.8 and errors.max() < 2.5  # The grid's step is 4.
    assert np.isnan(result.voxels[1].prfs).all()
    [pair] = result.comparisons
    assert pair.difference > 0.05 and pair.q < 0.01


@pytest.mark.parametrize(
    ("name", "first"), [("resnet18", 0.5), ("convnext_atto", 8), ("tf_efficientnet_lite0", 15.5)]
)
def test_cells_lie_where_the_strides_put_them(name, first):
    runner = Runner(Network(timm.create_model(name), 64), Settings())
    np.testing.assert_allclose(64 * cell_centres(runner)[4], first + 16 * np.arange(4))


def test_unpadded_convolutions_keep_their_cells_off_the_edge():
    runner = Runner(
        Network(nn.Sequential(nn.Conv2d(3, 2, 5, 2, "valid"), nn.ReLU()), 12), Settings()
    )
    np.testing.assert_allclose(12 * cell_centres(runner)[4], [2.5, 4.5, 6.5, 8.5])


def test_measured_prfs_are_used_as_they_are(rng):
    maps = maps_of(smooth_images(100, rng))
    y = responses_under_prfs(maps, PRFS, rng, 0.02)
    table = pd.DataFrame(dict(zip(["x", "y", "sigma"], 4 * PRFS, strict=True)))
    table["roi"] = ["V1"] * 6 + ["V2"] * 4
    result = run_encode(features=maps, responses=y, prfs=table, radius=4)
    assert [(x.roi, x.n_voxels, x.r > 0.998) for x in result.results] == [
        ("V1", 6, True),
        ("V2", 4, True),
    ]
    table.loc[0, "sigma"] = np.nan
    gap = run_encode(features=maps, responses=y, prfs=table, radius=4).voxels[0]
    assert np.isnan(gap.prfs[:, 0]).all() and gap.r[0] < 0.8 < 0.998 < gap.r[1]
    flipped = run_encode(features=maps, responses=y, prfs=table.assign(y=-table.y), radius=4)
    assert flipped.results[0].r < 0.3


def test_layers_are_combined_and_each_voxel_has_its_own(rng):
    layers = dict(zip("abc", rng.normal(size=(3, 300, 5)), strict=True))
    y = np.hstack([layers["a"], layers["c"]]) + rng.normal(size=(300, 10)) / 2
    result = run_encode(features=[layers], responses=y)
    assert result.voxels[0].best_layer.tolist() == [0] * 5 + [2] * 5
    assert [x.n_preferring for x in result.results[0].layers] == [5, 0, 5]
    assert result.results[0].r == pytest.approx(np.sqrt(0.8), abs=0.02)


def test_variance_is_split_as_it_was_planted(rng):
    shared, a, b, other = rng.normal(size=(4, 1500, 4))
    y = shared + a + 0.7 * b + 1.23 * rng.normal(size=a.shape)
    models = {"A": np.hstack([shared, a]), "B": np.hstack([shared, b]), "C": other}
    parts = {x.models: x for x in run_encode(features=models, responses=y).variance_parts}
    truth = {("A",): 0.25, ("B",): 0.1225, ("A", "B"): 0.25}
    assert len(parts) == 7
    for models, part in parts.items():
        assert part.r2 == pytest.approx(truth.get(models, 0), abs=0.03)


def test_nothing_about_a_held_out_response_reaches_its_prediction(rng, monkeypatch):
    maps, seen = maps_of(smooth_images(60, rng, (8, 8))), []
    y = responses_under_prfs(maps, PRFS, rng)
    monkeypatch.setattr(fitting, "_match", lambda _, predicted: seen.append(predicted))
    for scale in (1, -50):
        y[:10] *= scale
        layers = {"fine": maps, "mean": maps.mean(axis=(2, 3))}
        run_encode(features=[layers], responses=y, test_images=range(1, 11))
    np.testing.assert_allclose(*seen, atol=1e-3)


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("anchors", [0, 3])
def test_a_category_a_run_is_no_effect(rng, is_named, anchors):
    """Features that tell the runs apart, and voxels that only differ between runs."""
    category = np.arange(120) // 12
    x = rng.normal(size=(120, 20)) + 2 * rng.normal(size=(10, 20))[category]
    shown = np.concatenate([np.arange(120), np.tile(np.arange(anchors), 10)])
    runs = np.concatenate([category, np.arange(10).repeat(anchors)])
    y = rng.normal(size=(len(shown), 300)) + 2 * rng.normal(size=(10, 300))[runs]
    test = [*range(1, 121, 4)] if is_named else None
    result = run_encode(features=x, responses=y, conditions=trials(shown, runs), test_images=test)
    assert abs(result.results[0].r) < 0.03 and np.mean(result.voxels[0].p < 0.05) < 0.07
    assert result.provenance["holds_out_runs"] == (not anchors and not is_named)


@pytest.mark.parametrize("width", [20, 300, 5000])
def test_with_a_category_a_run_it_is_ridge_on_what_differs_within_runs(rng, width):
    run = np.arange(200) // 10
    x, y = linear_responses(200, width, 30, rng)
    centred = [
        (a.reshape(20, 10, -1) - a.reshape(20, 10, -1).mean(1, keepdims=True)) for a in (x, y)
    ]
    # An orthonormal basis within each run gives 9 independent rows, which ridge may take.
    rows = [(null_space(np.ones((1, 10))).T @ a[:15]).reshape(135, -1) for a in centred]
    oracle = RidgeCV(np.geomspace(0.01, 1e4, 30), fit_intercept=False, alpha_per_target=True)
    predicted = oracle.fit(*rows).predict(centred[0][15:].reshape(50, -1))
    result = run_encode(
        features=x + 3 * x[:20][run],
        responses=y + 5 * y[20:40][run],
        conditions=trials(np.arange(200), run),
        test_images=np.arange(200) >= 150,
    )
    expected = mean_r(predicted, centred[1][15:].reshape(50, -1))
    assert result.results[0].r == pytest.approx(expected, abs=0.01) and expected > 0.15


@pytest.mark.parametrize("noise", [0.45, 3])
def test_correlated_models_explain_together_what_their_features_do_side_by_side(rng, noise):
    common, a, b = rng.normal(size=(3, 600, 10))
    a, b = a + common / noise, (b + common / noise if noise < 1 else common)
    y = (a - b * (1 if noise < 1 else 1 / noise)) @ rng.normal(size=(10, 20)) + rng.normal(
        size=(600, 20)
    )
    result = run_encode(features={"a": a, "b": b}, responses=y)
    both = run_encode(features=np.hstack([a, b]), responses=y).results[0].r2
    assert sum(x.r2 for x in result.variance_parts) == pytest.approx(both, abs=0.005)


def test_test_images_that_fill_half_of_each_run_give_no_false_positives(rng):
    image = np.arange(400)
    x = rng.normal(size=(40, 20))[image // 10] + 0.3 * rng.normal(size=(400, 20))
    design = {"conditions": trials(image, image // 20), "test_images": image % 20 >= 10}
    result = run_encode(features=x, responses=rng.normal(size=(400, 1500)), **design)
    assert 0.03 < np.mean(result.voxels[0].p < 0.05) < 0.065


def test_sessions_lose_their_means_where_a_run_has_one_image(rng):
    image = np.arange(200)
    x, y = (rng.normal(size=(200, n)) + rng.normal(size=(4, n))[image // 50] for n in (20, 100))
    conditions = trials(image, image % 50).assign(session=image // 50)
    assert abs(run_encode(features=x, responses=y, conditions=conditions).results[0].r) < 0.04


def test_a_pattern_of_test_images_within_a_folder_means_its_files(lab):
    (lab / "held").mkdir()
    for k in (1, 2, 11, 12, 13, 14):
        shutil.copy(f"images/{k}.png", "held")
    options = {"features": "bad.npy", "responses": "bad.npy", "images": "images"}
    for source, n in {"held": 6, "held/1*.png": 5, "1*": 11}.items():
        assert run_encode(**options, test_images=source).results[0].identification.n_candidates == n


def test_rows_that_repeat_share_a_fold_unless_they_are_categories(rng):
    x, y = rng.random((50, 300)) < 0.5, rng.normal(size=(50, 100))
    rounded = np.tile(x, (3, 1)) * (1 + 1e-7 * rng.normal(size=(150, 300)))
    assert abs(run_encode(features=rounded, responses=np.tile(y, (3, 1))).results[0].r) < 0.1
    assert (
        abs(run_encode(model_rdms=pdist(rounded), responses=np.tile(y, (3, 1))).results[0].r) < 0.1
    )
    one_hot = np.tile(np.eye(50), (3, 1))
    assert run_encode(features=one_hot, responses=np.tile(y, (3, 1))).results[0].r > 0.6
    category = np.arange(150) % 12
    noisy = y[category] + rng.normal(size=(150, 100))
    assert run_encode(features=x[category], responses=noisy).results[0].r > 0.6


def test_an_order_that_could_be_either_of_two_is_refused(rng):
    x, y = linear_responses(40, 6, 4, rng)
    names = [f"item{k}" for k in range(40)]
    labelled, responses = (pd.DataFrame(a, names).rename_axis("image") for a in (x, y))
    with pytest.raises(InputError, match="responses have no labels"):
        run_encode(features={"a": labelled, "b": labelled[::-1]}, responses=y)
    with pytest.raises(InputError, match="another file has no labels"):
        run_encode(features={"a": labelled, "b": x}, responses=responses[::-1])
    with pytest.raises(InputError, match="which of the 40 rows"):
        run_encode(features=x, responses=y[1:], conditions=np.arange(1, 40))
    from_0, from_1 = (
        run_encode(
            features=x, responses=np.delete(y, 7, 0), conditions=np.delete(np.arange(40), 7) + k
        )
        for k in (0, 1)
    )
    assert from_0.results[0].r == from_1.results[0].r > 0.2


def test_copies_of_an_image_cannot_predict_each_other(rng, tmp_path):
    images, y = smooth_images(40, rng, (8, 8)), rng.normal(size=(40, 200))
    for k, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"a{k}.png")
        Image.fromarray(image).save(tmp_path / f"b{k}.bmp")
    twice = np.vstack([y, y])
    result = run_encode("pixels pool=none", images=tmp_path, responses=twice, input_size=8)
    assert result.n_images == 40 and abs(result.results[0].r) < 0.08
    assert "count as their repeats: b0" in str(result)
    features = np.vstack([images, images]).reshape(80, -1)
    assert abs(run_encode(features=features, responses=twice).results[0].r) < 0.08
    with pytest.raises(InputError, match="very features of test images"):
        run_encode(features=features, responses=twice, test_images=range(1, 11))


def test_constant_voxels_and_missing_responses_spoil_nothing(rng):
    x, y = linear_responses(300, 5, 20, rng)
    clean = run_encode(features=x, responses=y).voxels[0]
    y[:, 0], y[:, 1], y[8:, 2], y[::3, 3:10] = 7, np.nan, np.nan, np.nan
    result = run_encode(features=x, responses=y)
    [row], [voxels] = result.results, result.voxels
    assert (
        row.n_voxels == 17 and np.isnan(voxels.r[:3]).all() and "no score: 1, 2, 3" in str(result)
    )
    np.testing.assert_allclose(voxels.r[10:], clean.r[10:], atol=1e-5)
    assert voxels.r2[3:10].mean() == pytest.approx(clean.r2[3:10].mean(), abs=0.04)


def test_rows_are_matched_by_name_whatever_their_order(rng):
    x, y = linear_responses(60, 5, 6, rng)
    names = [f"item{k}" for k in range(60)]
    x, y = (pd.DataFrame(a, names).rename_axis("image") for a in (x, y))
    expected = run_encode(features=x, responses=y).results[0].r
    result = run_encode(features=x.sample(frac=1, random_state=1), responses=y[::-1])
    assert result.results[0].r == pytest.approx(expected, abs=1e-6) and expected > 0.3
    assert run_encode(features=x, responses=y[:50]).n_images == 50


def test_a_few_huge_units_do_not_drown_a_wide_layer(rng):
    x, y = linear_responses(100, 5000, 30, rng)
    huge = np.hstack([x, rng.normal(0, 1000, (100, 2)).astype("f4")])
    exact = ridge(huge[20:].astype(float), y[20:]).predict(huge[:20])
    result = run_encode(features=huge, responses=y, test_images=range(1, 21))
    assert result.results[0].r == pytest.approx(mean_r(exact, y[:20]), abs=1e-3)


def test_an_rdm_is_a_model_as_good_as_its_features(rng):
    x, y = linear_responses(80, 6, 10, rng)
    result = run_encode(features=x, model_rdms=pdist(x, "sqeuclidean"), responses=y)
    assert result.comparisons[0].difference == pytest.approx(0, abs=0.003)


def test_blocks_the_disk_and_torch_change_nothing(rng, monkeypatch):
    x, y = linear_responses(40, 3 * 16, 300, rng)
    options = {"features": {"a": x.reshape(40, 3, 4, 4), "b": x[:, :9]}, "responses": y}
    expected = run_encode(**options)
    monkeypatch.setattr(tasks, "_BLOCK_BYTES", 1)
    monkeypatch.setattr(fitting, "engine_on", lambda _: TorchEngine("cpu"))
    monkeypatch.setattr("neurocomp.commands.encode.experiment._RESPONSES_IN_MEMORY", 0)
    result = run_encode(**options, memory=1e-9)
    assert torch.backends.cudnn.conv.fp32_precision == "tf32"  # as it was before
    np.testing.assert_allclose(result.voxels[0].r, expected.voxels[0].r, atol=1e-4)
    np.testing.assert_allclose(result.comparisons[0].ci, expected.comparisons[0].ci, atol=1e-5)


@pytest.fixture
def lab(tmp_path, rng, monkeypatch):
    """Three subjects' volumes, two repeats of 60 images each, an atlas, and two models."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images").mkdir()
    images = smooth_images(60, rng, (12, 12))
    for k, image in enumerate(images):
        Image.fromarray(image).save(f"images/{k + 1}.png")
    np.savez("good.npz", fine=maps_of(images), coarse=images.mean(axis=(1, 2)))
    np.save("bad.npy", rng.normal(size=(60, 4)))
    for subject in "123":
        signal = responses_under_prfs(maps_of(images), np.tile(PRFS, 4), rng, 0)
        y = np.vstack([signal, signal]) + rng.normal(size=(120, 40))
        save_volume(f"sub-{subject}.nii.gz", y.T.reshape(2, 4, 5, 120))
    save_volume("atlas.nii.gz", np.arange(40).reshape(2, 4, 5) // 14)
    trials(np.arange(120) % 60, np.arange(120) // 60).to_csv("trials.csv", index=False)
    return tmp_path


def test_a_labs_study_gives_group_tests_maps_and_a_report(lab, cli):
    printed = cli(
        *("encode", "--features", "good.npz", "--features", "bad.npy", "--images", "images"),
        *("--responses", "sub-*.nii.gz", "--conditions", "trials.csv", "--mask", "atlas.nii.gz"),
        *("--out", "out", "--json"),
    )
    first = printed["results"][0]
    assert {"model", "subject", "roi", "n_voxels", "r", "ci", "layers"} <= {*first}
    assert first["noise_ceiling"] == pytest.approx(np.sqrt(2 / 3), abs=0.05)
    assert first["relative_r"] == pytest.approx(first["r"] / first["noise_ceiling"])
    assert len(printed["results"]) == 12 and printed["n_images"] == 60
    assert [x["q"] < 0.05 for x in printed["group"]] == [True, False] * 2
    assert all(x["n_subjects"] == 3 and x["q"] < 0.05 for x in printed["comparisons"])
    assert json.loads(to_json(load_result("out"))) == printed
    drawn = {x.stem for x in (lab / "out").glob("*.png")}
    assert len(drawn) == 8 and "St-Yves" in (lab / "out/report.html").read_text("utf-8")
    voxels = pd.read_csv("out/voxels.csv").query("model == 'good'").tail(26)
    volume = nib.load(sorted(lab.glob("out/maps/good_*/r.nii.gz"))[-1]).get_fdata().ravel()
    np.testing.assert_allclose(volume[14:], voxels.r, atol=1e-6)
    assert np.isnan(volume[:14]).all()


def test_a_sweep_gives_the_commands_scores_and_goes_on_after_a_failure(lab):
    data = {"responses": "sub-1.nii.gz", "conditions": "trials.csv", "images": "images"}
    lines = [f'{key} = "{value}"' for key, value in data.items()]
    lines += ['features = ["bad.npy", "good.npz"]', 'map = "luminance"', 'model = "nonsense"']
    (lab / "study.toml").write_text("\n".join(["[encode]", *lines, 'test_images = "*0"']))
    sweep = run_sweep("study.toml", out="out")
    [result] = sweep.encodings
    direct = run_encode(features=["good.npz", "bad.npy"], test_images="*0", **data)
    assert result.models[0] == "good" and [*sweep.failures] == ["nonsense in [encode]"]
    pair = next(x for x in result.comparisons if (x.a, x.b) == ("good", "bad"))
    assert pair.ci == pytest.approx(direct.comparisons[0].ci, abs=1e-4)
    assert len(pd.read_csv("out/encoding_results.csv")) == 3
    assert run_sweep("study.toml").n_reused == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--images images --responses sub-1.nii.gz", "Give a model to fit"),
        ("--model pixels --responses sub-1.nii.gz", "Give the images"),
        ("--model pixels --images images", "needs --responses"),
        ("--model pixels --images images --dataset cowley_v4", "Leave out --images"),
        ("--features bad.npy --responses sub-1.nii.gz", "60 images, but 120 rows"),
        ("--features bad.npy --responses bad.npy --test-images 1 --folds 3", "either --folds"),
        ("--features bad.npy --responses bad.npy --test-images x*", "matches none of the images"),
        ("--features bad.npy --responses bad.npy --test-images trials.csv", "several columns"),
        ("--features trials.csv --responses bad.npy", "Features are read from .npy"),
        ("--features bad.npy --responses bad.npy --prfs trials.csv", "needs --radius"),
        ("--features nan.npy --responses bad.npy", "missing or infinite values for image 1"),
        ("--features bad.npy --responses nan.npy", "All of its responses are missing"),
        ("--features bad.npy --responses ones.npy", "No responses in all vary"),
    ],
)
def test_mistakes_are_named(lab, cli, arguments, message):
    np.save("nan.npy", np.full((60, 3), np.nan))
    np.save("ones.npy", np.ones((60, 3)))
    assert message in cli("encode", *arguments.split(), status=2)


def test_real_v4_is_predicted_better_through_receptive_fields(real_data):
    real_data("cowley_v4")
    models = [f"allcnn_light layers=conv4 input_size=32 pool={x}" for x in ("prf", "none")]
    result = run_encode(models, subject=210325)
    pooled, plain = result.results
    assert result.n_images == 640 and 0.3 < plain.r < pooled.r - 0.03 < pooled.noise_ceiling < 1


def test_the_real_retina_is_predicted_through_its_measured_fields_unless_shuffled(real_data):
    real_data("onken_retina")
    true, shuffled = (
        run_encode(map="darkness", dataset="onken_retina", shuffle=x).results[0] for x in (0, 1)
    )
    assert true.r > 0.4 and true.p < 1e-6 and shuffled.p > 0.05
