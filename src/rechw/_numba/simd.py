"""Vectors of 16 floats for kernels.

Loops over a few dozen centres are too short for the compiler to vectorise well on its own. LLVM
maps these vectors onto whatever registers the processor has. Arithmetic operators work on them,
and a scalar operand is spread over all lanes.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, lower_builtin, type_callable

from rechw._numba.jit import inline, specialized
from rechw._numba.vector_type import LANES, Vector

_INT32 = ir.IntType(32)
_CHECKS_BOUNDS = bool(config.BOUNDSCHECK)


def padded(count: int) -> int:
    """The least multiple of LANES that holds `count` values."""
    return -(-count // LANES) * LANES


def _shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.VectorType(_INT32, len(lanes))(lanes))


def _spread(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    scalar = context.cast(builder, value, given, vector.dtype)
    undefined = context.get_value_type(vector)(ir.Undefined)
    return _shuffle(builder, builder.insert_element(undefined, scalar, _INT32(0)), [0] * LANES)


def _spread_all(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [
        _spread(context, builder, value, given, signature.return_type)
        for value, given in zip(values, signature.args, strict=True)
    ]


def _address_in_line(array: Any, index: int) -> int:
    if _CHECKS_BOUNDS and not 0 <= index <= len(array) - LANES:
        raise IndexError("vector is out of bounds")
    return array.ctypes.data + index * array.strides[0]


def _address_in_table(array: Any, index: tuple[int, int]) -> int:
    row, column = types.int64(index[0]), types.int64(index[1])
    n_rows, n_columns = array.shape
    if _CHECKS_BOUNDS:
        down, across = (1, LANES) if array.strides[1] == array.itemsize else (LANES, 1)
        if not (0 <= row <= n_rows - down and 0 <= column <= n_columns - across):
            raise IndexError("vector is out of bounds")
    return array.ctypes.data + row * array.strides[0] + column * array.strides[1]


@specialized(lambda array, _: _address_in_line if array.ndim == 1 else _address_in_table)
def address(array: Any, index: Any) -> Any:
    """The address of `array[index]`, as an integer."""


@intrinsic
def _load_at(_: Any, like: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.inttoptr(values[1], pointer), align=1)

    return Vector(like.dtype)(like, address), generate


@intrinsic
def _store_at(_: Any, like: Any, address: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], builder.inttoptr(values[1], values[2].type.as_pointer()), align=1)

    return types.void(like, address, Vector(like.dtype)), generate


# The fast path replaces these two with `hooks.vector_access`.
@inline
def load(array: Any, index: Any) -> Any:
    """The 16 values that lie next to each other in memory from `array[index]` on."""
    return _load_at(array, address(array, index))


@inline
def store(array: Any, index: Any, vector: Any) -> None:
    _store_at(array, address(array, index), vector)


@intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """`value` in every lane, in the precision of the array `like`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[1], value, signature.return_type)

    return Vector(like.dtype)(like, value), generate


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    """0, 1, ..., 15 in the precision of the array `like`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_value_type(signature.return_type)([float(n) for n in range(LANES)])

    return Vector(like.dtype)(like), generate


def _selection(comparison: str) -> Any:
    def select(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            a, b, *choices = _spread_all(context, builder, signature, values)
            return builder.select(builder.fcmp_ordered(comparison, a, b), *choices)

        return left(left, right, then, otherwise), generate

    return intrinsic(select)


# (left, right, then, otherwise), lane by lane. A comparison with NaN is false.
where_less = _selection("<")
where_equal = _selection("==")


@intrinsic
def lanes_below(_: Any, vector: Any, limit: Any) -> Any:
    """An integer with a bit set for each lane that is less than the limit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        limits = _spread(context, builder, values[1], limit, vector)
        bits = builder.bitcast(builder.fcmp_ordered("<", values[0], limits), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(vector, limit), generate


def _interleaving(first: int) -> Any:
    def interleave(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            lanes = [first + n // 2 + n % 2 * LANES for n in range(LANES)]
            return builder.shuffle_vector(*values, ir.VectorType(_INT32, LANES)(lanes))

        return left(left, right), generate

    return intrinsic(interleave)


# The first halves of two vectors, or their second halves, a lane from each in turn.
interleave_low = _interleaving(0)
interleave_high = _interleaving(LANES // 2)


def _reduction(combine: Any) -> Any:
    def reduce(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value, half = values[0], LANES // 2
            while half:
                lower = _shuffle(builder, value, list(range(half)))
                upper = _shuffle(builder, value, list(range(half, 2 * half)))
                value, half = combine(builder, lower, upper), half // 2
            return builder.extract_element(value, _INT32(0))

        return vector.dtype(vector), generate

    return intrinsic(reduce)


lowest = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
total = _reduction(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def _vector_root(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        name = f"llvm.sqrt.v{LANES}f{vector.dtype.bitwidth}"
        declared = builder.module.globals.get(name)
        function = declared or ir.Function(builder.module, ir.FunctionType(kind, [kind]), name)
        return builder.call(function, values)

    return vector(vector), generate


def _by_kind(for_vector: Any, for_number: Any) -> Any:
    return specialized(lambda value: for_vector if isinstance(value, Vector) else for_number)


@_by_kind(lambda value: where_less(value, 0, 0, value), lambda value: max(value, 0.0))
def positive_part(value: Any) -> Any:
    """The greater of a value and 0: for a vector or a number in kernels, and an array outside."""
    return np.maximum(value, 0)


@_by_kind(lambda value: _vector_root(value), lambda value: math.sqrt(value))
def root(value: Any) -> Any:
    """The square root: for a vector or a number in kernels, and an array outside."""
    return np.sqrt(value)


def _define_arithmetic(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(_: Any) -> Any:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, Vector)), None)

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    @lower_builtin(operation, types.Number, Vector)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _spread_all(context, builder, signature, values)
        return getattr(builder, instruction)(*operands, flags=["contract"])


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.iadd, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
_define_arithmetic(operator.truediv, "fdiv")
