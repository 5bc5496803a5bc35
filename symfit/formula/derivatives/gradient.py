"""A formula's value with its exact derivatives, by the chain rule on the table of functions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from symfit.formula.language.functions import ARGUMENTS, CONDITIONS, FUNCTIONS, SLOPES
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import Node, evaluate


class Varied(NamedTuple):
    value: Any
    moves: Any = 0.0  # its derivative along each of some directions, which are the first axis

    def times(self, slope: Any) -> Any:
        """What does not move has no effect, even where the slope is undefined."""
        return np.where(self.moves == 0, 0.0, slope * self.moves)


def slope_by(rule: str, args: Sequence[Any]) -> Any:
    """The value of one of `Function.derivatives`."""
    if rule in SLOPES:
        return SLOPES[rule](*args)
    return evaluate(parse(rule).model, dict(zip(ARGUMENTS, args)))


def _call(name: str, parts: list[Varied]) -> Varied:
    function, args = FUNCTIONS[name], [part.value for part in parts]
    value = function.evaluate(*args)
    if name in ("real", "imag"):
        return Varied(value, function.evaluate(parts[0].moves))
    if name == "tanh" and np.iscomplexobj(value):
        return Varied(value, parts[0].times(1 - value**2))
    if not function.derivatives[0]:  # it chooses one of its last two arguments
        is_first = args[0] if name == "where" else value == args[0]
        return Varied(value, np.where(is_first, parts[-2].moves, parts[-1].moves))
    rules = function.derivatives
    if name == "power":  # the table's rule divides by the base, which may be 0
        rules = ("where(v == 0, 0, v*power(u, v - 1))", *rules[1:])
    slopes = (slope_by(rule, args) for rule in rules)
    return Varied(value, sum(part.times(slope) for part, slope in zip(parts, slopes)))


def varied(node: Node, values: Mapping[str, Varied]) -> Varied:
    if node.kind == "name":
        return values[node.text]
    if not node.names:
        return Varied(evaluate(node, {}))
    parts = [varied(child, values) for child in node.args]
    total = parts[0]
    if node.kind == "test":
        return Varied(CONDITIONS[node.text](total.value, parts[1].value))
    if node.kind == "neg":
        return Varied(-total.value, -total.moves)
    if node.kind == "inv":
        value = np.divide(1.0, total.value)
        return Varied(value, -total.times(value) * value)
    if node.kind in ("pow", "call"):
        return _call(node.text if node.kind == "call" else "power", parts)
    for part in parts[1:]:
        if node.kind == "add":
            total = Varied(total.value + part.value, total.moves + part.moves)
        else:
            moves = total.times(part.value) + part.times(total.value)
            total = Varied(total.value * part.value, moves)
    return total
