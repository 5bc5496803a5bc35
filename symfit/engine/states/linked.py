"""A system's generated functions, as the integrator reaches them. A module calls them by name."""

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
from symfit.engine.tasks import LINKED, OF_STATES

_FIRST = LINKED.index(OF_STATES[0])


@intrinsic
def _call(_: Any, address: Any, p: Any, x: Any, y: Any, out: Any, jacobian: Any) -> Any:
    def emit(builder: Any, address: Any, *args: Any) -> None:
        args = (*(cgutils.alloca_once(builder, cgutils.voidptr_t) for _ in range(2)), *args)
        kind = ir.FunctionType(ir.IntType(32), [argument.type for argument in args])
        builder.call(builder.inttoptr(address, kind.as_pointer()), args)

    return primitive(types.void(types.int64, p, x, y, out, jacobian), emit)


@inlined
def call_generated(
    code: int, function: int, p: Floats, x: Floats, y: Floats, out: Floats, jacobian: Floats
) -> None:
    _call(as_integers(code)[_FIRST + function], p, x, y, out, jacobian)
