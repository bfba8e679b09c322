"""The condensed form of an RDM: its upper triangle, row by row, as in SciPy and MATLAB."""

import math
from collections.abc import Sequence

import numpy as np

from neurocomp.grouping import grouped


def n_items(n_pairs: int) -> int | None:
    """The number of items n that make n_pairs = n(n - 1)/2 pairs, or None if there is none."""
    n = (1 + math.isqrt(1 + 8 * n_pairs)) // 2
    return n if n * (n - 1) // 2 == n_pairs else None


def condense(square: np.ndarray) -> np.ndarray:
    """Take the upper triangle of matrices (..., n, n), row by row, as vectors (..., pairs)."""
    return square[..., ~np.tri(square.shape[-1], dtype=bool)]


def expand(condensed: np.ndarray) -> np.ndarray:
    """Turn vectors (..., pairs) into symmetric matrices (..., n, n) with a zero diagonal."""
    n = n_items(condensed.shape[-1])
    if n is None:
        raise ValueError(f"{condensed.shape[-1]} entries are not the upper triangle of a matrix")
    upper = np.zeros((*condensed.shape[:-1], n, n), condensed.dtype)
    upper[..., ~np.tri(n, dtype=bool)] = condensed
    return upper + upper.swapaxes(-1, -2)


def pair_index(n: int) -> np.ndarray:
    """A matrix (n, n) of each pair's position in the condensed form, with -1 on the diagonal."""
    return expand(np.arange(1, n * (n - 1) // 2 + 1, dtype=np.int32)) - 1


def presence_groups(rdms: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Group the rows of `rdms`, (RDMs, pairs), that are NaN in the same entries.

    Each group is its row numbers, and a mask (pairs,) of the entries that those rows have.
    """
    present = ~np.isnan(rdms)
    groups = grouped((mask.tobytes(), row) for row, mask in enumerate(present))
    return [(np.array(rows), present[rows[0]]) for rows in groups.values()]


def mean_of_present(rdms: np.ndarray) -> np.ndarray:
    """Average `rdms`, (RDMs, pairs), to (pairs,), skipping NaN. An entry that all lack is NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(rdms, axis=0) / np.sum(~np.isnan(rdms), axis=0)


def is_constant(rdms: np.ndarray) -> np.ndarray:
    """A mask (RDMs,) of the rows of `rdms` whose entries are all equal, NaN aside."""
    return ~(np.fmax.reduce(rdms, axis=1) > np.fmin.reduce(rdms, axis=1))


def pairs_among(items: Sequence[int], n: int) -> np.ndarray:
    """Where the pairs of these `items`, in their order, lie among the pairs of all n items."""
    return condense(pair_index(n)[np.ix_(items, items)])
