"""How far rounding can move a formula's value: a running error bound, to first order."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from symfit.formula.derivatives.gradient import slope_by
from symfit.formula.language.functions import FUNCTIONS
from symfit.formula.language.tree import Node, evaluate

_UNIT = 2.0**-53  # the most that one operation loses, as a share of its result


def _finite(error: Any) -> Any:
    """A slope is infinite or undefined only where the curve has flattened out, or has an edge."""
    return np.where(np.isfinite(error), error, 0.0)


def _call(name: str, parts: list[tuple[Any, Any]]) -> tuple[Any, Any]:
    args, errors = zip(*parts)
    value = FUNCTIONS[name].evaluate(*args)
    if not FUNCTIONS[name].derivatives[0]:  # it chooses one of its last two arguments
        return value, np.where(value == args[-1], errors[-1], errors[-2])
    total = _UNIT * abs(value)
    for rule, error in zip(FUNCTIONS[name].derivatives, errors):
        if np.ndim(error) or error:
            total = total + _finite(abs(slope_by(rule, args)) * error)
    return value, total


def _bounded(node: Node, values: Mapping[str, Any]) -> tuple[Any, Any]:
    """The value, and the bound on its error. Names and numbers count as exact."""
    if not node.args or node.kind in ("test", "state"):
        return evaluate(node, values), 0.0
    parts = [_bounded(child, values) for child in node.args]
    value, error = parts[0]
    if node.kind == "neg":
        return -value, error
    if node.kind == "inv":
        value = np.divide(1.0, value)
        return value, _finite(abs(value) * (error * abs(value) + _UNIT))
    if node.kind in ("pow", "call"):
        return _call(node.text if node.kind == "call" else "power", parts)
    for other, other_error in parts[1:]:
        if node.kind == "add":
            value, error = value + other, error + other_error
        else:
            value, error = value * other, error * abs(other) + other_error * abs(value)
        error = error + _UNIT * abs(value)
    return value, error


def rounding_bound(node: Node, values: Mapping[str, Any]) -> Any:
    with np.errstate(all="ignore"):
        return _finite(_bounded(node, values)[1])
