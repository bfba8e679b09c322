"""Ranks and Kendall's concordance, with ties. Each row is sorted once, however often it is used."""

from typing import NamedTuple

import numpy as np

from neurocomp.stats.kernels import Kernel

_ROUNDING = 1e-12  # values closer than this share of their row's largest are taken to tie


class Ranking(NamedTuple):
    """The sorted structure of each row of a (rows, m) array. Every field is (rows, m)."""

    order: np.ndarray  # positions of the entries, from smallest to largest
    below: np.ndarray  # for each entry, how many are strictly smaller
    equal: np.ndarray  # for each entry, how many are equal, itself included

    def average(self) -> np.ndarray:
        """Ranks from 1 to m, with tied entries sharing their mean rank."""
        return self.below + (self.equal + 1) / 2

    def untied_pairs(self) -> np.ndarray:
        """For each row, the number of pairs of entries that differ."""
        m = self.equal.shape[1]
        return (m - self.equal).sum(axis=1, dtype=np.float64) / 2


def rank(x: np.ndarray) -> Ranking:
    """Rank each row of a float64 (rows, m) array."""
    return Ranking(*_find_ties(np.ascontiguousarray(x), x.argsort(axis=1)))


def merge_ties(x: np.ndarray) -> np.ndarray:
    """Make the values in each row of x, (rows, m), equal if they differ only by rounding error."""
    merged = x
    for row, values in enumerate(x):
        ordered = np.sort(values)
        gaps = np.diff(ordered)
        is_tie = gaps <= _ROUNDING * np.fmax.reduce(np.abs(values))
        if gaps[is_tie].any():
            merged = x.copy() if merged is x else merged
            starts = np.where(np.r_[False, is_tie], 0, np.arange(len(values)))
            merged[row, values.argsort()] = ordered[np.maximum.accumulate(starts)]
    return merged


def concordance(a: Ranking, b: Ranking, wanted: np.ndarray) -> np.ndarray:
    """Count concordant minus discordant pairs, Σ_{i<j} sign(a_i - a_j) sign(b_i - b_j).

    This is the numerator of Kendall's τ. The result is (rows of a, rows of b), and is 0 where the
    mask `wanted` is false. Each entry takes O(m log m) time.
    """
    from neurocomp.stats.concordance import LANES, count_concordance  # It imports numba.

    depth = 2
    while 64 * LANES**depth < a.order.shape[1]:
        depth += 1
    return count_concordance(a.order, a.below, b.below, wanted, (0,) * depth)


@Kernel
def _find_ties(x: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute the fields of a `Ranking` from x and its `argsort`."""
    rows, m = x.shape
    narrow_order = np.empty((rows, m), np.uint32)
    below = np.empty((rows, m), np.uint32)
    equal = np.empty((rows, m), np.uint32)
    for row in range(rows):
        start = 0
        for stop in range(1, m + 1):
            if stop == m or x[row, order[row, stop]] != x[row, order[row, start]]:
                for k in range(start, stop):
                    entry = order[row, k]
                    narrow_order[row, k] = entry
                    below[row, entry] = start
                    equal[row, entry] = stop - start
                start = stop
    return narrow_order, below, equal
