"""What the engine needs of the processor that Numba does not spell: pointers and vectors."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from symfit.engine.layout import BLOCK

# No reference counts, no Python wrappers and no exceptions, so the code runs without Numba.
OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
compiled = njit(**OPTIONS)
inlined = njit(**OPTIONS, forceinline=True)

# Fixed, so that the order of a sum does not depend on the processor.
WIDTH = 4
TILE = 5
_DOUBLE, _INT32, _BYTES = ir.DoubleType(), ir.IntType(32), ir.IntType(8).as_pointer()
_VECTOR = ir.VectorType(_DOUBLE, WIDTH)


class LanesType(types.Type):
    """WIDTH doubles in one register. Arithmetic on them is never reordered or fused."""


lanes = LanesType("Lanes")
doubles = types.CPointer(types.float64)
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define_operator(instruction: str, *functions: Callable[..., Any]) -> None:
    for function in functions:
        type_callable(function)(lambda _: lambda a, b: lanes if a == b == lanes else None)
        lower_builtin(function, lanes, lanes)(
            lambda context, builder, signature, args: getattr(builder, instruction)(*args)
        )


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub)
_define_operator("fmul", operator.mul)
_define_operator("fdiv", operator.truediv)


def primitive(result_type: Any, emit: Callable[..., Any]) -> Any:
    """The pair that a Numba intrinsic returns, from a function of the builder and arguments."""
    return result_type, lambda context, builder, signature, args: emit(builder, *args)


def _call(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    kind = ir.FunctionType(returns, [argument.type for argument in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _math(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *args: Any) -> Any:
        suffix = f"v{WIDTH}f64" if args[0].type == _VECTOR else "f64"
        return _call(builder, f"llvm.{name}.{suffix}", args[0].type, *args)

    return emit


def _vector_at(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), _VECTOR.as_pointer())


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a*b + c with one rounding, on doubles or lanes."""
    return primitive(a(a, a, a), _math("fma"))


@intrinsic
def square_root(_: Any, a: Any) -> Any:
    return primitive(a(a), _math("sqrt"))


@intrinsic
def lesser(_: Any, a: Any, b: Any) -> Any:
    return primitive(
        a(a, a), lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )


@intrinsic
def negated(_: Any, a: Any) -> Any:
    return primitive(a(a), lambda builder, value: builder.fneg(value))


@intrinsic
def load(_: Any, pointer: Any, index: Any) -> Any:
    return primitive(
        lanes(doubles, types.int64),
        lambda builder, *place: builder.load(_vector_at(builder, *place), align=8),
    )


@intrinsic
def store(_: Any, pointer: Any, index: Any, value: Any) -> Any:
    def emit(builder: Any, pointer: Any, index: Any, value: Any) -> None:
        builder.store(value, _vector_at(builder, pointer, index), align=8)

    return primitive(types.void(doubles, types.int64, lanes), emit)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        vector = _VECTOR(ir.Undefined)
        for lane in range(WIDTH):
            vector = builder.insert_element(vector, value, _INT32(lane))
        return vector

    return primitive(lanes(types.float64), emit)


def _total(builder: Any, vector: Any) -> Any:
    halves = ir.VectorType(_INT32, WIDTH)([2, 3, 0, 1])
    vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, halves))
    return builder.fadd(*(builder.extract_element(vector, _INT32(lane)) for lane in (0, 1)))


@intrinsic
def total(_: Any, value: Any) -> Any:
    return primitive(types.float64(lanes), _total)


def _prefetch(builder: Any, pointer: Any, index: Any) -> None:
    place = builder.bitcast(builder.gep(pointer, [index]), _BYTES)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, *map(_INT32, (0, 3, 1)))


@intrinsic
def prefetch(_: Any, pointer: Any, index: Any) -> Any:
    return primitive(types.void(doubles, types.int64), _prefetch)


def make_tile(entries: list[tuple[int, int]]) -> Any:
    """A loop that keeps one sum in a register for each (j, k), and prefetches two other arrays.

    It writes the dot product of line j of `a` and line k of `b` to sums[TILE*j + k].
    """

    def emit(builder: Any, a: Any, b: Any, length: Any, ahead: Any, more: Any, sums: Any) -> None:
        number = length.type
        running = {entry: cgutils.alloca_once_value(builder, _VECTOR(None)) for entry in entries}
        with cgutils.for_range_slice(builder, number(0), length, number(WIDTH)) as (i, turn):
            _prefetch(builder, builder.select(builder.trunc(turn, ir.IntType(1)), more, ahead), i)

            def line(start: Any, j: int) -> Any:
                place = _vector_at(builder, start, builder.add(i, number(j * BLOCK)))
                return builder.load(place, align=8)

            for (j, k), place in running.items():
                updated = _math("fma")(builder, line(a, j), line(b, k), builder.load(place))
                builder.store(updated, place)
        for (j, k), place in running.items():
            builder.store(
                _total(builder, builder.load(place)), builder.gep(sums, [number(TILE * j + k)])
            )

    @intrinsic
    def tile(_: Any, a: Any, b: Any, length: Any, ahead: Any, more: Any, sums: Any) -> Any:
        return primitive(types.void(doubles, doubles, types.int64, doubles, doubles, doubles), emit)

    return tile


@intrinsic
def after(_: Any, pointer: Any, count: Any) -> Any:
    """The pointer moved on by `count` elements."""
    return primitive(
        pointer(pointer, types.int64), lambda builder, start, count: builder.gep(start, [count])
    )


@intrinsic
def as_doubles(_: Any, place: Any) -> Any:
    """An address, or a pointer to something else, as a pointer to doubles."""
    convert = "inttoptr" if isinstance(place, types.Integer) else "bitcast"
    return primitive(
        doubles(place),
        lambda builder, value: getattr(builder, convert)(value, _DOUBLE.as_pointer()),
    )


@intrinsic
def fetch_and_add(_: Any, counter: Any, amount: Any) -> Any:
    return primitive(
        types.int64(counter, types.int64),
        lambda builder, *args: builder.atomic_rmw("add", *args, "monotonic"),
    )


def _call_address(builder: Any, address: Any, *args: Any) -> None:
    kind = ir.FunctionType(_INT32, [argument.type for argument in args])
    builder.call(builder.inttoptr(address, kind.as_pointer()), args)


@intrinsic
def call_kernel(_: Any, address: Any, point: Any, block: Any, count: Any) -> Any:
    """Call generated code, which takes a place for its result and its exception first."""

    def emit(builder: Any, address: Any, *args: Any) -> None:
        unused = [cgutils.alloca_once(builder, _BYTES) for _ in range(2)]
        _call_address(builder, address, *unused, *args)

    return primitive(types.void(types.int64, doubles, doubles, types.int64), emit)


@intrinsic
def call_back(_: Any, address: Any, event: Any) -> Any:
    return primitive(types.void(types.int64, types.int64), _call_address)
