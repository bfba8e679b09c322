"""Distances between long patterns, from one Gram product taken in blocks of features.

All three are Euclidean distances once each pattern x is scaled to z = (x - shift) · scale:

    correlation  1 - r   = |z_i - z_j|² / 2   with z centred and of unit length
    cosine       1 - cos = |z_i - z_j|² / 2   with z of unit length
    euclidean              |x_i - x_j|

So the mean pattern can be subtracted before the product, and a large offset cancels nothing.
"""

from collections.abc import Callable

import numpy as np
from numba import njit
from threadpoolctl import threadpool_limits

from neurocomp.errors import InputError, choose, listing
from neurocomp.stats.pairs import condense
from neurocomp.stats.threads import n_cores, thread_map

DISTANCES = ("correlation", "cosine", "euclidean")
_BLOCK = 4096  # features in one single-precision product; the products are summed in double


def pairwise_distances(patterns: np.ndarray, distance: str = "correlation") -> np.ndarray:
    """(items, features) -> (pairs,), by correlation, cosine or Euclidean distance."""
    distance = choose("distance", distance, DISTANCES)
    patterns = np.asarray(patterns)
    if patterns.ndim != 2:
        raise InputError(f"Patterns must be (items, features), not {patterns.shape}.")
    x = patterns if patterns.dtype == np.float32 else patterns.astype(np.float64, copy=False)
    scaling = row_scaling(x, distance)
    if (undefined := np.flatnonzero(np.isnan(scaling[:, 1]))).size:
        raise InputError(
            f"No {distance} distance is defined for rows {listing(undefined)}: "
            "they are constant or hold NaN or infinity."
        )
    return blockwise_distances(lambda columns: x[:, columns], x.shape[1], scaling, distance)


def row_scaling(patterns: np.ndarray, distance: str) -> np.ndarray:
    """(items, 2): each pattern's shift and scale. The scale is NaN where no distance exists."""
    mean, spread = _row_moments(np.ascontiguousarray(patterns))
    if distance == "correlation":
        shift, squared_length = mean, spread
    elif distance == "cosine":
        shift, squared_length = np.zeros_like(mean), spread + patterns.shape[1] * mean**2
    else:
        shift, squared_length = np.zeros_like(mean), np.where(np.isfinite(spread), 1.0, np.nan)
    defined = np.isfinite(squared_length) & (squared_length > 0)
    return np.stack([shift, np.where(defined, squared_length, np.nan) ** -0.5], axis=1)


def blockwise_distances(
    read: Callable[[slice], np.ndarray],
    n_features: int,
    scaling: np.ndarray,
    distance: str,
    threads: int | None = None,
) -> np.ndarray:
    """Distances (pairs,) between patterns of which `read` returns some columns at a time."""
    n = len(scaling)
    starts = range(0, n_features, _BLOCK)
    threads = min(threads or n_cores(), n_cores(), len(starts))

    def partial_gram(thread: int) -> np.ndarray:
        gram = np.zeros((n, n))
        for start in starts[thread::threads]:
            block = np.require(read(slice(start, start + _BLOCK)), requirements=["C", "W"])
            z = _scale_and_centre(block, scaling)
            gram += z @ z.T
        return gram

    with threadpool_limits(1 if threads > 1 else None, user_api="blas"):
        gram = sum(thread_map(partial_gram, range(threads)), start=np.zeros(()))
    lengths = condense(gram.diagonal()[:, None] + gram.diagonal())
    squared = lengths - 2 * condense(gram)
    rounding = 16 * np.finfo(read(slice(0, 1)).dtype).eps
    squared[squared < rounding * lengths] = 0  # so that equal patterns tie
    return np.sqrt(squared) if distance == "euclidean" else squared / 2


def bytes_per_thread(n: int) -> int:
    """The working memory of one thread of `blockwise_distances`, for n float32 patterns."""
    return 20 * n * n + 12 * n * _BLOCK


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _row_moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean and sum of squared deviations, which is exactly 0 for a constant row."""
    n, width = x.shape
    mean, spread = np.empty(n), np.empty(n)
    for i in range(n):
        first, total, squares = np.float64(x[i, 0]), 0.0, 0.0
        for k in range(width):
            deviation = x[i, k] - first
            total += deviation
            squares += deviation * deviation
        mean[i] = first + total / width
        spread[i] = squares - total * total / width
    return mean, spread


@njit(cache=True, nogil=True)
def _scale_and_centre(x: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """z minus its mean over rows, computed in double and only then rounded to the type of x."""
    n, width = x.shape
    centre = np.zeros(width)
    for i in range(n):
        shift, scale = scaling[i, 0], scaling[i, 1]
        for k in range(width):
            centre[k] += (x[i, k] - shift) * scale
    for k in range(width):
        centre[k] /= n
    z = np.empty_like(x)
    for i in range(n):
        shift, scale = scaling[i, 0], scaling[i, 1]
        for k in range(width):
            z[i, k] = (x[i, k] - shift) * scale - centre[k]
    return z
