"""Reading uint8, int8 and float16 rows as float32. Numba has no float16, so its bits are uint16."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from rechw._numba.jit import specialized
from rechw._numba.simd import address, load
from rechw._numba.vector_type import LANES, Vector


def _as_single(builder: Any, stored: Any, dtype: Any) -> Any:
    """Convert a number, or a vector of them."""
    is_vector = isinstance(stored.type, ir.VectorType)
    single, word = (
        ir.VectorType(kind, LANES) if is_vector else kind
        for kind in (ir.FloatType(), ir.IntType(32))
    )
    if dtype.bitwidth == 8:
        return (builder.sitofp if dtype.signed else builder.uitofp)(stored, single)

    def constant(kind: Any, value: float) -> Any:
        return kind([value] * LANES if is_vector else value)

    # Not every processor can convert float16. A normal number's bits move to their places in
    # float32, whose exponent has a bias that is greater by 112. A subnormal one counts in 2^-24.
    bits = builder.zext(stored, word)
    size = builder.and_(bits, constant(word, 0x7FFF))
    normal = builder.add(builder.shl(size, constant(word, 13)), constant(word, 112 << 23))
    subnormal = builder.fmul(builder.sitofp(size, single), constant(single, 2.0**-24))
    is_normal = builder.icmp_unsigned(">=", size, constant(word, 0x400))
    unsigned = builder.select(is_normal, normal, builder.bitcast(subnormal, word))
    sign = builder.shl(builder.xor(bits, size), constant(word, 16))
    return builder.bitcast(builder.or_(unsigned, sign), single)


@intrinsic
def _converted(_: Any, stored: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_single(builder, values[0], stored)

    return types.float32(stored), generate


@intrinsic
def _converted_at(_: Any, rows: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = ir.VectorType(ir.IntType(rows.dtype.bitwidth), LANES).as_pointer()
        return _as_single(
            builder, builder.load(builder.inttoptr(values[1], pointer), align=1), rows.dtype
        )

    return Vector(types.float32)(rows, place), generate


def _by_storage(for_floats: Any, for_compact: Any) -> Any:
    return specialized(
        lambda rows, *_: for_floats if isinstance(rows.dtype, types.Float) else for_compact
    )


@_by_storage(
    lambda rows, row, column: rows[row, column],
    lambda rows, row, column: _converted(rows[row, column]),
)
def value_at(rows: Any, row: int, column: int) -> Any:
    """`rows[row, column]` as a float."""


@_by_storage(
    lambda rows, row, column: load(rows, (row, column)),
    lambda rows, row, column: _converted_at(rows, address(rows, (row, column))),
)
def values_at(rows: Any, row: int, column: int) -> Any:
    """The vector of floats from `rows[row, column]` on."""
