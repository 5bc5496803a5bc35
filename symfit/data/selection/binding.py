"""Which columns of a table a formula is fitted to."""

from __future__ import annotations

from typing import NamedTuple

from symfit.data.selection.melting import Stack
from symfit.data.selection.supplied import Supply
from symfit.formula.distance import Distance
from symfit.formula.equation import Equation
from symfit.formula.likelihood import Weighing


class Binding(NamedTuple):
    """With a stack, the columns are those of the melted table, which has the stack's at its end."""

    equation: Equation
    variables: tuple[int, ...]
    response: int
    weights: int | None
    by: tuple[int, ...]
    stack: Stack | None = None
    extras: tuple[int, ...] = ()  # what else the pass reads beside the variables: the parts
    supplies: tuple[Supply, ...] = ()  # more columns, after all those of the melted table
    distance: Distance | None = None  # where the variables have errors
    noise: str | None = None  # a named one, which not every response can have
    weighing: Weighing | None = None
    weights_of_parts: tuple[Supply, ...] = ()  # its formula for each part, where it has no `fit`

    @property
    def inputs(self) -> tuple[int, ...]:
        """The columns of `Chunk.variables`."""
        return self.variables + self.extras

    @property
    def weighing_supplies(self) -> int:
        """How many of the first supplies serve the formulas of the weights."""
        if self.weighing is None:
            return 0
        return len(self.weighing.others) if self.weighing.has_fit else 1
