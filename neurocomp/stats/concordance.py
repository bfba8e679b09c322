"""Kendall's concordance in O(m log m), with two machine operations that numba cannot spell.

LLVM lowers those for any processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

LANES = 16


def _popcount(typing_context: Any, word: Any) -> Any:
    """popcount(word): the number of set bits of a uint64."""
    return types.uint64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


def _increment_after(typing_context: Any, counts: Any, start: Any, lane: Any) -> Any:
    """increment_after(counts, start, lane): counts[start + lane + 1 : start + LANES] += 1.

    `counts` is contiguous uint32. This is one vector addition, with no branch on `lane`.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(ir.IntType(32), LANES)
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())
        in_first = builder.insert_element(vector(None), args[2], ir.IntType(32)(0))
        in_all = builder.shuffle_vector(in_first, in_first, vector(None))
        ones = builder.zext(builder.icmp_signed(">", vector([*range(LANES)]), in_all), vector)
        builder.store(builder.add(builder.load(address, align=4), ones), address, align=4)

    return types.void(counts, types.uint64, types.uint32), generate


popcount: Any = intrinsic(_popcount)
increment_after: Any = intrinsic(_increment_after)


@njit(cache=True, nogil=True)
def count_concordance(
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
