"""`--prfs estimate`: pRFs fitted to some images, and the others identified. All is simulated."""

from itertools import permutations, product

import h5py
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from neurocomp import InputError, load_result, run_prf_identify, run_salience
from neurocomp.prf import predict
from neurocomp.prf.estimation import candidate_prfs
from neurocomp.prf.folds import assign_folds
from neurocomp.prf.identification import from_correlations
from neurocomp.prf.protocols import Estimated
from neurocomp.prf.selection import Rules, select_voxels
from neurocomp.stats.proportions import matching_p

EVERY_VOXEL = Rules(0, 99, 0, positive=False)
LABELS = [f"item{k + 1}" for k in range(62)]


@pytest.fixture
def grey(rng):
    return rng.integers(256, size=(62, 4, 4), dtype=np.uint8).repeat(4, 1).repeat(4, 2)


@pytest.fixture
def images(tmp_path, grey):
    (folder := tmp_path / "images").mkdir()
    for label, picture in zip(LABELS, grey, strict=True):
        Image.fromarray(picture).save(folder / f"{label}.png")
    return folder


@pytest.fixture
def responses(rng, grey):
    """24 voxels that follow luminance, each with a baseline and a gain of its own."""
    signal = predict(grey, *rng.uniform(-0.8, 0.8, (2, 24)), np.full(24, 0.2), radius=1)
    noisy = signal / signal.std(axis=0) + 0.2 * rng.normal(size=signal.shape)
    return noisy * rng.uniform(1, 9, 24) - rng.uniform(0, 99, 24)


def estimated(images, responses, **options):
    options = {"prfs": "estimate", "permutations": 200} | options
    return run_prf_identify("luminance", images=images, responses=responses, **options)


def as_table(responses, labels=LABELS):
    table = pd.DataFrame(responses).add_prefix("voxel")
    table.insert(0, "image", labels)
    return table


def test_a_table_is_identified_without_prfs_or_a_radius(cli, tmp_path, images, responses):
    as_table(responses).to_csv(table := tmp_path / "responses.csv", index=False)
    data = ["--images", images, "--responses", table, "--prfs", "estimate"]
    result = cli("prf-identify", "--map", "luminance", *data, "--out", tmp_path / "out", "--json")
    [row] = result["results"]
    assert row["accuracy"] > 0.9 and row["n_voxels"] == 24 and result["normalize"] == "voxel"
    sizes = np.bincount(folds := np.array(result["folds"]))
    assert sorted(sizes[1:]) == [12, 12, 12, 13, 13]
    assert result["chance"] == pytest.approx(np.mean(1 / sizes[folds]))
    assert pd.read_csv(tmp_path / "out/images.csv").fold.tolist() == result["folds"]
    assert "among the 12 to 13 of its fold" in str(load_result(tmp_path / "out"))
    with h5py.File(tmp_path / "out/correlations.h5") as file:
        r = file["correlations"][0][file["folds"][:] == 3][:, : sizes[3]]
    confidence = np.array(row["confidence"])[folds == 3]
    np.testing.assert_allclose(r.diagonal() - r.mean(axis=1), confidence, atol=1e-6)


def test_the_radius_and_the_order_of_images_change_nothing(grey, responses):
    plain, wide = (estimated(grey, responses, radius=x).results[0] for x in (None, 8))
    turned = estimated(grey[::-1], responses[::-1]).results[0]
    np.testing.assert_allclose(wide.confidence, plain.confidence, atol=1e-3)
    np.testing.assert_allclose(turned.confidence[::-1], plain.confidence, atol=1e-3)


def test_repeats_and_copies_of_an_image_stay_in_one_fold(rng, images, grey):
    noise = rng.normal(size=(62, 24))
    once = estimated(images, as_table(noise)).results[0]
    thrice = estimated(images, as_table(np.tile(noise, (3, 1)), LABELS * 3)).results[0]
    np.testing.assert_allclose(thrice.confidence, once.confidence, atol=1e-4)
    folds = estimated(np.tile(grey[:31], (2, 1, 1)), noise).folds
    assert folds[:31] == folds[31:]


def test_brain_images_of_two_subjects_with_an_atlas(rng, tmp_path, images, responses):
    files = {"sub-01": responses, "sub-02": rng.normal(size=(62, 24))}
    for name, values in files.items():
        volumes = values.T.reshape(2, 3, 4, 62).astype(np.float32)
        nib.save(nib.Nifti1Image(volumes, np.eye(4)), tmp_path / f"{name}_betas.nii")
    atlas = np.repeat([1, 2, 0], [16, 6, 2]).reshape(2, 3, 4).astype(np.uint8)
    nib.save(nib.Nifti1Image(atlas, np.eye(4)), tmp_path / "areas.nii")
    (tmp_path / "areas.tsv").write_text("index\tname\n1\tV1\n2\tV2\n")
    scans = [tmp_path / f"{name}_betas.nii" for name in files]
    result = estimated(images, scans, mask=tmp_path / "areas.nii", roi="V1")
    first, second = result.results
    assert (first.subject, first.n_voxels, second.subject) == ("sub-01", 16, "sub-02")
    assert second.accuracy < 0.25 < first.accuracy
    assert first.confidence == pytest.approx(
        estimated(images, responses[:, :16]).results[0].confidence, abs=1e-4
    )
    assert estimated(images, scans, subject="sub-02").subjects == ("sub-02",)


