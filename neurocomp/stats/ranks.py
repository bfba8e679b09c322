"""Ranks and Kendall's concordance, with ties. Each row is sorted once, however often it is used."""

from typing import NamedTuple

import numpy as np
from numba import njit

from neurocomp.stats.intrinsics import LANES, increment_after, popcount

_ROUNDING = 1e-12  # of the largest value in a row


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
    """(rows, m), in which values of a row that differ only by rounding error are made equal."""
    merged = x
    for row, values in enumerate(x):
        ordered = np.sort(values)
        gaps = np.diff(ordered)
        is_tie = gaps <= _ROUNDING * np.fmax.reduce(np.abs(values))
        if gaps[is_tie].any():
            merged = x.copy() if merged is x else merged
            firsts = np.maximum.accumulate(
                np.where(np.r_[False, is_tie], 0, np.arange(len(values)))
            )
            merged[row, values.argsort()] = ordered[firsts]
    return merged


def concordance(a: Ranking, b: Ranking, wanted: np.ndarray) -> np.ndarray:
    """Concordant minus discordant pairs, Σ_{i<j} sign(a_i - a_j) sign(b_i - b_j).

    Returns (rows of a, rows of b), filled where the mask `wanted` is true. O(m log m) each.
    """
    depth = 2
    while 64 * LANES**depth < a.order.shape[1]:
        depth += 1
    return _concordance(a.order, a.below, b.below, wanted, (0,) * depth)


@njit(cache=True, nogil=True)
def _find_ties(x: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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


@njit(cache=True, nogil=True)
def _concordance(
    order_a: np.ndarray,
    below_a: np.ndarray,
    below_b: np.ndarray,
    wanted: np.ndarray,
    levels: tuple[int, ...],
) -> np.ndarray:
    """Walk the entries in the order of a, counting the earlier ones that are smaller in b.

    The b-ranks seen so far are bits in 64-bit words. Above them stands a 16-way tree, in which a
    node counts the bits under its earlier siblings. The length of `levels` is part of its type,
    so the loops over the tree unroll; unsigned indices spare the checks for negative ones.
    """
    u = np.uint64
    m = order_a.shape[1]
    width = (m // 64 // LANES + 1) * LANES
    words = np.empty(width, np.uint64)
    tree = np.empty((len(levels), width), np.uint32)
    seen_at = np.empty(m, np.uint32)
    result = np.zeros(wanted.shape)
    for i in range(wanted.shape[0]):
        for j in range(wanted.shape[1]):
            if not wanted[i, j]:
                continue
            order, rank_a, rank_b = order_a[i], below_a[i], below_b[j]
            words[:] = 0
            tree[:] = 0
            seen_at[:] = 0
            seen = total = 0
            for k in range(m):
                entry = order[u(k)]
                # Entries that tie in a must not count each other, so they are marked late.
                while seen < rank_a[entry]:
                    value = rank_b[order[u(seen)]]
                    bit = u(value) + u(seen_at[value])  # ties in b take the next free bits
                    seen_at[value] += 1
                    node = bit // u(64)
                    words[node] |= u(1) << bit % u(64)
                    for level in range(len(levels)):
                        lane = node % u(LANES)
                        increment_after(tree, u(level * width) + node - lane, np.uint32(lane))
                        node //= u(LANES)
                    seen += 1
                bit = u(rank_b[entry])
                node = bit // u(64)
                smaller = popcount(words[node] & ((u(1) << bit % u(64)) - u(1)))
                for level in range(len(levels)):
                    smaller += u(tree[level, node])
                    node //= u(LANES)
                larger = seen - np.int64(smaller) - np.int64(seen_at[bit])
                total += int(np.int64(smaller) - larger)
            result[i, j] = total
    return result
