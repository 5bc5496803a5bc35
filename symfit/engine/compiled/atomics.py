"""Counters that several threads share. Each access orders all memory round it."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from symfit.engine.core.pairs import primitive

_COUNTERS, _INTEGER = types.CPointer(types.int64), types.int64


@intrinsic
def read(_: Any, counters: Any, which: Any) -> Any:
    def emit(builder: Any, counters: Any, which: Any) -> Any:
        return builder.load_atomic(builder.gep(counters, [which]), "acquire", 8)

    return primitive(_INTEGER(_COUNTERS, _INTEGER), emit)


@intrinsic
def increase(_: Any, counters: Any, which: Any, amount: Any) -> Any:
    """Return the new count."""

    def emit(builder: Any, counters: Any, which: Any, amount: Any) -> Any:
        old = builder.atomic_rmw("add", builder.gep(counters, [which]), amount, "acq_rel")
        return builder.add(old, amount)

    return primitive(_INTEGER(_COUNTERS, _INTEGER, _INTEGER), emit)


@intrinsic
def exchange(_: Any, counters: Any, which: Any, old: Any, new: Any) -> Any:
    """Replace `old` by `new`, unless another thread was first."""

    def emit(builder: Any, counters: Any, which: Any, old: Any, new: Any) -> Any:
        outcome = builder.cmpxchg(builder.gep(counters, [which]), old, new, "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return primitive(types.boolean(_COUNTERS, _INTEGER, _INTEGER, _INTEGER), emit)


@intrinsic
def sleep(_: Any, address: Any, length: Any) -> Any:
    """Call the system's function at this address."""

    def emit(builder: Any, address: Any, length: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(32)])
        builder.call(builder.inttoptr(address, kind.as_pointer()), [length])

    return primitive(types.void(_INTEGER, types.int32), emit)
