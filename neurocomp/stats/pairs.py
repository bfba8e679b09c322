"""The condensed form of an RDM: its upper triangle, row by row, as in SciPy and MATLAB."""

import math

import numpy as np


def n_items(n_pairs: int) -> int | None:
    """The n with n(n - 1)/2 = n_pairs, or None if there is none."""
    n = (1 + math.isqrt(1 + 8 * n_pairs)) // 2
    return n if n * (n - 1) // 2 == n_pairs else None


def condense(square: np.ndarray) -> np.ndarray:
    """(..., n, n) -> (..., pairs)."""
    return square[..., ~np.tri(square.shape[-1], dtype=bool)]


def expand(condensed: np.ndarray) -> np.ndarray:
    """(..., pairs) -> symmetric (..., n, n) with a zero diagonal."""
    n = n_items(condensed.shape[-1])
    if n is None:
        raise ValueError(f"{condensed.shape[-1]} entries are not the upper triangle of a matrix")
    upper = np.zeros((*condensed.shape[:-1], n, n), condensed.dtype)
    upper[..., ~np.tri(n, dtype=bool)] = condensed
    return upper + upper.swapaxes(-1, -2)


def pair_index(n: int) -> np.ndarray:
    """(n, n): where the pair (i, j) lies in the condensed form; -1 on the diagonal."""
    return expand(np.arange(1, n * (n - 1) // 2 + 1, dtype=np.int32)) - 1


def presence_groups(rdms: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows of `rdms` (RDMs, pairs) that lack the same entries, and a mask of the rest."""
    present, groups = ~np.isnan(rdms), dict[bytes, list[int]]()
    for row, mask in enumerate(present):
        groups.setdefault(mask.tobytes(), []).append(row)
    return [(np.array(rows), present[rows[0]]) for rows in groups.values()]


def mean_of_present(rdms: np.ndarray) -> np.ndarray:
    """(pairs,): each entry's mean over the RDMs that have it, or NaN if none has."""
    with np.errstate(invalid="ignore"):
        return np.nansum(rdms, axis=0) / np.sum(~np.isnan(rdms), axis=0)


def is_constant(rdms: np.ndarray) -> np.ndarray:
    """(RDMs,): whether the entries that each has are all the same."""
    return ~(np.fmax.reduce(rdms, axis=1) > np.fmin.reduce(rdms, axis=1))
