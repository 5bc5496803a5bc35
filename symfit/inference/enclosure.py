"""Interval arithmetic on a formula's tree: bounds on a curve and its slope over stretches of x.

The bounds may be wide, but they hold, rounding included. They are NaN where the curve is nowhere
defined. The slope has no bounds where the curve may jump, run off or end.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from symfit.formula.functions import ARGUMENTS, FUNCTIONS, SLOPES
from symfit.formula.parse import parse
from symfit.formula.tree import Node, evaluate

_ROUNDING = 2 * np.finfo(float).eps  # of one operation; library functions miss by up to this
_LARGEST = np.finfo(float).max
_SPECIAL_ROUNDING = 1e-14  # the NumPy forms of templates/math miss by up to this
_FLAT_TOP = 1e-9  # within this share of its width, a peak is a parabola to the last digit


class Bounds(NamedTuple):
    low: Any
    high: Any

    @property
    def magnitude(self) -> Any:
        return np.maximum(abs(self.low), abs(self.high))

    def holds(self, value: float) -> Any:
        return (self.low <= value) & (value <= self.high)


class Enclosure(NamedTuple):
    value: Bounds
    slope: Bounds


_ANY, _ZERO, _ONE = Bounds(-np.inf, np.inf), Bounds(0.0, 0.0), Bounds(1.0, 1.0)

# Functions that only rise or only fall, and where each is defined.
_MONOTONE = {
    **dict.fromkeys(("exp", "expm1", "cbrt", "atan", "sinh", "tanh", "erf", "erfc"), _ANY),
    **dict.fromkeys(("log", "log10", "log2", "sqrt"), Bounds(0.0, np.inf)),
    **dict.fromkeys(("asin", "acos"), Bounds(-1.0, 1.0)),
    "log1p": Bounds(-1.0, np.inf),
}
_CRESTS = {"sin": np.pi / 2, "cos": 0.0}


def _spanning(*values: Any) -> Bounds:
    """Rounded outwards. What overflowed is still finite on one side, so sums never give NaN."""
    low = np.minimum(reduce(np.minimum, values), _LARGEST)
    high = np.maximum(reduce(np.maximum, values), -_LARGEST)
    return Bounds(low - _ROUNDING * abs(low), high + _ROUNDING * abs(high))


def _where(condition: Any, a: Bounds, b: Bounds) -> Bounds:
    return Bounds(np.where(condition, a.low, b.low), np.where(condition, a.high, b.high))


def _either(is_a: Any, is_b: Any, a: Bounds, b: Bounds) -> Bounds:
    both = Bounds(np.fmin(a.low, b.low), np.fmax(a.high, b.high))
    return _where(is_a, a, _where(is_b, b, both))


def _negative(a: Bounds) -> Bounds:
    return Bounds(-a.high, -a.low)


def _sum(a: Bounds, b: Bounds) -> Bounds:
    return _spanning(a.low + b.low, a.high + b.high)


def _product(a: Bounds, b: Bounds) -> Bounds:
    if a is _ZERO or b is _ZERO:
        return _ZERO
    return _spanning(*(np.where((p == 0) | (q == 0), 0.0, p * q) for p in a for q in b))


def _absolute(a: Bounds) -> Bounds:
    return Bounds(np.maximum(np.maximum(a.low, -a.high), 0.0), a.magnitude)


def _monotone(function: Callable[[Any], Any], a: Bounds, domain: Bounds = _ANY) -> Bounds:
    return _spanning(
        function(np.maximum(a.low, domain.low)), function(np.minimum(a.high, domain.high))
    )


def _passes(a: Bounds, angle: float, period: float) -> Any:
    turns = _spanning((a.low - angle) / period, (a.high - angle) / period)
    return np.ceil(turns.low) <= turns.high


def _power(base: Bounds, exponent: Bounds) -> tuple[Bounds, Any]:
    if np.ndim(exponent.low) == 0 and exponent.low == exponent.high == np.round(exponent.low):
        whole = float(exponent.low)
        has_pole = base.holds(0) & (whole < 0)
        if whole % 2 == 0:
            return _monotone(lambda u: np.power(u, whole), _absolute(base)), has_pole
        return _where(has_pole, _ANY, _monotone(lambda u: np.power(u, whole), base)), has_pole
    bases = np.maximum(base.low, 0.0), np.where(base.high < 0, np.nan, base.high)
    return _spanning(*(np.power(u, v) for u in bases for v in exponent)), base.low <= 0


def _loosened(a: Bounds) -> Bounds:
    return _product(a, Bounds(1 - _SPECIAL_ROUNDING, 1 + _SPECIAL_ROUNDING))


def _voigt_fall(u: Any, fwhm_g: Any, fwhm_l: Any) -> Any:
    """-V'(u)/u, which is positive and falls with |u|, as V does."""
    u = np.maximum(u, _FLAT_TOP * (fwhm_g + fwhm_l))
    return -SLOPES["voigt_slope_u"](u, fwhm_g, fwhm_l) / u


