"""What the solver needs that Numba does not spell: records, pointers and wide vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)

from symfit.engine.core.pairs import pair_type, primitive
from symfit.engine.core.record import CACHE_LINE, Record, Room

_FLOATS = types.CPointer(types.float64)
_SCALARS = {"int": types.int64, "float": types.float64, "bool": types.boolean}
_ELEMENTS = _SCALARS | {"aligned": types.float64, "pair": pair_type, "pointer": _FLOATS}


class RecordType(types.Type):
    """A pointer to a `Record`."""

    def __init__(self, declared: type[Record]) -> None:
        self.declared = declared
        super().__init__(declared.__name__)

    def member(self, name: str) -> Any:
        kind = self.declared.kinds[name]
        if isinstance(kind, Room):
            return types.CPointer(_ELEMENTS[kind.element])
        return _SCALARS[kind] if isinstance(kind, str) else RecordType(kind)


register_model(RecordType)(models.OpaqueModel)


@infer_getattr
class _Members(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, kind: RecordType, name: str) -> Any:
        return kind.member(name)


def _slot(context: Any, builder: Any, kind: RecordType, record: Any, name: str) -> Any:
    """Where a record keeps a number, or the offset of any other member."""
    is_number = isinstance(kind.declared.kinds[name], str)
    field = getattr(kind.declared, name if is_number else f"{name}_offset")
    place = builder.gep(record, [context.get_constant(types.int64, field.offset)])
    held = context.get_data_type(kind.member(name) if is_number else types.int64)
    return builder.bitcast(place, held.as_pointer())


@lower_getattr_generic(RecordType)
def _read_member(context: Any, builder: Any, kind: RecordType, record: Any, name: str) -> Any:
    slot, member = _slot(context, builder, kind, record, name), kind.declared.kinds[name]
    if isinstance(member, str):
        return context.unpack_value(builder, kind.member(name), slot)
    offset = builder.load(slot)
    if isinstance(member, Room) and member.element == "aligned":
        address = builder.add(builder.ptrtoint(record, offset.type), offset)
        spare = builder.and_(builder.neg(address), offset.type(8 * CACHE_LINE - 1))
        offset = builder.add(offset, spare)
    return builder.bitcast(builder.gep(record, [offset]), context.get_value_type(kind.member(name)))


@lower_setattr_generic(RecordType)
def _write_member(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    (kind, given), (record, value) = signature.args, args
    slot, member = _slot(context, builder, kind, record, name), kind.member(name)
    if member in _SCALARS.values():
        context.pack_value(builder, member, context.cast(builder, value, given, member), slot)
    else:
        ends = (builder.ptrtoint(end, slot.type.pointee) for end in (value, record))
        builder.store(builder.sub(*ends), slot)


def _converter(target: Any) -> Callable[..., Any]:
    """An intrinsic that takes an address, or a pointer of any kind, as a pointer to `target`."""

    @intrinsic
    def convert(_: Any, place: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            change = builder.inttoptr if isinstance(place, types.Integer) else builder.bitcast
            return change(args[0], context.get_value_type(target))

        return target(place), emit

    return convert


def record_at(declared: type[Record]) -> Callable[..., Any]:
    return _converter(RecordType(declared))


as_floats = _converter(_FLOATS)
as_integers = _converter(types.CPointer(types.int64))
as_pairs = _converter(types.CPointer(pair_type))


@intrinsic
def after(_: Any, pointer: Any, count: Any) -> Any:
    """The pointer moved on by `count` elements."""
    return primitive(
        pointer(pointer, types.int64), lambda builder, start, count: builder.gep(start, [count])
    )


@intrinsic
def prefetch(_: Any, place: Any) -> Any:
    """Have a cache line brought near, without waiting for it. Any address is harmless."""

    def emit(builder: Any, place: Any) -> None:
        options = [ir.IntType(32)(value) for value in (0, 2, 1)]  # to read, level two, data
        args = [builder.bitcast(place, cgutils.voidptr_t), *options]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in args])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), args)

    return primitive(types.void(place), emit)


def widen(builder: Any) -> None:
    builder.function.attributes.add("noinline")
    # With a frame pointer, vectors that spill from the registers are aligned.
    set.add(builder.function.attributes, '"prefer-vector-width"="512" "frame-pointer"="all"')


@intrinsic
def use_widest_vectors(_: Any) -> Any:
    """Lift LLVM's limit of 256 bits on Intel's processors, for the calling function."""
    return primitive(types.void(), widen)


@intrinsic(prefer_literal=True)
def local_floats(_: Any, count: Any) -> Any:
    """Room for a constant number of floats, until the calling function returns."""
    element, size = ir.DoubleType(), count.literal_value
    return primitive(_FLOATS(count), lambda builder, _: cgutils.alloca_once(builder, element, size))
