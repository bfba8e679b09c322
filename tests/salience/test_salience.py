import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats
from scipy.ndimage import gaussian_filter

import neurocomp
from benchmarks.peers import icf_with_scipy
from neurocomp import InputError
from neurocomp.datasets import catalogue
from neurocomp.salience import metrics
from neurocomp.salience.blur import gaussian_blur
from neurocomp.salience.weights import read_weights


def density(picture, name, **options):
    return neurocomp.run_salience([picture], name, **options).densities["1"]


@given(height=st.integers(1, 40), width=st.integers(1, 40), sigma=st.floats(0.5, 30))
def test_the_blur_is_scipys(height, width, sigma):
    x = np.random.default_rng(0).random((height, width))
    expected = gaussian_filter(x, sigma, truncate=10)
    np.testing.assert_allclose(gaussian_blur(torch.tensor(x), sigma), expected, atol=1e-9)


def test_contrast_is_the_sd_in_a_gaussian_window(rng):
    picture = rng.integers(256, size=(50, 70), dtype=np.uint8)
    found = density(picture, "contrast", pixels_per_degree=10, contrast_window=0.2)

    def sd(row, column):
        window = np.outer(*(stats.norm.pdf(range(n), k, 2) for n, k in [(50, row), (70, column)]))
        return np.sqrt(np.cov(picture.ravel(), aweights=window.ravel(), ddof=0))

    assert found[20, 30] / found[31, 17] == pytest.approx(sd(20, 30) / sd(31, 17), rel=1e-5)


def test_icf_equals_its_twin_on_scipy(pictures):
    picture = np.asarray(Image.fromarray(pictures[0]).resize((400, 304), Image.Resampling.NEAREST))
    expected = icf_with_scipy(picture, read_weights(catalogue.salience_weights("icf")), truncate=6)
    np.testing.assert_allclose(density(picture, "icf"), expected, rtol=0.02)


@pytest.mark.parametrize("name", ["contrast", "luminance", "icf"])
@pytest.mark.parametrize("shape", [(1, 1), (9, 300), (120, 77, 3)])
@pytest.mark.parametrize("center_bias", [False, True])
def test_a_map_is_a_density_of_the_images_size(rng, name, shape, center_bias):
    found = density(rng.integers(256, size=shape, dtype=np.uint8), name, center_bias=center_bias)
    assert found.shape == shape[:2] and found.min() >= 0
    assert found.sum(dtype=float) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("name", ["contrast", "luminance", "icf"])
@pytest.mark.parametrize("grey", [0, 77, 255])
def test_a_blank_image_has_a_uniform_map(name, grey):
    np.testing.assert_allclose(
        density(np.full((40, 40), grey, np.uint8), name), 1 / 1600, rtol=1e-5
    )


@pytest.mark.parametrize("name", ["contrast", "icf"])
def test_a_patch_at_the_top_right_stands_out_there(rng, name):
    picture = np.full((300, 400), 128, np.uint8)
    picture[60:90, 290:320] = rng.integers(256, size=(6, 6)).repeat(5, 0).repeat(5, 1)
    row, column = np.unravel_index(density(picture, name).argmax(), picture.shape)
    assert 55 < row < 95 and 285 < column < 325


def test_a_map_is_the_same_alone_in_a_batch_and_from_the_cache(pictures):
    mixed = [pictures[0], pictures[1], pictures[2, :20], pictures[3]]
    together = neurocomp.run_salience(mixed).densities
    for picture, found in zip(mixed, together.values(), strict=True):
        np.testing.assert_allclose(density(picture, "icf", cache=False), found, rtol=1e-3)
        np.testing.assert_array_equal(density(picture, "icf"), found)


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("icf", {"pixels_per_degree": 3}),
        ("icf", {"center_bias": True}),
        ("contrast", {"contrast_window": 3}),
    ],
)
def test_an_option_misses_the_cache(pictures, name, option):
    assert not np.allclose(density(pictures[0], name), density(pictures[0], name, **option))


