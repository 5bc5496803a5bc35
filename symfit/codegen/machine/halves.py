"""Compile the engine as two objects, so that two processes can share the work."""

from __future__ import annotations

from typing import Any

from numba import types

from symfit.codegen.machine.objects import compile_object
from symfit.engine import tasks
from symfit.engine.compiled import team
from symfit.engine.compiled.draw import draw
from symfit.engine.compiled.report import write_outcome
from symfit.engine.core.centred_solve import solve_centred
from symfit.engine.core.machine import RecordType
from symfit.engine.core.proposal import solve_damped
from symfit.engine.core.summarise import summarise

# With all that they call, these are about half of the work. None is small enough to be inlined.
_LOWER = summarise, solve_damped, solve_centred, write_outcome, draw
# The engine's loops are short sums, of which two fill the wait for an addition.
_INTERLEAVE = 2
_TYPES = {"int": types.int64, "float": types.float64, "Floats": types.CPointer(types.float64)}
_EMPTY_BODIES = {"None": lambda: None, "int": lambda: 0, "float": lambda: 0.0}


def _arguments(function: Any) -> tuple[Any, ...]:
    """Their types, by their annotations."""
    names = [kind for name, kind in function.__annotations__.items() if name != "return"]
    return tuple(_TYPES.get(name) or RecordType(function.__globals__[name]) for name in names)


def _declare(function: Any) -> None:
    """Its callers need only its signature, which an empty body gives at once."""
    plain = function.py_func
    names = plain.__code__.co_varnames[: plain.__code__.co_argcount]
    plain.__code__ = _EMPTY_BODIES[plain.__annotations__["return"]].__code__.replace(
        co_argcount=len(names), co_nlocals=len(names), co_varnames=names
    )
    function.compile(_arguments(plain))
    function.disable_compile()  # or a call with other types would get the empty body itself


def build_half(is_top: bool) -> bytes:
    lower = {each.__name__: (each, _arguments(each.py_func)) for each in _LOWER}
    if not is_top:
        return compile_object(lower, {}, _INTERLEAVE, is_engine=True)
    for function in _LOWER:
        _declare(function)
    entry = team.work, (RecordType(tasks.Task), RecordType(tasks.Worker), types.int64)
    return compile_object({tasks.ENTRY: entry}, lower, _INTERLEAVE, is_engine=True)
