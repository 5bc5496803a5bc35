"""What the generated loops over rows call."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from symfit.engine.core.jit import inlined
from symfit.engine.core.machine import widen
from symfit.engine.core.pairs import primitive
from symfit.engine.core.record import Floats, Number


def _interleave(builder: Any, vectors: int) -> None:
    """LLVM takes a loop's hints from its branch back, which Numba has yet to write."""
    module, branch = builder.module, builder.branch
    hint = module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(vectors)])

    def branch_with_hint(target: Any) -> Any:
        instruction = branch(target)
        if target.is_terminated:
            loop = ir.MDValue(module, (), name=str(len(module.metadata)))
            loop.operands = loop, hint
            instruction.set_metadata("llvm.loop", loop)
        return instruction

    builder.branch = branch_with_hint


@intrinsic(prefer_literal=True)
def expect_wide_loop(_: Any, vectors: Any) -> Any:
    """Use so many of the widest vectors at once. What the function writes is none of its input."""
    count = vectors.literal_value

    def emit(builder: Any, _: Any) -> None:
        widen(builder)
        _interleave(builder, count)
        for argument in builder.function.args[2:-1]:
            argument.add_attribute("noalias")

    return primitive(types.void(vectors), emit)


@intrinsic
def keep_sums(_: Any, place: Any, sums: Any) -> Any:
    """Store a tuple's floats side by side."""

    def emit(builder: Any, place: Any, sums: Any) -> None:
        builder.store(sums, builder.bitcast(place, sums.type.as_pointer()))

    return primitive(types.void(place, sums), emit)


@inlined
def keep_pair(lines: Floats, place: int, low: int, value: Number) -> None:
    lines[place], lines[low + place] = value.high, value.low
