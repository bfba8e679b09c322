import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import affine_transform

from neurocomp.networks.augmentation import draw, transform
from neurocomp.networks.warping import warp_on_cpu, warp_with_torch
from neurocomp.training.recipes import SCHEMES

CPU = torch.device("cpu")


def drawn(transformations, n, seed=0):
    return draw(transformations, n, torch.Generator().manual_seed(seed))


@given(
    height=st.integers(8, 20),
    width=st.integers(8, 20),
    crop=st.sampled_from([None, 6]),
    seed=st.integers(0, 99),
)
def test_each_image_equals_scipys_transform_with_its_own_draw(height, width, crop, seed):
    pixels = np.random.default_rng(seed).integers(256, size=(3, height, width, 3), dtype=np.uint8)
    parameters = drawn(SCHEMES["heavier"], 3, seed)
    found = transform(pixels, parameters, CPU, crop)
    size, out = np.array([width, height]), np.array([crop or width, crop or height])
    for k, image in enumerate(pixels.transpose(0, 3, 1, 2) / 255):
        p = {name: values[:, k] for name, values in parameters.items()}
        (z_x, z_y), [theta], [phi] = 1 + p["scale"], p["rotation"], p["shear"]
        a = [
            [z_x * np.cos(theta), -z_y * np.sin(theta + phi)],
            [z_x * np.sin(theta), z_y * np.cos(theta + phi)],
        ]
        a = a @ np.diag([np.sign(p["flip"][0]), 1])
        offset = (
            (size - 1) / 2 + p["shift"] * size + p["crop"] * (size - out) / 2 - a @ (out - 1) / 2
        )
        x = np.array(
            [affine_transform(c.T, a, offset, tuple(out), order=1, mode="nearest").T for c in image]
        )
        x = (1 + p["contrast"]) * (x - x.mean()) + x.mean() + p["brightness"]
        np.testing.assert_allclose(found[k], x.clip(0, 1), atol=2e-5)


def test_the_ranges_are_those_of_table_4_1():
    parameters = drawn(SCHEMES["heavier"], 5000)
    limits = {"shift": 0.1, "scale": 0.15, "rotation": np.radians(22.5), "shear": 0.15}
    for name, limit in (limits | {"contrast": 0.5, "brightness": 0.25}).items():
        for values in parameters[name]:
            np.testing.assert_allclose(
                np.quantile(values, [0, 0.25, 1]) / limit, [-1, -0.5, 1], atol=0.04
            )
    assert (parameters["flip"] < 0).mean() == pytest.approx(0.5, abs=0.03)


def test_switching_one_off_leaves_the_others_as_they_were():
    everything, some = drawn(SCHEMES["heavier"], 4), drawn(["shear", "flip"], 4)
    assert set(some) == {"shear", "flip"} and np.array_equal(some["shear"], everything["shear"])


def test_a_flip_mirrors_and_none_changes_nothing(rng):
    pixels = rng.integers(256, size=(8, 5, 7, 3), dtype=np.uint8)
    images, flips = pixels.transpose(0, 3, 1, 2) / 255, drawn(["flip"], 8)
    mirrored = np.where(flips["flip"].reshape(8, 1, 1, 1) < 0, images[..., ::-1], images)
    np.testing.assert_allclose(transform(pixels, flips, CPU), mirrored, atol=1e-6)
    np.testing.assert_allclose(transform(pixels, {}, CPU), images, atol=1e-6)
    np.testing.assert_allclose(transform(pixels, {}, CPU, 3), images[..., 1:4, 2:5], atol=1e-6)


@pytest.mark.parametrize(
    ("n", "size", "shape"), [(5, (9, 14), (6, 11)), (9, (300, 280), (256, 250))]
)
def test_a_gpus_way_of_warping_equals_the_cpus(rng, n, size, shape):
    pixels = rng.integers(256, size=(n, *size, 3), dtype=np.uint8)
    given = pixels, rng.normal(size=(n, 2, 3)), rng.uniform(-0.2, 0.2, (n, 2)) + np.r_[1, 0], shape
    torch.testing.assert_close(warp_on_cpu(*given), warp_with_torch(*given, CPU), atol=2e-4, rtol=0)
