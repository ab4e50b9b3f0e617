"""Vector operations that only k-means needs, as portable LLVM IR."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from seqtools.simd import Vector, call_llvm


def _shuffle(builder: Any, left: Any, right: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), len(lanes))([*lanes]))


@intrinsic
def pair_products(typing: Any, left: Any, right: Any) -> Any:
    """Read each int32 lane as two int16, and return the pairs' dot products (x86's pmaddwd)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        count = 2 * left.lanes
        narrow, wide = (ir.VectorType(ir.IntType(size), count) for size in (16, 32))
        products = builder.mul(*(builder.sext(builder.bitcast(a, narrow), wide) for a in arguments))
        even, odd = (_shuffle(builder, products, products, range(i, count, 2)) for i in (0, 1))
        return builder.add(even, odd)

    return left(left, right), generate


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, index), generate


@intrinsic
def square_root(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call_llvm(builder, "sqrt", arguments[0].type, arguments[0])

    return vector(vector), generate


# Each round halves the lanes of every row. Only the last crosses the halves of a register.
_WITHIN_HALVES = (0, 2, 8, 10, 4, 6, 12, 14), (1, 3, 9, 11, 5, 7, 13, 15)
_ACROSS_HALVES = (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)


def _row_reduction(combine: Callable[..., Any]) -> Any:
    """Make a function that reduces each row of an 8 x 8 tile, given as a vector of 64 lanes."""

    @intrinsic
    def reduce(typing: Any, tile: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            whole = arguments[0]
            rows = [_shuffle(builder, whole, whole, range(at, at + 8)) for at in range(0, 64, 8)]
            for sides in _WITHIN_HALVES, _WITHIN_HALVES, _ACROSS_HALVES:
                rows = [
                    combine(builder, *(_shuffle(builder, left, right, side) for side in sides))
                    for left, right in zip(rows[::2], rows[1::2], strict=True)
                ]
            return rows[0]

        return Vector(tile.dtype, 8)(tile), generate

    return reduce


row_totals = _row_reduction(lambda builder, left, right: builder.add(left, right))
row_maxima = _row_reduction(
    lambda builder, left, right: call_llvm(builder, "smax", left.type, left, right)
)
