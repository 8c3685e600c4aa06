"""Dot products of 8-bit rows and centres, by the processor's own instruction for them.

Each instruction set is a class with one method, `add_products`. For each 32-bit lane, it adds the
four products of a row's bytes and a centre's bytes to a sum. `tile_products` is written over it.
"""

from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from rechw._numba.processors import features

# One call multiplies this many rows by a panel of this many centres.
TILE_ROWS, PANEL = 6, 64

_I8, _I16, _I32, _I64 = map(ir.IntType, (8, 16, 32, 64))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments)


def _as_bytes(builder: Any, *vectors: Any) -> list[Any]:
    return [builder.bitcast(each, ir.VectorType(_I8, 4 * each.type.count)) for each in vectors]


class InstructionSet(NamedTuple):
    """It has no fields: a kernel is compiled for the class of the one that it is given."""


class Avx512Vnni(InstructionSet):
    features = ("avx512vnni",)
    lanes = 16
    vectors = 4  # For each row of a tile, as many sums as the registers can hold.
    # A row's codes lie within the limit, and have the offset added.
    row_limit, row_offset = 127, 128

    @classmethod
    def add_products(cls, builder: Any, sums: Any, row: Any, centers: Any) -> Any:
        operands = (
            _as_bytes(builder, row, centers)
            if binding.llvm_version_info[0] >= 22
            else [row, centers]
        )
        name = f"llvm.x86.avx512.vpdpbusd.{32 * cls.lanes}"
        return _call(builder, name, sums.type, sums, *operands)


class AvxVnni(Avx512Vnni):
    features = ("avxvnni",)
    lanes, vectors = 8, 2


class Avx2(InstructionSet):
    features = ("avx2",)
    lanes, vectors = 8, 2
    row_limit, row_offset = 63, 64  # With 8 bits, the sums of pairs would saturate.

    @classmethod
    def add_products(cls, builder: Any, sums: Any, row: Any, centers: Any) -> Any:
        words = ir.VectorType(_I16, 16)
        pairs = _call(
            builder, "llvm.x86.avx2.pmadd.ub.sw", words, *_as_bytes(builder, row, centers)
        )
        fours = _call(builder, "llvm.x86.avx2.pmadd.wd", sums.type, pairs, words([1] * 16))
        return builder.add(sums, fours)


class ArmDotProduct(InstructionSet):
    features = ("dotprod",)
    lanes, vectors = 4, 4
    row_limit, row_offset = 127, 0  # Both operands are signed.

    @classmethod
    def add_products(cls, builder: Any, sums: Any, row: Any, centers: Any) -> Any:
        name = "llvm.aarch64.neon.sdot.v4i32.v16i8"
        return _call(builder, name, sums.type, sums, *_as_bytes(builder, row, centers))


@cache
def usable_instruction_sets() -> tuple[Any, ...]:
    """Those of the processor that Numba compiles for, the fastest first."""
    kinds = Avx512Vnni, AvxVnni, Avx2, ArmDotProduct
    return tuple(kind() for kind in kinds if features().issuperset(kind.features))


@intrinsic
def tile_products(_: Any, instructions: Any, rows: Any, width: Any, panel: Any, out: Any) -> Any:
    """Multiply TILE_ROWS rows of `width` bytes by a panel. The last three arguments are addresses.

    `panel` holds PANEL int32 first values of the sums, and then for every four columns, the four
    bytes of each centre. `out` gets (TILE_ROWS, PANEL) float32 sums.
    """
    kind = instructions.instance_class
    vector, floats = ir.VectorType(_I32, kind.lanes), ir.VectorType(ir.FloatType(), kind.lanes)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _, rows, width, panel, out = values

        def at(pointee: Any, base: Any, offset: int = 0) -> Any:
            return builder.inttoptr(builder.add(base, _I64(offset)), pointee.as_pointer())

        def load_line(address: Any, first: int) -> list[Any]:
            offsets = (4 * (first + n * kind.lanes) for n in range(kind.vectors))
            return [builder.load(at(vector, address, offset), align=1) for offset in offsets]

        starts = [builder.add(rows, builder.mul(width, _I64(n))) for n in range(TILE_ROWS)]
        for first in range(0, PANEL, kind.lanes * kind.vectors):
            initial, before = load_line(panel, first), builder.block
            loop, after = builder.append_basic_block(), builder.append_basic_block()
            builder.branch(loop)
            builder.position_at_end(loop)
            column = builder.phi(_I64)
            sums = [[builder.phi(vector) for _ in initial] for _ in starts]
            following = builder.add(column, _I64(4))
            centers = load_line(builder.add(panel, builder.mul(following, _I64(PANEL))), first)
            results = []
            for start, row_sums in zip(starts, sums, strict=True):
                word = builder.load(at(_I32, builder.add(start, column)), align=1)
                row = builder.insert_element(vector(ir.Undefined), word, _I32(0))
                row = builder.shuffle_vector(row, row, vector(None))
                for total, first_value, center in zip(row_sums, initial, centers, strict=True):
                    results.append(kind.add_products(builder, total, row, center))
                    total.add_incoming(first_value, before)
                    total.add_incoming(results[-1], loop)
            column.add_incoming(_I64(0), before)
            column.add_incoming(following, loop)
            builder.cbranch(builder.icmp_signed("<", following, width), loop, after)
            builder.position_at_end(after)
            for place, total in enumerate(results):
                line, n = divmod(place, kind.vectors)
                address = at(floats, out, 4 * (line * PANEL + first + n * kind.lanes))
                builder.store(builder.sitofp(total, floats), address, align=1)

    return types.void(instructions, *[types.int64] * 4), generate