def test_a_file_that_is_called_estimate(tmp_path, monkeypatch, rng, images, responses):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "estimate").mkdir()
    assert estimated(images, responses).folds
    with pytest.raises(InputError, match="--radius"):  # which measured pRFs need
        estimated(images, responses, prfs="./estimate")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prfs": ["estimate", "prfs.csv"]}, "holds for all subjects"),
        ({"convention": "nsd"}, "Leave out --convention"),
        ({"max_eccentricity": 3}, "need --radius"),
        ({"contrast_window": 0.2}, "need --radius"),
        ({"subject": "nobody"}, "Unknown subject"),
        ({"prfs": None}, "--prfs estimate"),
    ],
)
def test_options_that_cannot_hold_are_refused(grey, responses, options, message):
    with pytest.raises(InputError, match=message):
        estimated(grey, responses, **options)


def test_estimating_does_not_fall_back_on_simulated_data():
    with pytest.raises(InputError, match="needs --images, --responses"):
        run_prf_identify(prfs="estimate")


def test_ten_images_are_the_fewest(grey, responses):
    assert estimated(grey[:10], responses[:10]).chance == 0.5
    with pytest.raises(InputError, match="at least 10 different images"):
        estimated(grey[:9], responses[:9])


def test_constant_and_incomplete_voxels_are_removed(grey, responses):
    responses[:, 0], responses[5, 1] = 7, np.nan
    [row] = estimated(grey, responses).results
    assert row.removed == {"invalid": 1, "eccentricity": 0, "r2": 1, "response": 0}


def test_only_the_best_voxels_are_kept_unless_a_threshold_is_set():
    prfs = np.array([[1] * 5, [1] * 5, [1] * 5, [0.3, 0, 0.1, 0.5, 0.2]])
    rules = Rules(0, 9, 0, positive=False, max_voxels=2)
    kept, removed = select_voxels(prfs, np.ones((1, 5)), rules)
    assert np.flatnonzero(kept).tolist() == [0, 3] and removed["r2"] == 3
    assert select_voxels(prfs, np.ones((1, 5)), rules.changed(min_r2=0.05))[0].sum() == 4


def test_candidates_cover_a_tall_image():
    x, y, _ = candidate_prfs(5, aspect=2)
    assert 4.5 < x.max() < 5 and 9.5 < y.max() < 10


def test_a_held_out_image_has_no_say_in_how_the_others_of_its_fold_fare(rng):
    predicted, folds = rng.random((20, 30)), np.arange(20) % 5
    measured = predicted + 0.3 * rng.normal(size=(20, 30))
    altered = np.vstack([50 * rng.normal(size=30), measured[1:]])
    rules = Rules(0, 99, 0, positive=False, max_voxels=10)
    before, after = (
        Estimated(x, np.arange(20), np.ones((3, 30)), predicted, rules, True).cross_validate(folds)[
            0
        ]
        for x in (measured, altered)
    )
    np.testing.assert_array_equal(before[0].r[1:], after[0].r[1:])
    assert not np.allclose(before[1].r, after[1].r)


def test_permutations_stay_within_folds(rng):
    wins = [rng.random((n, n)) for n in (2, 3, 3)]
    traces = [[x[:, order].trace() for order in permutations(range(len(x)))] for x in wins]
    totals = np.array([*map(sum, product(*traces))])
    expected = np.mean(totals >= totals[0])
    assert matching_p(wins, 72, rng) == pytest.approx(expected)
    drawn = [matching_p(wins, 71, rng) for _ in range(100)]
    assert np.mean(drawn) == pytest.approx(expected, abs=0.03)
    perfect = [np.eye(3)] * 2  # its 6 hits are 4 over chance, which shrinks to 2
    assert matching_p(perfect, 36, rng, variance_factor=4) == pytest.approx((1 + 2 * 3) / 36)


@pytest.mark.parametrize("structured", [False, True])
def test_noise_is_identified_at_chance_and_is_rarely_significant(rng, structured):
    candidates, outcomes = candidate_prfs(1)[:, ::40], []
    for seed in range(200):
        predicted = rng.normal(size=(40, 6)) @ rng.random((6, candidates.shape[1]))
        noise = rng.normal(size=(40, 20))
        if structured:  # baselines, and a drift that all voxels share
            drift = np.outer(rng.normal(size=40).cumsum(), rng.normal(size=20))
            noise += drift + 9 * rng.normal(size=20)
        folds = assign_folds([*map(str, range(40))], seed)
        data = Estimated(noise, np.arange(40), candidates, predicted, EVERY_VOXEL, True)
        trials = [(x.r, x.shown) for x in data.cross_validate(folds)[0]]
        outcomes.append(from_correlations(trials, folds, 200, seed))
    assert np.mean([x.accuracy for x in outcomes]) == pytest.approx(5 / 40, abs=0.012)
    assert np.mean([x.p <= 0.05 for x in outcomes]) <= 0.05


def test_darkness_is_255_less_grey(grey):
    white = np.full((16, 16, 3), 255, np.uint8)
    dark, uniform = run_salience([grey[0], white], "darkness").densities.values()
    np.testing.assert_allclose(dark, (255.0 - grey[0]) / (255.0 - grey[0]).sum(), atol=1e-7)
    np.testing.assert_allclose(uniform, 1 / 256)
