"""`simd.load` and `simd.store` as single instructions, with nothing to compile or inline."""

from typing import Any

from numba.core import cgutils, types

from rechw._numba.vector_type import LANES, Vector


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array_type, index_type = signature.args[:2]
    if isinstance(index_type, types.BaseTuple):
        given = list(zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True))
    else:
        given = [(values[1], index_type)]
    index = [context.cast(builder, value, kind, types.intp) for value, kind in given]
    array = context.make_array(array_type)(context, builder, values[0])
    if context.enable_boundscheck:
        along = 0 if array_type.layout == "F" else -1
        last_lane = builder.add(index[along], index[along].type(LANES - 1))
        extent = cgutils.unpack_tuple(builder, array.shape)[along]
        cgutils.do_boundscheck(context, builder, last_lane, extent)
    first = cgutils.get_item_pointer(
        context, builder, array_type, array, index, boundscheck=context.enable_boundscheck
    )
    return builder.bitcast(first, context.get_value_type(Vector(array_type.dtype)).as_pointer())


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=1)


def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values), align=1)
    return context.get_dummy_value()


# For a function of `simd`: its signature for given argument types, and its code.
INSTRUCTIONS: dict[str, tuple[Any, Any]] = {
    "rechw._numba.simd.load": (lambda array, index: Vector(array.dtype)(array, index), _load),
    "rechw._numba.simd.store": (
        lambda array, index, _: types.void(array, index, Vector(array.dtype)),
        _store,
    ),
}
