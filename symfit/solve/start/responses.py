"""Draw start values for a model of any number of responses, each from its own rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.formula.equation import Equation
from symfit.formula.tree import Node
from symfit.solve.start.draws import Drawer


def rows_by_part(equation: Equation, chunk: Chunk) -> list[Any]:
    """What selects each part's rows."""
    if equation.selector is None:
        return [slice(None)]
    parts = chunk.variables[len(equation.variables)]
    return [np.flatnonzero(parts == part) for part in range(len(equation.parts))]


def signal_of(equation: Equation, chunk: Chunk, response: Floats) -> Floats:
    """The response about its median; of several, each in units of its own spread."""
    if equation.selector is None:
        return response - np.median(response)
    signal = np.zeros(chunk.size)
    for rows in rows_by_part(equation, chunk):
        if len(rows):
            deviations = response[rows] - np.median(response[rows])
            signal[rows] = deviations / (abs(deviations).max() or 1.0)
    return signal


def _of_sizes(node: Node) -> Node:
    """A real formula whose terms are as large as those of a complex one."""
    if node.kind == "number":
        return Node("number", text=node.text.removesuffix("j"))
    args = tuple(map(_of_sizes, node.args))
    return args[0] if node.text in ("real", "imag") and args else Node(node.kind, args, node.text)


class Drawers:
    def __init__(
        self, equation: Equation, chunk: Chunk, response: Floats, linear: set[str]
    ) -> None:
        self.rng, self.names = np.random.default_rng(1), equation.parameters
        self._drawers: list[tuple[Drawer, Any]] = []
        for part, rows in zip(equation.parts, rows_by_part(equation, chunk)):
            data = {name: values[rows] for name, values in zip(equation.variables, chunk.variables)}
            if len(response[rows]):
                curve = part.curve if equation.selector is None else _of_sizes(part.curve)
                self._drawers.append((Drawer(curve, data, response[rows], linear, self.rng), rows))

    def draw(
        self,
        count: int,
        known: Mapping[str, Any],
        emphasis: Floats,
        frequencies: Mapping[str, Floats],
    ) -> Floats:
        """`count` sets of parameters. Features are placed at rows in proportion to `emphasis`.

        The first response to need a parameter gives it its value, so each in turn goes first.
        """
        drawers, drawn = self._drawers, np.empty((count, len(self.names)))
        turns = min(len(drawers), count)
        for turn in range(turns):
            values, some = dict(known), drawn[turn::turns]
            for drawer, rows in drawers[turn:] + drawers[:turn]:
                values = drawer.draw(len(some), values, emphasis[rows], frequencies)
            for j, name in enumerate(self.names):
                some[:, j] = values.get(name, 1.0)  # its response may have no rows
        return drawn
