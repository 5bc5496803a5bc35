"""Interval arithmetic on a formula's tree: bounds on a curve and its slope over stretches of x.

The bounds may be wide, but they hold, rounding included. They are NaN where the curve is nowhere
defined. The slope has no bounds where the curve may jump, run off or end.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from symfit.formula.derivatives.halves import HALVES
from symfit.formula.language.functions import ARGUMENTS, FUNCTIONS, SLOPES
from symfit.formula.language.parse import parse
from symfit.formula.language.tree import Node, evaluate
from symfit.inference.inversion.bounds import (
    ANY,
    ONE,
    ZERO,
    Bounds,
    chosen,
    negative,
    one_or_both,
    power,
    product,
    total,
)
from symfit.inference.inversion.function_bounds import SLOPE_BOUNDS, call_bounds

# Without a formula, a cell is judged from so many points. An integrated curve is exact to this
# share of its size.
_CELL_POINTS, _EXACTNESS = 5, 1e-8


class Enclosure(NamedTuple):
    value: Bounds
    slope: Bounds


def _condition(test: str, a: Bounds, b: Bounds) -> Bounds:
    """Whether it must hold, and whether it may, as 0 or 1."""
    if test in ("&", "|"):
        join = np.minimum if test == "&" else np.maximum
        return Bounds(join(a.low, b.low), join(a.high, b.high))
    if test in (">", ">="):
        a, b = b, a
    if test in ("==", "!="):
        must, may = (a.low == b.high) & (a.high == b.low), (a.low <= b.high) & (b.low <= a.high)
        must, may = (must, may) if test == "==" else (np.logical_not(may), np.logical_not(must))
    else:
        compare = np.less_equal if "=" in test else np.less
        must, may = compare(a.high, b.low), compare(a.low, b.high)
    return Bounds(1.0 * must, 1.0 * may)


def _choice(name: str, args: Sequence[Enclosure]) -> Enclosure:
    if name == "where":
        (test, _), a, b = args
        is_a, is_b = np.logical_not(test.holds(0)), test.magnitude == 0
        slope = chosen(is_a, a.slope, chosen(is_b, b.slope, ANY))
        return Enclosure(one_or_both(is_a, is_b, a.value, b.value), slope)
    a, b = args
    is_below, is_above = a.value.high < b.value.low, a.value.low > b.value.high
    is_a, is_b = (is_below, is_above) if name == "min" else (is_above, is_below)
    value = Bounds(*map(FUNCTIONS[name].evaluate, a.value, b.value))
    return Enclosure(value, one_or_both(is_a, is_b, a.slope, b.slope))


def _chained(name: str, args: Sequence[Enclosure], with_slope: bool) -> Enclosure:
    values = [arg.value for arg in args]
    value, is_broken = call_bounds(name, *values)
    if not with_slope:
        return Enclosure(value, ZERO)
    slope, inner = ZERO, dict(zip(ARGUMENTS, args))
    for arg, derivative in zip(args, FUNCTIONS[name].derivatives):
        if arg.slope is ZERO:
            continue
        if name == "power" and args[1].slope is ZERO:  # v*u**v/u has no bounds round zero
            lower = Bounds(values[1].low - 1, values[1].high - 1)
            outer = product(values[1], power(values[0], lower)[0])
        elif derivative in SLOPES:
            outer = SLOPE_BOUNDS[derivative](*values)
        else:
            outer = _enclose(parse(derivative).model, inner, {}, with_slope=False).value
        slope = total(slope, product(outer, arg.slope))
    return Enclosure(value, chosen(is_broken, ANY, slope))


def _halves(
    node: Node, ranges: Mapping[str, Enclosure], constants: Mapping[str, float], with_slope: bool
) -> list[Enclosure]:
    """The real and the imaginary part."""

    def operate(operation: str, *args: list[Enclosure]) -> list[Enclosure]:
        named = dict(zip("abcd", (half for arg in args for half in arg)))
        return [_enclose(parse(half).model, named, {}, with_slope) for half in HALVES[operation]]

    if not node.is_complex:
        return [_enclose(node, ranges, constants, with_slope), _constant(0.0)]
    if ranges.keys().isdisjoint(node.names):
        value = evaluate(node, constants)
        return [_constant(value.real), _constant(value.imag)]
    args = [_halves(child, ranges, constants, with_slope) for child in node.args]
    if node.kind in ("add", "mul"):
        return reduce(partial(operate, node.kind), args)
    if node.kind == "pow" and not node.args[1].names and not node.args[1].is_complex:
        # A whole power has no jump on the negative axis, as the angle has.
        if (whole := evaluate(node.args[1], {})).is_integer() and whole:
            raised = reduce(partial(operate, "mul"), [args[0]] * int(abs(whole)))
            return raised if whole > 0 else operate("inv", raised)
    if node.text == "where":
        return [_choice("where", [args[0][0], *pair]) for pair in zip(*args[1:])]
    return operate(node.text if node.kind == "call" else node.kind, *args)


def _constant(value: Any) -> Enclosure:
    return Enclosure(Bounds(np.float64(value), np.float64(value)), ZERO)


def _enclose(
    node: Node, ranges: Mapping[str, Enclosure], constants: Mapping[str, float], with_slope: bool
) -> Enclosure:
    kind = node.kind
    if ranges.keys().isdisjoint(node.names):
        return _constant(evaluate(node, constants))
    if kind == "name":
        return ranges[node.text] if with_slope else Enclosure(ranges[node.text].value, ZERO)
    if kind == "call" and node.text in ("real", "imag"):
        return _halves(node.args[0], ranges, constants, with_slope)[node.text == "imag"]
    args = [_enclose(child, ranges, constants, with_slope) for child in node.args]
    (value, slope), others = args[0], args[1:]
    if kind == "neg":
        return Enclosure(negative(value), negative(slope) if with_slope else ZERO)
    if kind in ("add", "mul"):
        for other in others:
            if with_slope and kind == "mul":
                slope = total(product(slope, other.value), product(value, other.slope))
            elif with_slope:
                slope = total(slope, other.slope)
            value = (total if kind == "add" else product)(value, other.value)
        return Enclosure(value, slope)
    if kind == "test":
        for other in others:
            value = _condition(node.text, value, other.value)
        return Enclosure(value, chosen(value.low == value.high, ZERO, ANY))
    if kind == "inv":
        return _chained("power", [args[0], Enclosure(Bounds(-1.0, -1.0), ZERO)], with_slope)
    if node.text in ("min", "max", "where"):
        return _choice(node.text, args)
    return _chained("power" if kind == "pow" else node.text, args, with_slope)


class FormulaCurve(NamedTuple):
    """A formula of one variable, with values for its other names."""

    model: Node
    variable: str
    constants: Mapping[str, float]

    @np.errstate(all="ignore")
    def over(self, low: Any, high: Any) -> Enclosure:
        ranges = {self.variable: Enclosure(Bounds(low, high), ONE)}
        return _enclose(self.model, ranges, self.constants, True)

    @np.errstate(all="ignore")
    def rounding(self, x: Any) -> Any:
        """How far rounding, that of x included, can move the value at these points."""
        value, slope = self.over(x, x)
        return value.high - value.low + slope.magnitude * np.spacing(abs(x))


class SampledCurve:
    """A curve with no formula. Its bounds are generous estimates."""

    def __init__(self, draw: Callable[[Any], Any]) -> None:
        self.draw = draw

    def over(self, low: Any, high: Any) -> Enclosure:
        values = self.draw(np.linspace(low, high, _CELL_POINTS, axis=-1))
        gap = (high - low) / (_CELL_POINTS - 1)
        slopes = np.diff(values) / gap[:, None]
        bend = np.ptp(slopes, axis=1)
        return Enclosure(
            Bounds(values.min(axis=1) - bend * gap, values.max(axis=1) + bend * gap),
            Bounds(slopes.min(axis=1) - bend, slopes.max(axis=1) + bend),
        )

    def rounding(self, x: Any) -> Any:
        return _EXACTNESS * abs(self.draw(x))


Curve = FormulaCurve | SampledCurve
