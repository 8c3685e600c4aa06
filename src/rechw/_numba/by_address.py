"""Lets kernels hand each other a named tuple of many arrays as one pointer.

Numba would pass every word of every array's description as an argument of its own: over a hundred
for a partition, which is slow to compile and slow to call.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox

_INT32 = ir.IntType(32)


class Address(types.Type):
    def __init__(self, fields: Any) -> None:
        self.fields = fields
        super().__init__(f"Address({fields})")

    def position_of(self, name: str) -> int:
        return self.fields.fields.index(name)


@register_model(Address)
class _AddressModel(models.PrimitiveModel):
    def __init__(self, manager: Any, address: Address) -> None:
        pointer = manager.lookup(address.fields).get_value_type().as_pointer()
        super().__init__(manager, address, pointer)


@unbox(Address)
def _unbox(address: Address, value: Any, context: Any) -> Any:
    native = context.unbox(address.fields, value)
    with context.builder.goto_entry_block():
        pointer = context.builder.alloca(native.value.type)
    context.builder.store(native.value, pointer)
    return NativeValue(pointer, native.is_error, native.cleanup)


def load_field(builder: Any, address: Address, pointer: Any, name: str) -> Any:
    """Emit the code that reads a field."""
    place = [_INT32(0), _INT32(address.position_of(name))]
    value = builder.load(builder.gep(pointer, place, inbounds=True))
    # The tuple never changes, so the compiler may keep its fields in registers.
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def type_as_address(named_tuple: type) -> None:
    @typeof_impl.register(named_tuple)
    def _(value: Any, context: Any) -> Address:
        members = [typeof_impl(member, context) for member in value]
        return Address(types.NamedTuple(members, named_tuple))
