"""Draw start values for a model of any number of responses, each from its own rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from symfit.data.rows.chunk import Chunk
from symfit.data.table import Floats
from symfit.formula.equation import Equation
from symfit.formula.language.tree import Node, number_node
from symfit.solve.start.draws.sites import about_median
from symfit.solve.start.draws.tree import Drawer

# A phase's slope is taken over these shares of the rows.
_LAGS = (0.1, 0.02)
_FAINT = number_node("1e-9")  # keeps a turning factor's size at 1, while its angle is drawn


def rows_by_part(equation: Equation, chunk: Chunk) -> list[Any]:
    """What selects each part's rows."""
    if equation.selector is None:
        return [slice(None)]
    parts = chunk.variables[len(equation.variables)]
    return [np.flatnonzero(parts == part) for part in range(len(equation.parts))]


def signal_of(equation: Equation, chunk: Chunk, response: Floats) -> Floats:
    """The response about its median; of several, each in units of its own spread."""
    if equation.selector is None:
        return about_median(response)
    signal = np.zeros(chunk.size)
    for rows in rows_by_part(equation, chunk):
        if len(rows):
            deviations = about_median(response[rows])
            signal[rows] = deviations / (abs(deviations).max() or 1.0)
    return signal


def _is_imaginary(node: Node) -> bool:
    if node.kind == "add":
        return all(map(_is_imaginary, node.args))
    factors = [child for child in node.args if child.is_complex]
    if node.kind in ("mul", "neg"):
        return len(factors) == 1 and _is_imaginary(factors[0])
    return node.kind == "number" and node.is_complex


def _turning(x: Floats, real: Floats, imaginary: Floats) -> Floats:
    """Guesses at how fast a delay turns a complex response, apart from its resonances."""
    order = x.argsort(kind="stable")
    x, angles = x[order], np.unwrap(np.arctan2(imaginary, real)[order])
    rates = []
    for share in _LAGS:
        lag = max(int(share * len(x)), 1)
        slopes = (angles[lag:] - angles[:-lag]) / (x[lag:] - x[:-lag])
        if len(slopes := slopes[np.isfinite(slopes)]):
            rates += [np.median(slopes), (slopes[0] + slopes[-1]) / 2]
    return np.array(rates)


def _of_sizes(node: Node) -> Node:
    """A real formula whose terms are as large as those of a complex one."""
    if node.kind == "number":
        return Node("number", text=node.text.removesuffix("j"))
    args = tuple(map(_of_sizes, node.args))
    if node.text == "exp" and args and _is_imaginary(node.args[0]):  # it turns, as a wave does
        return Node("add", (number_node("1"), Node("mul", (_FAINT, Node("call", args, "cos")))))
    return args[0] if node.text in ("real", "imag") and args else Node(node.kind, args, node.text)


class Drawers:
    def __init__(
        self, equation: Equation, chunk: Chunk, response: Floats, linear: set[str]
    ) -> None:
        self.rng, self.names = np.random.default_rng(1), equation.parameters
        self._drawers: list[tuple[Drawer, Any]] = []
        self._turning: dict[str, Floats] = {}
        by_part = rows_by_part(equation, chunk)
        for part, rows, next_rows in zip(equation.parts, by_part, by_part[1:]):
            if part.curve.text == "real" and len(rows) == len(next_rows):
                sign = -1 if equation.responses[part.response].is_negated else 1
                for name, x in zip(equation.variables, chunk.variables):
                    self._turning[name] = _turning(
                        x[rows], response[rows], sign * response[next_rows]
                    )
        for part, rows in zip(equation.parts, by_part):
            data = {name: values[rows] for name, values in zip(equation.variables, chunk.variables)}
            if len(response[rows]):
                is_real = not any(node.is_complex for node in part.curve.walk())
                curve = part.curve if is_real else _of_sizes(part.curve)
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
        turns, likely = min(len(drawers), count), self._turning | dict(frequencies)
        likely = {name: own for name, own in likely.items() if len(own)}
        for turn in range(turns):
            values, some = dict(known), drawn[turn::turns]
            for drawer, rows in drawers[turn:] + drawers[:turn]:
                values = drawer.draw(len(some), values, emphasis[rows], likely)
            for j, name in enumerate(self.names):
                some[:, j] = values.get(name, 1.0)  # its response may have no rows
        return drawn