def _voigt_mixture(function: Callable[..., Any], degree: int, u: Bounds, *widths: Bounds) -> Bounds:
    """A Voigt line is a mixture of Gaussians, and none widens by more than the widths do.

    `function` is such a mixture of exp(-(u/sigma)**2/2)/sigma**degree.
    """
    near, far = _absolute(_spanning(*u))
    narrow, wide = zip(*map(_absolute, widths))
    growth = reduce(np.maximum, (np.where(a == b, 1.0, b / a) for a, b in zip(narrow, wide)))
    least, most = function(far, *narrow), function(near, *wide)
    low = np.where(growth == np.inf, 0.0, least / growth**degree)
    return _loosened(Bounds(low, np.where(growth == np.inf, np.inf, most * growth**degree)))


def _voigt(u: Bounds, *widths: Bounds) -> Bounds:
    return _voigt_mixture(FUNCTIONS["voigt_profile"].evaluate, 1, u, *widths)


def _voigt_slope_u(u: Bounds, *widths: Bounds) -> Bounds:
    return _product(_negative(u), _voigt_mixture(_voigt_fall, 3, u, *widths))


def _voigt_slope_width(which: int, u: Bounds, *widths: Bounds) -> Bounds:
    """Each width times its slope lies between -V and -u V'."""
    rise = _product(_negative(u), _voigt_slope_u(u, *widths))
    scaled = Bounds(-_voigt(u, *widths).high, rise.high)
    return _product(scaled, _power(widths[which], Bounds(-1.0, -1.0))[0])


_SLOPE_BOUNDS: dict[str, Callable[..., Bounds]] = {
    "voigt_slope_u": _voigt_slope_u,
    "voigt_slope_g": partial(_voigt_slope_width, 0),
    "voigt_slope_l": partial(_voigt_slope_width, 1),
}


def _call(name: str, a: Bounds, b: Bounds = _ZERO, c: Bounds = _ZERO) -> tuple[Bounds, Any]:
    """A function's bounds, and whether it may break off or jump within them."""
    function = FUNCTIONS[name].evaluate
    if name == "voigt_profile":
        return _voigt(a, b, c), b.holds(0) & c.holds(0)
    if domain := _MONOTONE.get(name):
        return _monotone(function, a, domain), (a.low < domain.low) | (a.high > domain.high)
    if name in _CRESTS:
        ends, crest = _monotone(function, a), _CRESTS[name]
        low = np.where(_passes(a, crest + np.pi, 2 * np.pi), -1.0, ends.low)
        return Bounds(low, np.where(_passes(a, crest, 2 * np.pi), 1.0, ends.high)), False
    if name in ("abs", "cosh"):
        return _monotone(function, _absolute(a)), False
    if name == "power":
        return _power(a, b)
    if name == "tan":
        has_pole = _passes(a, np.pi / 2, np.pi)
        return _where(has_pole, _ANY, _monotone(function, a)), has_pole
    if name == "atan2":
        is_cut = a.holds(0) & (b.low <= 0)
        corners = _spanning(*(function(u, v) for u in a for v in b))
        return _where(is_cut, _spanning(-np.pi, np.pi), corners), is_cut
    raise NotImplementedError(f"No bounds are known for {name}.")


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
        slope = _where(is_a, a.slope, _where(is_b, b.slope, _ANY))
        return Enclosure(_either(is_a, is_b, a.value, b.value), slope)
    a, b = args
    is_below, is_above = a.value.high < b.value.low, a.value.low > b.value.high
    is_a, is_b = (is_below, is_above) if name == "min" else (is_above, is_below)
    value = Bounds(*map(FUNCTIONS[name].evaluate, a.value, b.value))
    return Enclosure(value, _either(is_a, is_b, a.slope, b.slope))


