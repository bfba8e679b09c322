import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

from neurocomp import InputError
from neurocomp.rsa import pairwise_distances
from neurocomp.stats.distances import DISTANCES
from neurocomp.stats.pairs import condense, expand, n_items, pair_index


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-10), ("f4", 1e-5), ("u1", 1e-10)])
def test_distances_equal_scipy(rng, distance, dtype, tolerance):
    x = (255 * rng.random((9, 10_000))).astype(dtype)
    expected = pdist(x.astype(float), distance)
    np.testing.assert_allclose(pairwise_distances(x, distance), expected, rtol=tolerance)


@pytest.mark.parametrize("distance", ["correlation", "euclidean"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_an_offset_cancels_nothing(rng, distance, dtype):
    x = rng.integers(-8, 8, size=(6, 5000)).astype(dtype)  # exact in float32 after the offset
    np.testing.assert_allclose(pairwise_distances(x + 1e6, distance), pdist(x, distance), rtol=1e-5)


@pytest.mark.parametrize("distance", DISTANCES)
def test_a_large_shared_pattern_cancels_nothing(rng, distance):
    x = (1000 * rng.normal(size=5000) + rng.normal(size=(6, 5000))).astype("f4")
    expected = pdist(x.astype(float), distance)
    np.testing.assert_allclose(pairwise_distances(x, distance), expected, rtol=1e-4)


@pytest.mark.parametrize("distance", DISTANCES)
def test_equal_patterns_are_at_distance_zero(rng, distance):
    x = rng.random((20, 5000)).astype("f4")
    x[19] = x[0]
    assert expand(pairwise_distances(x, distance))[0, 19] == 0


@pytest.mark.parametrize("value", [0.1, np.nan, np.inf])
def test_an_undefined_pattern_is_named(rng, value):
    x = rng.random((4, 9))
    x[2] = value
    with pytest.raises(InputError, match="of 2 is constant or not finite"):
        pairwise_distances(x)


def test_memory_is_quadratic_in_images(rng):
    x = rng.random((3000, 50)).astype("f4")
    pairwise_distances(x[:5])
    tracemalloc.start()
    pairwise_distances(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 8 * 3000**2


@given(st.integers(2, 30))
def test_the_condensed_form_is_scipys(n):
    values = np.arange(n * (n - 1) // 2)
    assert n_items(len(values)) == n
    np.testing.assert_array_equal(expand(values), squareform(values))
    np.testing.assert_array_equal(condense(pair_index(n)), values)
