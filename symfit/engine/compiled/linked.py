"""The generated functions, as the engine reaches them.

A module has one model, and calls these by name. The engine is compiled once for all models, so it
calls them by their addresses.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from symfit.engine.core.jit import inlined
from symfit.engine.core.machine import as_integers
from symfit.engine.core.pairs import primitive
from symfit.engine.core.record import Floats
from symfit.engine.core.state import Block
from symfit.engine.tasks import GENERATED, INTEGRATOR, LINKED

_FOLD_ROWS, _FILL_LINES, _TRANSFORM_ROWS = range(len(GENERATED))
_FOLLOW_ROWS = LINKED.index(INTEGRATOR)


@intrinsic
def _call(_: Any, address: Any, block: Any, floats: Any, count: Any) -> Any:
    """By Numba's convention, a function takes a place for its result and its exception first."""

    def emit(builder: Any, address: Any, *args: Any) -> None:
        args = (*(cgutils.alloca_once(builder, cgutils.voidptr_t) for _ in range(2)), *args)
        kind = ir.FunctionType(ir.IntType(32), [argument.type for argument in args])
        builder.call(builder.inttoptr(address, kind.as_pointer()), args)

    return primitive(types.void(types.int64, block, floats, types.int64), emit)


@inlined
def fold_rows(block: Block, point: Floats, count: int) -> None:
    _call(as_integers(block.code)[_FOLD_ROWS], block, point, count)


@inlined
def fill_lines(block: Block, point: Floats, count: int) -> None:
    _call(as_integers(block.code)[_FILL_LINES], block, point, count)


@inlined
def follow_rows(block: Block, point: Floats, count: int) -> None:
    """The other way round: this is how a generated pass reaches the integrator."""
    _call(as_integers(block.code)[_FOLLOW_ROWS], block, point, count)


@inlined
def transform_rows(block: Block, response: Floats, count: int) -> None:
    _call(as_integers(block.code)[_TRANSFORM_ROWS], block, response, count)
