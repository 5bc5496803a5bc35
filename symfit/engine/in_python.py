"""An engine whose pass over the rows is a Python function, so that it can be checked by itself."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from symfit.engine.calls import Engine
from symfit.engine.core import state
from symfit.engine.core.record import Floats
from symfit.engine.core.shape import Shape
from symfit.engine.workspace import SIGNATURE


def engine_in_python(shape: Shape, entry: int, rows: Callable[..., Any]) -> Engine:
    """`rows(p, *variables, response)` gives the derivatives and the residuals."""
    count, size = len(shape.is_linear), shape.terms + 1

    def floats(place: int, length: int) -> Floats:
        return np.ctypeslib.as_array((ctypes.c_double * length).from_address(place))

    def weighted(place: int, point: int, length: int) -> tuple[Any, Floats]:
        block = state.Block.from_address(place)
        data = floats(place + block.data_offset, shape.variables + 2).view(np.int64).tolist()
        *columns, scale = (floats(start, length) for start in data)
        return block, scale * rows(floats(point, count), *columns)

    def lines_of(block: state.Block) -> int:
        return (ctypes.addressof(block) + block.lines_offset + 63) & -64

    def fold_rows(_: int, __: int, place: int, point: int, length: int) -> int:
        if not state.Block.from_address(place).can_fold:
            return fill_lines(_, __, place, point, length)
        block, lines = weighted(place, point, length)
        products = (lines @ lines.T)[np.triu_indices(size)]
        floats(place + block.sums_offset, len(products))[:] = products
        floats(lines_of(block), length)[:] = lines[-1]
        return 0

    def fill_lines(_: int, __: int, place: int, point: int, length: int) -> int:
        block, lines = weighted(place, point, length)
        floats(lines_of(block), size * state.BLOCK).reshape(size, -1)[:, :length] = lines
        return 0

    code = {"fold_rows": SIGNATURE(fold_rows), "fill_lines": SIGNATURE(fill_lines)}
    places = {name: ctypes.cast(each, ctypes.c_void_p).value or 0 for name, each in code.items()}
    return Engine(shape, entry, places, code)