def test_metrics_equal_their_slow_twins(rng):
    found, baseline = rng.integers(1, 9, (2, 12, 16)) / 1.0
    found, baseline = found / found.sum(), baseline / baseline.sum()
    rows, columns = rng.integers(12, size=50), rng.integers(16, size=50)
    points = np.column_stack([(columns + rng.random(50)) / 16, (rows + rng.random(50)) / 12])
    own, others = (rows[:20], columns[:20]), (rows[20:], columns[20:])
    counts = np.zeros((12, 16))
    np.add.at(counts, own, 1)
    empirical = gaussian_filter(counts, 1.5, mode="constant", truncate=20)

    def area(negatives):
        return stats.mannwhitneyu(found[own], negatives).statistic / (20 * len(negatives))

    expected = metrics.Scores(
        20,
        np.mean(np.log2(found[own]) - np.log2(baseline[own])),
        area(found.ravel()),
        area(found[others]),
        stats.zscore(found, axis=None)[own].mean(),
        stats.pearsonr(found.ravel(), empirical.ravel())[0],
        stats.entropy(empirical.ravel(), found.ravel()),
    )
    scores = metrics.score(found, baseline, points[:20], [points[20:30], points[30:]], 1.5)
    assert vars(scores) == pytest.approx(vars(expected), abs=1e-9)


@pytest.mark.parametrize(("name", "stop", "least"), [("icf", 1701, 0.85), ("deepgaze", 1621, 1.75)])
def test_shipped_models_predict_fixations_that_they_never_saw(
    real_data, checkpoints, name, stop, least
):
    osie = real_data("osie")
    checkpoints(name)
    images = [osie / f"stimuli/{k}.jpg" for k in range(1601, stop)]
    result = neurocomp.run_salience(
        images, name, center_bias=True, fixations=osie / "fixations.mat"
    )
    assert result.scores.information_gain >= least


def test_the_command_writes_densities_and_overlays(cli, folder, tmp_path):
    out = tmp_path / "out"
    Image.new("RGB", (50, 20)).save(extra := tmp_path / "photo.v2.jpg")
    result = cli("salience", folder, extra, "--map", "icf", "--out", out, "--json")
    assert result["files"][-2:] == ["item14.npy", "photo.v2.npy"] and result["caveats"]
    assert np.load(out / "photo.v2.npy").shape == (20, 50)
    with Image.open(out / "overlays/photo.v2.jpg") as overlay:
        assert overlay.size == (50, 20)
    assert "alter the input" in cli("salience", out / "overlays/item1.jpg", "--out", out, status=2)
    assert "alter the input" in cli("salience", folder, "--map", out, "--out", out, status=2)
    assert "Did you mean icf" in cli("salience", folder, "--map", "icff", status=2)


@pytest.mark.parametrize("form", ["density", "log", "png", "png16", "coarse"])
def test_own_maps_in_any_form_give_one_density(tmp_path, form):
    values = np.add.outer(np.arange(40), np.arange(60)) + 50.0
    expected = values / values.sum()
    if form.startswith("png"):
        pixels = values.astype(np.uint8) if form == "png" else (values * 300).astype(np.uint16)
        Image.fromarray(pixels).save(tmp_path / "01.PNG")
    else:
        coarse = values.reshape(20, 2, 30, 2).mean(axis=(1, 3))
        np.save(tmp_path / "1.npy", {"density": values, "log": np.log(expected)}.get(form, coarse))
    found = density(np.zeros((40, 60), np.uint8), tmp_path)
    np.testing.assert_allclose(found, expected, rtol=0.025 if form == "coarse" else 1e-5)


@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("1.npy", np.ones((60, 40)), "not the shape"),
        ("1.npy", np.full((40, 60), np.nan), "missing"),
        ("1.npy", np.linspace(-1, 1, 2400).reshape(40, 60), "negative"),
        ("2.npy", np.ones((40, 60)), "lacks 1"),
    ],
)
def test_a_faulty_map_is_named(tmp_path, name, values, message):
    np.save(tmp_path / name, values)
    with pytest.raises(InputError, match=message):
        density(np.zeros((40, 60), np.uint8), tmp_path)
