"""Operations on the bits of an integer, for kernels."""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Any:
    """The place of the lowest bit that is set; the width of the word if none is."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return word(word), generate
