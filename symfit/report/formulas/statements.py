"""The model's statements with the fitted values in them, to paste or to typeset."""

from __future__ import annotations

import numpy as np

from symfit.data.table import Floats
from symfit.formula.language.tree import Node, evaluate, number_node, substitute, unparse
from symfit.inference.centred import centred_tree, is_centred
from symfit.inference.fitted import Fitted
from symfit.inference.parts import parts_of

# A formula draws the curve if it is within this share of its rise, or within its last digits.
_FAITHFUL, _ROUNDING = 1e-10, 1e-14
_FEWEST_DIGITS, _ALL_DIGITS = 12, 17
_PLACES = 48
_UNKNOWN_RANGE = (1.0, 2.0)  # for a loaded record that holds none

Sides = list[tuple[Node, Node]]  # of each statement


def compared_places(fit: Fitted) -> list[Floats]:
    """Where to compare curves: at some rows, or else along the way between the extremes."""
    if kept := fit.kept_rows(_PLACES):
        return [np.append(values, ends) for values, ends in zip(kept.variables, fit.extent)]
    extent = np.where(np.isnan(fit.extent), _UNKNOWN_RANGE, fit.extent)
    return [np.linspace(low, high, _PLACES) for low, high in extent]


@np.errstate(all="ignore")
def _digits_needed(fit: Fitted) -> int | None:
    """The fewest digits with which the parameters draw the fitted curve."""
    if fit.equation.system:  # an integration has no more
        return _FEWEST_DIGITS
    places = compared_places(fit)
    curve = np.atleast_1d(fit.curve(places)[0])
    if not (is_drawn := np.isfinite(curve)).any():
        return None
    data = dict(zip(fit.equation.variables, places))
    allowed = _FAITHFUL * np.ptp(curve[is_drawn]) + _ROUNDING * np.max(abs(curve[is_drawn]))
    for digits in range(_FEWEST_DIGITS, _ALL_DIGITS + 1):
        values = {name: float(f"{value:.{digits}g}") for name, value in fit.params.items()}
        if np.max(abs(evaluate(fit.equation.model, data | values) - curve)[is_drawn]) <= allowed:
            return digits
    return None


def _number(value: float, digits: int | None = None) -> Node:
    is_rounded = digits is not None and digits < _ALL_DIGITS
    return number_node(f"{value + 0.0:.{digits}g}" if is_rounded else repr(value + 0.0))


def expanded(fit: Fitted) -> Sides:
    """The statements as they were typed, with numbers for the parameters."""
    digits = max(_digits_needed(part) or _ALL_DIGITS for part in parts_of(fit))
    values = {name: _number(value, digits) for name, value in fit.params.items()}
    return [(left, substitute(right, values)) for left, right in fit.equation.sides]


def centred(fit: Fitted) -> Sides | None:
    """The same polynomial round the middle of the data, where the expanded one cannot draw it."""
    is_needed = is_centred(fit) and not _digits_needed(fit)
    return [(fit.equation.response, centred_tree(fit))] if is_needed else None


def faithful(fit: Fitted) -> Sides:
    return centred(fit) or expanded(fit)


def as_lines(statements: Sides) -> list[str]:
    return [f"{unparse(left)} = {unparse(right)}" for left, right in statements]
