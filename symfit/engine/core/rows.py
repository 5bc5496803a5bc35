"""What the generated loops over rows call."""

from __future__ import annotations

from typing import Any

from numba import types
from numba.extending import intrinsic

from symfit.engine.core.jit import inlined
from symfit.engine.core.machine import widen
from symfit.engine.core.pairs import primitive
from symfit.engine.core.record import Floats, Number
from symfit.engine.core.state import Block


@intrinsic
def expect_wide_loop(_: Any) -> Any:
    """Use the widest vectors, and take it that what the function writes is none of its input."""

    def emit(builder: Any) -> None:
        widen(builder)
        for argument in builder.function.args[2:-1]:
            argument.add_attribute("noalias")

    return primitive(types.void(), emit)


@inlined
def keep_sums(block: Block, sums: tuple[float, ...]) -> None:
    for i in range(len(sums)):
        block.sums[i] = sums[i]


@inlined
def keep_pair(lines: Floats, place: int, low: int, value: Number) -> None:
    lines[place], lines[low + place] = value.high, value.low
