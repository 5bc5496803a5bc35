"""What the generated loops over rows call."""

from __future__ import annotations

from typing import Any

from numba import types
from numba.extending import intrinsic

from symfit.engine.core.jit import inlined
from symfit.engine.core.machine import widen
from symfit.engine.core.pairs import primitive
from symfit.engine.core.record import Floats, Number


@intrinsic
def expect_wide_loop(_: Any) -> Any:
    """Use the widest vectors, and take it that what the function writes is none of its input."""

    def emit(builder: Any) -> None:
        widen(builder)
        for argument in builder.function.args[2:-1]:
            argument.add_attribute("noalias")

    return primitive(types.void(), emit)


@intrinsic
def keep_sums(_: Any, place: Any, sums: Any) -> Any:
    """Store a tuple's floats side by side."""

    def emit(builder: Any, place: Any, sums: Any) -> None:
        builder.store(sums, builder.bitcast(place, sums.type.as_pointer()))

    return primitive(types.void(place, sums), emit)


@inlined
def keep_pair(lines: Floats, place: int, low: int, value: Number) -> None:
    lines[place], lines[low + place] = value.high, value.low
