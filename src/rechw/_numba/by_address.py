"""Lets kernels hand each other a named tuple of many arrays as one pointer.

Numba would pass every word of every array's description as an argument of its own: over a hundred
for a partition, which is slow to compile and slow to call.
"""

from typing import Any, TypeVar

from numba.core import cgutils, types
from numba.core.typing import templates
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

Class = TypeVar("Class", bound=type)


class Address(types.Type):
    def __init__(self, fields: Any) -> None:
        self.fields = fields
        super().__init__(f"Address({fields})")


@register_model(Address)
class _AddressModel(models.PrimitiveModel):
    def __init__(self, manager: Any, address: Address) -> None:
        pointer = manager.lookup(address.fields).get_value_type().as_pointer()
        super().__init__(manager, address, pointer)


@unbox(Address)
def _unbox(address: Address, value: Any, context: Any) -> Any:
    native = context.unbox(address.fields, value)
    pointer = cgutils.alloca_once_value(context.builder, native.value)
    return NativeValue(pointer, native.is_error, native.cleanup)


@templates.infer_getattr
class _FieldTyping(templates.AttributeTemplate):
    key = Address

    def generic_resolve(self, address: Address, name: str) -> Any:
        return address.fields[address.fields.fields.index(name)]


@lower_getattr_generic(Address)
def _load_field(context: Any, builder: Any, address: Address, pointer: Any, name: str) -> Any:
    field = cgutils.gep_inbounds(builder, pointer, 0, address.fields.fields.index(name))
    value = builder.load(field)
    # The tuple never changes, so the compiler may keep its fields in registers.
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def passed_by_address(named_tuple: Class) -> Class:
    @typeof_impl.register(named_tuple)
    def _(value: Any, context: Any) -> Address:
        members = [typeof_impl(member, context) for member in value]
        return Address(types.NamedTuple(members, named_tuple))

    return named_tuple
