"""Correlation and cosine distances after each unit's mean over images is removed.

Removing the mean pattern moves all patterns alike, so their Euclidean distances D stay as they
are. The law of cosines ties D to the correlation or cosine distance d and the patterns' lengths r:

    D_ij² = (r_i - r_j)² + 2 r_i r_j d_ij

So the raw d and r give D, D gives the lengths of the centred patterns, and the same law then gives
the centred d. This equals a double centring of the Gram matrix, but it never subtracts one large
inner product from another, so an offset cancels nothing.

For the correlation distance, r is the length of a pattern less its own mean. That mean and the
units' means can be removed in either order, so the result is exactly 1 - Pearson's r.
"""

from typing import get_args

import numpy as np

from neurocomp.options.types import Centering
from neurocomp.stats.pairs import condense, expand

CENTERINGS = get_args(Centering)
_AT_THE_MEAN = 1e-6  # A squared length below this share of the mean one is float32 rounding.


def centered_distances(distances: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The centred distances (pairs,), from the raw `distances` (pairs,) and `lengths` (images,).

    A pattern that equals the mean pattern has no direction. It is uncorrelated with the others
    (distance 1). Equal patterns are always at distance 0.
    """
    squared = 2 * _of_pairs(np.multiply, lengths) * distances
    squared += _of_pairs(np.subtract, lengths) ** 2

    # This is the diagonal of the double-centred Gram matrix, -H D² H / 2.
    row_means = expand(squared).mean(axis=1)
    to_mean = row_means - row_means.mean() / 2
    centered_lengths = np.sqrt(np.where(to_mean > _AT_THE_MEAN * to_mean.mean(), to_mean, 0))

    products = 2 * _of_pairs(np.multiply, centered_lengths)
    is_equal = squared == 0
    squared -= _of_pairs(np.subtract, centered_lengths) ** 2
    centered = np.divide(squared, products, out=np.ones_like(squared), where=products > 0)
    centered[is_equal] = 0
    return centered.clip(0, 2, out=centered)


def _of_pairs(operation: np.ufunc, values: np.ndarray) -> np.ndarray:
    """Apply `operation(values[i], values[j])` to each pair i < j, giving (pairs,)."""
    return condense(operation.outer(values, values))
