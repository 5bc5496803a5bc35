"""Eight doubles side by side, as one number.

A state's value and its sensitivities lie in neighbouring lanes, so that each operation of a step
serves them all at once. LLVM splits the vector for a processor whose own are narrower.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from symfit.engine.core.pairs import primitive
from symfit.engine.states.path import LANES

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_LANE_NUMBERS = ir.VectorType(ir.IntType(32), LANES)


class LanesType(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if other == types.float64 else None


lanes_type = LanesType("Lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@lower_cast(types.float64, LanesType)
def _in_each_lane(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _LANE_NUMBERS(None))


def _define_for_lanes(instruction: str, *functions: Callable[..., Any]) -> None:
    signature = lanes_type(lanes_type, lanes_type)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=("contract",))

    for function in functions:
        type_callable(function)(lambda _: lambda a, b: signature if lanes_type in (a, b) else None)
        lower_builtin(function, lanes_type, lanes_type)(emit)


_define_for_lanes("fadd", operator.add, operator.iadd)
_define_for_lanes("fsub", operator.sub, operator.isub)
_define_for_lanes("fmul", operator.mul, operator.imul)
_define_for_lanes("fdiv", operator.truediv)


@intrinsic
def as_lanes(_: Any, floats: Any) -> Any:
    """Floats that start on a cache line, eight at a time."""
    return primitive(
        types.CPointer(lanes_type)(floats),
        lambda builder, place: builder.bitcast(place, _VECTOR.as_pointer()),
    )


@intrinsic
def all_lanes(_: Any, value: Any) -> Any:
    return primitive(lanes_type(lanes_type), lambda builder, lanes: lanes)


@intrinsic
def magnitudes(_: Any, lanes: Any) -> Any:
    def emit(builder: Any, lanes: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        name = f"llvm.fabs.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [lanes])

    return primitive(lanes_type(lanes_type), emit)


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return primitive(
        lanes_type(lanes_type, lanes_type),
        lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b),
    )


@intrinsic
def lane_sum(_: Any, lanes: Any) -> Any:
    def emit(builder: Any, lanes: Any) -> Any:
        for half in (4, 2, 1):
            partners = _LANE_NUMBERS([lane ^ half for lane in range(LANES)])
            lanes = builder.fadd(lanes, builder.shuffle_vector(lanes, lanes, partners))
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return primitive(types.float64(lanes_type), emit)


def constants(name: str, values: Any) -> Callable[..., Any]:
    """An intrinsic that points at a row of a table of numbers."""
    table = np.atleast_2d(values)
    content = ir.ArrayType(ir.DoubleType(), table.size)(table.ravel().tolist())

    @intrinsic
    def row_of(_: Any, row: Any) -> Any:
        def emit(builder: Any, row: Any) -> Any:
            module = builder.module
            held = module.globals.get(name) or cgutils.global_constant(module, name, content)
            held.linkage = "linkonce_odr"
            return builder.gep(held, [row.type(0), builder.mul(row, row.type(table.shape[1]))])

        return primitive(types.CPointer(types.float64)(types.int64), emit)

    return row_of


@intrinsic
def call_listener(_: Any, address: Any) -> Any:
    """Call a C function that takes nothing and returns a 64-bit integer."""
    kind = ir.FunctionType(ir.IntType(64), []).as_pointer()
    return primitive(
        types.int64(types.int64), lambda builder, at: builder.call(builder.inttoptr(at, kind), [])
    )
