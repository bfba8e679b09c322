import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from neurocomp import InputError
from neurocomp.prf import predict


def dense(maps, x, y, sigma, radius):
    """Eq. 8.1 and 8.2, with every voxel's whole kernel."""
    _, height, width = maps.shape
    pixel = 2 * radius / width
    across = (np.arange(width) - (width - 1) / 2) * pixel
    up = ((height - 1) / 2 - np.arange(height))[:, None] * pixel
    densities = maps / maps.sum(axis=(1, 2), keepdims=True)
    kernels = [
        softmax(-((across - a) ** 2 + (up - b) ** 2) / (2 * s**2))
        for a, b, s in zip(x, y, sigma, strict=True)
    ]
    return np.einsum("ihw,vhw->iv", densities, kernels)


@given(
    height=st.integers(1, 90),
    width=st.integers(1, 90),
    radius=st.floats(0.5, 20),
    seed=st.integers(0, 1000),
)
def test_any_prf_on_any_shape_matches_the_dense_sum(height, width, radius, seed):
    rng = np.random.default_rng(seed)
    maps = rng.random((3, height, width)) ** 4 + 1e-3
    x, y = radius * rng.normal(size=(2, 40)) * rng.choice([0.5, 1, 5], 40)
    sigma = radius * 10 ** rng.uniform(-4, 2, 40)
    expected = dense(maps, x, y, sigma, radius)
    np.testing.assert_allclose(predict(maps, x, y, sigma, radius), expected, rtol=1e-5)


def test_the_thesis_size_matches_the_dense_sum(rng):
    maps = rng.random((2, 538, 538)) ** 8
    x, y = rng.uniform(-6, 6, (2, 60))
    sigma = 0.2 + 0.25 * np.hypot(x, y)
    np.testing.assert_allclose(predict(maps, x, y, sigma), dense(maps, x, y, sigma, 5.5), rtol=1e-5)


def test_a_spot_at_the_top_right_reaches_only_prfs_to_the_right_and_above():
    spot = np.zeros((1, 100, 100))
    spot[0, 20:30, 70:80] = 1
    x, y = 2.75 * np.array([[1, 1, -1, -1], [1, -1, 1, -1]])
    [responses] = predict(spot, x, y, [0.3] * 4)
    assert responses[0] > 0.005 and responses[1:].max() < 1e-12


def test_tiny_and_distant_prfs_give_the_nearest_pixel():
    maps = np.arange(1.0, 17).reshape(1, 4, 4)
    found = predict(maps, [-1.4, 1e6, 0.6], [1.6, -1e6, 0.4], [1e-300, 0.01, 1e-9], radius=2)
    np.testing.assert_allclose(found[0] * maps.sum(), [1, 16, 7], rtol=1e-6)


@pytest.mark.parametrize("scale", [1e-200, 1e-30, 1, 1e30, 1e200])
def test_the_scale_of_a_map_plays_no_part(rng, scale):
    maps, prf = rng.random((2, 30, 30)), ([1.0], [0.5], [1.0])
    np.testing.assert_allclose(predict(scale * maps, *prf), dense(maps, *prf, 5.5), rtol=1e-5)


def test_a_map_of_zeros_is_uniform():
    assert predict(np.zeros((1, 10, 10)), [0], [0], [1]).tolist() == [[0.01]]


def test_more_images_than_one_pass_takes(rng):
    maps, prf = rng.integers(1, 256, (130, 12, 12), dtype=np.uint8), ([1, -2], [0, 3], [2, 4])
    np.testing.assert_allclose(predict(maps, *prf), dense(maps, *prf, 5.5), rtol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sigma": [0]}, "sigma above 0"),
        ({"x": [np.nan]}, "must be finite"),
        ({"y": [0, 1]}, r"\(voxels,\)"),
        ({"radius": 0}, "radius"),
        ({"maps": np.ones((4, 4))}, "images, H, W"),
        ({"maps": -np.ones((1, 4, 4))}, "not log densities"),
        ({"maps": np.full((1, 4, 4), np.nan)}, "finite"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        predict(**{"maps": np.ones((1, 4, 4)), "x": [0], "y": [0], "sigma": [1]} | changes)
