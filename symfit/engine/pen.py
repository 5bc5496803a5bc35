"""Draw a few values. Setting up a task would take longer than they do, so a pen keeps one ready."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from symfit.engine.calls import Engine
from symfit.engine.core.record import Floats

# So many are one piece, which threads could not share; and they are copied within the cache.
FEW_VALUES = 16_384


class _Columns:
    def __init__(self, count: int) -> None:
        self.variables, self.response = list(np.zeros((count, FEW_VALUES))), np.zeros(FEW_VALUES)
        self.weights = None


class Pen:
    def __init__(self, engine: Engine) -> None:
        data, self.output = _Columns(engine.shape.variables), np.empty(FEW_VALUES)
        self.columns, self.point = data.variables, np.empty(engine.sizes["point"])
        self.run = engine.standing_draw(data, self.point, self.output)


def few_values(engine: Engine, point: Floats, columns: Sequence[Any], size: int) -> Floats:
    """As `Engine.draw`, with 1 to `FEW_VALUES` values, or one for all, in each column."""
    try:
        pen = engine.pens.pop()  # so that no other thread has it
    except IndexError:
        pen = Pen(engine)
    pen.point[:] = point
    for own, values in zip(pen.columns, columns):
        own[:size] = values
    pen.run(size)
    drawn = pen.output[:size].copy()
    engine.pens.append(pen)
    return drawn
