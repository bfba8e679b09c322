"""Two machine operations that numba cannot spell. LLVM lowers them for any processor."""

from typing import Any

from llvmlite import ir
from numba import types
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
