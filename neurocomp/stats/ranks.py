"""Ranks and Kendall's concordance, with ties. Each row is sorted once, however often it is used."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import njit, types
from numba.extending import intrinsic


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


def concordance(a: Ranking, b: Ranking, wanted: np.ndarray) -> np.ndarray:
    """Concordant minus discordant pairs, Σ_{i<j} sign(a_i - a_j) sign(b_i - b_j).

    Returns (rows of a, rows of b), filled where the mask `wanted` is true. O(m log m) each.
    """
    return _concordance(a.order, a.below, b.below, wanted)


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


@intrinsic
def _popcount(context: Any, word: Any) -> tuple[Any, Callable[..., Any]]:
    return types.uint64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@njit(cache=True, nogil=True)
def _concordance(
    order_a: np.ndarray, below_a: np.ndarray, below_b: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """Walk the entries in the order of a, counting the earlier ones that are smaller in b.

    The b-ranks seen so far are bits in 64-bit words, under a binary tree of counts. Its fixed
    depth leaves no branch to mispredict, and unsigned indices leave no sign to check.
    """
    u = np.uint64
    m = order_a.shape[1]
    depth = 0
    while 64 << depth < m:
        depth += 1
    leaves = u(1 << depth)
    words = np.empty(leaves, np.uint64)
    tree = np.empty(leaves + leaves, np.uint32)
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
                    bit = u(value) + u(seen_at[value])
                    seen_at[value] += 1
                    words[bit >> u(6)] |= u(1) << (bit & u(63))
                    node = leaves + (bit >> u(6))
                    for _ in range(depth):
                        tree[node] += 1
                        node >>= u(1)
                    seen += 1
                bit = u(rank_b[entry])
                lower_bits = words[bit >> u(6)] & ((u(1) << (bit & u(63))) - u(1))
                smaller = _popcount(lower_bits)  # type: ignore[call-arg,var-annotated]
                node = leaves + (bit >> u(6))
                for _ in range(depth):
                    smaller += u(tree[node ^ u(1)]) * (node & u(1))
                    node >>= u(1)
                total += 2 * np.int64(smaller) + np.int64(seen_at[bit]) - seen
            result[i, j] = total
    return result
