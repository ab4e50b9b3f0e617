"""Vector operations that only k-means needs, as portable LLVM IR."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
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


@intrinsic(prefer_literal=True)
def repeated(typing: Any, vector: Any, times: Any) -> Any:
    """Lay copies of a vector end to end."""
    lanes = [*range(vector.lanes)] * times.literal_value

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, arguments[0], arguments[0], lanes)

    return Vector(vector.dtype, len(lanes))(vector, times), generate


@intrinsic(prefer_literal=True)
def run_totals(typing: Any, vector: Any, length: Any) -> Any:
    """Add up each run of `length` integer lanes."""
    step = length.literal_value

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = arguments[0]
        terms = (_shuffle(builder, whole, whole, range(i, vector.lanes, step)) for i in range(step))
        return reduce(builder.add, terms)

    return Vector(vector.dtype, vector.lanes // step)(vector, length), generate


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, index), generate


def _item_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _lane_addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> Iterator[Any]:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    for number in map(cgutils.int32_t, range(signature.args[1].lanes)):
        index = builder.zext(builder.extract_element(arguments[1], number), cgutils.intp_t)
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, index, array.nitems)
        yield number, builder.gep(array.data, [index])


@intrinsic
def gather(typing: Any, array: Any, indices: Any) -> Any:
    """Return `array[indices]` for a contiguous array."""
    vector = Vector(array.dtype, indices.lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = context.get_value_type(vector)(None)
        for number, address in _lane_addresses(context, builder, signature, arguments):
            values = builder.insert_element(values, builder.load(address), number)
        return values

    return vector(array, indices), generate


@intrinsic
def scatter(typing: Any, array: Any, indices: Any, values: Any) -> Any:
    """Do `array[indices] = values` for a contiguous array of the values' type."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for number, address in _lane_addresses(context, builder, signature, arguments):
            builder.store(builder.extract_element(arguments[2], number), address)

    return (types.void(array, indices, values), generate) if values.dtype == array.dtype else None


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to fetch the cache line at a flat index. One outside the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _item_address(context, builder, signature, arguments)
        read_data_and_keep = [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *read_data_and_keep])

    return types.void(array, types.intp), generate


@intrinsic
def load_end(typing: Any, row: Any, start: Any) -> Any:
    """Read 8 floats of a contiguous row from `start`; lanes past its end are NaN, and not read."""
    vector = Vector(row.dtype, 8)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats, indices = context.get_value_type(vector), ir.VectorType(cgutils.int32_t, 8)
        length = context.make_array(row)(context, builder, arguments[0]).nitems
        left = builder.trunc(builder.sub(length, arguments[1]), cgutils.int32_t)
        first = builder.insert_element(indices(None), left, cgutils.int32_t(0))
        mask = builder.icmp_signed(
            "<", indices([*range(8)]), _shuffle(builder, first, first, [0] * 8)
        )
        address = _item_address(context, builder, signature, arguments)
        operands = [
            builder.bitcast(address, floats.as_pointer()),
            cgutils.int32_t(1),
            mask,
            floats([float("nan")] * 8),
        ]
        kind = ir.FunctionType(floats, [operand.type for operand in operands])
        name = f"llvm.masked.load.v8{floats.element.intrinsic_name}.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)

    return vector(row, types.intp), generate


def _each_lane(name: str) -> Any:
    @intrinsic
    def apply(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return call_llvm(builder, name, arguments[0].type, arguments[0])

        return vector(vector), generate

    return apply


square_root, magnitude = _each_lane("sqrt"), _each_lane("fabs")

# Each round halves the lanes of every row. Only the last crosses the halves of a register.
_WITHIN_HALVES = (0, 2, 8, 10, 4, 6, 12, 14), (1, 3, 9, 11, 5, 7, 13, 15)
_ACROSS_HALVES = (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)


def _row_reduction(combine: Callable[..., Any]) -> Any:
    """Make a function that reduces each row of an 8 x 8 tile, given as a vector of 64 lanes."""

    @intrinsic
    def reduce_rows(typing: Any, tile: Any) -> Any:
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

    return reduce_rows


row_totals = _row_reduction(lambda builder, left, right: builder.add(left, right))
row_maxima = _row_reduction(
    lambda builder, left, right: call_llvm(builder, "smax", left.type, left, right)
)
