"""Distances between long patterns, from one Gram product taken in blocks of features.

All three are Euclidean distances once each pattern x is scaled to z = (x - shift) · scale:

    correlation  1 - r   = |z_i - z_j|² / 2   with z centred and of unit length
    cosine       1 - cos = |z_i - z_j|² / 2   with z of unit length
    euclidean              |x_i - x_j|

So the mean pattern can be subtracted before the product, and a large offset cancels nothing.
"""

from collections.abc import Callable, Sequence
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from neurocomp.errors import InputError, choose, listing
from neurocomp.options.types import Distance
from neurocomp.stats.centering import CENTERINGS, centered_distances
from neurocomp.stats.kernels import Kernel, ReorderingKernel
from neurocomp.stats.pairs import condense
from neurocomp.stats.threads import n_cores, thread_map

DISTANCES = get_args(Distance)
_BLOCK = 4096  # features in one single-precision product; the products are summed in double


def pairwise_distances(
    patterns: ArrayLike, distance: str = "correlation", center: str = "none"
) -> np.ndarray:
    """The distance between each pair of rows of `patterns`, (items, features), as (pairs,).

    `distance` is "correlation", "cosine" or "euclidean". With `center="units"`, each feature's mean
    over items is removed first, which leaves Euclidean distances as they are.
    """
    distance = choose("distance", distance, DISTANCES)
    centering = choose("centring", center, CENTERINGS) == "units" and distance != "euclidean"
    x = np.asarray(patterns)
    if x.ndim != 2 or not x.size:
        raise InputError(f"Patterns must be (items, features), not {x.shape}.")
    x = x if x.dtype == np.float32 else x.astype(np.float64, copy=False)
    distances, lengths = distances_and_lengths(
        lambda *block: x[block], range(len(x)), x.shape[1], distance, allow_constant=centering
    )
    return centered_distances(distances, lengths) if centering else distances


def distances_and_lengths(
    read: Callable[[slice, slice], np.ndarray],
    labels: Sequence[object],
    n_features: int,
    distance: str,
    threads: int | None = None,
    allow_constant: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The distances, (pairs,), between patterns that need not fit in memory at once.

    `read(rows, columns)` returns any block of the array (items, n_features). `labels` names each
    item for error messages.

    The second result is the length, (items,), that each pattern was divided by. The two give
    `centered_distances`, which exist even if some patterns are constant. With `allow_constant`,
    such a pattern has length 0, and its raw distances mean nothing.
    """
    n = len(labels)
    starts = range(0, n_features, _BLOCK)
    threads = min(threads or n_cores(), n_cores(), len(starts))

    def block(rows: slice, columns: slice) -> np.ndarray:
        return np.require(read(rows, columns), requirements=["C", "W"])

    def moments(first: int) -> np.ndarray:
        return _row_moments(block(slice(first, min(first + step, n)), slice(0, n_features)))

    step = max(1, 64 * _BLOCK // n_features)
    mean, spread = np.concatenate(list(thread_map(moments, range(0, n, step), threads))).T
    shifts, lengths = _shifts_and_lengths(mean, spread, n_features, distance)
    has_length = lengths > 0
    is_allowed = has_length | (allow_constant and has_length.any())
    require_defined(np.isfinite(lengths) & is_allowed, labels, distance)
    scaling = np.stack([shifts, 1 / np.where(has_length, lengths, np.inf)], axis=1)

    def partial_gram(thread: int) -> np.ndarray:
        gram = np.zeros((n, n))
        for start in starts[thread::threads]:
            z = _scale_and_centre(block(slice(0, n), slice(start, start + _BLOCK)), scaling)
            gram += z @ z.T
        return gram

    with threadpool_limits(1 if threads > 1 else None, user_api="blas"):
        gram = sum(thread_map(partial_gram, range(threads)), start=np.zeros(()))
    sizes = condense(gram.diagonal()[:, None] + gram.diagonal())
    squared = sizes - 2 * condense(gram)
    rounding = 16 * np.finfo(read(slice(0, 1), slice(0, 1)).dtype).eps
    squared[squared < rounding * sizes] = 0  # so that equal patterns tie
    return np.sqrt(squared) if distance == "euclidean" else squared / 2, lengths


def require_defined(is_defined: np.ndarray, labels: Sequence[object], distance: str) -> None:
    """Refuse the patterns for which `is_defined`, (items,), is false, naming their labels."""
    if not is_defined.all():
        which = listing((labels[k] for k in np.flatnonzero(~is_defined).tolist()), 5)
        raise InputError(
            f"The pattern of {which} is constant or not finite, so it has no {distance} distance."
        )


def bytes_per_thread(n: int) -> int:
    """The bytes that one thread of `distances_and_lengths` needs for n float32 patterns."""
    return 20 * n * n + 12 * n * _BLOCK


def _shifts_and_lengths(
    mean: np.ndarray, spread: np.ndarray, n_features: int, distance: str
) -> tuple[np.ndarray, np.ndarray]:
    """What to subtract from each pattern, and what to divide it by: both (items,)."""
    if distance == "correlation":
        shift, squared_length = mean, spread
    elif distance == "cosine":
        shift, squared_length = np.zeros_like(mean), spread + n_features * mean**2
    else:
        shift, squared_length = np.zeros_like(mean), np.where(np.isfinite(spread), 1.0, np.nan)
    return shift, np.sqrt(np.maximum(squared_length, 0))


@ReorderingKernel
def _row_moments(x: np.ndarray) -> np.ndarray:
    """Each row's mean and sum of squared deviations, (rows, 2). That sum is 0 if it is constant."""
    n, width = x.shape
    moments = np.empty((n, 2))
    for i in range(n):
        first, total, squares = np.float64(x[i, 0]), 0.0, 0.0
        for k in range(width):
            deviation = x[i, k] - first
            total += deviation
            squares += deviation * deviation
        moments[i, 0] = first + total / width
        moments[i, 1] = squares - total * total / width
    return moments


@Kernel
def _scale_and_centre(x: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """Scale each row to z, and subtract the mean row, in double precision until the last step."""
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