def _chained(name: str, args: Sequence[Enclosure], with_slope: bool) -> Enclosure:
    values = [arg.value for arg in args]
    value, is_broken = _call(name, *values)
    if not with_slope:
        return Enclosure(value, _ZERO)
    slope, inner = _ZERO, dict(zip(ARGUMENTS, values))
    for arg, derivative in zip(args, FUNCTIONS[name].derivatives):
        if arg.slope is _ZERO:
            continue
        if name == "power" and args[1].slope is _ZERO:  # v*u**v/u has no bounds round zero
            lower = Bounds(values[1].low - 1, values[1].high - 1)
            outer = _product(values[1], _power(values[0], lower)[0])
        elif derivative in SLOPES:
            outer = _SLOPE_BOUNDS[derivative](*values)
        else:
            outer = _enclose(parse(derivative).model, inner, {}, with_slope=False).value
        slope = _sum(slope, _product(outer, arg.slope))
    return Enclosure(value, _where(is_broken, _ANY, slope))


def _enclose(
    node: Node, ranges: Mapping[str, Bounds], constants: Mapping[str, float], with_slope: bool
) -> Enclosure:
    kind = node.kind
    if ranges.keys().isdisjoint(node.names):
        constant = np.float64(evaluate(node, constants))
        return Enclosure(Bounds(constant, constant), _ZERO)
    if kind == "name":
        return Enclosure(ranges[node.text], _ONE if with_slope else _ZERO)
    args = [_enclose(child, ranges, constants, with_slope) for child in node.args]
    (value, slope), others = args[0], args[1:]
    if kind == "neg":
        return Enclosure(_negative(value), _negative(slope) if with_slope else _ZERO)
    if kind in ("add", "mul"):
        for other in others:
            if with_slope and kind == "mul":
                slope = _sum(_product(slope, other.value), _product(value, other.slope))
            elif with_slope:
                slope = _sum(slope, other.slope)
            value = (_sum if kind == "add" else _product)(value, other.value)
        return Enclosure(value, slope)
    if kind == "test":
        for other in others:
            value = _condition(node.text, value, other.value)
        return Enclosure(value, _where(value.low == value.high, _ZERO, _ANY))
    if kind == "inv":
        return _chained("power", [args[0], Enclosure(Bounds(-1.0, -1.0), _ZERO)], with_slope)
    if node.text in ("min", "max", "where"):
        return _choice(node.text, args)
    return _chained("power" if kind == "pow" else node.text, args, with_slope)


@np.errstate(all="ignore")
def rounding_of(model: Node, rows: Mapping[str, Any], constants: Mapping[str, float]) -> Any:
    """How far rounding can move the model's value at each row."""
    points = {name: Bounds(values, values) for name, values in rows.items()}
    value, _ = _enclose(model, points, constants, with_slope=False)
    return value.high - value.low


class Curve(NamedTuple):
    """A formula of one variable, with values for its other names."""

    model: Node
    variable: str
    constants: Mapping[str, float]

    @np.errstate(all="ignore")
    def over(self, low: Any, high: Any) -> Enclosure:
        return _enclose(self.model, {self.variable: Bounds(low, high)}, self.constants, True)

    @np.errstate(all="ignore")
    def rounding(self, x: Any) -> Any:
        """How far rounding, that of x included, can move the value at these points."""
        value, slope = self.over(x, x)
        return value.high - value.low + slope.magnitude * np.spacing(abs(x))
