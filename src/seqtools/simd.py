"""Vectors for kernels, as LLVM's portable vector types, which it lowers for the CPU at hand.

`load(array, start, LANES)` gives a vector of the array's type; LANES is a constant. Vectors of one
type take `+ - * & | ^ << >>`, `min`, `max` and comparisons, which give a mask for `select` and
`bits`. A scalar on the right is broadcast. Integer lanes wrap round and never widen.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.core.datamodel import models
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, register_model

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# The width that kernels should fill. It may change their speed, never their result.
REGISTER_BYTES = 64 if "+avx512bw" in _FEATURES else 32


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}x{lanes})")

    @property
    def is_float(self) -> bool:
        return isinstance(self.dtype, types.Float)

    @property
    def is_signed(self) -> bool:
        return bool(getattr(self.dtype, "signed", False))


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call the LLVM intrinsic `name`, overloaded on the type of its first vector argument."""
    shape = next(a.type for a in arguments if isinstance(a.type, ir.VectorType))
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    full_name = f"llvm.{name}.v{shape.count}{shape.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), arguments)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    lane = context.cast(builder, value, given, vector.dtype)
    first = builder.insert_element(empty, lane, cgutils.int32_t(0))
    zeros = ir.Constant(ir.VectorType(cgutils.int32_t, vector.lanes), None)
    return builder.shuffle_vector(first, empty, zeros)


def _fits(vector: Any, other: Any) -> bool:
    return isinstance(vector, Vector) and (other == vector or isinstance(other, types.Number))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, vector: Vector) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    start = context.cast(builder, arguments[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for index in start, builder.add(start, start.type(vector.lanes - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    pointer = builder.gep(array.data, [start])
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


def _is_contiguous(array: Any) -> bool:
    return isinstance(array, types.Array) and array.layout == "C"


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Read `lanes` items of a C-contiguous array, from the flat index `start`."""
    if not (_is_contiguous(array) and isinstance(lanes, types.IntegerLiteral)):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, vector), align=1)

    return vector(array, start, lanes), generate


@intrinsic
def store(typing: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector of the array's type at the flat index `start`."""
    if not (_is_contiguous(array) and isinstance(vector, Vector) and vector.dtype == array.dtype):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, vector)
        builder.store(arguments[2], address, align=1)

    return types.void(array, start, vector), generate


@intrinsic(prefer_literal=True)
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """Repeat a scalar, as in `splat(np.int16(0), 16)`."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], value, vector)

    return vector(value, lanes), generate


def _define(function: Any, emit: Callable[..., Any], *, gives_mask: bool = False) -> None:
    """Teach Numba `function(vector, vector or scalar)`."""

    def generic(self: Any, arguments: Any, keywords: Any) -> Any:
        if len(arguments) != 2 or not _fits(*arguments):
            return None
        left = arguments[0]
        return (Vector(types.boolean, left.lanes) if gives_mask else left)(*arguments)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = signature.args
        other = _as_vector(context, builder, arguments[1], right, left)
        return emit(builder, left, arguments[0], other)

    infer_global(function)(type("VectorTemplate", (AbstractTemplate,), {"generic": generic}))
    for right in Vector, types.Number:
        lower_builtin(function, Vector, right)(generate)


def _arithmetic(name: str, builder: Any, vector: Vector, left: Any, right: Any) -> Any:
    if name == "lshr" and vector.is_signed:
        name = "ashr"
    return getattr(builder, "f" + name if vector.is_float else name)(left, right)


def _compare(symbol: str, builder: Any, vector: Vector, left: Any, right: Any) -> Any:
    if vector.is_float:
        compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
    else:
        compare = builder.icmp_signed if vector.is_signed else builder.icmp_unsigned
    return compare(symbol, left, right)


def _extreme(symbol: str, builder: Any, vector: Vector, left: Any, right: Any) -> Any:
    return builder.select(_compare(symbol, builder, vector, left, right), left, right)


for _name, _instruction in dict(
    add="add", sub="sub", mul="mul", and_="and_", or_="or_", xor="xor", lshift="shl", rshift="lshr"
).items():
    for _variant in _name, "i" + _name.rstrip("_"):
        _define(getattr(operator, _variant), partial(_arithmetic, _instruction))
for _name, _symbol in dict(eq="==", ne="!=", lt="<", le="<=", gt=">", ge=">=").items():
    _define(getattr(operator, _name), partial(_compare, _symbol), gives_mask=True)
_define(max, partial(_extreme, ">"))
_define(min, partial(_extreme, "<"))


@intrinsic
def select(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Take each lane from `chosen` where the mask is set, else from `otherwise`."""
    if not _fits(chosen, otherwise):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        other = _as_vector(context, builder, arguments[2], otherwise, chosen)
        return builder.select(arguments[0], arguments[1], other)

    return chosen(mask, chosen, otherwise), generate


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """Pack a mask of up to 64 lanes into a uint64, lane 0 lowest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packed = builder.bitcast(arguments[0], ir.IntType(mask.lanes))
        return builder.zext(packed, ir.IntType(64))

    return types.uint64(mask), generate


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """Convert each lane's value, as in `convert(vector, np.int32)`."""
    target = Vector(dtype.instance_type, vector.lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        widens = target.dtype.bitwidth > getattr(vector.dtype, "bitwidth", 1)
        if vector.is_float and target.is_float:
            name = "fpext" if widens else "fptrunc"
        elif vector.is_float:
            name = "fptosi" if target.is_signed else "fptoui"
        elif target.is_float:
            name = "sitofp" if vector.is_signed else "uitofp"
        else:
            name = ("sext" if vector.is_signed else "zext") if widens else "trunc"
        return getattr(builder, name)(arguments[0], context.get_value_type(target))

    return target(vector, dtype), generate


@intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """View the same bits as lanes of another type."""
    lane = dtype.instance_type
    target = Vector(lane, vector.lanes * vector.dtype.bitwidth // lane.bitwidth)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return target(vector, dtype), generate


def _reduction(emit: Callable[..., Any]) -> Any:
    """Fold halves together, so that the order of operations is the same on every CPU."""

    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value, lanes = arguments[0], vector.lanes
            while lanes := lanes // 2:
                indices = ir.VectorType(cgutils.int32_t, lanes)
                low, high = (
                    builder.shuffle_vector(value, value, indices(list(range(first, first + lanes))))
                    for first in (0, lanes)
                )
                value = emit(builder, vector, low, high)
            return builder.extract_element(value, cgutils.int32_t(0))

        return vector.dtype(vector), generate

    return reduce


total = _reduction(partial(_arithmetic, "add"))
largest = _reduction(partial(_extreme, ">"))
smallest = _reduction(partial(_extreme, "<"))


def _bit_count(name: str) -> Any:
    @intrinsic
    def count(typing: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            zero_is_undefined = [] if name == "ctpop" else [cgutils.false_bit]
            return getattr(builder, name)(arguments[0], *zero_is_undefined)

        return types.int64(types.uint64), generate

    return count


# These take one 64-bit word; the zero counts of 0 are 64.
count_ones = _bit_count("ctpop")
trailing_zeros = _bit_count("cttz")
leading_zeros = _bit_count("ctlz")
